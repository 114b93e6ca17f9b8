"""`report.html`: how a run went, and whether the model was worth training."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from gt_jax.config import Config, dump_config
from gt_jax.data.dataset import Dataset
from gt_jax.inference.model import TrainedModel
from gt_jax.inference.weights import flatten
from gt_jax.layers.biases import DistanceBias
from gt_jax.report import plots
from gt_jax.report.baselines import MOST_TARGETS, Comparison, compare
from gt_jax.report.mistakes import worst_predictions
from gt_jax.report.page import number, write_page
from gt_jax.schema import Targets
from gt_jax.settings import name_of
from gt_jax.tasks.metrics import TITLES, Scores, lower_is_better, metrics_of

_MOST_CLASSES = 20
_MOST_BIAS_PLOTS = 6


class Plot(NamedTuple):
    caption: str
    address: str


class Confusion(NamedTuple):
    classes: list[str]
    counts: list[list[int]]
    merged: bool


def write_report(
    path: Path,
    config: Config,
    dataset: Dataset,
    model: TrainedModel,
    predictions: Mapping[str, Float[np.ndarray, "row output"]],
    metrics: Mapping[str, Scores],
    history: Sequence[Mapping[str, Any]],
) -> None:
    """Shows the test split or, where that has no labels, the validation split."""
    targets, metric = dataset.targets, config.training.metric or ""
    labels = {name: dataset.labels[dataset.splits[name]] for name in predictions}
    labelled = [name for name in predictions if not np.isnan(labels[name]).all()]
    split = next((name for name in ("test", "valid") if name in labelled), None)
    held_out: dict[str, Any] = {"fits": []}
    if split is not None:
        comparison = compare(dataset, split, predictions[split], metric)
        held_out = {
            "rows": int((~np.isnan(labels[split]).all(axis=1)).sum()),
            "comparison": comparison,
            "verdict": _verdict(comparison, metric),
            "fits": list(_fits(targets, predictions[split], labels[split])),
            "confusion": _confusion(targets, predictions[split], labels[split]),
            "mistakes": worst_predictions(dataset, split, predictions[split]),
        }
    tables = list(_distance_tables(model))
    write_page(
        path,
        "report.html",
        name=name_of(config.model),
        dataset=dataset,
        model=model,
        config=dump_config(config),
        metrics={name: metrics[name] for name in labelled},
        titles={name: TITLES[name] for name in metrics_of(targets)},
        lower_is_better=lower_is_better,
        split=split,
        most_targets=MOST_TARGETS,
        curves=list(_curves(history, metric)),
        epochs=len(history),
        seconds=sum(line["seconds"] for line in history),
        biases=[Plot(title, plots.distance_bias(x)) for title, x in tables[:_MOST_BIAS_PLOTS]],
        bias_count=len(tables),
        **held_out,
    )


def _verdict(comparison: Comparison, metric: str) -> tuple[bool, str]:
    """Whether the model is ahead of both baselines, and a sentence that says so."""
    values = [comparison.model[metric], comparison.forest[metric], comparison.constant[metric]]
    if None in values:
        return False, f"The models cannot be ranked: {TITLES[metric]} is undefined on this split."
    own, forest, constant = (-x if lower_is_better(metric) else x for x in values)
    rival, value = ("the random forest", values[1])
    if own <= constant or forest < constant:
        rival, value = "a constant prediction", values[2]
    ahead = own > max(forest, constant)
    outcome = "beats" if ahead else "does not beat"
    figures = f"{TITLES[metric]} {number(values[0])} against {number(value)}"
    return ahead, f"The model {outcome} {rival}: {figures}."


def _curves(history: Sequence[Mapping[str, Any]], metric: str) -> Iterator[Plot]:
    members = [list(lines) for _, lines in itertools.groupby(history, lambda x: x["member"])]
    losses = {"training": [[(x["epoch"], x["train_loss"]) for x in lines] for lines in members]}
    validated = any(line["valid"] for line in history)
    if validated:
        losses["validation"] = [[(x["epoch"], x["valid"]["loss"]) for x in m] for m in members]
    yield Plot("Loss", plots.learning_curves(losses, [], "loss"))
    if validated and any(line["valid"][metric] is not None for line in history):
        scores = [[(x["epoch"], x["valid"][metric]) for x in lines] for lines in members]
        best = [[line for line in lines if line["best"]][-1] for lines in members]
        kept = [(line["epoch"], line["valid"][metric]) for line in best]
        title = TITLES[metric]
        yield Plot(
            f"Validation {title}", plots.learning_curves({"validation": scores}, kept, title)
        )


def _fits(
    targets: Targets,
    predictions: Float[np.ndarray, "row output"],
    labels: Float[np.ndarray, "row target"],
) -> Iterator[Plot]:
    """Nothing for a target without labels, or with one class. The scores' notes name those."""
    for column, name in enumerate(targets.names[:MOST_TARGETS]):
        known = ~np.isnan(labels[:, column]) & np.isfinite(predictions[:, column])
        truth, predicted = labels[known, column], predictions[known, column]
        if targets.kind == "regression" and len(truth):
            yield Plot(f"{name}: predicted against measured", plots.parity(truth, predicted))
        elif targets.kind == "binary" and len(np.unique(truth)) == 2:
            title = f"{name} = {targets.classes[column][1]}"
            yield Plot(f"{title}: ROC", plots.roc(truth, predicted))
            yield Plot(f"{title}: precision and recall", plots.precision_recall(truth, predicted))


def _confusion(
    targets: Targets,
    predictions: Float[np.ndarray, "row output"],
    labels: Float[np.ndarray, "row target"],
) -> Confusion | None:
    if targets.kind != "multiclass":
        return None
    known, classes = ~np.isnan(labels[:, 0]), targets.classes[0]
    truth, chosen = labels[known, 0].astype(int), predictions[known].argmax(axis=1)
    commonest = np.argsort(-np.bincount(truth, minlength=len(classes)), kind="stable")
    shown, merged = np.sort(commonest[:_MOST_CLASSES]), len(classes) > _MOST_CLASSES
    position = np.full(len(classes), len(shown))
    position[shown] = np.arange(len(shown))
    counts = np.zeros((len(shown) + merged,) * 2, int)
    np.add.at(counts, (position[truth], position[chosen]), 1)
    return Confusion([classes[i] for i in shown] + ["(others)"] * merged, counts.tolist(), merged)


def _distance_tables(model: TrainedModel) -> Iterator[tuple[str, Float[np.ndarray, "far head"]]]:
    """The first member's tables, without the rows for pairs that are unreachable or masked."""
    config = model.network.config
    extra = enumerate(getattr(config, "pair_biases", ()))
    biases = getattr(config, "biases", dict)() | {f"pair_bias_{i}": bias for i, bias in extra}
    for path, values in flatten(model.members[0]["params"]).items():
        *_, owner, weight = path.split("/")
        if weight == "table" and isinstance(bias := biases.get(owner), DistanceBias):
            table = np.asarray(values)[..., : bias.max_distance + 1, :][
                ..., : bias.mask_distance, :
            ]
            if table.ndim == 2:
                yield "Learned bias against distance", table
            else:
                yield from ((f"Learned bias in layer {i + 1}", x) for i, x in enumerate(table))
