"""The plot of `gt-jax compare`."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from gt_jax.files import atomic_path
from gt_jax.tasks.metrics import TITLES, lower_is_better


def plot_comparison(path: Path, scores: Mapping[str, Sequence[float]], metric: str) -> None:
    """A row for each model: a dot for each seed's test score, and their mean and deviation."""
    from matplotlib.figure import Figure  # Slow to import.

    figure = Figure(figsize=(6.4, 1.2 + 0.4 * len(scores)), layout="constrained")
    axes = figure.subplots()
    for row, values in enumerate(scores.values()):
        axes.plot(values, [row] * len(values), "o", color="0.7", markersize=4)
        if values:
            deviation = np.std(values, ddof=1) if len(values) > 1 else 0
            axes.errorbar(np.mean(values), row, xerr=deviation, fmt="D", color="C0", capsize=4)
    axes.set_yticks(range(len(scores)), list(scores), parse_math=False)
    axes.set_ylim(len(scores) - 0.5, -0.5)
    axes.set_xlabel(
        f"test {TITLES[metric]} ({'lower' if lower_is_better(metric) else 'higher'} is better)"
    )
    axes.grid(axis="x", color="0.9")
    axes.spines[["top", "right"]].set_visible(False)
    with atomic_path(path) as scratch:
        figure.savefig(scratch, format="png", dpi=150)
