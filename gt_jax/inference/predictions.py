"""Predictions with their uncertainty, and the columns that they are written as."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from gt_jax.errors import InputError
from gt_jax.schema import Targets

_MOST_RESIDUALS = 1999


@dataclass(frozen=True)
class Predictions:
    """A row for each input row or, in a node-level task, for each node. Failed rows hold NaN.

    Attributes:
        values: Numbers in the original units, or probabilities: of the positive class of each
            binary target, or of each class.
        errors: For each row, why it has no prediction, or "".
        spread: The standard deviation of `values` over an ensemble.
        lower, upper: The conformal interval of a regression, where the model has been calibrated.
    """

    targets: Targets
    values: Float[np.ndarray, "row output"]
    errors: Sequence[str]
    spread: Float[np.ndarray, "row output"] | None = None
    lower: Float[np.ndarray, "row output"] | None = None
    upper: Float[np.ndarray, "row output"] | None = None

    def columns(self) -> dict[str, np.ndarray]:
        """The columns of `gt-jax predict`, but for `error`. Classes are in the user's words."""
        columns: dict[str, np.ndarray] = {}
        for index, name in enumerate(self.targets.names):
            if self.targets.kind == "multiclass":
                classes = self.targets.classes[0]
                columns[f"{name}_pred"] = self._words(classes, self.values.argmax(axis=1))
                outputs = {f"_prob_{word}": position for position, word in enumerate(classes)}
            elif self.targets.kind == "binary":
                positive = self.values[:, index] > 0.5
                columns[f"{name}_pred"] = self._words(self.targets.classes[index], positive)
                outputs = {"_prob": index}
            else:
                outputs = {"_pred": index}
            for suffix, position in outputs.items():
                stem = name + suffix.removesuffix("_pred")
                named = {
                    name + suffix: self.values,
                    f"{stem}_std": self.spread,
                    f"{stem}_lower": self.lower,
                    f"{stem}_upper": self.upper,
                }
                columns |= {key: x[:, position] for key, x in named.items() if x is not None}
        return columns

    def _words(self, classes: Sequence[str], chosen: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(self.values[:, 0]), "", np.array(classes)[chosen.astype(int)])


def calibrate(
    predicted: Float[np.ndarray, "row target"], labels: Float[np.ndarray, "row target"]
) -> tuple[tuple[float, ...], ...]:
    """The rising absolute errors of each target on held-out rows, thinned evenly if many."""
    residuals = []
    for errors in np.abs(predicted - labels).T:
        errors = np.sort(errors[~np.isnan(errors)])
        if len(errors) > _MOST_RESIDUALS:
            levels = np.arange(1, _MOST_RESIDUALS + 1) / (_MOST_RESIDUALS + 1)
            errors = np.quantile(errors, levels, method="higher")
        residuals.append(tuple(float(f"{error:.6g}") for error in errors))
    return tuple(residuals)


def half_widths(
    residuals: Sequence[Sequence[float]], coverage: float
) -> Float[np.ndarray, "target"]:
    """Split conformal prediction: the ⌈(n + 1)·coverage⌉-th of n errors, or NaN if n is too few."""
    if not 0 < coverage < 1:
        raise InputError(f"--coverage is {coverage}. Give a fraction between 0 and 1, such as 0.9.")
    ranks = [math.ceil((len(errors) + 1) * coverage - 1e-9) for errors in residuals]
    chosen = zip(residuals, ranks, strict=True)
    return np.array(
        [errors[rank - 1] if rank <= len(errors) else np.nan for errors, rank in chosen]
    )
