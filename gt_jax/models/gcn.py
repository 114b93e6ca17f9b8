"""GCN: Kipf and Welling, "Semi-Supervised Classification with Graph Convolutional Networks" (2017).

Each node takes a degree-weighted mean of itself and its neighbours.
"""

from dataclasses import dataclass

import flax.linen as nn

from gt_jax.layers.convolutions import GCNConvolution
from gt_jax.models.message_passing import ConvolutionStack, MessagePassingConfig
from gt_jax.schema import Schema
from gt_jax.settings import register


@register("gcn")
@dataclass(frozen=True, kw_only=True)
class GCNConfig(MessagePassingConfig):
    """`input_projection` is described at `ConvolutionStack`."""

    input_projection: bool = True

    def build(self, schema: Schema) -> nn.Module:
        return ConvolutionStack(self, schema, GCNConvolution, self.input_projection)
