"""Linear maps, dropout and the feed-forward block, with PyTorch's conventions."""

import math
from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.nn.initializers import Initializer
from jaxtyping import Array, Float

from gt_jax.layers.execution import current_execution
from gt_jax.layers.random import drop

Activation = Callable[[Array], Array]


@jax.custom_jvp
def gelu(x: Float[Array, "..."]) -> Float[Array, "..."]:
    """The exact form. JAX's default is an approximation, and its exact form uses the slow erfc."""
    return 0.5 * x * (1 + jax.lax.erf(x * 0.5**0.5))


@gelu.defjvp
def _gelu_slope(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    # Written as one factor, so that the backward pass keeps one array and not four.
    (x,), (tangent,) = primals, tangents
    below = 0.5 * (1 + jax.lax.erf(x * 0.5**0.5))
    return x * below, tangent * (below + x * jnp.exp(-0.5 * x * x) * (2 * math.pi) ** -0.5)


def symmetric_uniform(bound: float) -> Initializer:
    return lambda key, shape, *_: jax.random.uniform(key, shape, minval=-bound, maxval=bound)


class Linear(nn.Module):
    """`x W + b`, computed in the precision of the current `Execution`.

    Attributes:
        kernel_init: With one, the bias starts at zero. Without, both start from U(±1/√fan_in).
        exact: Stay in float32 whatever the precision, as output layers should.
    """

    width: int
    use_bias: bool = True
    kernel_init: Initializer | None = None
    exact: bool = False

    @nn.compact
    def __call__(self, x: Float[Array, "... in"]) -> Float[Array, "... out"]:
        dtype = jnp.float32 if self.exact else current_execution().dtype
        default = symmetric_uniform(x.shape[-1] ** -0.5)
        kernel = self.param("kernel", self.kernel_init or default, (x.shape[-1], self.width))
        y = jnp.matmul(x.astype(dtype), kernel.astype(dtype))
        if not self.use_bias:
            return y
        bias_init = nn.initializers.zeros if self.kernel_init else default
        return y + self.param("bias", bias_init, (self.width,)).astype(dtype)


def dropout(
    module: nn.Module, x: Float[Array, "..."], rate: float, *, train: bool
) -> Float[Array, "..."]:
    """Dropout with the next key of the module's `dropout` stream."""
    return drop(module.make_rng("dropout"), x, rate) if train and rate else x


class FeedForward(nn.Module):
    """`Linear(dropout(activation(Linear(x))))`, back to the width of `x`."""

    hidden_width: int
    activation: Activation = nn.relu
    dropout: float = 0.0
    kernel_init: Initializer | None = None

    @nn.compact
    def __call__(self, x: Float[Array, "... dim"], *, train: bool) -> Float[Array, "... dim"]:
        hidden = Linear(self.hidden_width, kernel_init=self.kernel_init, name="expand")(x)
        hidden = dropout(self, self.activation(hidden), self.dropout, train=train)
        return Linear(x.shape[-1], kernel_init=self.kernel_init, name="contract")(hidden)
