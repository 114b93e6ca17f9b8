"""Turns the values that graphs and nodes carry into the named columns of `Records`."""

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Shaped

from gt_jax.data.records import Column


def matrix_columns(name: str, matrix: Shaped[np.ndarray, "row column"]) -> dict[str, np.ndarray]:
    """One column is called `name`; several are `name_0`, `name_1` and so on."""
    if matrix.shape[1] == 1:
        return {name: matrix[:, 0]}
    return {f"{name}_{index}": column for index, column in enumerate(matrix.T)}


def as_column(values: Sequence[Any] | np.ndarray) -> Column:
    """Numbers if all the values are, and text otherwise. `None` is a missing value."""
    if isinstance(values, np.ndarray) and values.dtype.kind == "f":
        return values
    values = values.tolist() if isinstance(values, np.ndarray) else values
    present = [value for value in values if value is not None]
    # Whole numbers stay text, so that classes and identifiers come back as they were written.
    whole = all(isinstance(value, numbers.Integral) for value in present)
    if not whole and all(_is_float(value) for value in present):
        return np.array([np.nan if value is None else value for value in values], np.float64)
    return ["" if value is None else str(value).strip() for value in values]


def _is_float(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not (isinstance(value, int) and abs(value) > 2**53)
