"""Splits lines of text into cells, whichever separator they use."""

import collections
import csv
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from gt_jax.data.config import Limits
from gt_jax.data.opening import text_lines
from gt_jax.data.tables.header import SAMPLE_ROWS, Row
from gt_jax.errors import InputError

# In order of preference: where two fit alike, a comma is the likelier to be part of a cell.
_SEPARATORS = "\t;,|"
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[,;\s]*', re.IGNORECASE)
# The extension of a CXSMILES follows a space, yet belongs to the same cell.
_SPACES = re.compile(r"\s+(?![\s|])")
_INVISIBLE = str.maketrans("", "", "\ufeff\u200b\x1a")
_LARGEST_C_LONG = 2**31 - 1


def delimited_rows(path: Path, limits: Limits) -> Iterator[Row]:
    """The rows that are not blank, without the spaces around their cells."""
    csv.field_size_limit(max(csv.field_size_limit(), min(limits.max_line_bytes, _LARGEST_C_LONG)))
    lines = map(_visible, text_lines(path, limits))
    sample = list(itertools.islice(lines, SAMPLE_ROWS))
    if hint := _EXCEL_HINT.fullmatch(sample[0]):
        separator, sample[0] = hint[1], "\n"
    else:
        separator = _separator([line for line in sample if line.strip()])
    if separator == " ":
        return spaced_rows(itertools.chain(sample, lines))
    return _separated_rows(path, itertools.chain(sample, lines), separator)


def spaced_rows(lines: Iterable[str], most_cells: int | None = None) -> Iterator[Row]:
    """Rows whose cells are set apart by white space. The last cell takes the rest of the line."""
    for number, line in enumerate(lines, 1):
        if text := line.strip():
            whole = most_cells == 1
            yield number, [text] if whole else _SPACES.split(text, maxsplit=(most_cells or 1) - 1)


def _visible(line: str) -> str:
    return line if line.isascii() and "\x1a" not in line else line.translate(_INVISIBLE)


def _separator(sample: Sequence[str]) -> str:
    """The separator that gives the most rows the same number of cells."""

    def agreement(separator: str) -> int:
        lines = (re.sub(r" \|[^|]*\|", "", line) if separator != "|" else line for line in sample)
        try:
            rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
        except csv.Error:
            return 0
        if separator == "|" and rows and len(rows[0]) == 1 and len(rows[-1][-1]) == 0:
            return 0  # The bars of CXSMILES.
        widths = collections.Counter(len(row) for row in rows if len(row) > 1)
        in_header = bool(rows) and len(rows[0]) > 1
        return (
            max(widths.values()) if widths and (in_header or 2 * widths.total() > len(rows)) else 0
        )

    best = max(_SEPARATORS, key=agreement)
    if agreement(best):
        return best
    widths = {len(cells) for _, cells in spaced_rows(sample)}
    return " " if len(widths) == 1 and widths != {1} and '"' not in sample[0] else ","


def _separated_rows(path: Path, lines: Iterator[str], separator: str) -> Iterator[Row]:
    row_lines: list[str] = []

    def remembered() -> Iterator[str]:
        for line in lines:
            row_lines.append(line)
            yield line

    number = 1
    try:
        for row in csv.reader(remembered(), delimiter=separator, skipinitialspace=True):
            if len(row_lines) > 1:
                # A stray quote would swallow the following rows without a word.
                next(csv.reader(row_lines, delimiter=separator, skipinitialspace=True, strict=True))
            cells = list(map(str.strip, row))
            if any(cells) or row_lines[0].strip() == '""':  # The empty cell of a lone column.
                yield number, cells
            number += len(row_lines)
            row_lines.clear()
    except csv.Error as error:
        raise InputError(
            f"{path}, line {number} opens a quotation mark that is not closed properly ({error}). "
            "Close or remove it."
        ) from error
