"""What a name stands for."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Int

from gt_jax.data.records import Records


@dataclass(frozen=True)
class NamedSource:
    """A named data set, ready to be loaded.

    Attributes:
        content: Graphs, or a table of molecules that is still to be read.
        defaults: Fields of `DataConfig` to use where the user has not set them.
        metric: The score that is usually reported for it.
        splits: The official split of a table, by data row. `Records` carry their own.
    """

    content: Path | Records
    defaults: Mapping[str, Any] = field(default_factory=dict)
    metric: str | None = None
    splits: Mapping[str, Int[np.ndarray, "_"]] | None = None
