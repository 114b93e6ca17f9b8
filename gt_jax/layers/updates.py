"""What follows attention in the models that keep a state for edges or pairs too."""

import flax.linen as nn
from jaxtyping import Array, Bool, Float

from gt_jax.layers.basic import FeedForward, Linear, dropout
from gt_jax.layers.norms import NormKind, normalise


class ResidualUpdate(nn.Module):
    """`x = Norm(x + Linear(drop(message)))` and then, with `feed_forward`, `Norm(x + FFN(x))`."""

    norm: NormKind
    dropout: float
    feed_forward: bool = True

    @nn.compact
    def __call__(
        self,
        rows: Float[Array, "row dim"],
        messages: Float[Array, "row dim"],
        mask: Bool[Array, "row"],
        *,
        train: bool,
    ) -> Float[Array, "row dim"]:
        width = rows.shape[-1]
        rows += Linear(width, name="output")(dropout(self, messages, self.dropout, train=train))
        rows = normalise(self.norm, rows, mask, train=train, name="attention_norm")
        if not self.feed_forward:
            return rows
        rows += FeedForward(2 * width, dropout=self.dropout, name="ffn")(rows, train=train)
        return normalise(self.norm, rows, mask, train=train, name="ffn_norm")
