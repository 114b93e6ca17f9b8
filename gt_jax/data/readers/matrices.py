"""Text files that hold nothing but numbers, as OGB's and the TU data sets' do."""

import io
import re
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from jaxtyping import Float, Int, Real

from gt_jax.data.config import Limits
from gt_jax.data.opening import open_binary, text_lines
from gt_jax.errors import InputError


def read_matrix(
    path: Path, limits: Limits, *, rows: int | None = None
) -> Real[np.ndarray, "row column"]:
    """Integers if every cell is written as one, and floats otherwise."""
    for dtype in (np.int32, np.float64):
        with open_binary(path, limits) as binary:
            matrix = _parse(io.TextIOWrapper(binary, "ascii"), dtype)
        if matrix is not None:
            break
    else:
        matrix = _parse_by_line(path, limits)
    _check_rows(path, matrix, rows)
    if matrix.dtype.kind == "f" and not np.isfinite(matrix).all():
        row = np.flatnonzero(~np.isfinite(matrix).all(axis=1))[0]
        raise InputError(f"{path}, row {row + 1} has a missing or infinite value. Fill it in.")
    return matrix


def read_integers(
    path: Path, limits: Limits, *, rows: int | None = None, columns: int | None = None
) -> Int[np.ndarray, "row column"]:
    matrix = read_matrix(path, limits, rows=rows)
    if columns is not None and matrix.shape[1] != columns:
        if len(matrix):
            raise InputError(f"{path} has {matrix.shape[1]} columns. It must have {columns}.")
        matrix = matrix.reshape(0, columns)
    if matrix.dtype.kind == "f":
        wrong = (matrix != np.floor(matrix)) | (np.abs(matrix) > np.iinfo(np.int32).max)
        if wrong.any():
            row, column = np.argwhere(wrong)[0]
            raise InputError(
                f"{path}, row {row + 1} holds {matrix[row, column]:g}. It must be a whole number "
                "below 2**31."
            )
    return matrix.astype(np.int32, copy=False)


def read_labels(path: Path, limits: Limits, *, rows: int) -> Float[np.ndarray, "row target"]:
    """Like `read_matrix`, but an empty cell or line is a missing label."""

    def filled() -> Iterator[str]:
        for number, line in enumerate(text_lines(path, limits)):
            cells = line.strip().replace('""', "")
            if cells or number < rows:
                yield f",{cells},".replace(",,", ",nan,").replace(",,", ",nan,")[1:-1]

    matrix = _parse(filled(), np.float64)
    if matrix is None:
        matrix = _parse_by_line(path, limits).astype(np.float64)
    _check_rows(path, matrix, rows)
    return matrix


def _parse(lines: Iterable[str], dtype: type) -> Real[np.ndarray, "row column"] | None:
    """The fast path, for plain comma-separated numbers."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # A file may rightly have no rows.
            warnings.simplefilter("error", DeprecationWarning)  # Old NumPy cuts 1.5 down to 1.
            return np.loadtxt(lines, dtype, delimiter=",", comments=None, ndmin=2)
    except InputError:
        raise
    except (ValueError, DeprecationWarning):
        return None


def _parse_by_line(path: Path, limits: Limits) -> Real[np.ndarray, "row column"]:
    """Reads other separators and encodings, or finds the line that is at fault."""
    rows: list[list[float]] = []
    for number, line in enumerate(text_lines(path, limits), 1):
        line = line.replace("\N{MINUS SIGN}", "-").replace('"', "").strip()
        if not line.strip(",;\t"):
            continue
        # Beside a semicolon or a tab, a comma can only be a decimal comma.
        other = re.search(r"[;\t]", line)
        cells = line.replace(",", ".").split(other[0]) if other else re.split(r" *, *| +", line)
        place = f"{path}, line {number}"
        rows.append([_number(cell.strip(), place) for cell in cells])
        if len(cells) != len(rows[0]):
            raise InputError(
                f"{place} has {len(cells)} values, but the first row has {len(rows[0])}. "
                "Give every row the same number."
            )
    return np.array(rows) if rows else np.zeros((0, 1), np.int32)


def _number(cell: str, place: str) -> float:
    try:
        return int(cell) if re.fullmatch(r"[+-]?\d{1,18}", cell) else float(cell or "nan")
    except ValueError:
        raise InputError(
            f"{place} holds {cell[:40]!r}. The file must hold only numbers, with no header."
        ) from None


def _check_rows(path: Path, matrix: np.ndarray, rows: int | None) -> None:
    if rows is not None and len(matrix) != rows:
        raise InputError(
            f"{path} has {len(matrix):,} rows, but the files beside it call for {rows:,}. "
            "Check that all are complete and belong together."
        )
