"""Standardises columns with the statistics of the training rows."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from gt_jax.graphs import Graphs

_FEATURE_LIMIT = 5.0


@dataclass(frozen=True)
class Scaling:
    mean: tuple[float, ...]
    deviation: tuple[float, ...]

    @classmethod
    def fit(cls, values: Float[np.ndarray, "row column"]) -> "Scaling":
        """Ignores NaN. A column that is constant or empty gets a deviation of 1."""
        known = (column[np.isfinite(column)].astype(float) for column in values.T)
        moments = [
            (float(c.mean()), float(c.std()) if np.ptp(c) > 0 else 1.0) if len(c) else (0.0, 1.0)
            for c in known
        ]
        return cls(*zip(*moments, strict=True))

    def apply(self, values: Float[np.ndarray, "... column"]) -> Float[np.ndarray, "... column"]:
        return (values - np.array(self.mean)) / np.array(self.deviation)

    def invert(self, values: Float[np.ndarray, "... column"]) -> Float[np.ndarray, "... column"]:
        return values * np.array(self.deviation) + np.array(self.mean)


def with_scaled_features(graphs: Graphs, scaling: Scaling | None) -> Graphs:
    """Standardises the graph-level features. A missing value becomes the training mean.

    Values are held within five deviations, since some descriptors grow exponentially with size.
    """
    if scaling is None:
        return graphs
    scaled = graphs.globals - np.array(scaling.mean, np.float32)  # The only copy that is made.
    with np.errstate(over="ignore"):
        scaled /= np.array(scaling.deviation, np.float32)
    np.clip(scaled, -_FEATURE_LIMIT, _FEATURE_LIMIT, out=scaled)
    return graphs._replace(globals=np.nan_to_num(scaled, copy=False))
