"""Decides which graphs run together.

A batch is sorted by size and dealt out, like cards, to its micro-batches and devices. Every hand
then has nearly the same sizes, so one tight layout holds almost all of them. The gradient is still
that of the whole random batch.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from gt_jax.data.assembly import NO_GRAPH
from gt_jax.data.layouts import Layout, Needs, choose_layouts, costs
from gt_jax.data.store import Store

# What a compilation costs, in the units of `Layout.cost`.
_TRAINING_COMPILE_COST = 60_000
_INFERENCE_COMPILE_COST = 60_000
_MOST_LAYOUTS = 4
_GRAPHS_TO_PLAN_FROM = 1_000_000


class Piece(NamedTuple):
    """One micro-batch for each device, all in the same layout."""

    layout: Layout
    ids: Int[np.ndarray, "device graph"]


def deal(
    store: Store, batches: Int[np.ndarray, "batch id"], devices: int, hand: int
) -> Int[np.ndarray, "batch piece device graph"]:
    """Deals each batch into hands of `hand` graphs, whose sizes fall from slot to slot."""
    pieces = -(-batches.shape[1] // (devices * hand))
    spare = pieces * devices * hand - batches.shape[1]
    ids = np.pad(batches, ((0, 0), (0, spare)), constant_values=NO_GRAPH)
    order = np.argsort(-_counts(store.nodes.counts, ids), axis=1, kind="stable")
    rounds = np.take_along_axis(ids, order, axis=1).reshape(len(ids), hand, pieces * devices)
    rounds[:, 1::2] = rounds[:, 1::2, ::-1]  # There and back, which evens out the totals.
    return rounds.swapaxes(1, 2).reshape(len(ids), pieces, devices, hand)


def needs_of(store: Store, hands: Int[np.ndarray, "... device graph"]) -> Needs:
    hands = hands.reshape(-1, *hands.shape[-2:])
    sizes, edges = _counts(store.nodes.counts, hands), _counts(store.edges.counts, hands)
    return Needs(sizes.max(axis=1), sizes.sum(axis=2).max(axis=1), edges.sum(axis=2).max(axis=1))


def _counts(counts: Int[np.ndarray, "graph"], ids: Int[np.ndarray, "..."]) -> np.ndarray:
    return np.where(ids == NO_GRAPH, 0, counts[ids])


def _pieces(
    store: Store, hands: Int[np.ndarray, "piece device graph"], layouts: Sequence[Layout]
) -> Iterator[Piece]:
    table = costs(layouts, needs_of(store, hands))
    for ids, cost in zip(hands, table.T, strict=True):
        real = ids != NO_GRAPH
        if np.isfinite(cost.min()):
            if real.any():
                yield Piece(layouts[cost.argmin()], ids)
            continue
        # Fuller than any piece that the layouts were planned from. Two halves need no new layout.
        halves = np.full((2, *ids.shape), NO_GRAPH)
        for index, half in enumerate(halves):
            half[:, : ids[:, index::2].shape[1]] = ids[:, index::2]
        yield from _pieces(store, halves, layouts)


class TrainingPlan:
    """The pieces of every step of a run, as a function of the seed and the epoch alone."""

    def __init__(
        self,
        store: Store,
        ids: Int[np.ndarray, "graph"],
        *,
        batch_size: int,
        micro_batch: int,
        devices: int,
        dense: bool,
        epochs: int,
        seed: int,
    ) -> None:
        self.store, self.ids, self._seed, self._devices = store, ids, seed, devices
        self._batch_size = min(batch_size, len(ids))
        share = -(-self._batch_size // devices)
        self.pieces_in_a_step = -(-share // micro_batch)
        self._hand = -(-share // self.pieces_in_a_step)
        planned = min(epochs, -(-_GRAPHS_TO_PLAN_FROM // len(ids)), 1000)
        self.layouts = choose_layouts(
            Needs.join([needs_of(store, self._hands(epoch)) for epoch in range(planned)]),
            dense=dense,
            compile_cost=_TRAINING_COMPILE_COST * planned / epochs,
            most=_MOST_LAYOUTS,
        )

    def steps(self, epoch: int) -> Iterator[list[Piece]]:
        """Every graph comes once an epoch; the last step takes those that are left."""
        for hands in self._hands(epoch):
            yield list(_pieces(self.store, hands, self.layouts))

    def _hands(self, epoch: int) -> Int[np.ndarray, "step piece device graph"]:
        order = np.random.default_rng([self._seed, epoch]).permutation(self.ids)
        order = np.pad(order, (0, -len(order) % self._batch_size), constant_values=NO_GRAPH)
        return deal(self.store, order.reshape(-1, self._batch_size), self._devices, self._hand)


class InferencePlan:
    """Pieces that hold each graph once. It keeps its layouts, and adds one only if that pays."""

    def __init__(self, *, devices: int, dense: bool, nodes: int) -> None:
        """`nodes` is how many of them a device should get at a time."""
        self._devices, self._dense, self._nodes = devices, dense, nodes
        self.layouts: list[Layout] = []

    def pieces(
        self, store: Store, subsets: Sequence[Int[np.ndarray, "graph"]], repeats: int = 1
    ) -> list[list[Piece]]:
        """The pieces of each subset, in layouts fit for running them `repeats` times."""
        everything = np.concatenate(subsets)
        if not len(everything):
            return [[] for _ in subsets]
        share = -(-max(map(len, subsets)) // self._devices)
        fitting = max(1, self._nodes / store.nodes.counts[everything].mean())
        hand = 2 ** int(min(np.round(np.log2(fitting)), np.ceil(np.log2(share))))
        dealt = [deal(store, ids[None], self._devices, hand)[0] for ids in subsets]
        self.layouts += choose_layouts(
            needs_of(store, np.concatenate(dealt)),
            dense=self._dense,
            compile_cost=_INFERENCE_COMPILE_COST / repeats,
            most=_MOST_LAYOUTS,
            known=self.layouts,
        )
        return [list(_pieces(store, hands, self.layouts)) for hands in dealt]
