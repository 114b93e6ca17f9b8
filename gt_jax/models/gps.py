"""GraphGPS: Rampášek et al., "Recipe for a General, Powerful, Scalable Graph Transformer" (2022).

Every layer runs message passing and attention over all nodes side by side, on the same input.
"""

from dataclasses import dataclass
from typing import Literal

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from gt_jax.batch import Batch
from gt_jax.encodings.base import Encoding
from gt_jax.layers.attention import AttentionPattern, SelfAttention
from gt_jax.layers.basic import FeedForward, dropout, symmetric_uniform
from gt_jax.layers.convolutions import GatedConvolution, GINConvolution
from gt_jax.layers.embeddings import FeatureEmbedding, finish_embedding
from gt_jax.layers.links import Edges
from gt_jax.layers.norms import NormKind, normalise
from gt_jax.layers.positions import RandomWalkEncoder
from gt_jax.layers.readout import HeadKind, Pooling, pool
from gt_jax.layers.stack import repeat
from gt_jax.models.base import States, TransformerConfig
from gt_jax.schema import Schema
from gt_jax.settings import register, require, require_positive

State = tuple[Float[Array, "node dim"], Float[Array, "edge dim"]]


@register("gps")
@dataclass(frozen=True, kw_only=True)
class GPSConfig(TransformerConfig):
    """The defaults are the ZINC recipe's, with fewer layers and a mean readout.

    Attributes:
        local: The message-passing half of each layer.
        walk_steps: See `RandomWalkEncoder`.
        walk_width: The channels of `width` that the random walks take; a quarter, if not given.
    """

    head: HeadKind = "mlp"
    attention_dropout: float = 0.5
    local: Literal["gine", "gatedgcn"] = "gine"
    norm: NormKind = "batch"
    walk_steps: int = 20
    walk_width: int | None = None
    readout: Pooling = "mean"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive(self, "walk_steps", "walk_width")
        require(
            self.walk_channels < self.width,
            f"walk_width is {self.walk_channels}; make it less than width ({self.width}).",
        )

    @property
    def walk_channels(self) -> int:
        return self.walk_width or max(1, self.width // 4)

    def build(self, schema: Schema) -> nn.Module:
        return GPS(self, schema)

    def walks(self) -> RandomWalkEncoder:
        return RandomWalkEncoder(self.walk_steps, parent=None)

    def encodings(self) -> tuple[Encoding, ...]:
        return (*super().encodings(), *self.walks().encodings())


class GPS(nn.Module):
    config: GPSConfig
    schema: Schema

    @nn.compact
    def __call__(self, batch: Batch, *, train: bool) -> States:
        config, edges = self.config, Edges(batch, self.schema.edges)
        walks = config.walks().clone(parent=self, name="walks")
        embed = FeatureEmbedding(
            self.schema.nodes, config.width - config.walk_channels, name="nodes"
        )
        features = embed(batch.graph.nodes, len(batch.node_mask))
        nodes = jnp.concatenate([features, walks(batch, config.walk_channels, train=train)], axis=1)
        nodes = finish_embedding(self, nodes, batch, config.node_encoders, train=train)

        pattern = AttentionPattern(
            batch, self.schema, config.heads, dropout=config.attention_dropout * train
        ).with_biases(self, {}, config.pair_biases)
        layer, state = GPSLayer(config, name="layers"), (nodes, edges.embed(config.width))
        nodes, _ = repeat(layer, config.layers, state, edges, pattern, train=train)
        return States(nodes, pool(nodes, batch, config.readout))


class GPSLayer(nn.Module):
    config: GPSConfig

    @nn.compact
    def __call__(
        self, state: State, edges: Edges, pattern: AttentionPattern, *, train: bool
    ) -> State:
        config, width, (nodes, edge_states) = self.config, self.config.width, state

        def drop(x: Array) -> Array:
            return dropout(self, x, config.dropout, train=train)

        if config.local == "gine":
            gine = GINConvolution(expansion=1, norm="none", learn_epsilon=False, name="local")
            local = gine(nodes, edge_states, edges, train=train)
        else:
            gated = GatedConvolution(config.norm, name="local")
            local, update = gated(nodes, edge_states, edges, train=train)
            edge_states += drop(update)
        inits = nn.initializers.glorot_uniform(), symmetric_uniform(width**-0.5)
        attended = SelfAttention(*inits, name="attention")(nodes, pattern)

        def norm(x: Array, name: str) -> Array:
            return normalise(config.norm, x, edges.node_mask, train=train, name=name)

        local, attended = nodes + drop(local), nodes + drop(attended)
        if config.norm == "batch":  # One norm over both sets of channels: one exchange, not two.
            branches = norm(jnp.hstack([local, attended]), "branch_norm")
            nodes = branches[:, :width] + branches[:, width:]
        else:
            nodes = norm(local, "local_norm") + norm(attended, "attention_norm")
        nodes += drop(
            FeedForward(2 * width, dropout=config.dropout, name="ffn")(nodes, train=train)
        )
        return norm(nodes, "ffn_norm"), edge_states
