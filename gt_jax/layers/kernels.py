"""The back ends of dot-product attention on one size group. All compute the same function."""

import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from gt_jax.errors import InputError
from gt_jax.layers.execution import current_execution
from gt_jax.layers.random import kept
from gt_jax.layers.stack import statistic
from gt_jax.parallel import on_accelerator

Backend = Literal["plain", "blockwise", "cudnn"]
Heads = Float[Array, "graph head slot channel"]
Bias = Float[Array, "graph #head #query key"]
BiasOfQueries = Callable[[Int[Array, "query"]], Bias]

# Finite, so that a row of nothing but padding gives numbers, and small enough for bfloat16 sums.
MASKED = -1e30

_BLOCKWISE_FROM = {"cpu": 1024, "accelerator": 4096}  # Slots a graph.
_LOGITS_IN_A_BLOCK = {"cpu": 2**21, "accelerator": 2**26}
_CUDNN_FROM = 128


def _platform() -> str:
    return "accelerator" if on_accelerator() else "cpu"


def _product(subscripts: str, left: Array, right: Array) -> Float[Array, "..."]:
    return jnp.einsum(subscripts, left, right, preferred_element_type=jnp.float32)


def logits(query: Heads, key: Heads, bias: Bias) -> Float[Array, "graph head query key"]:
    return _product("ghqc,ghkc->ghqk", query * query.shape[-1] ** -0.5, key) + bias


def plain(
    query: Heads, key: Heads, value: Heads, bias: Bias, rate: float, rng: PRNGKeyArray | None
) -> Heads:
    """`dropout(softmax(q·k/√channels + bias)) v`, with the softmax in float32."""
    scores = logits(query, key, bias)
    keep = None if rng is None else kept(rng, scores.shape, rate)
    return _weigh(scores, value * (1 / (1 - rate)), keep)


@jax.custom_vjp
def _weigh(scores: Bias, value: Heads, keep: Bool[Array, "graph head query key"] | None) -> Heads:
    """`(softmax(scores) * keep) @ value`.

    Differentiated automatically, it would save three arrays of all pairs for the backward pass.
    This saves one, with the dropout mask in its sign, and divides only after the product.
    """
    return _weigh_forward(scores, value, keep)[0]


def _weigh_forward(
    scores: Bias, value: Heads, keep: Array | None
) -> tuple[Heads, tuple[Array, ...]]:
    powers = jnp.exp(scores - statistic(scores.max(axis=-1, keepdims=True)))
    inverse_total = 1 / statistic(powers.sum(axis=-1, keepdims=True))
    signed = powers if keep is None else jax.lax.select(keep, powers, -powers)
    weights = (powers if keep is None else jnp.maximum(signed, 0)).astype(value.dtype)
    result = (_product("ghqk,ghkc->ghqc", weights, value) * inverse_total).astype(value.dtype)
    return result, (signed, inverse_total, value, result)


def _weigh_backward(saved: tuple[Array, ...], gradient: Heads) -> tuple[Bias, Heads, None]:
    signed, inverse_total, value, result = saved
    weights, gradient = jnp.maximum(signed, 0), gradient * inverse_total
    mean = (gradient * result).sum(axis=-1, keepdims=True)
    gradient = gradient.astype(value.dtype)
    of_scores = weights * _product("ghqc,ghkc->ghqk", gradient, value) - jnp.abs(signed) * mean
    of_value = _product("ghqk,ghqc->ghkc", weights.astype(value.dtype), gradient)
    return of_scores, of_value.astype(value.dtype), None


_weigh.defvjp(_weigh_forward, _weigh_backward)


def blockwise(
    query: Heads,
    key: Heads,
    value: Heads,
    bias: BiasOfQueries,
    rate: float,
    rng: PRNGKeyArray | None,
) -> Heads:
    """`plain` on a few queries at a time. The backward pass computes blocks and biases anew."""
    graphs, heads, slots, _ = query.shape
    most = max(1, _LOGITS_IN_A_BLOCK[_platform()] // (graphs * heads * slots))
    blocks = -(-slots // most)
    size = -(-slots // blocks)

    @functools.partial(jax.checkpoint, prevent_cse=False)
    def block(index: Int[Array, ""]) -> Heads:
        rows = jnp.minimum(index * size + jnp.arange(size), slots - 1)
        # A bias that is the same in every layer would be hoisted out of their scan, and held whole.
        rows, _ = jax.lax.optimization_barrier((rows, jax.lax.stop_gradient(query[0, 0, 0])))
        block_rng = None if rng is None else jax.random.fold_in(rng, index)
        return plain(query[:, :, rows], key, value, bias(rows), rate, block_rng)

    stacked = jnp.moveaxis(jax.lax.map(block, jnp.arange(blocks)), 0, 2)
    return stacked.reshape(graphs, heads, blocks * size, -1)[:, :, :slots]


def fused(
    query: Heads,
    key: Heads,
    value: Heads,
    bias: Bias,
    implementation: Literal["cudnn", "xla"] = "cudnn",
) -> Heads:
    """cuDNN's kernel, which wants 16 bits, an even length, channels in eights and no dropout."""
    graphs, heads, slots, channels = query.shape
    odd = slots % 2

    def fitted(x: Heads) -> Float[Array, "graph slot head channel"]:
        padded = jnp.pad(x, ((0, 0), (0, 0), (0, odd), (0, -channels % 8)))
        return padded.swapaxes(1, 2).astype(jnp.bfloat16)

    bias = jnp.broadcast_to(bias, (graphs, heads, slots, slots))
    bias = jnp.pad(bias, ((0, 0), (0, 0), (0, odd), (0, odd)), constant_values=MASKED)
    result = jax.nn.dot_product_attention(
        fitted(query),
        fitted(key),
        fitted(value),
        bias=jnp.maximum(bias, -1e4).astype(jnp.bfloat16),  # The kernel overflows far below this.
        scale=channels**-0.5,
        implementation=implementation,
    )
    return result.swapaxes(1, 2)[:, :, :slots, :channels].astype(value.dtype)


def choose_backend(slots: int, *, drops: bool) -> Backend:
    """The back end for graphs of `slots` nodes. `drops` says whether weights are dropped out."""
    execution = current_execution()
    if execution.attention == "cudnn":
        if problem := cudnn_problem():
            raise InputError(f"execution.attention is cudnn, but {problem}. Set it to auto.")
        if drops:
            raise InputError(
                "cuDNN attention has no dropout. Set model.attention_dropout=0, or "
                "execution.attention=auto."
            )
    if execution.attention != "auto":
        return execution.attention
    if slots >= _BLOCKWISE_FROM[_platform()]:
        return "blockwise"
    suits = slots >= _CUDNN_FROM and not drops and execution.dtype == jnp.bfloat16
    return "cudnn" if suits and not cudnn_problem() else "plain"


def disagreement(kernel: Callable[[Heads, Heads, Heads, Bias], Heads], slots: int = 131) -> float:
    """The largest relative gap between `kernel` and `plain`, in values and gradients."""
    random = np.random.default_rng(0)
    *inputs, cotangent = random.normal(size=(4, 2, 4, slots, 10)).astype(np.float32)
    bias = random.normal(size=(2, 4, slots, slots)).astype(np.float32)
    bias[1, :, :, slots // 2 :] = MASKED

    def results(function: Callable[..., Heads], *arguments: Array) -> list[Array]:
        output, backward = jax.vjp(function, *arguments)
        return [output, *backward(cotangent)]

    run = jax.jit(results, static_argnums=0)
    with jax.default_matmul_precision("highest"):
        expected = run(functools.partial(plain, rate=0, rng=None), *inputs, bias)
        pairs = zip(run(kernel, *inputs, bias), expected, strict=True)
    return float(np.max([np.abs(np.subtract(x, y)).max() / np.abs(y).max() for x, y in pairs]))


@functools.cache
def cudnn_problem() -> str | None:
    """Why cuDNN's attention cannot be trusted on this device, or `None` if it matched `plain`."""
    if jax.default_backend() != "gpu":
        return "there is no NVIDIA GPU"
    # Callers are being traced. A thread of its own runs the check outside their trace.
    with ThreadPoolExecutor(1) as thread:
        check = thread.submit(disagreement, fused)
    if error := check.exception():
        return f"it does not run on this device ({str(error).partition(chr(10))[0]})"
    gap = check.result()
    return None if gap < 0.05 else f"its results differ from the plain ones by {gap:.0%}"
