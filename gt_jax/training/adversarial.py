"""FLAG (Kong et al., 2022): gradients under node embeddings that are pushed to raise the loss."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, PRNGKeyArray, PyTree

from gt_jax.batch import Batch
from gt_jax.models.network import Network, node_embeddings
from gt_jax.training.config import Flag


def adversarial_gradients(
    flag: Flag,
    network: Network,
    loss: Callable[..., Any],
    params: PyTree,
    batch_stats: PyTree,
    batch: Batch,
    key: PRNGKeyArray,
) -> tuple[Float[Array, ""], tuple[Float[Array, ""], PyTree], PyTree]:
    """The loss, its extras and its gradients, as means over the passes, each with fresh dropout.

    Args:
        loss: Maps `(params, batch_stats, batch, key)` to `(loss, (label count, batch_stats))`.
    """
    variables = {"params": params, "batch_stats": batch_stats}
    shape = jax.eval_shape(lambda: node_embeddings(network, variables, batch)).shape
    keys = jax.random.split(key, flag.passes + 1)
    bound = flag.radius / shape[-1] ** 0.5 if flag.radius else flag.step_size

    def one_pass(carry: Any, key: PRNGKeyArray) -> tuple[Any, Any]:
        delta, stats, total = carry

        def perturbed(params: PyTree, delta: Float[Array, "node dim"]) -> Any:
            return loss(params, stats, dataclasses.replace(batch, perturbation=delta), key)

        differentiated = jax.value_and_grad(perturbed, argnums=(0, 1), has_aux=True)
        (value, (count, stats)), (gradients, ascent) = differentiated(params, delta)
        delta += flag.step_size * jnp.sign(ascent)
        if flag.radius:
            delta *= flag.radius / jnp.maximum(
                jnp.linalg.norm(delta, axis=-1, keepdims=True), flag.radius
            )
        return (delta, stats, optax.tree.add_scale(total, 1 / flag.passes, gradients)), (
            value,
            count,
        )

    delta = jax.random.uniform(keys[0], shape, minval=-bound, maxval=bound)
    start = (delta, batch_stats, optax.tree.zeros_like(params))
    (_, batch_stats, gradients), (values, counts) = jax.lax.scan(one_pass, start, keys[1:])
    return values.mean(), (counts[0], batch_stats), gradients
