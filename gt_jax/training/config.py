"""The `training` section of a config."""

from dataclasses import dataclass
from typing import Literal

from gt_jax.settings import require, require_fraction, require_positive
from gt_jax.tasks.metrics import Metric
from gt_jax.tasks.task import RegressionLoss


@dataclass(frozen=True)
class Flag:
    """FLAG adversarial training (Kong et al., 2022). A `radius` of 0 sets no bound."""

    passes: int = 3
    step_size: float = 1e-3
    radius: float = 1e-3

    def __post_init__(self) -> None:
        require_positive(self, "passes", "step_size")
        require(self.radius >= 0, f"radius is {self.radius}; it cannot be negative.")


@dataclass(frozen=True)
class TrainingConfig:
    """`docs/configuration.md` describes each key. `None` means off, or: work it out."""

    epochs: int | None = None
    steps: int | None = None
    batch_size: int = 32
    micro_batch: int | None = None
    learning_rate: float = 1e-3
    final_learning_rate: float = 0.0
    schedule: Literal["cosine", "linear", "constant", "plateau"] = "cosine"
    warmup: float = 0.05
    plateau_patience: int = 10
    plateau_factor: float = 0.5
    weight_decay: float = 0.0
    l2_penalty: float = 0.0
    clip_norm: float | None = 5.0
    averaging: float = 0.0
    regression_loss: RegressionLoss | None = None
    scale_targets: bool = True
    metric: Metric | None = None
    patience: int | None = None
    flag: Flag | None = None
    frozen_layers: int | None = None
    data_on_device: bool | None = None
    checkpoint_minutes: float = 10.0

    def __post_init__(self) -> None:
        require_positive(self, "epochs", "steps", "batch_size", "micro_batch", "learning_rate")
        require_positive(self, "plateau_factor", "clip_norm", "patience", "checkpoint_minutes")
        require_fraction(self, "warmup", "plateau_factor", "averaging")
        for name in (
            "final_learning_rate",
            "plateau_patience",
            "weight_decay",
            "l2_penalty",
            "frozen_layers",
        ):
            value = getattr(self, name)
            require(value is None or value >= 0, f"{name} is {value}; it cannot be negative.")

    def total_steps(self, steps_in_an_epoch: int) -> int:
        """`steps`, else `epochs`, else 50 epochs but no fewer than 300 steps."""
        if self.steps:
            return self.steps
        return (self.epochs or max(50, -(-300 // steps_in_an_epoch))) * steps_in_an_epoch
