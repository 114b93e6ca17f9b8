"""Finds the row of column names below any titles and comments."""

import collections
import re
import unicodedata
from collections.abc import Iterable, Sequence

from gt_jax.data.tables.cells import is_number

# A line number and the cells on that line.
Row = tuple[int, list[str]]

SAMPLE_ROWS = 200
_MOST_TITLE_ROWS = 50


def find_header(sample: Sequence[Row], known_name: re.Pattern[str] | None) -> int:
    """The header's position among the first rows. `known_name` matches a name that it may hold."""
    rows = [cells for _, cells in sample]
    extents = collections.Counter(map(extent, rows))
    usual = max(extents, key=lambda width: (extents[width], width))
    rows = rows[:_MOST_TITLE_ROWS]
    wide = [
        position
        for position, cells in enumerate(rows)
        if extent(cells) >= usual and 2 * sum(map(bool, cells)) > usual
    ]
    if known_name is not None:
        named = [at for at, cells in enumerate(rows) if any(map(known_name.fullmatch, cells))]
        if named:
            return next((position for position in named if position in wide), named[0])
    for position in wide:
        following = rows[position + 1] if position + 1 < len(rows) else []
        if not rows[position][0].startswith("#") or any(map(is_number, following)):
            return position
    return 0


def column_names(cells: Sequence[str], width: int) -> list[str]:
    """Distinct names for `width` columns. One without a name is called by its position."""
    names: dict[str, None] = {}
    for position in range(width):
        typed = " ".join(cells[position].split()) if position < len(cells) else ""
        name = first = typed or f"column_{position + 1}"
        copy = 1
        while name in names:
            copy += 1
            name = f"{first} ({copy})"
        names[name] = None
    return list(names)


def extent(cells: Sequence[str]) -> int:
    """The number of cells up to the last one that is filled."""
    return next((end for end in range(len(cells), 0, -1) if cells[end - 1]), 0)


def find_name(name: str, names: Iterable[str]) -> str | None:
    """`name` among `names`: as it is, or else the only one that differs in case and spacing."""
    near = [other for other in names if folded(other) == folded(name)]
    if name in near:
        return name
    return near[0] if len(near) == 1 else None


def folded(text: str) -> str:
    return unicodedata.normalize("NFKC", " ".join(text.split())).casefold()
