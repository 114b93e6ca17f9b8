"""The names of data sets, and how each is opened."""

from gt_jax.data.config import DataConfig
from gt_jax.data.named.generators import GENERATORS, generate
from gt_jax.data.named.quickstart import open_quickstart
from gt_jax.data.named.source import NamedSource


def names() -> list[str]:
    return ["quickstart", *GENERATORS]


def open_named(name: str, config: DataConfig) -> NamedSource | None:
    """The data set called `name`, or `None` if there is none."""
    if name == "quickstart":
        return open_quickstart(config.limits)
    return generate(name) if name in GENERATORS else None
