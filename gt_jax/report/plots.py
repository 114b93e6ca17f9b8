"""The report's plots, as addresses for `<img>`.

No text of the user's goes into them, where matplotlib would read `$…$` as a formula and its font
would lack most scripts. Names belong in the captions.
"""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from jaxtyping import Float
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from sklearn.metrics import precision_recall_curve, roc_curve

from gt_jax.report.page import svg_address

_VISIBLE_LOGITS = 8  # A pair this far below the top gets next to no attention.
_BLUE, _ORANGE, _GREY = "#2563a8", "#d9730d", "#8a94a0"
_MOST_VECTOR_POINTS = 1000
_STYLE: dict[Any, Any] = {
    "axes.edgecolor": _GREY,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 9,
    "grid.color": "#eceff3",
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "gt_jax",
    "svg.image_inline": True,
    "text.usetex": False,
    "xtick.color": "#4b5563",
    "ytick.color": "#4b5563",
}

Curve = Sequence[tuple[int, float | None]]


@matplotlib.rc_context(_STYLE)
def learning_curves(
    curves: Mapping[str, Sequence[Curve]], kept: Sequence[tuple[int, float | None]], unit: str
) -> str:
    """For `training` and `validation`, a curve for each member. `kept` are points to mark."""
    axes = _axes("epoch", unit)
    for name, members in curves.items():
        for index, curve in enumerate(members):
            axes.plot(
                *np.array(curve, float).reshape(-1, 2).T,
                color=_ORANGE if name == "validation" else _BLUE,
                marker="." if len(curve) < 10 else "",
                alpha=1 if len(members) == 1 else 0.6,
                label=None if index else name,
            )
    if kept:
        axes.plot(*np.array(kept, float).T, "ko", fillstyle="none", label="epoch kept")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    axes.legend()
    return _address(axes)


@matplotlib.rc_context(_STYLE)
def parity(truth: Float[np.ndarray, "row"], predicted: Float[np.ndarray, "row"]) -> str:
    axes, many = _axes("measured", "predicted"), len(truth) > _MOST_VECTOR_POINTS
    ends = [min(truth.min(), predicted.min()), max(truth.max(), predicted.max())]
    axes.plot(ends, ends, "--", color=_GREY, linewidth=1)
    size, alpha = (4, 0.3) if many else (18, 0.65)
    axes.scatter(truth, predicted, size, _BLUE, alpha=alpha, linewidths=0, rasterized=many)
    return _address(axes)


@matplotlib.rc_context(_STYLE)
def roc(truth: Float[np.ndarray, "row"], probability: Float[np.ndarray, "row"]) -> str:
    axes = _axes("false positive rate", "true positive rate")
    axes.plot([0, 1], [0, 1], "--", color=_GREY, linewidth=1)
    axes.plot(*roc_curve(truth, probability)[:2], color=_BLUE)
    return _address(axes)


@matplotlib.rc_context(_STYLE)
def precision_recall(truth: Float[np.ndarray, "row"], probability: Float[np.ndarray, "row"]) -> str:
    axes = _axes("recall", "precision")
    precision, recall, _ = precision_recall_curve(truth, probability)
    axes.axhline(truth.mean(), linestyle="--", color=_GREY, linewidth=1)
    axes.step(recall, precision, where="post", color=_BLUE)
    axes.set_ylim(-0.05, 1.05)
    return _address(axes)


@matplotlib.rc_context(_STYLE)
def distance_bias(table: Float[np.ndarray, "distance head"]) -> str:
    axes = _axes("distance in edges", "added to the attention logit")
    axes.axhline(0, color=_GREY, linewidth=1)
    axes.plot(table, linewidth=1.2, alpha=0.85)
    if table.min() < table.max() - _VISIBLE_LOGITS:
        axes.set_ylim(table.max() - _VISIBLE_LOGITS, table.max() + 0.5)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    return _address(axes)


def _axes(horizontal: str, vertical: str) -> Axes:
    """On a bare figure, so that neither a display nor the user's pyplot state is involved."""
    figure = Figure(figsize=(3.5, 2.9), layout="constrained")
    return figure.add_subplot(xlabel=horizontal, ylabel=vertical)


def _address(axes: Axes) -> str:
    figure, text = axes.get_figure(), io.StringIO()
    assert isinstance(figure, Figure)
    figure.savefig(text, format="svg", dpi=200, metadata={"Date": None})
    return svg_address(text.getvalue())
