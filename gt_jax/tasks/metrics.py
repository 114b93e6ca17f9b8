"""Scores in the original units. As in OGB, each is the mean over the targets that define it."""

from typing import Any, Literal

import numpy as np
from jaxtyping import Float

from gt_jax.errors import quoted
from gt_jax.schema import Targets

Metric = Literal["rmse", "mae", "r2", "roc_auc", "average_precision", "accuracy"]
Scores = dict[str, Any]

TITLES = {
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
    "roc_auc": "ROC-AUC",
    "average_precision": "average precision",
    "accuracy": "accuracy",
}


def metrics_of(targets: Targets) -> tuple[Metric, ...]:
    if targets.kind == "regression":
        return "rmse", "mae", "r2"
    return "roc_auc", "average_precision", "accuracy"


def lower_is_better(metric: str) -> bool:
    return metric in ("rmse", "mae", "loss")


def score(
    targets: Targets,
    predictions: Float[np.ndarray, "row output"],
    labels: Float[np.ndarray, "row target"],
) -> Scores:
    """The task's metrics, the same under `per_target`, and under `notes` why any is `None`.

    `predictions` are what `Task.decode` gives. With several classes, ROC-AUC and average precision
    are means over the classes, each against the rest.
    """
    per_target: dict[str, Scores] = {}
    problems: dict[str, list[str]] = {}
    for column, name in enumerate(targets.names):
        known = ~np.isnan(labels[:, column])
        truth = labels[known, column].astype(float)
        own = predictions[known] if targets.kind == "multiclass" else predictions[known, column]
        values: dict[str, Any]
        if not len(truth):
            values, problem = {}, "No metric is defined for {}: the split has no known label."
        elif not np.isfinite(own).all():
            values, problem = {}, "No metric is defined for {}: some predictions are not finite."
        else:
            scorer = _regression if targets.kind == "regression" else _classification
            values, problem = scorer(own, truth)
        per_target[name] = {metric: values.get(metric) for metric in metrics_of(targets)}
        if problem:
            problems.setdefault(problem, []).append(name)
    scores: Scores = {}
    for metric in metrics_of(targets):
        defined = [values[metric] for values in per_target.values() if values[metric] is not None]
        scores[metric] = float(np.mean(defined)) if defined else None
    notes = [problem.format(quoted(names)) for problem, names in problems.items()]
    return scores | {"per_target": per_target} | ({"notes": notes} if notes else {})


def describe(scores: Scores) -> str:
    """The metrics on one line, with a line for each note below."""
    shown = (
        f"{title} {'undefined' if scores[metric] is None else format(scores[metric], '.4g')}"
        for metric, title in TITLES.items()
        if metric in scores
    )
    return "\n  ".join([", ".join(shown), *scores.get("notes", ())])


def _regression(
    predicted: Float[np.ndarray, "row"], truth: Float[np.ndarray, "row"]
) -> tuple[Scores, str]:
    squared = float(np.mean((predicted - truth) ** 2))
    values = {"rmse": squared**0.5, "mae": float(np.abs(predicted - truth).mean())}
    if np.ptp(truth) == 0:
        return values, "R² is undefined for {}: the labels of the split do not vary."
    return values | {"r2": 1 - squared / float(truth.var())}, ""


def _classification(
    probabilities: Float[np.ndarray, "row ..."], truth: Float[np.ndarray, "row"]
) -> tuple[Scores, str]:
    from sklearn.metrics import average_precision_score, roc_auc_score  # Slow to import.

    binary, present = probabilities.ndim == 1, np.unique(truth).astype(int)
    chosen = probabilities > 0.5 if binary else probabilities.argmax(axis=1)
    values = {"accuracy": float(np.mean(chosen == truth))}
    if len(present) < 2:
        return (
            values,
            "ROC-AUC and average precision are undefined for {}: the split has one class.",
        )
    rankings = (
        [(truth, probabilities)] if binary else [(truth == c, probabilities[:, c]) for c in present]
    )
    for name, metric in (
        ("roc_auc", roc_auc_score),
        ("average_precision", average_precision_score),
    ):
        values[name] = float(np.mean([metric(*ranking) for ranking in rankings]))
    return values, ""
