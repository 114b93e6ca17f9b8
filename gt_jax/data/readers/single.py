"""One graph as a user gave it, and the checks that it must pass."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from jaxtyping import Int, Real


class BadGraph(ValueError):
    """Why one graph cannot be used. The reader adds the place, and refuses the row or the input."""


@dataclass(frozen=True)
class SingleGraph:
    """A checked graph, whose nodes are numbered from 0.

    Attributes:
        graph_values: Scalars, by name.
        node_values: A scalar for each node, by name.
        y: Labels of the graph or of its nodes. Only the whole set of graphs can tell which.
    """

    place: str
    n_node: int
    ends: Int[np.ndarray, "edge 2"]
    nodes: Real[np.ndarray, "node node_column"] | None = None
    edges: Real[np.ndarray, "edge edge_column"] | None = None
    undirected: bool = False
    node_names: Sequence[str] | None = None
    graph_values: Mapping[str, Any] = field(default_factory=dict)
    node_values: Mapping[str, Sequence[Any] | np.ndarray] = field(default_factory=dict)
    y: np.ndarray | None = None

    def __post_init__(self) -> None:
        if self.n_node < 1:
            raise BadGraph("it has no nodes")
        if self.ends.size and not 0 <= self.ends.min() <= self.ends.max() < self.n_node:
            outside = self.ends[(self.ends < 0) | (self.ends >= self.n_node)]
            raise BadGraph(
                f"an edge names node {outside[0]}, but the nodes run from 0 to {self.n_node - 1}"
            )
        for kind, values, count in (
            ("node", self.nodes, self.n_node),
            ("edge", self.edges, len(self.ends)),
        ):
            if values is None:
                continue
            if len(values) != count:
                raise BadGraph(f"it has {count} {kind}s but {len(values)} rows of {kind} features")
            if values.dtype.kind == "f" and not np.isfinite(values).all():
                row = np.flatnonzero(~np.isfinite(values).all(axis=1))[0]
                raise BadGraph(f"{kind} {row} has a feature that is NaN or infinite")


def as_array(value: Any, name: str) -> np.ndarray:
    """A list, or an array of NumPy, SciPy, JAX or PyTorch, as a NumPy array."""
    if hasattr(value, "detach"):
        value = value.detach().cpu().to_dense()
        value = value.float() if value.is_floating_point() and value.element_size() < 4 else value
    elif hasattr(value, "toarray"):
        value = value.toarray()
    try:
        array = np.asarray(value)
    except (ValueError, TypeError):
        raise BadGraph(f"the rows of {name} differ in length") from None
    return array.astype(np.float32) if array.dtype.name == "bfloat16" else array


def _as_numbers(value: Any, name: str) -> np.ndarray:
    """Reads numbers in quotation marks too, which is how some databases export them."""
    array = as_array(value, name)
    if array.dtype.kind == "U":
        for dtype in (np.int64, np.float64):
            with contextlib.suppress(ValueError, OverflowError):
                return array.astype(dtype)
    return array


def feature_rows(value: Any, name: str) -> Real[np.ndarray, "row column"] | None:
    """Features as a matrix. A flat list is one column, and an empty one is no features."""
    if value is None:
        return None
    if isinstance(value, Mapping):
        raise BadGraph(f"{name} is a dictionary; join its entries into one array")
    array = _as_numbers(value, name)
    if array.dtype.kind not in "biuf":
        raise BadGraph(f"{name} must hold only numbers, with none missing")
    if array.ndim not in (1, 2):
        raise BadGraph(f"{name} has shape {array.shape}; it must be [rows] or [rows, columns]")
    if array.size == 0:
        return None
    return array.reshape(len(array), -1).astype(
        np.uint8 if array.dtype.kind == "b" else array.dtype, copy=False
    )


def whole_numbers(value: Any, name: str) -> Int[np.ndarray, "..."]:
    array = _as_numbers(value, name)
    if array.dtype.kind not in "iu" and not (
        array.dtype.kind == "f" and (np.abs(array) < 2.0**53).all() and not (array % 1).any()
    ):
        raise BadGraph(f"{name} must hold only whole numbers")
    return array.astype(np.int64, copy=False)
