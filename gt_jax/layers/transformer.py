"""The Transformer layer, with its norms before or after the residual branches."""

from typing import Literal

import flax.linen as nn
from jax.nn.initializers import Initializer
from jaxtyping import Array, Float

from gt_jax.layers.attention import AttentionPattern, SelfAttention
from gt_jax.layers.basic import Activation, FeedForward, dropout, gelu
from gt_jax.layers.norms import LayerNorm


class TransformerLayer(nn.Module):
    """Attention, then a feed-forward block.

    Each is `x + drop(f(LN(x)))` with `norm="pre"`, and `LN(x + drop(f(x)))` with `norm="post"`.
    """

    ffn_width: int
    norm: Literal["pre", "post"] = "post"
    activation: Activation = gelu
    dropout: float = 0.0
    activation_dropout: float = 0.0
    kernel_init: Initializer | None = None
    packed_init: Initializer | None = None

    @nn.compact
    def __call__(
        self, rows: Float[Array, "row dim"], pattern: AttentionPattern, *, train: bool
    ) -> Float[Array, "row dim"]:
        init = self.kernel_init
        attention = SelfAttention(self.packed_init or init, init, name="attention")
        ffn = FeedForward(
            self.ffn_width, self.activation, self.activation_dropout, init, name="ffn"
        )
        branches = {
            "attention_norm": lambda x: attention(x, pattern),
            "ffn_norm": lambda x: ffn(x, train=train),
        }
        for name, branch in branches.items():
            norm = LayerNorm(name=name)
            if self.norm == "pre":
                rows = rows + dropout(self, branch(norm(rows)), self.dropout, train=train)
            else:
                rows = norm(rows + dropout(self, branch(rows), self.dropout, train=train))
        return rows
