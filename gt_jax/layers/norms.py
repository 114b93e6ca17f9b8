"""LayerNorm and BatchNorm, in float32 and with PyTorch's constants."""

from typing import Literal

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from gt_jax.layers.stack import statistic
from gt_jax.parallel import stack_across_devices

NormKind = Literal["batch", "layer", "none"]

_EPSILON = 1e-5
_MOMENTUM = 0.1


class LayerNorm(nn.Module):
    """Normalises each row by itself."""

    @nn.compact
    def __call__(self, x: Float[Array, "... dim"]) -> Float[Array, "... dim"]:
        return _scaled(self, _standardise_rows(x.astype(jnp.float32)))


@jax.custom_jvp
def _standardise_rows(x: Float[Array, "... dim"]) -> Float[Array, "... dim"]:
    return _rows_and_factor(x)[0]


def _rows_and_factor(
    x: Float[Array, "... dim"],
) -> tuple[Float[Array, "... dim"], Float[Array, "... 1"]]:
    centred = x - statistic(x.mean(axis=-1, keepdims=True))
    factor = jax.lax.rsqrt(statistic(jnp.square(centred).mean(axis=-1, keepdims=True)) + _EPSILON)
    return centred * factor, factor


@_standardise_rows.defjvp
def _rows_slope(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    # In terms of the result alone, so that the backward pass keeps no other array.
    (rows, factor), (tangent,) = _rows_and_factor(*primals), tangents
    along = (tangent * rows).mean(axis=-1, keepdims=True)
    return rows, (tangent - tangent.mean(axis=-1, keepdims=True) - rows * along) * factor


class BatchNorm(nn.Module):
    """Normalises each channel over the real rows of all devices.

    Flax's layer averages the devices' means, which is wrong when their counts differ and NaN when
    one holds only padding. As in PyTorch, the running variance is the unbiased one. A batch of
    fewer than two rows has no variance, so it uses the running statistics and leaves them alone.
    """

    @nn.compact
    def __call__(
        self, x: Float[Array, "row dim"], mask: Bool[Array, "row"], *, train: bool
    ) -> Float[Array, "row dim"]:
        x = x.astype(jnp.float32)
        running_mean = self.variable("batch_stats", "mean", jnp.zeros, x.shape[-1:])
        running_variance = self.variable("batch_stats", "variance", jnp.ones, x.shape[-1:])
        mean, variance = running_mean.value, running_variance.value
        if train and not self.is_initializing():
            count, batch_mean, squares = _moments(x, mask)
            enough = count > 1
            rate = jnp.where(enough, _MOMENTUM, 0)
            running_mean.value += rate * (batch_mean - mean)
            running_variance.value += rate * (squares / jnp.maximum(count - 1, 1) - variance)
            mean = jnp.where(enough, batch_mean, mean)
            variance = jnp.where(enough, squares / jnp.maximum(count, 1), variance)
        # Left alone, padding rows would grow by 1/√ε in every layer whose real rows are all alike.
        return _scaled(
            self, jnp.where(mask[:, None], x - mean, 0) * jax.lax.rsqrt(variance + _EPSILON)
        )


def normalise(
    kind: NormKind, x: Float[Array, "row dim"], mask: Bool[Array, "row"], *, train: bool, name: str
) -> Float[Array, "row dim"]:
    """The norm that a config chose, as a part of the calling module. It always returns float32."""
    if kind == "batch":
        return BatchNorm(name=name)(x, mask, train=train)
    return LayerNorm(name=name)(x) if kind == "layer" else x.astype(jnp.float32)


def _moments(
    x: Float[Array, "row dim"], mask: Bool[Array, "row"]
) -> tuple[Float[Array, "dim"], Float[Array, "dim"], Float[Array, "dim"]]:
    """The count, mean and sum of squared deviations over all devices, with a single exchange."""
    count = jnp.full(x.shape[-1], mask.sum(), jnp.float32)
    mean = statistic(jnp.where(mask[:, None], x, 0).sum(axis=0)) / jnp.maximum(count, 1)
    squares = jnp.square(jnp.where(mask[:, None], x - mean, 0)).sum(axis=0)
    gathered = statistic(stack_across_devices(jnp.stack([count, mean, squares])))
    counts, means, squares = gathered.swapaxes(0, 1)
    count = counts.sum(axis=0)
    mean = (counts * means).sum(axis=0) / jnp.maximum(count, 1)
    return count, mean, (squares + counts * jnp.square(means - mean)).sum(axis=0)


def _scaled(module: nn.Module, standard: Float[Array, "... dim"]) -> Float[Array, "... dim"]:
    scale = module.param("scale", nn.initializers.ones, standard.shape[-1:])
    return standard * scale + module.param("bias", nn.initializers.zeros, standard.shape[-1:])
