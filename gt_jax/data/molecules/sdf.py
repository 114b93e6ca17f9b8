"""Reads an SD file as a table: the title, each property, and last the molfile itself."""

import re
from collections.abc import Iterator
from pathlib import Path

from gt_jax.data.config import Limits
from gt_jax.data.opening import text_lines
from gt_jax.data.tables import TableStream
from gt_jax.data.tables.header import Row, column_names

_PROPERTY = re.compile(r">[^<]*<(.*)>")


def open_sdf(path: Path, limits: Limits) -> TableStream:
    """Reads the file twice, since any record may bring a property that the others lack."""
    names = list({name: None for _, _, found in _records(path, limits) for name in found})

    def rows() -> Iterator[Row]:
        for line, molfile, properties in _records(path, limits):
            title = molfile.partition("\n")[0].strip()
            yield line, [title, *(properties.get(name, "") for name in names), molfile]

    *properties, title, molfile = column_names([*names, "title", "molfile"], len(names) + 2)
    return TableStream(str(path), [title, *properties, molfile], None, [], rows())


def _records(path: Path, limits: Limits) -> Iterator[tuple[int, str, dict[str, str]]]:
    """Each record's first line number, molfile and properties."""
    lines: list[str] = []
    first = 1
    for number, line in enumerate(text_lines(path, limits), 1):
        if line.startswith("$$$$"):
            yield first, *_split("".join(lines))
            lines, first = [], number + 1
        else:
            lines.append(line)
    if any(map(str.strip, lines)):
        yield first, *_split("".join(lines))


def _split(record: str) -> tuple[str, dict[str, str]]:
    molfile, end, data = record.partition("\nM  END")
    values: dict[str, list[str]] = {}
    current = None
    for line in data.split("\n"):
        if not line.strip():
            current = None
        elif current is not None and not re.match(r">\s+<.*>", line):
            current.append(line.strip())
        elif heading := _PROPERTY.match(line):
            current = values[heading[1].strip()] = []
    return f"{molfile}{end}\n", {name: "\n".join(lines) for name, lines in values.items()}
