"""A network's first weights. They depend on the schema alone, so a made-up graph serves."""

from typing import Any

import jax
import jraph
import numpy as np

from gt_jax.batch import Batch
from gt_jax.data.store import build_store
from gt_jax.inference.batches import batch_of
from gt_jax.layers.random import fast_key
from gt_jax.models.network import Network
from gt_jax.schema import Features


def initial_variables(network: Network, seed: int) -> dict[str, Any]:
    """`params`, and `batch_stats` where the model has them, as NumPy arrays."""
    return jax.device_get(_initialise(network, seed))


def variable_shapes(network: Network) -> dict[str, Any]:
    return _initialise.eval_shape(network, 0)


@jax.jit(static_argnums=0)
def _initialise(network: Network, seed: int) -> dict[str, Any]:
    return dict(network.init(fast_key(seed), _example(network)))


def _example(network: Network) -> Batch:
    def values(features: Features) -> np.ndarray | None:
        dtype = np.float32 if features.floats else np.int32
        return np.zeros((2, features.columns), dtype) if features.columns else None

    schema, config = network.schema, network.config
    graph = jraph.GraphsTuple(
        nodes=values(schema.nodes),
        edges=values(schema.edges),
        senders=np.array([0, 1], np.int32),
        receivers=np.array([1, 0], np.int32),
        globals=np.zeros((1, schema.globals), np.float32) if schema.globals else None,
        n_node=np.array([2]),
        n_edge=np.array([2]),
    )
    store = build_store(graph, schema, config.encodings(), cache=False)
    return batch_of(store, np.zeros(1, int), dense=config.dense)
