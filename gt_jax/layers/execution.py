"""How a model is computed, as opposed to what it computes. No setting here changes a weight."""

import contextlib
import contextvars
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import jax.numpy as jnp
from jax.typing import DTypeLike

from gt_jax.parallel import on_accelerator


@dataclass(frozen=True)
class Execution:
    """The `execution` section of a config.

    Attributes:
        precision: The type of matrix products. Weights, softmax, norms and losses stay in float32.
            `auto` is bfloat16 on an accelerator and float32 on a CPU.
        attention: The back end. `auto` chooses by size and platform.
        rematerialise: Compute each layer again in the backward pass instead of keeping it.
            `None` does so on a CPU, where that is quicker than reading it back from memory.
    """

    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    attention: Literal["auto", "plain", "blockwise", "cudnn"] = "auto"
    rematerialise: bool | None = None

    @property
    def rematerialises(self) -> bool:
        return not on_accelerator() if self.rematerialise is None else self.rematerialise

    @property
    def dtype(self) -> DTypeLike:
        low = self.precision == "bfloat16" or (self.precision == "auto" and on_accelerator())
        return jnp.bfloat16 if low else jnp.float32

    @contextlib.contextmanager
    def applied(self) -> Iterator[None]:
        """Holds for the layers traced inside, so that no model has to hand these settings down."""
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)


_DEFAULT = Execution()
_current = contextvars.ContextVar("execution", default=_DEFAULT)


def current_execution() -> Execution:
    return _current.get()
