"""Opens a user's file: unpacks gzip, works out the encoding and enforces the size limits."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gt_jax.data.config import Limits
from gt_jax.errors import InputError, did_you_mean

_GZIP_MAGIC = b"\x1f\x8b"
_BUFFER_BYTES = 2**16

# UTF-32 comes first, since its little-endian mark starts with that of UTF-16.
_BYTE_ORDER_MARKS = (
    ((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-32"),
    ((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "utf-16"),
)


def format_suffix(path: Path) -> str:
    """The suffix that tells the format, in lower case: `.csv` for `Assay.CSV.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def open_binary(path: Path, limits: Limits) -> io.BufferedReader:
    """The file's bytes, unpacked if it is gzipped. Opening and reading raise `InputError` only."""
    try:
        file = path.open("rb")
        start = file.peek(len(_GZIP_MAGIC))
    except FileNotFoundError:
        raise missing_file(path) from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    if not start:
        file.close()
        raise InputError(f"{path} is empty. Save or copy it again.")
    content = _Content(path, file, start.startswith(_GZIP_MAGIC), limits.max_unpacked_bytes)
    return io.BufferedReader(content, _BUFFER_BYTES)


def text_lines(path: Path, limits: Limits) -> Iterator[str]:
    """The file's lines, blank ones included. Any kind of line end is kept as a line feed.

    UTF-8, UTF-16 and UTF-32 are recognised, and a line that is none of them is Windows-1252.
    """
    with open_binary(path, limits) as binary:
        encoding = _encoding(binary.peek(_BUFFER_BYTES))
        errors = "surrogateescape" if encoding == "utf-8-sig" else "replace"
        read_line = io.TextIOWrapper(binary, encoding, errors).readline
        longest, number = limits.max_line_bytes, 0
        while line := read_line(longest + 1):
            number += 1
            if "\0" in line:
                raise InputError(
                    f"{path}, line {number} is not text. Unpack the file if it is an archive, or "
                    "save it as CSV."
                )
            if len(line) > longest and not line.endswith("\n"):
                raise InputError(
                    f"{path}, line {number} is longer than data.limits.max_line_bytes "
                    f"({longest:,}). Raise that limit if the file is as it should be."
                )
            yield line if line.isascii() else _mend(line)
    if number == 0:
        raise InputError(f"{path} is empty. Save or copy it again.")


def is_empty(path: Path, limits: Limits) -> bool:
    """Whether the file holds nothing, once it is unpacked."""
    if path.stat().st_size == 0:
        return True
    with open_binary(path, limits) as file:
        return not file.read(1)


def missing_file(path: Path) -> InputError:
    """The error for a path that does not exist, which offers a neighbour with a similar name."""
    try:
        neighbours = [entry.name for entry in path.parent.iterdir()]
    except OSError:
        neighbours = []
    advice = did_you_mean(path.name, neighbours)
    return InputError(
        f"{path} does not exist. {advice if advice.endswith('?') else 'Check the path.'}"
    )


class _Content(io.RawIOBase):
    """Counts what gzip unpacks, and turns its many errors into one."""

    def __init__(self, path: Path, file: io.BufferedReader, packed: bool, limit: int) -> None:
        self._path, self._file, self._packed, self._limit = path, file, packed, limit
        self._source = gzip.GzipFile(fileobj=file) if packed else file
        self._bytes_read = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            count = self._source.readinto(buffer)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise InputError(
                f"{self._path} is cut short or damaged ({error}). Copy or download it again."
            ) from error
        except OSError as error:
            raise InputError(f"Cannot read {self._path}: {error.strerror or error}.") from error
        self._bytes_read += count
        if self._packed and self._bytes_read > self._limit:
            raise InputError(
                f"{self._path} unpacks to more than data.limits.max_unpacked_bytes "
                f"({self._limit:,}). Raise that limit if the file is as it should be."
            )
        return count

    def close(self) -> None:
        self._source.close()
        self._file.close()
        super().close()


def _encoding(start: bytes) -> str:
    for marks, encoding in _BYTE_ORDER_MARKS:
        if start.startswith(marks):
            return encoding
    # UTF-16 without a mark: in mostly Latin text, every other byte is zero.
    even, odd = start[0:512:2], start[1:512:2]
    if odd.count(0) > len(odd) / 2 and not even.count(0):
        return "utf-16-le"
    if even.count(0) > len(even) / 2 and not odd.count(0):
        return "utf-16-be"
    return "utf-8-sig"


def _mend(line: str) -> str:
    """Reads the line again as Windows-1252 if it held bytes that are not UTF-8."""
    try:
        line.encode()
    except UnicodeEncodeError:
        return line.encode(errors="surrogateescape").decode("cp1252", errors="replace")
    return line
