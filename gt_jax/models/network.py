"""A model together with the head for a task: the module that is trained and saved."""

import flax.linen as nn
import jax.numpy as jnp
from flax import traverse_util
from jaxtyping import Array, Float, PyTree

from gt_jax.batch import Batch
from gt_jax.layers.basic import Linear, dropout, gelu
from gt_jax.layers.execution import Execution
from gt_jax.layers.readout import Head
from gt_jax.models.base import ModelConfig
from gt_jax.schema import Level, Schema


class Network(nn.Module):
    """Maps a `Batch` to a row of outputs for each graph or node, padding included.

    In training it needs a `dropout` key, and a model with BatchNorm needs `batch_stats` to be
    mutable. Graph-level features pass through one hidden layer and join the state before the head.
    """

    config: ModelConfig
    schema: Schema
    outputs: int = 1
    level: Level = "graph"
    execution: Execution = Execution()

    def __call__(self, batch: Batch, *, train: bool = False) -> Float[Array, "row output"]:
        return self.outputs_and_states(batch, train=train)[0]

    @nn.compact
    def outputs_and_states(
        self, batch: Batch, *, train: bool = False
    ) -> tuple[Float[Array, "row output"], Float[Array, "row dim"]]:
        """The outputs, and the model's last states from which the head computed them."""
        config = self.config
        with self.execution.applied():
            model = config.build(self.schema)
            states = _named(self, model)(batch, train=train)
            joined = state = (states.graph if self.level == "graph" else states.nodes).astype(float)
            if self.schema.globals:
                features = self._features(batch.graph.globals, train=train)
                features = features if self.level == "graph" else features[batch.node_graph]
                joined = jnp.concatenate([state, features], axis=-1)
            return Head(config.head, self.outputs, config.head_init, name="head")(joined), state

    @nn.nowrap
    def _features(
        self, values: Float[Array, "graph column"], *, train: bool
    ) -> Float[Array, "graph dim"]:
        hidden = gelu(Linear(self.config.feature_width, exact=True, name="features")(values))
        return dropout(self, hidden, self.config.feature_dropout, train=train)


def node_embeddings(network: Network, variables: PyTree, batch: Batch) -> Float[Array, "node dim"]:
    """The first node states, to which `Batch.perturbation` is added."""
    _, found = network.apply(variables, batch, mutable=["intermediates"])
    sown = traverse_util.flatten_dict(found["intermediates"])
    return next(values[0] for path, values in sown.items() if path[-1] == "embedding")


def _named(network: nn.Module, model: nn.Module) -> nn.Module:
    """The weights of every architecture lie under `model`, whatever its class is called."""
    return model.clone(parent=network, name="model")
