"""Finds the columns that the user names, and reads them as numbers or as text."""

import fnmatch
import math
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from gt_jax.data.records import Column
from gt_jax.data.tables.cells import is_missing, parse_numbers, shortened
from gt_jax.data.tables.header import find_name
from gt_jax.errors import InputError, did_you_mean

# Names the place of a row in a message.
Place = Callable[[int], str]

_LIST = re.compile(r"\[[^\[\]]*\]")


def pick(
    columns: Mapping[str, Column],
    patterns: Iterable[str],
    *,
    origin: str,
    place: Place,
    advice: str,
    unmatched: Collection[str] = (),
) -> dict[str, Column]:
    """The columns that names or patterns select. A list `y` becomes `y_0`, `y_1` and so on.

    Args:
        advice: Ends the message about a name that selects nothing.
        unmatched: Columns that only their own name selects, and no pattern.
    """
    picked: dict[str, Column] = {}
    items: dict[str, Mapping[str, Column]] = {}
    for pattern in patterns:
        found = matches(pattern, columns, unmatched)
        for name in found:
            if name not in items:
                items[name] = _items(name, columns[name], place)
            is_item = pattern not in columns and find_name(pattern, items[name])
            picked |= {is_item: items[name][is_item]} if is_item else items[name]
        if not found or (_list_of(pattern, columns) and not find_name(pattern, picked)):
            nearest = did_you_mean(pattern, columns) + " " if columns else ""
            raise InputError(f"{origin} has no column {pattern!r}. {nearest}{advice}")
    return picked


def matches(pattern: str, columns: Collection[str], unmatched: Collection[str] = ()) -> list[str]:
    """The columns that a name, a list's item or a pattern refers to, tried in that order."""
    if name := find_name(pattern, columns) or _list_of(pattern, columns):
        return [name]
    names = [name for name in columns if name not in unmatched]
    exact = [name for name in names if fnmatch.fnmatchcase(name, pattern)]
    return exact or [name for name in names if fnmatch.fnmatchcase(name.lower(), pattern.lower())]


def numbers(column: Column) -> tuple[Float[np.ndarray, "row"], dict[int, str]]:
    """As `parse_numbers`, for either kind of column."""
    if is_numeric(column) and not np.isinf(column).any():
        return np.asarray(column, np.float64), {}
    return parse_numbers(texts(column))


def checked_numbers(name: str, column: Column, place: Place) -> Float[np.ndarray, "row"]:
    values, problems = numbers(column)
    if problems:
        row = min(problems)
        others = f" The column has {len(problems) - 1:,} more." if len(problems) > 1 else ""
        raise InputError(f"{place(row)}: {cell_problem(name, column, row, problems)}.{others}")
    return values


def cell_problem(name: str, column: Column, row: int, problems: Mapping[int, str]) -> str:
    return f"{shortened(as_text(column[row]))!r} in column {name!r} {problems[row]}"


def is_numeric(column: Column) -> bool:
    return isinstance(column, np.ndarray) and column.dtype.kind in "iuf"


def is_list(cell: str) -> bool:
    return _LIST.fullmatch(cell) is not None


def texts(column: Column) -> Sequence[str]:
    return list(map(as_text, column.tolist())) if isinstance(column, np.ndarray) else column


def as_text(value: Any) -> str:
    """A value as a cell: empty where it is missing, and a whole number without its `.0`."""
    if isinstance(value, float | np.floating):
        return "" if math.isnan(value) else str(value + 0).removesuffix(".0")
    return "" if value is None else str(value).strip()


def take(column: Any, rows: Int[np.ndarray, "chosen"]) -> Any:
    """The chosen entries, for ascending `rows`. Where that is all of them, nothing is copied."""
    if len(rows) == len(column):
        return column
    return column[rows] if isinstance(column, np.ndarray) else [column[i] for i in rows.tolist()]


def _list_of(name: str, columns: Collection[str]) -> str | None:
    """The column that `name` would be an item of."""
    stem, _, position = name.rpartition("_")
    is_item = position.isdecimal() and not find_name(name, columns)
    return find_name(stem, columns) if is_item else None


def _items(name: str, column: Column, place: Place) -> Mapping[str, Column]:
    if isinstance(column, np.ndarray):
        return {name: column}
    first = next((cell for cell in column if not is_missing(cell)), "")
    if not is_list(first):
        return {name: column}

    def split(cell: str) -> list[str]:
        inside = cell[1:-1]
        return [item.strip(" '\"") for item in inside.split("," if "," in inside else None)]

    width = len(split(first))
    rows = []
    for row, cell in enumerate(column):
        rows.append([""] * width if is_missing(cell) else split(cell))
        if len(rows[-1]) != width or not (width and (is_list(cell) or is_missing(cell))):
            raise InputError(
                f"{place(row)}: {shortened(cell)!r} in column {name!r} is not a list of "
                f"{width or 1} values. Give every row as many, with nan for a missing one."
            )
    return {f"{name}_{i}": items for i, items in enumerate(zip(*rows, strict=True))}
