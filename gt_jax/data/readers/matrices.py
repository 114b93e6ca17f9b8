"""Text files that hold nothing but numbers, as OGB's and the TU data sets' do."""

import re
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from jaxtyping import Float, Int, Real

from gt_jax.data.config import Limits
from gt_jax.data.opening import open_binary, text_lines
from gt_jax.errors import InputError

_BLOCK_BYTES = 2**18
_MOST_DIGITS = 9


def read_matrix(
    path: Path, limits: Limits, *, rows: int | None = None
) -> Real[np.ndarray, "row column"]:
    """Integers if every cell is written as one, and floats otherwise."""
    attempts = (  # The fastest first.
        lambda: _parse_digits(path, limits),
        lambda: _parse(text_lines(path, limits), np.int32),
        lambda: _parse(text_lines(path, limits), np.float64),
        lambda: _parse_by_line(path, limits),
    )
    matrix = next(result for attempt in attempts if (result := attempt()) is not None)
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
                # Twice, since neighbouring gaps share a comma.
                yield f",{cells},".replace(",,", ",nan,").replace(",,", ",nan,")[1:-1]

    matrix = _parse(filled(), np.float64)
    if matrix is None:
        matrix = _parse_by_line(path, limits).astype(np.float64)
    _check_rows(path, matrix, rows)
    return matrix


def _parse_digits(path: Path, limits: Limits) -> Int[np.ndarray, "row column"] | None:
    """Reads nothing but digits, commas and line ends, several times faster than `np.loadtxt`."""
    blocks = []
    with open_binary(path, limits) as file:
        while start := file.read(_BLOCK_BYTES):
            rest = file.readline(_BLOCK_BYTES)
            block = _digit_block(start + rest) if len(rest) < _BLOCK_BYTES else None
            if block is None:
                return None
            blocks.append(block)
    return np.concatenate(blocks) if len({block.shape[1] for block in blocks}) == 1 else None


def _digit_block(text: bytes) -> Int[np.ndarray, "row column"] | None:
    text = text.replace(b", ", b",").replace(b"\r\n", b"\n").removesuffix(b"\n") + b"\n"
    columns = text.count(b",", 0, text.index(b"\n")) + 1
    if text.translate(None, b"0123456789") != (b"," * (columns - 1) + b"\n") * text.count(b"\n"):
        return None
    digits = np.frombuffer(text, np.uint8) - np.uint8(ord("0"))
    ends = np.flatnonzero(digits > 9)
    lengths = np.diff(ends, prepend=-1) - 1
    if lengths.min() < 1 or lengths.max() > _MOST_DIGITS:
        return None
    values = digits[ends - 1].astype(np.int32)
    for power in range(1, lengths.max()):
        longer = np.flatnonzero(lengths > power)
        values[longer] += digits[ends[longer] - 1 - power] * np.int32(10**power)
    return values.reshape(-1, columns)


def _parse(lines: Iterable[str], dtype: type) -> Real[np.ndarray, "row column"] | None:
    """Reads plain comma-separated numbers."""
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
