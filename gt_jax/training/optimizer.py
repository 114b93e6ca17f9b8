"""AdamW with clipping, and the schedule of its learning rate."""

import jax
import numpy as np
import optax
from jaxtyping import PyTree

from gt_jax.training.config import TrainingConfig


def schedule(config: TrainingConfig, total_steps: int) -> optax.Schedule:
    """The rate of each step. It rises in a line over the warm-up, the first step taking one share.

    A plateau schedule is constant here; the loop scales it after it has seen the validation score.
    """
    peak, final = config.learning_rate, config.final_learning_rate
    warmup = round(config.warmup * total_steps)
    rest = max(1, total_steps - warmup)
    if config.schedule == "cosine":
        decay = optax.cosine_decay_schedule(peak, rest, alpha=final / peak)
    else:
        decay = optax.linear_schedule(peak, final if config.schedule == "linear" else peak, rest)
    if warmup < 2:
        return decay
    return optax.join_schedules(
        [optax.linear_schedule(peak / warmup, peak, warmup - 1), decay], [warmup]
    )


def descent(
    config: TrainingConfig, gradients: PyTree, adam: optax.ScaleByAdamState, params: PyTree
) -> tuple[PyTree, optax.ScaleByAdamState]:
    """What to subtract from the weights, before it is multiplied by the rate, and Adam's new state.

    Adam's state is the only one, and is handled by itself so that checkpoints do not depend on how
    optax nests a chain.
    """
    chain = optax.chain(
        _freeze(config.frozen_layers),
        optax.clip_by_global_norm(config.clip_norm) if config.clip_norm else optax.identity(),
        optax.add_decayed_weights(config.l2_penalty) if config.l2_penalty else optax.identity(),
    )
    gradients, _ = chain.update(gradients, chain.init(params), params)
    updates, adam = optax.scale_by_adam().update(gradients, adam)
    chain = optax.chain(
        optax.add_decayed_weights(config.weight_decay), _freeze(config.frozen_layers)
    )
    return chain.update(updates, chain.init(params), params)[0], adam


def _freeze(layers: int | None) -> optax.GradientTransformation:
    """Zeroes everything in the model but its layers from number `layers` on. The head is spared."""

    def masked(path: tuple, update: jax.Array) -> jax.Array:
        names = [entry.key for entry in path]
        if layers is None or names[0] != "model":
            return update
        if names[1] != "layers":
            return 0 * update
        return update * (np.arange(len(update)) >= layers).reshape(-1, *[1] * (update.ndim - 1))

    return optax.stateless(lambda updates, _: jax.tree.map_with_path(masked, updates))
