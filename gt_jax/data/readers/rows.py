"""A graph as named arrays: a row of a Hugging Face data set, or PyTorch Geometric's `Data`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from jaxtyping import Int

from gt_jax.data.readers.collect import MASKS
from gt_jax.data.readers.single import BadGraph, SingleGraph, as_array, feature_rows, whole_numbers

_NODE_FEATURES = ("node_feat", "x")
_EDGE_FEATURES = ("edge_attr", "edge_feat")
_STRUCTURE = {"edge_index", "edge_weight", "num_nodes", "y", *_NODE_FEATURES, *_EDGE_FEATURES}


def from_row(row: Mapping[str, Any], place: str) -> SingleGraph:
    """Edges are taken as listed. Any other scalar in the row becomes a column."""
    known = {str(key).strip().lower(): value for key, value in row.items() if value is not None}
    if "edge_index" not in known:
        raise BadGraph("it has no edge_index; a graph without edges has [[], []]")
    ends = _ends(known["edge_index"])
    nodes = next((feature_rows(known[key], key) for key in _NODE_FEATURES if key in known), None)
    edges = next((feature_rows(known[key], key) for key in _EDGE_FEATURES if key in known), None)
    weights = feature_rows(known.get("edge_weight"), "edge_weight")
    if edges is None and weights is not None:
        edges = weights.astype(np.float32)

    if "num_nodes" in known:
        stated = whole_numbers(known["num_nodes"], "num_nodes")
        if stated.size != 1 or stated.item() > np.iinfo(np.int32).max:
            raise BadGraph("num_nodes must be one number below 2**31")
        n_node = stated.item()
    else:
        n_node = int(ends.max(initial=-1)) + 1 if nodes is None else len(nodes)

    masks = {key: as_array(known[key], key) for key in MASKS if key in known}
    for key, mask in masks.items():
        if mask.shape != (n_node,):
            raise BadGraph(f"{key} has shape {mask.shape}; it must hold one flag for each node")
    others = {
        str(k): _scalar(v) for k, v in row.items() if str(k).strip().lower() not in _STRUCTURE
    }
    return SingleGraph(
        place,
        n_node,
        ends,
        nodes,
        edges,
        graph_values={k: v for k, v in others.items() if v is not None and k.lower() not in masks},
        node_values=masks,
        y=labels_array(known.get("y")),
    )


def labels_array(value: Any) -> np.ndarray | None:
    array = None if value is None else as_array(value, "y")
    return array if array is not None and array.size else None


def _ends(edge_index: Any) -> Int[np.ndarray, "edge 2"]:
    array = whole_numbers(edge_index, "edge_index")
    if array.size == 0:
        return np.zeros((0, 2), np.int64)
    # A list of pairs is not accepted as well, since two edges would read both ways.
    if array.ndim != 2 or len(array) != 2:
        raise BadGraph(f"edge_index has shape {array.shape}; it must be [senders, receivers]")
    return array.T


def _scalar(value: Any) -> Any:
    if isinstance(value, list | tuple) and len(value) == 1:
        value = value[0]
    if hasattr(value, "item") and tuple(value.shape) in ((), (1,), (1, 1)):
        value = value.item()
    return value if isinstance(value, str | int | float) else None
