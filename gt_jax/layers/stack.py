"""Repeats a layer with `scan`, so that depth adds nothing to the time of compilation."""

from typing import Any, TypeVar

import flax.linen as nn
import jax
from jax.ad_checkpoint import checkpoint_name
from jaxtyping import Array

from gt_jax.layers.execution import current_execution

State = TypeVar("State")

_STATISTIC = "statistic"


def repeat(layer: nn.Module, depth: int, state: State, *args: Any, **kwargs: Any) -> State:
    """Applies `state = layer(state, *args, **kwargs)` `depth` times, with new weights each time.

    Each of the layer's variables gets a first axis of length `depth`. The state after each layer is
    sown as `state`.
    """

    def step(layer: nn.Module, state: State, _: None) -> tuple[State, None]:
        state = layer(state, *args, **kwargs)
        layer.sow("intermediates", "state", state)
        return state, None

    policy = jax.checkpoint_policies.save_only_these_names(_STATISTIC)
    lean = nn.remat(step, prevent_cse=False, policy=policy)
    scanned = nn.scan(
        lean if current_execution().rematerialises else step,
        variable_axes={"params": 0, "batch_stats": 0, "intermediates": 0},
        split_rngs={"params": True, "dropout": True},
        length=depth,
        check_constancy_invariants=False,  # The check would trace the layer a second time.
    )
    return scanned(layer, state, None)[0]


def statistic(values: Array) -> Array:
    """Spares `values` from being computed again: they are small, and cost a pass or an exchange."""
    return checkpoint_name(values, _STATISTIC)
