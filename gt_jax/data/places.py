"""Where each row came from, without a string in memory for each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Int


@dataclass(frozen=True, eq=False)
class Places(Sequence[str]):
    """Texts such as "assay.csv, line 22": one `prefix` and a number for each row."""

    prefix: str
    numbers: Int[np.ndarray, "row"]

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, row: Any) -> Any:
        return self.take(row) if isinstance(row, slice) else f"{self.prefix} {self.numbers[row]}"

    def take(self, rows: Int[np.ndarray, "chosen"] | slice) -> "Places":
        return Places(self.prefix, self.numbers[rows])
