"""What the message-passing baselines share: their settings, and a stack of convolutions."""

from collections.abc import Callable
from dataclasses import dataclass

import flax.linen as nn

from gt_jax.batch import Batch
from gt_jax.layers.convolutions import ConvolutionLayer
from gt_jax.layers.embeddings import FeatureEmbedding, finish_embedding
from gt_jax.layers.links import Edges
from gt_jax.layers.norms import NormKind
from gt_jax.layers.readout import Pooling, pool
from gt_jax.layers.stack import repeat
from gt_jax.models.base import ModelConfig, States
from gt_jax.schema import Features, Schema


@dataclass(frozen=True, kw_only=True)
class MessagePassingConfig(ModelConfig):
    """The defaults are the strong forms. Turn off the last three for those of the first papers."""

    width: int = 128
    dropout: float = 0.1
    readout: Pooling = "mean"
    edge_features: bool = True
    norm: NormKind = "batch"
    residual: bool = True

    def edges(self, batch: Batch, schema: Schema) -> Edges:
        return Edges(batch, schema.edges if self.edge_features else Features())


class ConvolutionStack(nn.Module):
    """An embedding, `ConvolutionLayer`s and a readout.

    Attributes:
        input_projection: Without it, the embedding serves as the first convolution's linear map.
    """

    config: MessagePassingConfig
    schema: Schema
    make_convolution: Callable[..., nn.Module]
    input_projection: bool = True

    @nn.compact
    def __call__(self, batch: Batch, *, train: bool) -> States:
        config, edges = self.config, self.config.edges(batch, self.schema)
        embed = FeatureEmbedding(self.schema.nodes, config.width, name="nodes")
        nodes = embed(batch.graph.nodes, len(batch.node_mask))
        nodes = finish_embedding(self, nodes, batch, config.node_encoders, train=train)

        def layer(name: str, **changes: bool) -> ConvolutionLayer:
            def make(name: str) -> nn.Module:
                return self.make_convolution(name=name, **changes)

            return ConvolutionLayer(make, config.norm, config.dropout, config.residual, name=name)

        depth = config.layers
        if not self.input_projection:
            nodes = repeat(layer("first_layer", linear=False), 1, nodes, edges, train=train)
            depth -= 1
        if depth:
            nodes = repeat(layer("layers"), depth, nodes, edges, train=train)
        return States(nodes, pool(nodes, batch, config.readout))
