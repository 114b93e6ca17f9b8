"""Data sets that are asked for by name: public benchmarks, generators and the quick start."""

from gt_jax.data.named.catalogue import names, open_named
from gt_jax.data.named.source import NamedSource

__all__ = ["NamedSource", "names", "open_named"]
