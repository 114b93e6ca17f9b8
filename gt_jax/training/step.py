"""One training step as two pure functions, which run on every device.

`accumulate` adds up the gradient of one micro-batch, and compiles once for each layout. `update`
sums over the devices, divides by the number of real labels and moves the weights.
"""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, PyTree

from gt_jax.batch import Batch
from gt_jax.layers.random import fast_key
from gt_jax.models.network import Network
from gt_jax.parallel import device_index, sum_across_devices
from gt_jax.tasks.task import Task
from gt_jax.training.adversarial import adversarial_gradients
from gt_jax.training.config import TrainingConfig
from gt_jax.training.optimizer import descent, schedule


class State(NamedTuple):
    """The same on every device between steps. A checkpoint holds it whole.

    Attributes:
        average: The moving average of the variables, or nothing without `training.averaging`.
        rate_scale: What the plateau schedule has cut the rate to.
        loss, labels: Summed over the epoch so far.
    """

    params: PyTree
    batch_stats: PyTree
    first_moments: PyTree
    second_moments: PyTree
    average: PyTree
    step: Int[Array, ""]
    seed: Int[Array, ""]
    rate_scale: Float[Array, ""]
    loss: Float[Array, ""]
    labels: Float[Array, ""]

    @classmethod
    def initial(cls, variables: dict[str, Any], seed: int, *, averaged: bool = False) -> "State":
        params, zeros = variables["params"], jax.tree.map(np.zeros_like, variables["params"])
        scalars: Any = (np.int32(0), np.int32(seed), np.float32(1), np.float32(0), np.float32(0))
        state = cls(params, variables.get("batch_stats", {}), zeros, zeros, {}, *scalars)
        return state._replace(average=state.latest()) if averaged else state

    def latest(self) -> dict[str, Any]:
        statistics = {"batch_stats": self.batch_stats} if self.batch_stats else {}
        return {"params": self.params} | statistics

    def variables(self) -> dict[str, Any]:
        """Those to evaluate and to keep."""
        return self.average or self.latest()


class Totals(NamedTuple):
    """One device's sums over the micro-batches of the current step."""

    gradients: PyTree
    batch_stats: PyTree
    loss: Float[Array, ""]
    labels: Float[Array, ""]
    pieces: Int[Array, ""]

    @classmethod
    def empty(cls, state: State) -> "Totals":
        zeros, zero = jax.tree.map(jnp.zeros_like, state.params), jnp.zeros((), jnp.float32)
        return cls(zeros, state.batch_stats, zero, zero, jnp.zeros((), jnp.int32))


@dataclass(frozen=True)
class Step:
    network: Network
    task: Task
    config: TrainingConfig
    total_steps: int

    def accumulate(
        self, state: State, totals: Totals, batch: Batch, labels: Float[Array, "row target"]
    ) -> Totals:
        key = fast_key(state.seed, state.step, totals.pieces, device_index())
        loss = functools.partial(self._loss, labels=labels)
        if self.config.flag:
            value, (count, stats), gradients = adversarial_gradients(
                self.config.flag, self.network, loss, state.params, totals.batch_stats, batch, key
            )
        else:
            differentiated = jax.value_and_grad(loss, has_aux=True)
            (value, (count, stats)), gradients = differentiated(
                state.params, totals.batch_stats, batch, key
            )
        gradients = optax.tree.add(totals.gradients, gradients)
        return Totals(
            gradients, stats, totals.loss + value, totals.labels + count, totals.pieces + 1
        )

    def update(
        self, state: State, totals: Totals, stop: Bool[Array, ""]
    ) -> tuple[State, Totals, Bool[Array, "2"]]:
        """The new state, empty totals, and whether: all has stayed finite; any host must stop."""
        local = (totals.gradients, totals.loss, totals.labels, stop.astype(jnp.float32))
        gradients, loss, labels, stops = sum_across_devices(local)
        gradients = optax.tree.scale(1 / jnp.maximum(labels, 1), gradients)
        adam = optax.ScaleByAdamState(state.step, state.first_moments, state.second_moments)
        updates, adam = descent(self.config, gradients, adam, state.params)
        rate = schedule(self.config, self.total_steps)(state.step) * state.rate_scale
        state = state._replace(
            params=optax.tree.add_scale(state.params, -rate, updates),
            batch_stats=totals.batch_stats,
            first_moments=adam.mu,
            second_moments=adam.nu,
            step=adam.count,
            loss=state.loss + loss,
            labels=state.labels + labels,
        )
        if state.average:
            # The window starts short, so that the random first weights are soon forgotten.
            window = jnp.minimum(self.config.averaging * self.total_steps, state.step / 4)
            share = 1 / jnp.maximum(window, 1)
            average = optax.incremental_update(state.latest(), state.average, share)
            state = state._replace(average=average)
        return state, Totals.empty(state), jnp.stack([jnp.isfinite(state.loss), stops > 0])

    def _loss(
        self,
        params: PyTree,
        batch_stats: PyTree,
        batch: Batch,
        key: PRNGKeyArray,
        labels: Float[Array, "row target"],
    ) -> tuple[Float[Array, ""], tuple[Float[Array, ""], PyTree]]:
        outputs, changed = self.network.apply(
            {"params": params, "batch_stats": batch_stats},
            batch,
            train=True,
            rngs={"dropout": key},
            mutable=["batch_stats"],
        )
        total, count = self.task.loss(outputs, labels)
        return total, (count, changed.get("batch_stats", {}))
