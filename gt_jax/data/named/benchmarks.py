"""The public benchmarks: their addresses, targets and usual metrics.

The addresses and layouts are those that the `ogb` and `torch_geometric` packages state.
"""

import functools
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gt_jax.data.config import Limits
from gt_jax.data.named.source import NamedSource
from gt_jax.data.named.storage import fetch, find_local, prepared, unpack_folder
from gt_jax.data.pickles import read_pickle
from gt_jax.data.readers.ogb import read_ogb
from gt_jax.data.readers.tu import read_tu
from gt_jax.data.tables import open_table
from gt_jax.errors import InputError

OGB_URL = "https://snap.stanford.edu/ogb/data/graphproppred/csv_mol_download"
PCQM4MV2_URL = "https://dgl-data.s3-accelerate.amazonaws.com/dataset/OGB-LSC/pcqm4m-v2.zip"
TU_URL = "https://www.chrsmrrs.com/graphkerneldatasets"
MOLECULENET_URL = "https://deepchemdata.s3-us-west-1.amazonaws.com/datasets"

# The name of each set's zip file, and its metric.
OGB = {
    "ogbg-molbace": ("bace", "roc_auc"),
    "ogbg-molbbbp": ("bbbp", "roc_auc"),
    "ogbg-molchembl": ("chembl", "roc_auc"),
    "ogbg-molclintox": ("clintox", "roc_auc"),
    "ogbg-molesol": ("esol", "rmse"),
    "ogbg-molfreesolv": ("freesolv", "rmse"),
    "ogbg-molhiv": ("hiv", "roc_auc"),
    "ogbg-mollipo": ("lipophilicity", "rmse"),
    "ogbg-molmuv": ("muv", "average_precision"),
    "ogbg-molpcba": ("pcba", "average_precision"),
    "ogbg-molsider": ("sider", "roc_auc"),
    "ogbg-moltox21": ("tox21", "roc_auc"),
    "ogbg-moltoxcast": ("toxcast", "roc_auc"),
}

TU = {
    "COLLAB": "multiclass",
    "DD": "binary",
    "ENZYMES": "multiclass",
    "IMDB-BINARY": "binary",
    "IMDB-MULTI": "multiclass",
    "MUTAG": "binary",
    "Mutagenicity": "binary",
    "NCI1": "binary",
    "NCI109": "binary",
    "PROTEINS": "binary",
    "PTC_MR": "binary",
    "REDDIT-BINARY": "binary",
    "REDDIT-MULTI-5K": "multiclass",
}


class _Table(NamedTuple):
    file: str
    metric: str
    target: str | None = None  # Every column but the SMILES and `mol_id`, where there is none.
    smiles_column: str = "smiles"


MOLECULENET = {
    "bace": _Table("bace.csv", "roc_auc", "Class", "mol"),
    "bbbp": _Table("BBBP.csv", "roc_auc", "p_np"),
    "clintox": _Table("clintox.csv.gz", "roc_auc"),
    "esol": _Table("delaney-processed.csv", "rmse", "measured log solubility in mols per litre"),
    "freesolv": _Table("SAMPL.csv", "rmse", "expt"),
    "hiv": _Table("HIV.csv", "roc_auc", "HIV_active"),
    "lipophilicity": _Table("Lipophilicity.csv", "rmse", "exp"),
    "muv": _Table("muv.csv.gz", "average_precision"),
    "pcba": _Table("pcba.csv.gz", "average_precision"),
    "sider": _Table("sider.csv.gz", "roc_auc"),
    "tox21": _Table("tox21.csv.gz", "roc_auc"),
    "toxcast": _Table("toxcast_data.csv.gz", "roc_auc"),
}


def open_ogb(name: str, limits: Limits) -> NamedSource:
    archive, metric = OGB[name]
    url = f"{OGB_URL}/{archive}.zip"
    folder = _folder(name.replace("-", "_"), "ogb", url, archive, limits)
    return NamedSource(read_ogb(folder, limits), {"task": _task(metric)}, metric)


def open_tu(name: str, limits: Limits) -> NamedSource:
    folder = _folder(name, "tu", f"{TU_URL}/{name}.zip", name, limits)
    defaults = {"task": TU[name], "split": "stratified"}
    return NamedSource(read_tu(folder, limits), defaults, "accuracy")


def open_moleculenet(name: str, limits: Limits) -> NamedSource:
    table = MOLECULENET[name]
    file = table.file.removesuffix(".gz")
    places = (f"{folder}{file}{end}" for folder in ("moleculenet/", "") for end in ("", ".gz"))
    path = find_local(*places) or fetch(f"{MOLECULENET_URL}/{table.file}", limits)
    columns = [table.target] if table.target else open_table(path, limits).header
    defaults = {
        "smiles_column": table.smiles_column,
        "targets": tuple(name for name in columns if name not in (table.smiles_column, "mol_id")),
        "task": _task(table.metric),
        "split": "scaffold",
    }
    return NamedSource(path, defaults, table.metric)


def open_pcqm4mv2(limits: Limits) -> NamedSource:
    """`test` is the benchmark's test-dev split, whose labels are hidden."""
    folder = _folder("pcqm4m-v2", "ogb", PCQM4MV2_URL, "pcqm4m-v2", limits)
    path = folder / "split_dict.pt"
    stored = read_pickle(path, limits=limits)
    keys = {"train": "train", "valid": "valid", "test": "test-dev"}
    if not isinstance(stored, dict) or not stored.keys() >= set(keys.values()):
        raise InputError(f"{path} is not PCQM4Mv2's split. Take it from {PCQM4MV2_URL}.")
    splits = {split: np.asarray(stored[key], np.int64) for split, key in keys.items()}
    defaults = {"smiles_column": "smiles", "targets": ("homolumogap",), "task": "regression"}
    return NamedSource(folder / "raw" / "data.csv.gz", defaults, "mae", splits)


def _folder(name: str, family: str, url: str, inner: str, limits: Limits) -> Path:
    build = functools.partial(unpack_folder, url, inner, limits=limits)
    return find_local(f"{family}/{name}", name) or prepared(name, build)


def _task(metric: str) -> str:
    return "regression" if metric == "rmse" else "binary"
