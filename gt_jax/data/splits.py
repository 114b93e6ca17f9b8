"""Ways to deal rows into train, valid and test. Each returns ascending positions."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Int

from gt_jax.data.dataset import SPLITS

Splits = dict[str, Int[np.ndarray, "_"]]


def split_sizes(count: int, fractions: Sequence[float]) -> tuple[int, int, int]:
    """From three rows on, a split that was asked for gets at least one."""
    if count < len(SPLITS):
        return count, 0, 0
    valid, test = (max(round(count * part), 1) if part else 0 for part in fractions[1:])
    valid = min(valid, count - 2 if test else count - 1)
    test = min(test, count - 1 - valid)
    return count - valid - test, valid, test


def random_split(count: int, fractions: Sequence[float], seed: int) -> Splits:
    return _cut(np.random.default_rng(seed).permutation(count), fractions)


def stratified_split(classes: np.ndarray, fractions: Sequence[float], seed: int) -> Splits:
    """Gives each split its share of every class. A class of one row goes to training."""
    shuffled = np.random.default_rng(seed).permutation(len(classes))
    _, members, counts = np.unique(classes[shuffled], return_inverse=True, return_counts=True)
    # Each class is spread evenly along a line, so any stretch of the line holds its share.
    by_class = np.argsort(members, kind="stable")
    ranks = np.arange(len(classes)) - np.repeat(np.cumsum(counts) - counts, counts)
    along = np.empty(len(classes))
    along[by_class] = np.where(ranks, (ranks + 0.5) / np.repeat(counts, counts), 0)
    return _cut(shuffled[np.argsort(along, kind="stable")], fractions)


def scaffold_split(
    scaffolds: Int[np.ndarray, "row"], fractions: Sequence[float], seed: int | None = None
) -> Splits:
    """Keeps the molecules of a scaffold together, filling train, then valid, then test.

    Without a seed the largest groups come first, as in MoleculeNet, so the rarest scaffolds are
    tested. With one the order is random, except that groups too large for a held-out split come
    first, as in Chemprop's balanced split.
    """
    sizes = split_sizes(len(scaffolds), fractions)
    _, firsts, members, counts = np.unique(
        scaffolds, return_index=True, return_inverse=True, return_counts=True
    )
    order = np.lexsort((-firsts, -counts))
    if seed is not None:
        order = np.random.default_rng(seed).permutation(order)
        is_small = counts[order] <= min(filter(None, sizes)) / 2
        order = order[np.argsort(is_small, kind="stable")]
    room = list(sizes)
    homes = np.empty(len(counts), int)
    for group, count in zip(order.tolist(), counts[order].tolist(), strict=True):
        fitting = (split for split, free in enumerate(room) if count <= free)
        homes[group] = home = next(fitting, room.index(max(room)))
        room[home] -= count
    return {name: np.flatnonzero(homes[members] == split) for split, name in enumerate(SPLITS)}


def _cut(order: Int[np.ndarray, "row"], fractions: Sequence[float]) -> Splits:
    ends = np.cumsum(split_sizes(len(order), fractions))
    return dict(zip(SPLITS, map(np.sort, np.split(order, ends[:-1])), strict=True))
