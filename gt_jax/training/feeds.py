"""Two ways of getting batches to the step: from the host, or from a copy on each device.

Both give the same results. Neither waits for the work that it has just sent.
"""

import collections
import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from gt_jax.data.assembly import NO_GRAPH, assemble, assemble_labels, stack
from gt_jax.data.batching import Piece
from gt_jax.data.layouts import Layout
from gt_jax.data.store import Store
from gt_jax.errors import InputError
from gt_jax.parallel import Devices
from gt_jax.training.step import State, Step, Totals

Status = Bool[Array, "device 2"]

_SHARE_OF_DEVICE_MEMORY = 0.25
# With 32 programs waiting on a device, XLA blocks a thread of the CPU's pool until one has ended.
# A sum across devices may need that very thread, and then never ends.
_MOST_IN_FLIGHT = 16


class _Dispatches:
    """Keeps the host a bounded number of dispatches ahead of the devices."""

    def __init__(self) -> None:
        self._results: collections.deque[jax.Array] = collections.deque()

    def add(self, result: jax.Array) -> None:
        self._results.append(result)
        if len(self._results) > _MOST_IN_FLIGHT:
            self._results.popleft().block_until_ready()


class StreamingFeed:
    """Assembles each batch on the host, from the memory-mapped store, while earlier ones run."""

    steps_at_once = 1

    def __init__(
        self, step: Step, devices: Devices, store: Store, labels: Float[np.ndarray, "row target"]
    ) -> None:
        self._level, self._devices = step.network.level, devices
        self._store, self._labels = store, labels
        self._dispatches = _Dispatches()

        def accumulate(*arguments: Any) -> tuple[Totals, Float[Array, ""]]:
            totals = step.accumulate(*arguments)
            return totals, totals.loss  # A copy to wait for, since the totals are donated.

        self._accumulate = devices.map(accumulate, donate=(1,))
        self._update = devices.map(step.update, donate=(0, 1))

    def run(
        self, state: State, totals: Totals, steps: Sequence[Sequence[Piece]], stop: bool
    ) -> tuple[State, Totals, Status]:
        for pieces in steps:
            for piece in pieces:
                totals, loss = self._accumulate(state, totals, *self._assemble(piece))
                self._dispatches.add(loss)
            stops = np.full(len(self._devices.local), stop)
            state, totals, status = self._update(state, totals, stops)
            self._dispatches.add(status)
        return state, totals, status

    def prepare(self, layouts: Sequence[Layout]) -> None:
        """Takes note of the layouts of the run."""
        self._uncompiled = set(layouts)

    def compile_the_rest(self, state: State, totals: Totals) -> None:
        """Runs every layout that has not come up yet on padding, so that none compiles later."""
        for layout in sorted(self._uncompiled, key=lambda layout: layout.cost):
            piece = Piece(layout, np.full((self._devices.count, layout.graphs), NO_GRAPH))
            self._accumulate(state, jax.tree.map(jnp.copy, totals), *self._assemble(piece))

    def _assemble(self, piece: Piece) -> Any:
        store, (layout, ids) = self._store, piece
        self._uncompiled.discard(layout)
        return stack(
            [
                (
                    assemble(store, hand, layout),
                    assemble_labels(store, self._labels, self._level, hand, layout),
                )
                for hand in ids[self._devices.local]
            ]
        )


class ResidentFeed:
    """Keeps the whole store on each device. A dispatch sends only ids, and runs many steps."""

    steps_at_once = 32

    def __init__(
        self, step: Step, devices: Devices, store: Store, labels: Float[np.ndarray, "row target"]
    ) -> None:
        if not _indexable(store):
            raise InputError(
                "The data have too many node pairs to index on a device. Set "
                "training.data_on_device=false."
            )
        self._step, self._devices, self._dispatches = step, devices, _Dispatches()
        self._data = devices.replicate((store, labels))

    def run(
        self, state: State, totals: Totals, steps: Sequence[Sequence[Piece]], stop: bool
    ) -> tuple[State, Totals, Status]:
        local, capacity = self._devices.local, self.steps_at_once
        slots = [(piece, piece is pieces[-1]) for pieces in steps for piece in pieces]
        for start in range(0, len(slots), capacity):
            taken = slots[start : start + capacity]
            padded = taken + taken[:1] * (capacity - len(taken))
            ids = np.stack([piece.ids[local] for piece, _ in padded], axis=1).astype(np.int32)
            kinds = np.array(
                [[self._layouts.index(p.layout), last] for p, last in padded], np.int32
            )
            shared = stack([(kinds, np.array(len(taken), np.int32), np.array(stop))] * len(local))
            state, totals, status = self._run(state, totals, self._data, ids, *shared)
            self._dispatches.add(status)
        return state, totals, status

    def prepare(self, layouts: Sequence[Layout]) -> None:
        self._layouts = list(layouts)
        self._run = self._devices.map(functools.partial(self._loop, self._layouts), donate=(0, 1))

    def compile_the_rest(self, state: State, totals: Totals) -> None:
        """The one program already holds every layout."""

    def _loop(
        self,
        layouts: Sequence[Layout],
        state: State,
        totals: Totals,
        data: tuple[Store, Float[Array, "row target"]],
        ids: Int[Array, "slot graph"],
        kinds: Int[Array, "slot 2"],
        count: Int[Array, ""],
        stop: Bool[Array, ""],
    ) -> tuple[State, Totals, Bool[Array, "2"]]:
        step, (store, labels) = self._step, data

        def accumulate(layout: Layout, state: State, totals: Totals, hand: Any) -> Totals:
            own_labels: Any = assemble_labels(store, labels, step.network.level, hand, layout, jnp)
            return step.accumulate(state, totals, assemble(store, hand, layout, jnp), own_labels)

        branches = [functools.partial(accumulate, layout) for layout in layouts]

        def slot(index: Int[Array, ""], carry: Any) -> Any:
            state, totals, status = carry
            layout, ends_a_step = kinds[index]
            totals = jax.lax.switch(layout, branches, state, totals, ids[index])
            return jax.lax.cond(
                ends_a_step,
                lambda: step.update(state, totals, stop),
                lambda: (state, totals, status),
            )

        return jax.lax.fori_loop(0, count, slot, (state, totals, jnp.array([True, False])))


def fits_on_device(store: Store) -> bool:
    """Whether the store leaves an accelerator most of its memory. A CPU reports no limit."""
    limit = (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit", 0)
    size = sum(array.nbytes for array in jax.tree.leaves(store))
    return _indexable(store) and size < _SHARE_OF_DEVICE_MEMORY * limit


def _indexable(store: Store) -> bool:
    return not store.pair_encodings or store.pairs.counts.sum() < 2**31
