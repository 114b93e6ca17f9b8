"""Joins single graphs into `Records`."""

import collections
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from jaxtyping import Int, Real

from gt_jax.data.dataset import SPLITS
from gt_jax.data.readers.columns import as_column, matrix_columns
from gt_jax.data.readers.edges import build_graphs
from gt_jax.data.readers.single import SingleGraph
from gt_jax.data.records import Column, Records
from gt_jax.errors import InputError
from gt_jax.graphs import Spans

MASKS = {"train_mask": "train", "val_mask": "valid", "valid_mask": "valid", "test_mask": "test"}


def usual_widths(singles: Iterable[SingleGraph]) -> dict[str, int]:
    """The commonest number of `node` and of `edge` feature columns."""
    counts = collections.Counter(item for single in singles for item in _widths(single).items())
    return dict(item for item, _ in reversed(counts.most_common()))


def odd_width(single: SingleGraph, widths: Mapping[str, int]) -> str:
    """Why the graph does not fit among the others, or ""."""
    for kind, width in _widths(single).items():
        if width != widths[kind]:
            return f"it has {width} {kind} feature columns where other graphs have {widths[kind]}"
    return ""


def collect(origin: str, singles: Sequence[SingleGraph]) -> Records:
    widths = usual_widths(singles)
    for single in singles:
        if reason := odd_width(single, widths):
            raise InputError(f"{single.place}: {reason}. Give all graphs the same features.")
    n_node = np.array([single.n_node for single in singles], np.int64)
    n_edge = np.array([len(single.ends) for single in singles], np.int64)
    ends = np.concatenate([np.zeros((0, 2), np.int64), *(single.ends for single in singles)])
    graphs, notes = build_graphs(
        n_node,
        ends + np.repeat(Spans.of(n_node).starts, n_edge)[:, None],
        nodes=_join([single.nodes for single in singles]),
        edges=_join([single.edges for single in singles]),
        undirected=np.repeat(np.array([single.undirected for single in singles], bool), n_edge),
    )

    graph_columns = {
        name: as_column([single.graph_values.get(name) for single in singles])
        for name in dict.fromkeys(name for single in singles for name in single.graph_values)
    }
    node_values = {
        name: [
            value
            for single in singles
            for value in single.node_values.get(name, [None] * single.n_node)
        ]
        for name in dict.fromkeys(name for single in singles for name in single.node_values)
    }
    splits = _take_masks(origin, node_values)
    node_columns = {name: as_column(values) for name, values in node_values.items()}
    of_nodes = _labels_belong_to_nodes(singles)
    labels = _label_columns(singles, of_nodes)
    (node_columns if of_nodes else graph_columns).update(labels)
    node_names = None
    if singles and all(single.node_names is not None for single in singles):
        node_names = [name for single in singles for name in single.node_names or ()]
    return Records(
        origin=origin,
        graphs=graphs,
        places=[single.place for single in singles],
        node_names=node_names,
        graph_columns=graph_columns,
        node_columns=node_columns,
        targets=tuple(labels),
        splits=splits if of_nodes or not labels else None,
        notes=notes,
    )


def _widths(single: SingleGraph) -> dict[str, int]:
    widths = {"node": 0 if single.nodes is None else single.nodes.shape[1]}
    if len(single.ends):
        widths["edge"] = 0 if single.edges is None else single.edges.shape[1]
    return widths


def _join(parts: Sequence[np.ndarray | None]) -> Real[np.ndarray, "row column"] | None:
    present = [part for part in parts if part is not None]
    return np.concatenate(present) if present else None


def _take_masks(
    origin: str, values: dict[str, list[Any]]
) -> dict[str, Int[np.ndarray, "_"]] | None:
    """Removes the split's masks from `values`, so that none is taken for a target."""
    if "train_mask" not in values:
        return None
    splits = {name: np.zeros(0, np.int64) for name in SPLITS}
    for mask in [mask for mask in MASKS if mask in values]:
        flags = values.pop(mask)
        if any(flag not in (None, 0, 1) for flag in flags):
            raise InputError(f"{origin}: {mask} must hold true or false for each node.")
        splits[MASKS[mask]] = np.flatnonzero([bool(flag) for flag in flags])
    return splits


def _labels_belong_to_nodes(singles: Sequence[SingleGraph]) -> bool:
    """Whether every `y` has a row for each node, as PyTorch Geometric marks node labels."""
    shapes = [(single.y.shape[:1], single.n_node) for single in singles if single.y is not None]
    return all(rows == (count,) for rows, count in shapes) and any(n > 1 for _, n in shapes)


def _label_columns(singles: Sequence[SingleGraph], of_nodes: bool) -> dict[str, Column]:
    rows = [single.n_node if of_nodes else 1 for single in singles]
    parts = {
        index: single.y.reshape(rows[index], -1)
        for index, single in enumerate(singles)
        if single.y is not None
    }
    if not parts:
        return {}
    first = next(iter(parts))
    width = parts[first].shape[1]
    for index, part in parts.items():
        if part.shape[1] != width:
            raise InputError(
                f"{singles[index].place} has {part.size} values in y for {singles[index].n_node} "
                f"nodes, and {singles[first].place} has {parts[first].size} for "
                f"{singles[first].n_node}. Give all the same number, or a row for each node."
            )
    floats = all(part.dtype.kind == "f" for part in parts.values())
    gap = math.nan if floats else None
    labels = np.concatenate(
        [parts[i] if i in parts else np.full((n, width), gap) for i, n in enumerate(rows)],
        dtype=np.float64 if floats else object,
    )
    return {name: as_column(column) for name, column in matrix_columns("y", labels).items()}
