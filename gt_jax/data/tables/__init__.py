"""Tables as people save them."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gt_jax.data.config import Limits
from gt_jax.data.opening import text_lines


@dataclass(frozen=True)
class Table:
    """Cells by column, without the spaces around them, and the line number of each row."""

    header: Sequence[str]
    columns: dict[str, list[str]]
    lines: Sequence[int]


def read_table(path: Path, limits: Limits) -> Table:
    reader = csv.reader(text_lines(path, limits))
    header = [name.strip() for name in next(reader)]
    rows = [(reader.line_num, row) for row in reader if any(row)]
    columns = {name: [row[i].strip() for _, row in rows] for i, name in enumerate(header)}
    return Table(header, columns, [line for line, _ in rows])
