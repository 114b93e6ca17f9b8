"""How a network's outputs relate to the labels: their number, their loss and their meaning."""

from dataclasses import dataclass
from typing import Literal

import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float
from scipy import special

from gt_jax.schema import Targets
from gt_jax.tasks.scaling import Scaling

RegressionLoss = Literal["mse", "l1"]


@dataclass(frozen=True)
class Task:
    """Classes are learned with cross-entropy; `regression_loss` and `scaling` are for numbers."""

    targets: Targets
    regression_loss: RegressionLoss = "mse"
    scaling: Scaling | None = None

    @property
    def outputs(self) -> int:
        targets = self.targets
        return len(targets.classes[0] if targets.kind == "multiclass" else targets.names)

    def encode(self, labels: Float[np.ndarray, "row target"]) -> Float[np.ndarray, "row target"]:
        """The labels as `loss` takes them."""
        return np.asarray(self.scaling.apply(labels) if self.scaling else labels, np.float32)

    def loss(
        self, outputs: Float[Array, "row output"], labels: Float[Array, "row target"]
    ) -> tuple[Float[Array, ""], Float[Array, ""]]:
        """The sum of the losses of the known labels, and their count. NaN marks all the others.

        The two are kept apart so that the mean can be taken over micro-batches and devices.
        """
        known = ~jnp.isnan(labels)
        labels = jnp.where(known, labels, 0)
        outputs = jnp.where(known, outputs, 0)
        if self.targets.kind == "multiclass":
            classes = labels[:, 0].astype(jnp.int32)
            terms = optax.softmax_cross_entropy_with_integer_labels(outputs, classes)[:, None]
        elif self.targets.kind == "binary":
            terms = optax.sigmoid_binary_cross_entropy(outputs, labels)
        else:
            terms = (jnp.abs if self.regression_loss == "l1" else jnp.square)(outputs - labels)
        return jnp.where(known, terms, 0).sum(), known.sum(dtype=jnp.float32)

    def decode(self, outputs: Float[np.ndarray, "... output"]) -> Float[np.ndarray, "... output"]:
        """Numbers in their original units, or probabilities: of the positive or of each class."""
        outputs = outputs.astype(float)
        if self.targets.kind == "multiclass":
            return special.softmax(outputs, axis=-1)
        if self.targets.kind == "binary":
            return special.expit(outputs)
        return self.scaling.invert(outputs) if self.scaling else outputs
