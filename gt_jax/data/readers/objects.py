"""Graphs that are handed over in Python. PyTorch Geometric is recognised but never imported."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import jraph
import numpy as np

from gt_jax.data.readers.collect import collect
from gt_jax.data.readers.columns import matrix_columns
from gt_jax.data.readers.networks import from_networkx
from gt_jax.data.readers.rows import from_row
from gt_jax.data.readers.single import BadGraph, SingleGraph, as_array, feature_rows, whole_numbers
from gt_jax.data.records import Records
from gt_jax.errors import InputError, quoted
from gt_jax.graphs import Graphs, Spans

_ORIGIN = "the list of graphs"


def from_objects(objects: Any) -> Records:
    """Reads one graph, a batch, or any number of either.

    A graph is a `jraph.GraphsTuple`, a NetworkX graph, PyTorch Geometric's `Data`, or a dictionary
    with the keys of a JSON Lines row. jraph's `globals` often holds the labels, so it becomes
    columns, which are features only if they are named as such.
    """
    several = isinstance(objects, Iterable) or hasattr(objects, "__getitem__")
    several = several and not _is_graph(objects) and not isinstance(objects, str)
    objects = list(objects) if several else [objects]
    singles: list[SingleGraph] = []
    try:
        for item in objects:
            for single in _singles(item, len(singles)):
                singles.append(single)
    except BadGraph as error:
        raise InputError(f"Cannot use graph {len(singles)}: {error}.") from None
    if not singles:
        raise InputError("The list of graphs is empty. Pass at least one graph.")
    records = collect(_ORIGIN, singles)
    if any(isinstance(item, jraph.GraphsTuple) and item.globals is not None for item in objects):
        note = (
            f"The graphs' globals are the columns {quoted(records.graph_columns)}. The model sees "
            "them only if data.features names them."
        )
        return dataclasses.replace(records, notes=[*records.notes, note])
    return records


def _is_graph(item: Any) -> bool:
    return isinstance(item, jraph.GraphsTuple | Mapping) or _is_networkx(item) or _is_pyg(item)


def _is_networkx(item: Any) -> bool:
    return hasattr(type(item), "is_multigraph")


def _is_pyg(item: Any) -> bool:
    # The class is asked, since a data set passes unknown attributes on to its graphs.
    return hasattr(type(item), "edge_stores")


def _singles(item: Any, first: int) -> Iterator[SingleGraph]:
    place = f"graph {first}"
    if isinstance(item, jraph.GraphsTuple):
        yield from _from_jraph(item, first)
    elif isinstance(item, Mapping):
        yield from_row(item, place)
    elif _is_networkx(item):
        yield from_networkx(item, place)
    elif not _is_pyg(item):
        raise BadGraph(
            f"it is of type {type(item).__name__}; pass a jraph.GraphsTuple, a NetworkX graph or "
            "PyTorch Geometric's Data"
        )
    elif hasattr(type(item), "to_homogeneous"):
        raise BadGraph("it is heterogeneous; call its to_homogeneous() first")
    elif hasattr(type(item), "to_data_list"):
        for offset, data in enumerate(item.to_data_list()):
            yield from _singles(data, first + offset)
    else:
        no_edges: dict[str, Any] = {} if "adj_t" in item or "adj" in item else {"edge_index": []}
        yield from_row(no_edges | item.to_dict() | {"num_nodes": item.num_nodes}, place)


def _from_jraph(graphs: Graphs, first: int) -> Iterator[SingleGraph]:
    def integers(name: str) -> np.ndarray:
        value = getattr(graphs, name)
        return whole_numbers([] if value is None else value, name).reshape(-1)

    n_node, senders, receivers = integers("n_node"), integers("senders"), integers("receivers")
    n_edge = np.zeros_like(n_node) if graphs.n_edge is None else integers("n_edge")
    if len(n_node) != len(n_edge) or (n_edge < 0).any():
        raise BadGraph("n_node and n_edge must each hold one count for each graph")
    nodes, edges = feature_rows(graphs.nodes, "nodes"), feature_rows(graphs.edges, "edges")
    for name, array, counter, counts in (
        ("nodes", nodes, "n_node", n_node),
        ("edges", edges, "n_edge", n_edge),
        ("senders", senders, "n_edge", n_edge),
        ("receivers", receivers, "n_edge", n_edge),
    ):
        if array is not None and len(array) != counts.sum():
            raise BadGraph(f"{name} has {len(array)} rows, but {counter} adds up to {counts.sum()}")
    ends = np.stack([senders, receivers], axis=1)
    columns = _global_columns(graphs.globals, len(n_node))
    spans = np.stack([*Spans.of(n_node), *Spans.of(n_edge)], axis=1).tolist()
    for index, (node, node_count, edge, edge_count) in enumerate(spans):
        yield SingleGraph(
            f"graph {first + index}",
            node_count,
            ends[edge : edge + edge_count] - node,
            nodes=None if nodes is None else nodes[node : node + node_count],
            edges=None if edges is None else edges[edge : edge + edge_count],
            graph_values={name: column[index] for name, column in columns.items()},
        )


def _global_columns(values: Any, count: int) -> dict[str, np.ndarray]:
    columns: dict[str, np.ndarray] = {}
    for name, value in (values if isinstance(values, Mapping) else {"globals": values}).items():
        if value is None or (array := as_array(value, name)).size == 0:
            continue
        if count != 1 and array.shape[:1] != (count,):
            raise BadGraph(f"{name} has shape {array.shape}; it must have a row for each graph")
        columns |= matrix_columns(str(name), array.reshape(count, -1))
    return columns
