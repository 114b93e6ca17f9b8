"""Repeats a layer with `scan`, so that depth adds nothing to the time of compilation."""

from typing import Any, TypeVar

import flax.linen as nn

from gt_jax.layers.execution import current_execution

State = TypeVar("State")


def repeat(layer: nn.Module, depth: int, state: State, *args: Any, **kwargs: Any) -> State:
    """Applies `state = layer(state, *args, **kwargs)` `depth` times, with new weights each time.

    Each of the layer's variables gets a first axis of length `depth`. The state after each layer is
    sown as `state`.
    """

    def step(layer: nn.Module, state: State, _: None) -> tuple[State, None]:
        state = layer(state, *args, **kwargs)
        layer.sow("intermediates", "state", state)
        return state, None

    lean = nn.remat(step, prevent_cse=False, policy=_is_worth_keeping)
    scanned = nn.scan(
        lean if current_execution().rematerialises else step,
        variable_axes={"params": 0, "batch_stats": 0, "intermediates": 0},
        split_rngs={"params": True, "dropout": True},
        length=depth,
        check_constancy_invariants=False,  # The check would trace the layer a second time.
    )
    return scanned(layer, state, None)[0]


def _is_worth_keeping(operation: Any, *_: Any, **__: Any) -> bool:
    """The statistics of norms and softmaxes are small, and cost a pass or an exchange each."""
    return operation.name in ("reduce_sum", "reduce_max", "all_gather")
