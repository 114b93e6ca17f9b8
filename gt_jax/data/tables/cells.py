"""What a cell means: a missing value, a number in some country's spelling, or neither."""

import math
import re
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

_MISSING = re.compile(
    r"|[-\u2013\u2014\u2212?.]+|#?n[./]?[ad]\.?|<na>|[-+]?nan|null|\(null\)|none|nil|\\n|missing"
    r"|not (available|determined|tested|measured)|#(div/0|value|num|ref|null)!|#name\?|#nv",
    re.IGNORECASE,
)
_BOUND = re.compile(r"([<>\u2264\u2265]=?|=[<>])\s*[-+\u2212]?[.,]?\d[\d.,e+-]*", re.IGNORECASE)
_SIGNS = str.maketrans("\u2212\u2013\u2010\u2011\xa0\u202f\u2009\u2019", "----   '")
_LARGEST = float(np.finfo(np.float32).max)


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{thousands} ']\d{{3}})+)"
    return re.compile(rf"[-+]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?")


_WITH_POINT, _WITH_COMMA = _number_pattern(".", ","), _number_pattern(",", ".")


def is_missing(cell: str) -> bool:
    return _MISSING.fullmatch(cell) is not None


def is_bound(cell: str) -> bool:
    """Whether the cell is a censored measurement, such as `>3`."""
    return _BOUND.fullmatch(cell) is not None


def is_number(cell: str) -> bool:
    return _readings(cell) != (None, None)


def shortened(text: str, most: int = 60) -> str:
    return text if len(text) <= most else f"{text[: most - 3]}..."


def parse_numbers(cells: Sequence[str]) -> tuple[Float[np.ndarray, "row"], dict[int, str]]:
    """Reads a column, with NaN for what is missing or unreadable.

    Returns:
        The numbers, and for each unreadable row what is wrong, worded to follow its value.
    """
    values = np.fromiter(map(_plain_number, cells), np.float64, len(cells))
    others = np.flatnonzero(np.isnan(values)).tolist()
    unusual = {cell for cell in {cells[row] for row in others} if not is_missing(cell)}
    problems = {}
    if unusual:
        meanings = _meanings(cells)
        for row, cell in enumerate(cells):
            meaning = meanings[cell]
            if isinstance(meaning, str):
                problems[row] = meaning
            values[row] = math.nan if isinstance(meaning, str) else meaning
    for row in np.flatnonzero(np.abs(values) > _LARGEST).tolist():
        values[row], problems[row] = math.nan, "is infinite or too large. Empty the cell"
    return values, problems


def _plain_number(cell: str) -> float:
    try:
        return float(cell) if cell and "_" not in cell else math.nan
    except ValueError:
        return math.nan


def _readings(cell: str) -> tuple[float | None, float | None]:
    """The cell's value if the decimal mark is a point, and if it is a comma."""
    text = cell.translate(_SIGNS)
    digits = text.replace(" ", "").replace("'", "")
    return (
        float(digits.replace(",", "")) if _WITH_POINT.fullmatch(text) else None,
        float(digits.replace(".", "").replace(",", ".")) if _WITH_COMMA.fullmatch(text) else None,
    )


def _meanings(cells: Sequence[str]) -> dict[str, float | str]:
    """Each distinct cell's value or problem. The rest of the column settles what `1,234` is."""
    readings = {cell: _readings(cell) for cell in set(cells)}
    uses_point = any(point is not None and comma is None for point, comma in readings.values())
    uses_comma = any(point is None and comma is not None for point, comma in readings.values())
    has_comma = any("," in cell and pair != (None, None) for cell, pair in readings.items())

    def meaning(cell: str, point: float | None, comma: float | None) -> float | str:
        if point is None:
            return _not_a_number(cell) if comma is None else comma
        if comma is None or comma == point or not has_comma:
            return point
        if uses_point != uses_comma:
            return point if uses_point else comma
        return (
            f"could be {min(point, comma):g} or {max(point, comma):.0f}. Save the column with "
            "decimal points and no thousands separator"
        )

    return {cell: meaning(cell, *pair) for cell, pair in readings.items()}


def _not_a_number(cell: str) -> float | str:
    if is_missing(cell):
        return math.nan
    if is_bound(cell):
        return "is a bound, not a measurement. Empty such cells, or put numbers in their place"
    if math.isinf(_plain_number(cell)):
        return math.inf
    return "is not a number. Correct or empty the cell"
