"""The page of `gt-jax explain`."""

import base64
import itertools
from pathlib import Path
from typing import Any

import numpy as np

from gt_jax.console import progress_bar, say
from gt_jax.data.stream import count_rows, stream_inputs
from gt_jax.errors import InputError
from gt_jax.inference.explain import MOST_NODES_WITH_ATTENTION, Explainer, Explanation
from gt_jax.inference.model import PathLike, TrainedModel, refuse_to_overwrite
from gt_jax.report.drawings import MOST_NODES, drawing
from gt_jax.report.page import write_page
from gt_jax.settings import name_of

_LISTED_NODES = 5
_MOST_WEIGHTS = 2**21  # Of one graph's attention maps on the page, at a byte each.


def write_explanations(
    out: PathLike,
    model: TrainedModel,
    inputs: Any,
    *,
    target: str | None = None,
    node: int | str | None = None,
    smiles_column: str | None = None,
    rows: int = 20,
) -> tuple[int, int]:
    """Draws `model.explain` for the first `rows` rows, as one HTML file that works offline.

    Returns:
        The number of rows on the page, and of those that could not be explained.
    """
    if rows < 1:
        raise InputError(f"--rows is {rows}. Give 1 or more.")
    refuse_to_overwrite(inputs, Path(out))
    explainer = Explainer(model.spec, model.members, model.network, target, node)
    explanations = explainer.rows(
        stream_inputs(inputs, model.spec.inputs, smiles_column=smiles_column, limits=model.limits)
    )
    total, cards = count_rows(inputs), []
    with progress_bar("Explaining", min(rows, total or rows), unit="rows") as advance:
        for explanation in itertools.islice(explanations, rows):
            cards.append(_card(explanation))
            advance(1)
    left_out = ""
    more = total > len(cards) if total else next(explanations, None) is not None
    if more:
        size = f"{total:,}" if total else "more"
        left_out = (
            f"The input has {size} rows; these are the first {rows:,}. Raise --rows for more."
        )
        say(left_out)
    write_page(
        Path(out),
        "explanations.html",
        name=name_of(model.network.config),
        members=len(model.members),
        has_features=bool(model.network.schema.globals),
        cards=cards,
        left_out=left_out,
        most_drawn=MOST_NODES,
        most_mapped=MOST_NODES_WITH_ATTENTION,
    )
    return len(cards), sum(bool(card["error"]) for card in cards)


def _card(found: Explanation) -> dict[str, Any]:
    """What the page needs, so that no more than one graph's full attention is in memory."""
    if found.error:
        return {"error": found.error, "columns": found.columns}
    values, names = found.attributions, found.node_names
    shades = values / (np.abs(values).max(initial=0) or 1)
    largest = np.argsort(-np.abs(values), kind="stable")[:_LISTED_NODES]
    plain = ("error", "columns", "target", "label", "prediction", "output", "reference")
    return {name: getattr(found, name) for name in plain} | {
        "node": None if found.node is None else names[found.node],
        "size": len(values),
        "total": values.sum(),
        "picture": drawing(found.smiles, found.edges, shades, names),
        "largest": [(names[i], values[i], shades[i]) for i in largest if values[i]],
        "maps": _maps(found) if len(values) <= MOST_NODES_WITH_ATTENTION else None,
    }


def _maps(found: Explanation) -> dict[str, Any]:
    """For the page's script. A weight is a byte: its share of its map's peak."""
    maps: dict[str, Any] = {"names": found.node_names, "adjacency": _packed(found.adjacency)}
    if (attention := found.attention) is None:
        return maps | {"layers": 0}
    views = attention.mean(axis=1, keepdims=True)
    if attention.size <= _MOST_WEIGHTS:
        views = np.concatenate([views, attention], axis=1)
    peaks = np.maximum(views.max(axis=(2, 3), keepdims=True), 1e-9)
    return maps | {
        "layers": len(views),
        "views": views.shape[1],
        "slots": views.shape[2],
        "peaks": peaks.ravel().astype(float).round(4).tolist(),
        "weights": _packed(np.rint(255 * views / peaks)),
    }


def _packed(values: np.ndarray) -> str:
    return base64.b64encode(values.astype(np.uint8).tobytes()).decode()
