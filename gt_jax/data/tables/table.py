"""A table with a header, row by row or whole."""

import array
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from gt_jax.data.config import Limits
from gt_jax.data.opening import format_suffix, open_binary
from gt_jax.data.tables.delimited import delimited_rows
from gt_jax.data.tables.header import SAMPLE_ROWS, Row, column_names, extent, find_header
from gt_jax.data.tables.spreadsheet import sheet_rows
from gt_jax.errors import InputError

_ZIP_MAGIC = b"PK\x03\x04"
_OTHER_FORMATS = (".xls", ".xlsb", ".ods", ".numbers", ".parquet", ".feather", ".zip", ".pkl")


@dataclass(frozen=True)
class Table:
    """Cells by column, without the spaces around them, and the line number of each row."""

    header: Sequence[str]
    columns: dict[str, list[str]]
    lines: Sequence[int]


@dataclass(frozen=True)
class TableStream:
    """A table that is being read.

    Attributes:
        header_row: The row that was taken for the header, as it stands in the file.
        sample: The first rows below it.
        rest: The rows after the sample, which can be read once.
    """

    origin: str
    header: Sequence[str]
    header_row: Row | None
    sample: Sequence[Row]
    rest: Iterator[Row]

    def rows(self) -> Iterator[Row]:
        """Rows as wide as the header. Only one with filled cells beyond it is wider."""
        width = len(self.header)
        for line, cells in itertools.chain(self.sample, self.rest):
            if len(cells) != width:
                cells = cells[: max(width, extent(cells))] + [""] * (width - len(cells))
            yield line, cells

    def too_wide(self, cells: Sequence[str]) -> str:
        return (
            f"has {len(cells)} cells, but the header has {len(self.header)}. Name every column, "
            "and put quotation marks around a cell that holds the separator"
        )

    def gather(self) -> Table:
        columns: list[list[str]] = [[] for _ in self.header]
        lines = array.array("q")
        for line, cells in self.rows():
            if len(cells) > len(columns):
                raise InputError(f"{self.origin}, line {line} {self.too_wide(cells)}.")
            lines.append(line)
            for column, cell in zip(columns, cells, strict=True):
                column.append(cell)
        return Table(self.header, dict(zip(self.header, columns, strict=True)), lines)


def open_table(
    path: Path, limits: Limits, known_name: re.Pattern[str] | None = None
) -> TableStream:
    """Starts to read a table. `known_name` matches a column name that gives the header away."""
    if format_suffix(path) in _OTHER_FORMATS:
        raise InputError(f"{path} is in a format that is not read. Save it as CSV or .xlsx.")
    with open_binary(path, limits) as file:
        is_workbook = file.read(len(_ZIP_MAGIC)) == _ZIP_MAGIC
    if is_workbook:
        origin, rows = sheet_rows(path, limits, known_name)
    else:
        origin, rows = str(path), delimited_rows(path, limits)
    sample = list(itertools.islice(rows, SAMPLE_ROWS))
    if not sample:
        raise InputError(f"{path} is empty. Save or copy it again.")
    position = find_header(sample, known_name)
    header_row, sample = sample[position], sample[position + 1 :]
    typed = header_row[1]
    # A spreadsheet pads every row, the header too, to the widest that was ever used.
    used = max(extent(cells) for _, cells in [header_row, *sample])
    width = used if is_workbook else min(used, len(typed))
    return TableStream(origin, column_names(typed, width), header_row, sample, rows)
