"""Trains one model from a checkpoint to the end, and keeps its best epoch."""

import collections
import contextlib
import itertools
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np

from gt_jax.console import progress_bar, say
from gt_jax.errors import Interrupted, TrainingError
from gt_jax.training.checkpoints import Checkpoint, Checkpoints
from gt_jax.training.feeds import Status
from gt_jax.training.optimizer import schedule
from gt_jax.training.step import Totals
from gt_jax.training.trainer import Trainer

# The host runs this many dispatches ahead, so the devices always have their next batches.
_LOOK_AHEAD = 4
_SHARE_OF_TIME_FOR_CHECKPOINTS = 0.05


class Loop:
    """`on_epoch` is called with each new line of the history."""

    def __init__(
        self,
        trainer: Trainer,
        start: Checkpoint,
        checkpoints: Checkpoints,
        on_epoch: Callable[[dict[str, Any]], None],
    ) -> None:
        self._trainer, self._checkpoints, self._on_epoch = trainer, checkpoints, on_epoch
        self._config, self._devices = trainer.config, trainer.devices
        self._best, self._progress = start.best, start.progress
        self._step, self._rate_scale = int(start.state.step), float(start.state.rate_scale)
        self._plan = trainer.plan(int(start.state.seed))
        self._state = self._devices.replicate(start.state)
        self._totals = self._devices.map(Totals.empty)(self._state)
        self._rate = jax.jit(schedule(self._config, trainer.total_steps))
        self._saved_step, self._saved_at, self._saving_took = self._step, time.monotonic(), 0.0
        self._stop_asked = threading.Event()

    def run(self) -> Checkpoint:
        """Returns the last checkpoint, whose `best` is the model to keep."""
        trainer, first = self._trainer, self._step
        batch = min(self._config.batch_size, len(trainer.graphs))
        bar = progress_bar("Training", trainer.total_steps * batch, done=self._step * batch)
        with _noting_sigterm(self._stop_asked), bar as advance:
            while self._step < trainer.total_steps:
                if reason := self._progress.reason_to_stop(self._config, self._rate_scale):
                    say(f"Stopping early: {reason}.")
                    break
                started, begins = time.monotonic(), self._step == first
                stopping = self._train_epoch(lambda steps: advance(steps * batch))
                if self._step % trainer.steps_in_an_epoch == 0 or self._step == trainer.total_steps:
                    self._end_epoch(started)
                if stopping:
                    self._save()
                    raise Interrupted(
                        f"Stopped at step {self._step}, with a checkpoint. Go on with --resume."
                    )
                if begins and self._step < trainer.total_steps:
                    trainer.feed.compile_the_rest(self._state, self._totals)
                    trainer.evaluator.compile_the_rest(self._devices.replicate(self._best))
                if self._saving_took < _SHARE_OF_TIME_FOR_CHECKPOINTS * self._since_saving():
                    self._save()
        return self._save()

    def _train_epoch(self, advance: Callable[[int], None]) -> bool:
        """Runs the rest of the current epoch. Returns whether a host was told to stop."""
        trainer, stopping = self._trainer, False
        epoch, done = divmod(self._step, trainer.steps_in_an_epoch)
        steps = itertools.islice(
            self._plan.steps(epoch), done, done + trainer.total_steps - self._step
        )
        pending: collections.deque[tuple[Status, int]] = collections.deque()
        while True:
            group = [] if stopping else list(itertools.islice(steps, trainer.feed.steps_at_once))
            if group:
                stop = self._stop_asked.is_set()
                self._state, self._totals, status = trainer.feed.run(
                    self._state, self._totals, group, stop
                )
                self._step += len(group)
                pending.append((status, len(group)))
            # Every host reads the same status at the same point, so all stop at the same step.
            while len(pending) > (_LOOK_AHEAD if group else 0):
                status, count = pending.popleft()
                finite, told_to_stop = self._devices.first(status)
                self._require(finite)
                stopping |= bool(told_to_stop)
                advance(count)
            if not group:
                return stopping
            mid_epoch = self._step % trainer.steps_in_an_epoch and self._step < trainer.total_steps
            if mid_epoch and self._since_saving() > 60 * self._config.checkpoint_minutes:
                self._save()

    def _end_epoch(self, started: float) -> None:
        evaluator, progress, state = self._trainer.evaluator, self._progress, self._state
        epoch = -(-self._step // self._trainer.steps_in_an_epoch)
        loss, labels = map(float, self._devices.first((state.loss, state.labels)))
        valid = (
            evaluator.scores(state.variables(), "valid") if "valid" in evaluator.splits else None
        )
        self._require(valid is None or math.isfinite(valid["loss"] or 0))
        if best := progress.is_best(epoch, valid, self._config.metric or "loss"):
            self._best = self._devices.first(state.variables())
        line = {
            "epoch": epoch,
            "step": self._step,
            "train_loss": loss / labels if labels else None,
            "valid": valid,
            "best": best,
            "learning_rate": float(self._rate(self._step - 1)) * self._rate_scale,
            "seconds": round(time.monotonic() - started, 3),
        }
        progress.history.append(line)
        if progress.on_plateau(epoch, self._config):
            self._rate_scale = float(np.float32(self._rate_scale * self._config.plateau_factor))
        fresh = {"loss": 0, "labels": 0, "rate_scale": self._rate_scale}
        self._state = state._replace(**self._devices.replicate(jax.tree.map(np.float32, fresh)))
        self._on_epoch(line)

    def _since_saving(self) -> float:
        return time.monotonic() - self._saved_at

    def _save(self) -> Checkpoint:
        state = self._devices.first(self._state)
        started = time.monotonic()
        self._require(all(np.isfinite(array).all() for array in jax.tree.leaves(state)))
        checkpoint = Checkpoint(state, self._best, self._progress)
        if self._step != self._saved_step:
            self._checkpoints.save(checkpoint)
        self._saved_step, self._saved_at = self._step, time.monotonic()
        self._saving_took = self._saved_at - started
        return checkpoint

    def _require(self, finite: bool) -> None:
        if finite:
            return
        kept = f"The checkpoint of step {self._saved_step} is kept. " if self._saved_step else ""
        lower = self._config.learning_rate / 10
        raise TrainingError(
            f"The loss is no longer finite, by step {self._step}. {kept}Go on with --resume and a "
            f"lower rate, such as --set training.learning_rate={lower:g}, and look for extreme "
            "values among the features and labels."
        )


@contextlib.contextmanager
def _noting_sigterm(asked: threading.Event) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, lambda *_: asked.set())
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL if previous is None else previous)
