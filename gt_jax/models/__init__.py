"""One file an architecture, each with its config. Importing them registers their names."""

from gt_jax.models import (
    dwivedi_bresson,
    gat,
    gatedgcn,
    gcn,
    gin,
    gps,
    graphormer,
    graphtrans,
    grit,
    lap_transformer,
)

__all__ = [
    "dwivedi_bresson",
    "gat",
    "gatedgcn",
    "gcn",
    "gin",
    "gps",
    "graphormer",
    "graphtrans",
    "grit",
    "lap_transformer",
]
