"""Adds labels and splits that were passed from Python to the graphs they belong to."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gt_jax.data.columns import as_text, take
from gt_jax.data.dataset import SPLITS
from gt_jax.data.records import Column, Records
from gt_jax.data.splits import Splits
from gt_jax.data.splitting import SPLIT_WORDS, among_kept, nodes_of
from gt_jax.errors import InputError, did_you_mean
from gt_jax.graphs import Spans
from gt_jax.schema import Level


def with_labels(
    records: Records, labels: Any, level: Level | None, names: Sequence[str] = ()
) -> Records:
    """Makes `labels` the targets. An array's columns get `names`, or else `y`, `y_0` and so on."""
    is_named = hasattr(labels, "keys") and not hasattr(labels, "dtype")  # A dict or a data frame.
    named = {str(name): labels[name] for name in labels} if is_named else {"y": labels}
    found: dict[Level, dict[str, Column]] = {"graph": {}, "node": {}}
    for name, values in named.items():
        at, table = _table(records, values, level)
        width = table.shape[1]
        given = [name] if width == 1 else [f"{name}_{i}" for i in range(width)]
        if names and not is_named:
            if len(names) != width:
                raise InputError(f"labels has {width} columns, for {len(names)} targets.")
            given = list(names)
        found[at] |= {each: _column(table[:, i]) for i, each in enumerate(given)}
    at = level or ("node" if found["node"] else "graph")
    splits = records.splits
    if splits is not None and records.split_level() != at:
        splits = None
    # A graph's own `y` would otherwise be taken in place of new node labels of that name.
    others = {name: old for name, old in records.graph_columns.items() if name not in found["node"]}
    return dataclasses.replace(
        records,
        graph_columns=others | found["graph"],
        node_columns={**records.node_columns, **found["node"]},
        targets=tuple(found[at]),
        splits=splits,
    )


def given_split(records: Records, splits: Mapping[str, Any], level: Level) -> Splits:
    """The rows meant by positions or masks: of graphs, or of a lone graph's nodes."""
    by_node = level == "node" and len(records.graphs.n_node) == 1
    count = int(records.graphs.n_node[0]) if by_node else _row_count(records)
    rows = {name: np.zeros(0, np.int64) for name in SPLITS}
    for key, given in splits.items():
        if key not in SPLIT_WORDS:
            raise InputError(f"splits has the key {key!r}. {did_you_mean(str(key), SPLITS)}")
        chosen = np.asarray(given)
        if chosen.dtype == bool and chosen.shape == (count,):
            chosen = np.flatnonzero(chosen)
        is_valid = chosen.ndim == 1 and chosen.dtype.kind in "iu"
        if chosen.size and not (is_valid and chosen.min() >= 0 and chosen.max() < count):
            raise InputError(
                f"splits[{key!r}] must list {'nodes' if by_node else 'graphs'} by their positions, "
                f"from 0 to {count - 1}, or be a mask of {count} booleans."
            )
        rows[SPLIT_WORDS[key]] = np.unique(chosen).astype(np.int64)
    if by_node:
        return rows
    rows = among_kept(records, rows)
    return rows if level == "graph" else nodes_of(records, rows)


def _row_count(records: Records) -> int:
    return len(records.graphs.n_node) + len(records.refused_rows)


def _table(records: Records, values: Any, level: Level | None) -> tuple[Level, np.ndarray]:
    """`values` as `[row, target]`, for the graphs that were kept or for their nodes."""
    sizes, kept = records.graphs.n_node, records.kept_rows()
    if not hasattr(values, "__len__") or isinstance(values, str):
        raise InputError(f"labels must have an entry for each graph, but it is {values!r}.")
    is_array = hasattr(values, "shape") and np.asarray(values).dtype != object
    entries = np.asarray(values) if is_array else list(values)
    if len(entries) == _row_count(records):
        entries = take(entries, kept)
        # An array for each graph could be its nodes' labels or its own targets. The nodes' are
        # meant where the lengths fit, unless all the arrays were given as one.
        if level != "graph" and (level == "node" or not is_array):
            pairs = zip(entries, sizes, strict=True)
            if all(np.shape(entry)[:1] == (size,) for entry, size in pairs):
                return "node", _in_node_order(records, [row for e in entries for row in _rows(e)])
        if level != "node":
            return "graph", _two_dimensional(entries)
    if len(values) == sizes.sum() and level != "graph" and not records.refused_rows:
        return "node", _in_node_order(records, entries)
    raise InputError(
        f"labels has {len(values):,} entries, which do not fit the {_row_count(records):,} graphs "
        f"and their {sizes.sum():,} nodes. Give one for each graph: a value, a row of targets, or "
        "an array with a label for each of its nodes."
    )


def _rows(entry: Any) -> Any:
    return np.asarray(entry) if hasattr(entry, "shape") else entry


def _in_node_order(records: Records, entries: Any) -> np.ndarray:
    table = _two_dimensional(entries)
    if records.node_order is None:
        return table
    spans = Spans.of(records.graphs.n_node)
    return table[np.repeat(spans.starts, spans.counts) + records.node_order]


def _two_dimensional(entries: Any) -> np.ndarray:
    try:
        table = np.asarray(entries)
    except ValueError:
        table = np.zeros(0)
    if table.ndim not in (1, 2) or not table.size:
        raise InputError(
            "The entries of labels differ in shape. Give every graph the same number of targets, "
            "or an array with a label for each of its nodes."
        )
    return table.reshape(len(table), -1)


def _column(values: np.ndarray) -> Column:
    if values.dtype.kind in "iuf":
        return values.astype(np.float64)
    return list(map(as_text, values.tolist()))
