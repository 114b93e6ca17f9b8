"""The `split/` folder of row numbers that comes with some tables."""

from pathlib import Path

import numpy as np
from jaxtyping import Int

from gt_jax.data.config import Limits
from gt_jax.data.opening import is_empty, text_lines
from gt_jax.data.splits import Splits
from gt_jax.data.splitting import SPLIT_WORDS


def read_split_folder(table: Path, row_count: int, limits: Limits) -> tuple[Splits | None, str]:
    """The split beside a table or one level up, by data row from 0, and a note about it.

    A folder may hold the split of another table, so one is used only if it ends at the last row.
    """
    table = table.absolute()
    for top in (table.parent / "split", table.parent.parent / "split"):
        for folder in [top, *sorted(top.glob("*/"))]:
            splits = _read_folder(folder, limits)
            if "train" not in splits:
                continue
            rows = np.concatenate(list(splits.values()))
            if rows.max() + 1 == row_count and len(np.unique(rows)) == len(rows):
                return splits, f"The official split is that of {folder}."
            return (
                None,
                f"The split in {folder} does not fit the {row_count:,} rows, and is not used.",
            )
    return None, ""


def _read_folder(folder: Path, limits: Limits) -> Splits:
    files = {path.name.partition(".")[0]: path for path in sorted(folder.glob("*.*"))}
    found = {
        SPLIT_WORDS[stem]: _row_numbers(path, limits)
        for stem, path in files.items()
        if stem in SPLIT_WORDS and path.suffix in (".csv", ".txt", ".index", ".gz")
    }
    return {name: rows for name, rows in found.items() if len(rows)}


def _row_numbers(path: Path, limits: Limits) -> Int[np.ndarray, "_"]:
    """None at all where the file holds anything else, such as a table of its own."""
    rows: list[str] = []
    if is_empty(path, limits):
        return np.zeros(0, np.int64)
    for line in text_lines(path, limits):
        words = line.replace(",", " ").split()
        if not all(word.isdecimal() and len(word) < 19 for word in words):
            return np.zeros(0, np.int64)
        rows += words
    return np.array(rows, np.int64)
