"""The model's score beside those of a constant and of a random forest, on the same rows.

The forest's work is bounded, whatever the size of the data. The notes say what that left out.
"""

import dataclasses
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from gt_jax.data.dataset import Dataset
from gt_jax.report.features import forest_features
from gt_jax.tasks.metrics import Scores, score

MOST_TARGETS = 12

_MOST_ROWS = 10_000
_MOST_LABELS = 60_000
_LABELS_TIMES_TREES = 200_000
_FEWEST_TREES, _MOST_TREES = 30, 200
_CLASSES_AS_ONE_TARGET = 10  # Every node of a tree holds a number for each class.
_MOST_COLUMNS_A_SPLIT = 200


class Comparison(NamedTuple):
    model: Scores
    forest: Scores
    constant: Scores
    constant_name: str
    notes: list[str]


def compare(
    dataset: Dataset, split: str, predictions: Float[np.ndarray, "row output"], metric: str
) -> Comparison:
    """Fits the baselines on the training split and scores them on `split`."""
    everything, notes = dataset.targets, []
    targets = dataclasses.replace(
        everything, names=everything.names[:MOST_TARGETS], classes=everything.classes[:MOST_TARGETS]
    )
    several, count = targets.kind == "multiclass", len(targets.names)
    labels, predictions = dataset.labels[:, :count], predictions[:, : None if several else count]
    cost = max(count, predictions.shape[1] // _CLASSES_AS_ONE_TARGET)
    train, held_out = dataset.splits["train"], dataset.splits[split]
    sample, known_train = _sample(labels[train], min(_MOST_ROWS, _MOST_LABELS // cost))
    scored, known_held_out = _sample(labels[held_out], _MOST_ROWS)
    features, words = forest_features(dataset, np.concatenate([train[sample], held_out[scored]]))
    trees = _LABELS_TIMES_TREES // max(1, len(sample) * cost)
    trees = min(max(trees, _FEWEST_TREES), _MOST_TREES)

    notes.append(f"The forest has {trees} trees and is not tuned. It sees {words}.")
    if len(sample) < known_train:
        notes.append(
            f"It was fitted on a random sample of {len(sample):,} of the {known_train:,} labelled "
            "training rows, so a forest on all of them would probably do better."
        )
    if len(scored) < known_held_out:
        notes.append(
            f"All three are scored on a random sample of {len(scored):,} of the "
            f"{known_held_out:,} labelled {split} rows."
        )
    if count < len(everything.names):
        notes.append(f"This table covers the first {count} of {len(everything.names)} targets.")

    classes = len(targets.classes[0]) if targets.classes else 0
    forest, constant = [], []
    for column in range(count):
        fitted_on, truth = features[: len(sample)], labels[train[sample], column]
        forest.append(_forest(fitted_on, truth, features[len(sample) :], classes, trees))
        constant.append(
            np.tile(_constant(labels[train, column], classes, metric), (len(scored), 1))
        )

    def scores(values: Float[np.ndarray, "row output"]) -> Scores:
        return score(targets, values, labels[held_out[scored]])

    outputs = slice(1, None, 2) if targets.kind == "binary" else slice(None)
    name = "Class frequencies" if classes else f"Training {'median' if metric == 'mae' else 'mean'}"
    return Comparison(
        scores(predictions[scored]),
        scores(np.hstack(forest)[:, outputs]),
        scores(np.hstack(constant)[:, outputs]),
        name,
        notes,
    )


def _sample(labels: Float[np.ndarray, "row target"], most: int) -> tuple[Int[np.ndarray, "_"], int]:
    """At most `most` of the rows that have a label, and the number of all those."""
    known = np.flatnonzero(~np.isnan(labels).all(axis=1))
    return np.sort(np.random.default_rng(0).permutation(known)[:most]), len(known)


def _constant(labels: Float[np.ndarray, "row"], classes: int, metric: str) -> np.ndarray:
    known = labels[~np.isnan(labels)].astype(float)
    if classes:
        return np.bincount(known.astype(int), minlength=classes) / max(1, len(known))
    average = np.median if metric == "mae" else np.mean
    return np.array([average(known) if len(known) else 0.0])


def _forest(
    features: Float[np.ndarray, "train column"],
    labels: Float[np.ndarray, "train"],
    asked: Float[np.ndarray, "row column"],
    classes: int,
    trees: int,
) -> Float[np.ndarray, "row output"]:
    """A number, or a probability for each class; zeros if there is nothing to learn or predict."""
    known, found = ~np.isnan(labels), np.zeros((len(asked), max(1, classes)))
    if not (known.any() and len(asked)):
        return found
    if classes:
        forest = RandomForestClassifier(trees, n_jobs=-1, random_state=0)
        forest.fit(features[known], labels[known].astype(int))
        found[:, forest.classes_] = forest.predict_proba(asked)
        return found
    tried = min(-(-features.shape[1] // 3), _MOST_COLUMNS_A_SPLIT)
    forest = RandomForestRegressor(trees, max_features=tried, n_jobs=-1, random_state=0)
    return forest.fit(features[known], labels[known]).predict(asked)[:, None]
