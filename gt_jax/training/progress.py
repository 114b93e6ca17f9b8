"""What the host knows of a run: its history, its best epoch, and when to slow down or stop."""

import math
from dataclasses import dataclass, field
from typing import Any

from gt_jax.tasks.metrics import Scores, lower_is_better
from gt_jax.training.config import TrainingConfig


@dataclass
class Progress:
    """Stored in every checkpoint.

    Attributes:
        history: The lines of `history.jsonl`.
        best_rank: The best validation metric, signed so that less is better, and then the
            validation loss, which breaks ties and stands in for a metric that is undefined.
        last_cut: The epoch after which the plateau schedule last cut the rate.
    """

    history: list[dict[str, Any]] = field(default_factory=list)
    best_epoch: int = 0
    best_rank: list[float] = field(default_factory=lambda: [math.inf, math.inf])
    last_cut: int = 0

    def is_best(self, epoch: int, valid: Scores | None, metric: str) -> bool:
        """Takes note of an epoch's validation scores. Without any, the latest epoch is the best."""
        if valid is not None and valid["loss"] is not None:
            value = valid[metric] or 0.0
            rank = [value if lower_is_better(metric) else -value, valid["loss"]]
            if rank >= self.best_rank:
                return False
            self.best_rank = rank
        self.best_epoch = epoch
        return True

    def on_plateau(self, epoch: int, config: TrainingConfig) -> bool:
        """Whether to cut the rate now."""
        waited = epoch - max(self.best_epoch, self.last_cut)
        if config.schedule != "plateau" or waited <= config.plateau_patience:
            return False
        self.last_cut = epoch
        return True

    def reason_to_stop(self, config: TrainingConfig, rate_scale: float) -> str | None:
        if config.patience and len(self.history) - self.best_epoch >= config.patience:
            return f"the validation score has not improved for {config.patience} epochs"
        floor = config.final_learning_rate
        if config.schedule == "plateau" and config.learning_rate * rate_scale < floor:
            return f"the learning rate has fallen below {floor:g}"
        return None
