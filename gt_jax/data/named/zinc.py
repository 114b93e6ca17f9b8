"""ZINC-12k: the subset of ZINC-250k that *Benchmarking Graph Neural Networks* uses."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np

from gt_jax.console import say
from gt_jax.data.config import Limits
from gt_jax.data.named.source import NamedSource
from gt_jax.data.named.storage import fetch, find_local, prepared, unpack_folder
from gt_jax.data.opening import text_lines
from gt_jax.data.pickles import read_pickle
from gt_jax.data.readers.ogb import read_ogb
from gt_jax.errors import InputError

MOLECULES_URL = "https://www.dropbox.com/s/feo9qle74kg48gy/molecules.zip?dl=1"
INDEX_URL = (
    "https://raw.githubusercontent.com/graphdeeplearning/benchmarking-gnns/master/data/molecules"
)

_SPLITS = {"train": "train", "valid": "val", "test": "test"}
# The whole of ZINC-250k has these, and the published models size their tables for them.
_ATOM_TYPES, _BOND_TYPES = 28, 4


def open_zinc(limits: Limits) -> NamedSource:
    folder = find_local("zinc12k/graphs", "zinc-12k")
    folder = folder or prepared("zinc-12k", lambda scratch: _convert(scratch, limits))
    return NamedSource(read_ogb(folder, limits), {"task": "regression"}, "mae")


def _convert(folder: Path, limits: Limits) -> None:
    """Writes the subset in OGB's layout, so that the large pickles are read only once."""
    pickles = folder / "pickles"
    pickles.mkdir()
    unpack_folder(MOLECULES_URL, "molecules", pickles, limits)
    indices = {name: fetch(f"{INDEX_URL}/{name}.index", limits) for name in _SPLITS.values()}
    say("Picking ZINC-12k out of the full set. This is done once.")
    molecules: list[dict[str, np.ndarray]] = []
    for split, name in _SPLITS.items():
        chosen = _choose(pickles / f"{name}.pickle", indices[name], limits)
        _save(folder / f"split/official/{split}.csv", len(molecules) + np.arange(len(chosen)))
        molecules += chosen
    for name in molecules[0]:
        _save(folder / f"raw/{name}.csv", np.concatenate([parts[name] for parts in molecules]))
    _save(folder / "mapping/atom_types.csv", np.arange(_ATOM_TYPES))
    _save(folder / "mapping/bond_types.csv", np.arange(_BOND_TYPES))
    shutil.rmtree(pickles)


def _choose(path: Path, index: Path, limits: Limits) -> list[dict[str, np.ndarray]]:
    molecules, text = read_pickle(path, limits=limits), "".join(text_lines(index, limits))
    try:
        return [_raw_rows(molecules[int(row)]) for row in text.replace(",", " ").split()]
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(
            f"{index} does not pick molecules out of {path.name} in molecules.zip ({error}). "
            "Delete both files and run again, to download them anew."
        ) from error


def _raw_rows(molecule: Any) -> dict[str, np.ndarray]:
    atoms, bonds = np.ravel(molecule["atom_type"]).astype(int), np.asarray(molecule["bond_type"])
    ends = np.argwhere(np.triu(bonds))
    return {
        "num-node-list": np.array([len(atoms)]),
        "num-edge-list": np.array([len(ends)]),
        "node-feat": atoms,
        "edge": ends,
        "edge-feat": bonds[ends[:, 0], ends[:, 1]].astype(int),
        "graph-label": np.reshape(molecule["logP_SA_cycle_normalized"], 1),
    }


def _save(path: Path, values: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(path, values, "%.9g", delimiter=",")
