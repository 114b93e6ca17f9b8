"""GatedGCN: Bresson and Laurent, "Residual Gated Graph ConvNets" (2017).

Each edge keeps a state, which gates the message along it, channel by channel.
"""

from dataclasses import dataclass

import flax.linen as nn
from jaxtyping import Array, Float

from gt_jax.batch import Batch
from gt_jax.layers.basic import dropout
from gt_jax.layers.convolutions import GatedConvolution
from gt_jax.layers.embeddings import FeatureEmbedding, finish_embedding
from gt_jax.layers.links import Edges
from gt_jax.layers.readout import pool
from gt_jax.layers.stack import repeat
from gt_jax.models.base import States
from gt_jax.models.message_passing import MessagePassingConfig
from gt_jax.schema import Schema
from gt_jax.settings import register

State = tuple[Float[Array, "node dim"], Float[Array, "edge dim"]]


@register("gatedgcn")
@dataclass(frozen=True, kw_only=True)
class GatedGCNConfig(MessagePassingConfig):
    def build(self, schema: Schema) -> nn.Module:
        return GatedGCN(self, schema)


class GatedGCN(nn.Module):
    config: GatedGCNConfig
    schema: Schema

    @nn.compact
    def __call__(self, batch: Batch, *, train: bool) -> States:
        config, edges = self.config, self.config.edges(batch, self.schema)
        embed = FeatureEmbedding(self.schema.nodes, config.width, name="nodes")
        nodes = embed(batch.graph.nodes, len(batch.node_mask))
        nodes = finish_embedding(self, nodes, batch, config.node_encoders, train=train)
        layer, state = GatedLayer(config, name="layers"), (nodes, edges.embed(config.width))
        nodes, _ = repeat(layer, config.layers, state, edges, train=train)
        return States(nodes, pool(nodes, batch, config.readout))


class GatedLayer(nn.Module):
    config: GatedGCNConfig

    @nn.compact
    def __call__(self, state: State, edges: Edges, *, train: bool) -> State:
        config = self.config
        updates = GatedConvolution(config.norm, name="convolution")(*state, edges, train=train)
        nodes, edge_states = (dropout(self, x, config.dropout, train=train) for x in updates)
        if config.residual:
            return state[0] + nodes, state[1] + edge_states
        return nodes, edge_states
