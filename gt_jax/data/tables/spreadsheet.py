"""Reads the cells of an Excel workbook as text."""

import datetime
import io
import itertools
import re
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gt_jax.data.config import Limits
from gt_jax.data.opening import open_binary
from gt_jax.data.tables.header import SAMPLE_ROWS, Row
from gt_jax.errors import InputError


def sheet_rows(
    path: Path, limits: Limits, known_name: re.Pattern[str] | None
) -> tuple[str, Iterator[Row]]:
    """The name and rows of the first sheet that holds `known_name`, or else of the first in use."""
    sheets = [sheet for sheet in _workbook(path, limits).worksheets if any(_rows(path, sheet))]
    if not sheets:
        raise InputError(f"{path} is empty. Save or copy it again.")

    def has_known_name(sheet: Any) -> bool:
        sample = itertools.islice(_rows(path, sheet), SAMPLE_ROWS)
        cells = (cell for _, row in sample for cell in row)
        return known_name is not None and any(map(known_name.fullmatch, cells))

    chosen = next(filter(has_known_name, sheets), sheets[0])
    origin = f"{path}, sheet {chosen.title!r}" if len(sheets) > 1 else str(path)
    return origin, _rows(path, chosen)


def _workbook(path: Path, limits: Limits) -> Any:
    import openpyxl

    with open_binary(path, limits) as file:
        content = io.BytesIO(file.read())
    try:
        unpacked = sum(member.file_size for member in zipfile.ZipFile(content).infolist())
        if unpacked <= limits.max_unpacked_bytes:
            with warnings.catch_warnings(action="ignore"):  # About styles, which are not read.
                return openpyxl.load_workbook(content, read_only=True, data_only=True)
    except Exception as error:  # openpyxl passes on whatever its parsers raise.
        raise _damaged(path, error) from error
    raise InputError(
        f"{path} unpacks to more than data.limits.max_unpacked_bytes "
        f"({limits.max_unpacked_bytes:,}). Raise that limit if the file is as it should be."
    )


def _rows(path: Path, sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # Some programs state a wrong size, which would cut the sheet short.
    try:
        for number, row in enumerate(sheet.iter_rows(), 1):
            cells = list(map(_text, row))
            if any(cells):
                yield number, cells
    except Exception as error:
        raise _damaged(path, error) from error


def _text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    if type(value) is int and not cell.number_format.strip("0"):  # An id shown as 001.
        return str(value).zfill(len(cell.number_format))
    return "" if value is None else str(value).strip()


def _damaged(path: Path, error: Exception) -> InputError:
    return InputError(f"{path} is not a readable workbook ({error}). Save it as .xlsx or CSV.")
