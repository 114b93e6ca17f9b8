"""A new model: each node repeatedly mixes its state with the mean of its neighbours."""

from dataclasses import dataclass

import flax.linen as nn
import jraph

import gt_jax


@gt_jax.register("sage")
@dataclass(frozen=True, kw_only=True)
class SageConfig(gt_jax.ModelConfig):
    def build(self, schema: gt_jax.Schema) -> nn.Module:
        return Sage(self, schema)


class Sage(nn.Module):
    config: SageConfig
    schema: gt_jax.Schema

    @nn.compact
    def __call__(self, batch: gt_jax.Batch, *, train: bool) -> gt_jax.States:
        config, graph, count = self.config, batch.graph, len(batch.node_mask)
        nodes = gt_jax.FeatureEmbedding(self.schema.nodes, config.width)(graph.nodes, count)
        nodes = gt_jax.finish_embedding(self, nodes, batch, config.node_encoders, train=train)
        for _ in range(config.layers):
            around = jraph.segment_mean(nodes[graph.senders], graph.receivers, count)
            nodes = nn.relu(nn.Dense(config.width)(nodes) + nn.Dense(config.width)(around))
        return gt_jax.States(nodes, gt_jax.pool(nodes, batch, "mean"))
