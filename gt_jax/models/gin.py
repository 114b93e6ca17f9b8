"""GIN: Xu et al., "How Powerful are Graph Neural Networks?" (2019).

Each node passes the sum of itself and its neighbours through an MLP. With edge features this is the
GINE of Hu et al., "Strategies for Pre-training Graph Neural Networks" (2020).
"""

import functools
from dataclasses import dataclass

import flax.linen as nn

from gt_jax.layers.convolutions import GINConvolution
from gt_jax.models.message_passing import ConvolutionStack, MessagePassingConfig
from gt_jax.schema import Schema
from gt_jax.settings import register


@register("gin")
@dataclass(frozen=True, kw_only=True)
class GINConfig(MessagePassingConfig):
    def build(self, schema: Schema) -> nn.Module:
        return ConvolutionStack(self, schema, functools.partial(GINConvolution, norm=self.norm))
