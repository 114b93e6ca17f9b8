"""The held-out rows that the model got most wrong."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from gt_jax.data.dataset import Dataset
from gt_jax.graphs import owners, select
from gt_jax.report.drawings import MOST_NODES, drawing
from gt_jax.report.page import number

_SHOWN = 8


class Mistake(NamedTuple):
    place: str
    smiles: str | None
    picture: str | None
    target: str
    measured: str
    predicted: str


def worst_predictions(
    dataset: Dataset, split: str, predictions: Float[np.ndarray, "row output"]
) -> list[Mistake]:
    """By the error in standard deviations of its target, or the probability of the other classes.

    A row with several targets counts with its worst.
    """
    rows, targets = dataset.splits[split], dataset.targets
    labels = dataset.labels[rows]
    if targets.kind == "multiclass":
        right = np.take_along_axis(predictions, np.nan_to_num(labels).astype(int), axis=1)
        errors = np.where(np.isnan(labels), np.nan, 1 - right)
    else:
        errors = np.abs(predictions - labels)
    if targets.kind == "regression":
        deviations = np.ma.masked_invalid(labels).std(axis=0).filled(0)
        errors /= np.where(deviations > 0, deviations, 1)
    errors = np.nan_to_num(errors, nan=-1)
    mistakes = []
    for index in np.argsort(-errors.max(axis=1), kind="stable")[:_SHOWN]:
        column = int(errors[index].argmax())
        if errors[index, column] < 0:
            break
        label, values = labels[index, column], predictions[index]
        if targets.kind == "regression":
            measured, predicted = number(label), number(values[column])
        else:
            chances = [1 - values[column], values[column]] if targets.kind == "binary" else values
            classes, chosen = targets.classes[column], int(np.argmax(chances))
            measured, predicted = classes[int(label)], f"{classes[chosen]} ({chances[chosen]:.0%})"
        shown = _shown(dataset, int(rows[index]))
        mistakes.append(Mistake(*shown, targets.names[column], measured, predicted))
    return mistakes


def _shown(dataset: Dataset, row: int) -> tuple[str, str | None, str | None]:
    """The place, SMILES and picture of a row. A node is marked in its graph."""
    sizes, by_node = dataset.graphs.n_node, dataset.targets.level == "node"
    index = int(owners(sizes)[row]) if by_node else row
    place, shades = Path(dataset.places[index]).name, np.zeros(sizes[index])
    smiles = None if dataset.smiles is None else dataset.smiles[index]
    graph, order = select(dataset.graphs, np.array([index])), np.arange(sizes[index])
    if by_node:
        if smiles and dataset.inputs.molecules and dataset.inputs.canonical:
            order = _atom_order(smiles, dataset.config.limits.max_nodes)
        node = order[row - sizes[:index].sum()]
        place, shades[node] = f"{place}, node {node}", 1
    edges = order[np.stack([graph.senders, graph.receivers], axis=1)]
    return place, smiles, drawing(smiles, edges, shades) if len(order) <= MOST_NODES else None


def _atom_order(smiles: str, max_nodes: int) -> Int[np.ndarray, "node"]:
    from gt_jax.data.molecules.features import featurise

    return featurise([smiles], canonical=True, max_nodes=max_nodes).node_order
