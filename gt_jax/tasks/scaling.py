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
        columns = [column[np.isfinite(column)].astype(float) for column in values.T]
        return cls(
            tuple(float(column.mean()) if len(column) else 0.0 for column in columns),
            tuple(float(c.std()) if len(c) and np.ptp(c) > 0 else 1.0 for c in columns),
        )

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
    scaled = np.clip(scaling.apply(graphs.globals), -_FEATURE_LIMIT, _FEATURE_LIMIT)
    return graphs._replace(globals=np.nan_to_num(scaled).astype(np.float32))
