"""Decides whether features are categories or floats, and holds graphs to that decision."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Float, Int, Real

from gt_jax.errors import InputError
from gt_jax.graphs import Graphs, Spans
from gt_jax.schema import Features, Schema

# Larger integers are counts or identifiers, for which an embedding table would be mostly unused.
MAX_CATEGORIES = 10_000
# So many columns of 0 and 1 are a bag of words or a one-hot code, which one product projects.
MIN_INDICATOR_COLUMNS = 16


def infer_schema(graphs: Graphs) -> Schema:
    """Small non-negative integers are categories. All other features are floats."""
    return Schema(
        nodes=_infer(graphs.nodes),
        edges=_infer(graphs.edges),
        globals=0 if graphs.globals is None else graphs.globals.shape[1],
    )


def conform(graphs: Graphs, schema: Schema, places: Sequence[str]) -> tuple[Graphs, list[str]]:
    """Casts node and edge features to `schema`, without a copy where they fit already.

    JAX would clamp a category that is out of range without a word, so the check is made here.

    Returns:
        All the graphs, with zero in place of each value that does not fit, and for each graph the
        reason why it must not be used, or "".
    """
    errors = [""] * len(graphs.n_node)
    fitted = {}
    for kind, values, counts, features in (
        ("edge", graphs.edges, graphs.n_edge, schema.edges),
        ("node", graphs.nodes, graphs.n_node, schema.nodes),
    ):
        values = _with_columns(values, counts, features, kind, places)
        if values is not None:
            unfit = _unfit(values, features)
            if unfit is not None:
                for graph, reason in _reasons(values, unfit, counts, features, kind).items():
                    errors[graph] = reason
                values = np.where(unfit, 0, values)
            if features.floats:
                values = values.astype(np.float32, copy=False)
            elif values.dtype.kind not in "iu" or not np.can_cast(values.dtype, np.int32):
                values = values.astype(np.int32)
        fitted[f"{kind}s"] = values
    return graphs._replace(**fitted), errors


def with_one_hot(
    floats: Real[np.ndarray, "row float"], categories: Int[np.ndarray, "row category"]
) -> Float[np.ndarray, "row column"]:
    """Appends categories to floats, since a feature array holds only one of the two."""
    codes = [column[:, None] == np.arange(column.max(initial=0) + 1) for column in categories.T]
    return np.concatenate([floats, *codes], axis=1, dtype=np.float32)


def _infer(values: Real[np.ndarray, "row column"] | None) -> Features:
    if values is None or values.size == 0:
        return Features()
    columns = values.shape[1]
    if values.dtype.kind == "f" or values.min() < 0:
        return Features(floats=columns)
    largest = values.max(axis=0)
    indicators = columns >= MIN_INDICATOR_COLUMNS and largest.max() <= 1
    if indicators or int(largest.max()) >= MAX_CATEGORIES:
        return Features(floats=columns)
    return Features(vocabulary=tuple(int(value) + 1 for value in largest))


def _with_columns(
    values: Real[np.ndarray, "row column"] | None,
    counts: Int[np.ndarray, "graph"],
    features: Features,
    kind: str,
    places: Sequence[str],
) -> Real[np.ndarray, "row column"] | None:
    if not counts.any():  # Graphs without edges cannot show how wide edge features would be.
        return np.zeros((0, features.columns), np.int32) if features.columns else None
    columns = 0 if values is None else values.shape[1]
    if columns != features.columns:
        raise InputError(
            f"{places[int(np.flatnonzero(counts)[0])]} has {columns} {kind} feature columns where "
            f"{features.columns} are expected. Give it the same features as the training data."
        )
    return values if columns else None


def _unfit(
    values: Real[np.ndarray, "row column"], features: Features
) -> Bool[np.ndarray, "row column"] | None:
    """Marks the values that do not fit, or returns `None` if all do."""
    if features.floats:
        unfit = ~(np.abs(values) <= np.finfo(np.float32).max)
    else:
        unfit = values >= np.array(features.vocabulary, np.int32)
        if values.dtype.kind == "f":
            unfit |= values != np.floor(values)
        if not values.min(initial=0) >= 0:
            unfit |= values < 0
    return unfit if unfit.any() else None


def _reasons(
    values: Real[np.ndarray, "row column"],
    unfit: Bool[np.ndarray, "row column"],
    counts: Int[np.ndarray, "graph"],
    features: Features,
    kind: str,
) -> dict[int, str]:
    """Describes the first unfit value of each graph that has one."""
    rows = np.flatnonzero(unfit.any(axis=1))
    starts = Spans.of(counts).starts
    graphs, firsts = np.unique(np.searchsorted(starts, rows, "right") - 1, return_index=True)
    reasons = {}
    for graph, row in zip(graphs.tolist(), rows[firsts].tolist(), strict=True):
        column = int(unfit[row].argmax())
        expected = (
            "a finite number"
            if features.floats
            else f"one of the known categories, 0 to {features.vocabulary[column] - 1}"
        )
        reasons[graph] = (
            f"{kind} {row - starts[graph]} has {values[row, column]:g} in feature column {column}, "
            f"which is not {expected}"
        )
    return reasons
