"""The names of data sets, and how each is opened."""

from collections.abc import Callable
from functools import partial

from gt_jax.data.config import DataConfig, Limits
from gt_jax.data.named import benchmarks
from gt_jax.data.named.generators import GENERATORS, generate
from gt_jax.data.named.quickstart import open_quickstart
from gt_jax.data.named.source import NamedSource
from gt_jax.data.named.zinc import open_zinc

_OPENERS: dict[str, Callable[[Limits], NamedSource]] = {
    "quickstart": open_quickstart,
    "zinc-12k": open_zinc,
    "pcqm4mv2": benchmarks.open_pcqm4mv2,
    **{name: partial(benchmarks.open_ogb, name) for name in benchmarks.OGB},
    **{name: partial(benchmarks.open_moleculenet, name) for name in benchmarks.MOLECULENET},
    **{name: partial(benchmarks.open_tu, name) for name in benchmarks.TU},
}


def names() -> list[str]:
    return [*_OPENERS, *GENERATORS]


def open_named(name: str, config: DataConfig) -> NamedSource | None:
    """The data set called `name`, in any letter case, or `None` if there is none.

    A public set is looked for in the folder that `GT_JAX_DATA` names, and else downloaded once.
    """
    if name.lower() in GENERATORS:
        return generate(name.lower())
    opener = {known.lower(): opener for known, opener in _OPENERS.items()}.get(name.lower())
    return None if opener is None else opener(config.limits)
