"""JAX keys that draw their bits from an integer hash.

They work wherever a `jax.random.key` does. The hash is a handful of operations that fuse into the
code around them, where Threefry is a loop of its own, so dropout runs and compiles much faster.
The mixing constants are those of Chris Wellons' `lowbias32`.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.random import define_prng_impl
from jaxtyping import Array, Bool, PRNGKeyArray, UInt32

_GOLDEN = np.uint32(0x9E3779B9)
_STRIDES = np.array([0x85EBCA6B, 0xC2B2AE35], np.uint32)


def _mix(x: UInt32[Array, "..."]) -> UInt32[Array, "..."]:
    x = (x ^ (x >> 16)) * np.uint32(0x7FEB352D)
    x = (x ^ (x >> 15)) * np.uint32(0x846CA68B)
    return x ^ (x >> 16)


def _counter(shape: tuple[int, ...]) -> UInt32[Array, "..."]:
    return jax.lax.iota(np.uint32, math.prod(shape)).reshape(shape)


def _fold_in(key: UInt32[Array, "2"], data: UInt32[Array, "..."] | int) -> UInt32[Array, "... 2"]:
    # Short, because the compiler copies it into every loop that draws from the key.
    return _mix(key + (jnp.asarray(data).astype(np.uint32)[..., None] + 1) * _STRIDES)


def _bits(key: UInt32[Array, "2"], width: int, shape: tuple[int, ...]) -> Array:
    def draw(key: UInt32[Array, "2"]) -> UInt32[Array, "..."]:
        return _mix((_counter(shape) * _GOLDEN + key[0]) ^ key[1])

    bits = draw(key).astype(f"uint{width}")
    return bits << 32 | draw(key[::-1]) if width == 64 else bits


_HASH = define_prng_impl(
    key_shape=(2,),
    seed=lambda seed: _fold_in(jnp.zeros(2, np.uint32), seed),
    split=lambda key, shape: _fold_in(key, _counter(shape) + np.uint32(2**31)),
    random_bits=_bits,
    fold_in=_fold_in,
    name="gt_jax_hash",
    tag="hash",
)


def fast_key(seed: int | Array, *path: int | Array) -> PRNGKeyArray:
    """A key for `init` or dropout that depends on the seed and on every number in `path`."""
    key = jax.random.key(seed, impl=_HASH)
    for number in path:
        key = jax.random.fold_in(key, number)
    return key


def kept(key: PRNGKeyArray, shape: tuple[int, ...], rate: float) -> Bool[Array, "..."]:
    """False with probability `rate`."""
    return jax.random.bits(key, shape, np.uint32) >= np.uint32(rate * 2**32)


def drop(key: PRNGKeyArray, x: Array, rate: float) -> Array:
    """Zeroes each entry with probability `rate` and divides the others by `1 - rate`."""
    return jax.lax.select(kept(key, x.shape, rate), x * (1 / (1 - rate)), jax.lax.full_like(x, 0))
