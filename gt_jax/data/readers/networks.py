"""NetworkX graphs, which is also what GraphML and GML files are parsed into.

An attribute is a feature only if its name says so. Every other one becomes a column, so a target
can never reach the model as a feature by accident.
"""

import json
import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from jaxtyping import Real

from gt_jax.data.readers.rows import labels_array
from gt_jax.data.readers.single import BadGraph, SingleGraph, as_array, feature_rows

_FEATURES = ("x", "features", "feat", "node_feat", "edge_attr", "edge_feat")
_WEIGHTS = ("weight", "value")  # GML files call a weight `value`.

Attributes = Sequence[Mapping[str, Any]]


def from_networkx(graph: Any, place: str) -> SingleGraph:
    position = {node: index for index, node in enumerate(graph)}
    links = list(graph.edges(data=True))
    # These two are where NetworkX leaves the defaults that a GraphML file declares.
    node_data = [graph.graph.get("node_default", {}) | data for _, data in graph.nodes(data=True)]
    edge_data = [graph.graph.get("edge_default", {}) | data for _, _, data in links]

    feature = _feature_name(node_data)
    edge_feature = _feature_name(edge_data)
    node_values = {
        str(name): [data.get(name) for data in node_data]
        for name in dict.fromkeys(name for data in node_data for name in data)
        if name != feature
    }
    y = labels_array(graph.graph.get("y"))
    return SingleGraph(
        place,
        len(position),
        np.array([(position[a], position[b]) for a, b, _ in links], np.int64).reshape(-1, 2),
        nodes=None if feature is None else _features(node_data, feature, "node"),
        edges=_features(edge_data, edge_feature, "edge") if edge_feature else _weights(edge_data),
        undirected=not graph.is_directed(),
        node_names=[str(node) for node in position],
        graph_values={str(k): v for k, v in graph.graph.items() if k != "y" and _is_scalar(v)},
        node_values={
            name: values
            for name, values in node_values.items()
            if all(value is None or _is_scalar(value) for value in values)
        },
        y=None if y is None else y.reshape(1, -1),
    )


def _is_scalar(value: Any) -> bool:
    return isinstance(value, str | numbers.Real | np.bool_)


def _feature_name(attributes: Attributes) -> str | None:
    for name in _FEATURES:
        values = (_vector(data[name]) for data in attributes if name in data)
        first = next(values, None)
        # Drawing programs keep a node's position in a scalar x.
        if first is not None and not (name == "x" and _is_scalar(first)):
            return name
    return None


def _vector(value: Any) -> Any:
    """GraphML has no lists, so a vector is text there: `[1, 2]`, `1, 2` or `1 2`."""
    if not isinstance(value, str):
        return value
    cells = value.strip().strip("[]()").replace(",", " ").split()
    try:
        vector = [json.loads(f"{cell}0" if cell.endswith(".") else cell) for cell in cells]
    except ValueError:
        return value
    return vector[0] if len(vector) == 1 and value.strip()[0] not in "[(" else vector


def _features(attributes: Attributes, name: str, kind: str) -> Real[np.ndarray, "row _"] | None:
    for index, data in enumerate(attributes):
        if name not in data:
            raise BadGraph(f"{kind} {index} has no attribute {name!r}, which other {kind}s have")
    title = f"the {kind} attribute {name!r}"
    rows = [as_array(_vector(data[name]), title).reshape(-1) for data in attributes]
    return feature_rows(rows, title)


def _weights(attributes: Attributes) -> Real[np.ndarray, "edge 1"] | None:
    for name in _WEIGHTS:
        if any(name in data for data in attributes):
            try:
                return np.array([[float(data.get(name, 1))] for data in attributes])
            except (TypeError, ValueError, OverflowError):
                raise BadGraph(f"the edge attribute {name!r} must be a number") from None
    return None
