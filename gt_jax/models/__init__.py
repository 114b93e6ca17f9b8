"""One file an architecture, each with its config. Importing them registers their names."""

from gt_jax.models import graphormer

__all__ = ["graphormer"]
