"""GAT: Veličković et al., "Graph Attention Networks" (2018).

Each node takes a mean of itself and its neighbours, with weights that it computes from both ends.
"""

import functools
from dataclasses import dataclass

import flax.linen as nn

from gt_jax.layers.convolutions import GATConvolution
from gt_jax.models.base import require_whole_heads
from gt_jax.models.message_passing import ConvolutionStack, MessagePassingConfig
from gt_jax.schema import Schema
from gt_jax.settings import register, require_fraction


@register("gat")
@dataclass(frozen=True, kw_only=True)
class GATConfig(MessagePassingConfig):
    """The heads share `width` between them, and their results are joined.

    Attributes:
        negative_slope: That of the LeakyReLU on the attention logits.
        input_projection: See `ConvolutionStack`.
    """

    heads: int = 4
    attention_dropout: float = 0.0
    negative_slope: float = 0.2
    input_projection: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        require_whole_heads(self.width, self.heads)
        require_fraction(self, "negative_slope")

    def build(self, schema: Schema) -> nn.Module:
        convolution = functools.partial(
            GATConvolution, self.heads, self.negative_slope, self.attention_dropout
        )
        return ConvolutionStack(self, schema, convolution, self.input_projection)
