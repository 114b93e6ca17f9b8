"""Reads a whole source, whether a path, a name or Python objects, into `Records`."""

import dataclasses
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gt_jax.data import named, readers
from gt_jax.data.columns import as_text
from gt_jax.data.config import DataConfig
from gt_jax.data.molecules.files import open_molecules
from gt_jax.data.molecules.records import molecule_records
from gt_jax.data.opening import missing_file
from gt_jax.data.places import Places
from gt_jax.data.records import Records
from gt_jax.data.split_folder import read_split_folder
from gt_jax.data.splitting import among_kept
from gt_jax.errors import InputError, did_you_mean

FROM_PYTHON = "the input"


class Source(NamedTuple):
    """Where the graphs are.

    Attributes:
        content: A file or folder, SMILES, or graphs that have been read already.
        address: What finds the source again from any folder, unless it came from Python.
        defaults, metric, splits: What a named data set brings along.
    """

    content: Path | list[str] | Records
    name: str
    address: str | None = None
    defaults: Mapping[str, Any] = {}
    metric: str | None = None
    splits: Mapping[str, np.ndarray] | None = None


def find_source(source: Any, config: DataConfig) -> Source:
    if not isinstance(source, str | os.PathLike):
        return Source(_from_python(source), "graphs")
    text = os.fspath(source)
    if path := local_source(text):
        path = Path(os.path.abspath(path))  # noqa: PTH100  `resolve` would lose a link's suffix.
        name = path.name if path.is_dir() else Path(path.name.removesuffix(".gz")).stem
        return Source(path, name, str(path))
    if found := named.open_named(text, config):
        return Source(found.content, text, text, found.defaults, found.metric, found.splits)
    if Path(text).suffix or len(Path(text).parts) > 1:
        raise missing_file(Path(text))
    raise InputError(
        f"{text!r} is neither a file nor a named data set. {did_you_mean(text, named.names())}"
    )


def local_source(text: str) -> Path | None:
    """An existing path wins over the name of a data set, unless it is a folder without graphs."""
    path, is_name = existing_path(text), text.lower() in map(str.lower, named.names())
    return None if path and is_name and path.is_dir() and not readers.holds_graphs(path) else path


def existing_path(text: str) -> Path | None:
    path = os.path.expanduser(text)  # noqa: PTH111  These two never raise, unlike pathlib's.
    return Path(path) if os.path.exists(path) else None  # noqa: PTH110


def read_source(
    source: Source, config: DataConfig, usual_column: str | None = None
) -> tuple[Records, str | None]:
    """The records, and the column of SMILES where there was one."""
    content, column = source.content, None
    if isinstance(content, Records):
        records = content
    elif isinstance(content, list):
        records = molecule_records(FROM_PYTHON, content, {}, config)
    elif readers.is_graph_source(content):
        records = readers.read_graphs(content, config.limits)
    else:
        records, column = _read_molecules(content, config, usual_column)
    if source.splits is not None:
        records = dataclasses.replace(records, splits=among_kept(records, source.splits))
    _check(records, config)
    return records, column


def _from_python(objects: Any) -> list[str] | Records:
    """Anything that lists strings is SMILES: a list, an array, a column of a data frame."""
    if hasattr(objects, "columns"):
        raise InputError(
            "Pass a list of SMILES or of graphs, such as one column, not a whole table."
        )
    # A single graph can be iterated too, and NetworkX's would give the names of its nodes.
    is_graph = any(
        hasattr(type(objects), name) for name in ("n_node", "edge_stores", "adj", "items")
    )
    is_column = hasattr(objects, "dtype")
    if not hasattr(objects, "__iter__") or (is_graph and not is_column):
        return readers.from_objects(objects)
    items = list(objects)
    if any(isinstance(item, str) for item in items):
        return list(map(as_text, items))
    return readers.from_objects(items)


def _read_molecules(
    path: Path, config: DataConfig, usual_column: str | None
) -> tuple[Records, str | None]:
    stream, column, has_molfiles = open_molecules(
        path, config.limits, config.smiles_column, usual_column
    )
    table = stream.gather()
    places = Places(f"{stream.origin}, line", np.asarray(table.lines))
    others = {name: cells for name, cells in table.columns.items() if name != column}
    records = molecule_records(stream.origin, table.columns[column], others, config, places)
    splits, note = read_split_folder(path, len(places), config.limits)
    records = dataclasses.replace(
        records,
        splits=None if splits is None else among_kept(records, splits),
        notes=[note] if note and config.split in (None, "official") else [],
    )
    return records, None if has_molfiles else column


def _check(records: Records, config: DataConfig) -> None:
    sizes, limit = records.graphs.n_node, config.limits.max_nodes
    if records.refused and (config.strict or not len(sizes)):
        remedy = (
            "Correct it, or leave out --strict" if len(sizes) else "No other row is usable either"
        )
        raise InputError(f"{records.refused[0]}. {remedy}.")
    if not len(sizes):
        raise InputError(f"{records.origin} has no rows of data.")
    if sizes.max() > limit:
        raise InputError(
            f"{records.places[int(sizes.argmax())]} has {sizes.max():,} nodes, over "
            f"data.limits.max_nodes ({limit:,}). Raise that limit if there is memory for it."
        )
