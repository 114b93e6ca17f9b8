"""Synthetic data sets. Each is drawn from a fixed seed, so a name always means the same graphs."""

import itertools
from collections.abc import Callable

import numpy as np
from jaxtyping import Int, Real

from gt_jax.data.named.source import NamedSource
from gt_jax.data.readers.collect import collect
from gt_jax.data.readers.single import SingleGraph

GRAPHS = 1000
COLOURS = ("blue", "green", "red", "yellow")

# NumPy promises the same stream in every release for this generator only.
Random = np.random.RandomState


def generate(name: str) -> NamedSource:
    draw, classes, level = GENERATORS[name]
    random = Random(0)
    labels = random.permutation(GRAPHS) % classes
    singles = [draw(random, label, f"{name}, graph {i}") for i, label in enumerate(labels.tolist())]
    task = "binary" if classes == 2 else "multiclass"
    defaults = {"targets": ("y",), "task": task, "level": level, "split": "stratified"}
    return NamedSource(collect(name, singles), defaults, "accuracy")


def _dumbbell(random: Random, label: int, place: str) -> SingleGraph:
    """Two 4-cliques and a bridge (0), or a connected G(8, 0.6) graph (1)."""
    pairs = np.array(list(itertools.combinations(range(8), 2)))
    if label == 0:
        ends = pairs[(pairs[:, 0] // 4 == pairs[:, 1] // 4) | (pairs == (3, 4)).all(axis=1)]
    else:
        while not _is_connected(ends := pairs[random.random_sample(len(pairs)) < 0.6], 8):
            pass
    degrees = np.bincount(ends.ravel())
    return _shuffled(random, place, ends, degrees / degrees.max(), np.array(label))


def _long_range(random: Random, label: int, place: str) -> SingleGraph:
    """A ring with two marked nodes that are 6 to 8 (0) or 12 to 14 (1) hops apart."""
    marks = np.zeros(random.randint(28, 33), np.int32)
    marks[[0, random.randint(6, 9) + 6 * label]] = 1
    return _shuffled(random, place, _ring(len(marks)), marks, np.array(label))


def _ring_transfer(random: Random, label: int, place: str) -> SingleGraph:
    """A ring whose asking node (mark 1) must name a colour (2 to 5) at least 10 hops away."""
    size = random.randint(24, 33)
    marks = np.zeros(size, np.int32)
    marks[[0, random.randint(10, size // 2 + 1)]] = 1, 2 + label
    return _shuffled(random, place, _ring(size), marks, np.where(marks == 1, COLOURS[label], ""))


def _ring(size: int) -> Int[np.ndarray, "edge 2"]:
    return np.stack([np.arange(size), np.roll(np.arange(size), -1)], axis=1)


def _is_connected(ends: Int[np.ndarray, "edge 2"], size: int) -> bool:
    adjacency = np.eye(size, dtype=bool)
    adjacency[ends[:, 0], ends[:, 1]] = adjacency[ends[:, 1], ends[:, 0]] = True
    return bool(np.linalg.matrix_power(adjacency, size).all())


def _shuffled(
    random: Random,
    place: str,
    ends: Int[np.ndarray, "edge 2"],
    feature: Real[np.ndarray, "node"],
    y: np.ndarray,
) -> SingleGraph:
    """Renumbers nodes and edges at random, so that their order gives nothing away."""
    order = random.permutation(len(feature))
    ends = np.sort(np.argsort(order)[random.permutation(ends)], axis=1)
    labels = y[order] if y.ndim else y
    return SingleGraph(place, len(order), ends, feature[order, None], undirected=True, y=labels)


# For each name: how to draw a graph with a given label, the number of classes, and their level.
GENERATORS: dict[str, tuple[Callable[[Random, int, str], SingleGraph], int, str]] = {
    "dumbbell": (_dumbbell, 2, "graph"),
    "long-range": (_long_range, 2, "graph"),
    "ring-transfer": (_ring_transfer, len(COLOURS), "node"),
}
