"""Prepares all the molecules of a data set: on all cores, in chunks, once, through the cache."""

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import jraph
import numpy as np
from jaxtyping import Float, Int, UInt8

from gt_jax.console import progress_bar
from gt_jax.data.cache import Arrays, cached_arrays, fingerprint
from gt_jax.data.columns import take
from gt_jax.data.config import DataConfig, Limits
from gt_jax.data.dataset import Refusal
from gt_jax.data.molecules.vocabulary import SCHEMA
from gt_jax.data.places import Places
from gt_jax.data.records import Column, Records
from gt_jax.data.workers import ordered_map

# Raise it whenever the same molecules and settings would give other arrays.
_FEATURES_VERSION = 1
_CHUNK_ROWS = 2048
_DESCRIPTOR_CHUNK_ROWS = 256  # Descriptors take some twenty times as long as a graph.


def molecule_records(
    origin: str,
    smiles: Sequence[str],
    columns: Mapping[str, Column],
    config: DataConfig,
    places: Places | None = None,
) -> Records:
    """A graph for each SMILES or molfile, and a refusal for each that is no molecule.

    `columns` and `places` have an entry for every row. By default rows are counted from 0.
    """
    from gt_jax.data.molecules.features import Featurised, featurise
    from gt_jax.data.molecules.parsing import is_molfile

    if places is None:
        places = Places(f"{origin}, row", np.arange(len(smiles)))
    has_molfiles = any(map(is_molfile, smiles))

    def stored(chunks: Iterable[Featurised], so_far: Arrays) -> Iterator[Arrays]:
        first_node = len(so_far.get("nodes", ()))
        for chunk in chunks:
            yield chunk.graphs | {
                "senders": chunk.graphs["senders"] + first_node,
                "receivers": chunk.graphs["receivers"] + first_node,
                "errors": _pack(chunk.errors),
                "smiles": _pack(chunk.smiles if has_molfiles else []),
                "identities": chunk.identities,
                "node_order": chunk.node_order,
            }
            first_node += len(chunk.node_order)

    settings = {"canonical": config.canonical, "max_nodes": config.limits.max_nodes}
    arrays = _cached("Reading molecules", featurise, settings, smiles, _CHUNK_ROWS, stored)
    errors = _unpack(arrays["errors"])
    refused_rows = [row for row, error in enumerate(errors) if error]
    kept = np.delete(np.arange(len(smiles)), refused_rows)
    return Records(
        origin=origin,
        graphs=jraph.GraphsTuple(**{name: arrays.get(name) for name in jraph.GraphsTuple._fields}),
        places=places.take(kept),
        schema=SCHEMA,
        molecules=True,
        smiles=_unpack(arrays["smiles"]) if has_molfiles else take(smiles, kept),
        graph_columns={name: take(column, kept) for name, column in columns.items()},
        # The first line of a molfile is its title.
        refused=[Refusal(places[i], smiles[i].partition("\n")[0], errors[i]) for i in refused_rows],
        refused_rows=refused_rows,
        identities=arrays["identities"],
        node_order=arrays["node_order"],
    )


def molecule_descriptors(
    smiles: Sequence[str], names: Sequence[str], bits: int, limits: Limits
) -> Float[np.ndarray, "row feature"]:
    from gt_jax.data.molecules.descriptors import describe

    settings = {"names": names, "bits": bits, "max_nodes": limits.max_nodes}
    rows = _DESCRIPTOR_CHUNK_ROWS if names else _CHUNK_ROWS
    return _cached("Computing descriptors", describe, settings, smiles, rows, _as_values)["values"]


def molecule_scaffolds(smiles: Sequence[str], limits: Limits) -> Int[np.ndarray, "row"]:
    from gt_jax.data.molecules.descriptors import scaffolds

    settings = {"max_nodes": limits.max_nodes}
    arrays = _cached("Finding scaffolds", scaffolds, settings, smiles, _CHUNK_ROWS, _as_values)
    return arrays["values"]


def _cached(
    title: str,
    work: Callable[..., Any],
    settings: Mapping[str, Any],
    structures: Sequence[str],
    chunk_rows: int,
    stored: Callable[[Iterable[Any], Arrays], Iterable[Arrays]],
) -> dict[str, np.ndarray]:
    """Runs `work` on each chunk. `stored` turns its results into the arrays to keep."""
    import rdkit

    # No rows are still one chunk, which gives the arrays their types.
    starts = range(0, max(len(structures), 1), chunk_rows)

    def chunks(first: int) -> Iterator[list[str]]:
        return (list(structures[start : start + chunk_rows]) for start in starts[first:])

    def compute(done: int, so_far: Arrays) -> Iterator[Arrays]:
        results = ordered_map(functools.partial(work, **settings), chunks(done), processes=True)
        with progress_bar(title, len(structures), unit="molecules", done=done * chunk_rows) as step:
            for arrays in stored(results, so_far):
                yield arrays
                step(chunk_rows)

    content = [fingerprint(chunk) for chunk in chunks(0)]
    key = fingerprint(_FEATURES_VERSION, rdkit.__version__, work.__name__, settings, content)
    return cached_arrays("molecules", key, compute)


def _as_values(results: Iterable[np.ndarray], _: Arrays) -> Iterator[Arrays]:
    return ({"values": values} for values in results)


def _pack(texts: Iterable[str]) -> UInt8[np.ndarray, "byte"]:
    return np.frombuffer("".join(f"{text}\0" for text in texts).encode(), np.uint8)


def _unpack(packed: UInt8[np.ndarray, "byte"]) -> list[str]:
    return packed.tobytes().decode().split("\0")[:-1]
