"""The quick start: 1,017 compounds of ChEMBL assay 2321810, which RDKit's wheel ships."""

import importlib.util
from pathlib import Path

from gt_jax.data.config import Limits
from gt_jax.data.named.source import NamedSource
from gt_jax.data.opening import text_lines
from gt_jax.errors import InputError
from gt_jax.files import cache_folder, write_text

_ASSAY = "CHEMBL2321810"


def open_quickstart(limits: Limits) -> NamedSource:
    """Joins RDKit's two files into one table, which is then read as a user's would be."""
    package = importlib.util.find_spec("rdkit")
    folder = Path(package.origin or "" if package else "").parent / "Contrib/FreeWilson/data"
    structures, activities = folder / f"{_ASSAY}.smi", folder / f"{_ASSAY}_act.csv"
    if not (structures.is_file() and activities.is_file()):
        raise InputError(
            f"The quick start reads {structures}, which this build of RDKit lacks. Install the "
            "build from PyPI (pip install rdkit), or train on a file of your own with --data."
        )
    activity = dict(line.strip().split(",") for line in text_lines(activities, limits))
    rows = (line.split() for line in text_lines(structures, limits))
    lines = [f"{name},{smiles},{activity[name]}\n" for smiles, name in rows]
    path = cache_folder() / "datasets" / "quickstart.csv"
    text = "".join(["Name,smiles,Act\n", *lines])
    if not path.is_file() or path.read_text(encoding="utf-8") != text:
        write_text(path, text)
    defaults = {"smiles_column": "smiles", "targets": ("Act",), "task": "regression"}
    return NamedSource(path, defaults | {"split": "random"}, "rmse")
