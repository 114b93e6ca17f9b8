"""From node states to a graph state, and from states to the task's outputs."""

from typing import Literal

import flax.linen as nn
import jax.numpy as jnp
import jraph
from jax.nn.initializers import Initializer
from jaxtyping import Array, Float

from gt_jax.batch import Batch
from gt_jax.layers.basic import Linear, gelu
from gt_jax.layers.norms import LayerNorm

Pooling = Literal["mean", "sum", "max"]
HeadKind = Literal["linear", "transform", "mlp"]


def pool(nodes: Float[Array, "node dim"], batch: Batch, how: Pooling) -> Float[Array, "graph dim"]:
    """Reduces each graph's nodes. Padding graphs get zeros."""
    reduce = jraph.segment_max if how == "max" else jraph.segment_sum
    nodes, graphs = nodes.astype(jnp.float32), len(batch.graph_mask)
    pooled = reduce(nodes, batch.node_graph, graphs, indices_are_sorted=True)
    if how == "mean":
        pooled /= jnp.maximum(batch.graph.n_node, 1)[:, None]
    return jnp.where(batch.graph_mask[:, None], pooled, 0)


class Head(nn.Module):
    """The last layers, which depend on the task.

    Attributes:
        kind: `linear`; `transform`, which is linear, GELU, LayerNorm, linear; or `mlp`, which
            halves the width twice with a ReLU after each.
    """

    kind: HeadKind
    outputs: int
    kernel_init: Initializer | None = None

    @nn.compact
    def __call__(self, states: Float[Array, "row dim"]) -> Float[Array, "row output"]:
        def linear(width: int, name: str) -> Linear:
            return Linear(max(1, width), kernel_init=self.kernel_init, exact=True, name=name)

        width = states.shape[-1]
        if self.kind == "transform":
            states = LayerNorm(name="norm")(gelu(linear(width, "transform")(states)))
        elif self.kind == "mlp":
            states = nn.relu(linear(width // 2, "hidden_0")(states))
            states = nn.relu(linear(width // 4, "hidden_1")(states))
        return linear(self.outputs, "output")(states)
