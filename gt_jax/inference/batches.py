"""Batches for a bare `Network`, to use in a loop of your own."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from jaxtyping import Int

from gt_jax.batch import Batch
from gt_jax.data.assembly import assemble
from gt_jax.data.batching import TrainingPlan
from gt_jax.data.layouts import Layout
from gt_jax.data.readers import from_objects
from gt_jax.data.readers.features import conform, infer_schema
from gt_jax.data.store import Store, build_store
from gt_jax.errors import InputError
from gt_jax.models.network import Network
from gt_jax.schema import Schema


def schema_of(graphs: Any) -> Schema:
    """The features of jraph, NetworkX or PyTorch Geometric graphs."""
    return infer_schema(from_objects(graphs).graphs)


def make_batch(network: Network, graphs: Any) -> Batch:
    """All the graphs as one batch, in order. The row after theirs belongs to the padding graph."""
    store = _store(network, graphs)
    return batch_of(store, np.arange(len(store.nodes.counts)), dense=network.config.dense)


def make_batches(
    network: Network, graphs: Any, batch_size: int, *, epochs: int = 1, seed: int = 0
) -> Iterator[tuple[Batch, Int[np.ndarray, "graph"]]]:
    """Shuffled batches in at most four shapes, so that a jitted step compiles only that often.

    Yields:
        Each batch, and for each of its rows the position in `graphs`, or -1 for padding.
    """
    store = _store(network, graphs)
    plan = TrainingPlan(
        store,
        np.arange(len(store.nodes.counts)),
        batch_size=batch_size,
        micro_batch=batch_size,
        devices=1,
        dense=network.config.dense,
        epochs=epochs,
        seed=seed,
    )
    for epoch in range(epochs):
        for pieces in plan.steps(epoch):
            for layout, (ids,) in pieces:
                yield assemble(store, ids, layout), np.append(ids, -1)


def batch_of(store: Store, ids: Int[np.ndarray, "graph"], *, dense: bool) -> Batch:
    """The graphs `ids` in that order, with the least padding that one size group allows."""
    sizes, edges = store.nodes.counts[ids], int(store.edges.counts[ids].sum())
    groups = ((len(ids), int(sizes.max())),) if dense else ()
    return assemble(store, ids, Layout(len(ids), int(sizes.sum()) + 1, edges + 1, groups))


def _store(network: Network, graphs: Any) -> Store:
    records = from_objects(graphs)
    conformed, errors = conform(records.graphs, network.schema, records.places)
    if any(errors):
        raise InputError(next(filter(None, errors)))
    return build_store(conformed, network.schema, network.config.encodings(), cache=False)
