"""Runs a network over many graphs on all devices, and puts the results back in order."""

import collections
from collections.abc import Sequence
from typing import Any, Literal

import jax
import numpy as np
from jaxtyping import Array, Float, Int, PyTree

from gt_jax.batch import Batch
from gt_jax.data.assembly import NO_GRAPH, assemble, stack
from gt_jax.data.batching import InferencePlan, Piece
from gt_jax.data.store import Store
from gt_jax.graphs import Spans
from gt_jax.models.network import Network
from gt_jax.parallel import Devices, on_accelerator, stack_across_devices

Result = Literal["outputs", "states"]

_NODES_AT_ONCE = {False: 400, True: 2**14}  # On a CPU, few enough to stay in the cache.
_IN_FLIGHT = 8


class Forward:
    def __init__(self, network: Network, devices: Devices) -> None:
        self.network, self.devices = network, devices
        nodes = _NODES_AT_ONCE[on_accelerator()]
        self.plan = InferencePlan(devices=devices.count, dense=network.config.dense, nodes=nodes)
        self._apply = devices.map(self._results)

    def __call__(
        self,
        members: Sequence[PyTree],
        store: Store,
        ids: Int[np.ndarray, "graph"],
        pieces: Sequence[Piece],
        result: Result = "outputs",
    ) -> Float[np.ndarray, "member row dim"]:
        """A row for each of the graphs `ids`, or for each of their nodes.

        Args:
            members: The variables of each model, already replicated.
            pieces: What `plan` made of `ids`.
        """
        counts = (
            store.nodes.counts if self.network.level == "node" else np.ones_like(store.nodes.counts)
        )
        places = Spans(np.zeros_like(counts), counts)
        places.starts[ids] = Spans.of(counts[ids]).starts
        collected: np.ndarray | None = None
        pending: collections.deque[tuple[Piece, list[Array]]] = collections.deque()
        for index, piece in enumerate(pieces):
            batch = stack([assemble(store, piece.ids[i], piece.layout) for i in self.devices.local])
            pending.append((piece, [self._apply(member, batch)[result] for member in members]))
            while len(pending) > (_IN_FLIGHT if index + 1 < len(pieces) else 0):
                done, arrays = pending.popleft()
                values = np.stack([self._fetch(array) for array in arrays], axis=1)
                if collected is None:
                    shape = (len(members), counts[ids].sum(), values.shape[-1])
                    collected = np.empty(shape, np.float32)
                for hand, own in zip(done.ids, values, strict=True):
                    rows = places.rows(hand[hand != NO_GRAPH])
                    collected[:, rows] = own[:, : len(rows)]
        return np.empty((len(members), 0, self.network.outputs)) if collected is None else collected

    def _results(self, variables: PyTree, batch: Batch) -> dict[Result, Array]:
        outputs, states = self.network.apply(variables, batch, method="outputs_and_states")
        results: dict[Result, Any] = {"outputs": outputs, "states": states}
        return stack_across_devices(results) if self.devices.spans_hosts else results

    def _fetch(self, array: jax.Array) -> Float[np.ndarray, "device row dim"]:
        return self.devices.first(array) if self.devices.spans_hosts else np.asarray(array)
