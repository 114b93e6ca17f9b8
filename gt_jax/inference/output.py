"""Writes predictions and embeddings as they come, to a file that appears only when it is whole."""

import contextlib
import csv
import gzip
import itertools
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Float

from gt_jax.data.dataset import InputChunk
from gt_jax.files import atomic_path
from gt_jax.graphs import Spans
from gt_jax.inference.predictions import Predictions

_HARMLESS = re.compile(r"[-+]([\d.,]*([eE][-+]?\d+)?|inf)\s*")


def as_text(cell: str) -> str:
    """The cell, behind an apostrophe where a spreadsheet would run it as a formula."""
    formula = cell.lstrip().startswith(("=", "+", "-", "@")) and not _HARMLESS.fullmatch(
        cell.lstrip()
    )
    return f"'{cell}" if formula else cell


def as_cells(column: np.ndarray) -> list[str]:
    """Words as they are, numbers to seven digits, and nothing for NaN."""
    if column.dtype.kind != "f":
        return column.tolist()
    return ["" if value != value else f"{value:.7g}" for value in column.tolist()]


@contextlib.contextmanager
def table_writer(path: Path) -> Iterator[Callable[[Iterable[Sequence[str]]], None]]:
    """Yields a function that appends rows. The name chooses tabs (`.tsv`) and gzip (`.gz`)."""
    opener = gzip.open if path.suffix == ".gz" else open
    with atomic_path(path) as scratch, opener(scratch, "wt", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter="\t" if ".tsv" in path.suffixes else ",")
        yield lambda rows: writer.writerows([as_text(cell) for cell in row] for row in rows)


def write_predictions(
    path: Path, parts: Iterable[tuple[InputChunk, Predictions]]
) -> tuple[int, int]:
    """The input's columns, the predictions, and `error`. Returns the rows and the failed rows."""
    rows = failed = 0
    with table_writer(path) as write:
        for chunk, predictions in parts:
            header, cells = list(chunk.header), chunk.cells
            if predictions.targets.level == "node":
                header, cells = [*header, "node"], list(_node_rows(chunk))
            columns = predictions.columns()
            if not rows:
                added = [*columns, "error"]
                write([[*(_distinct(name, header, added) for name in header), *added]])
            results = zip(*map(as_cells, columns.values()), predictions.errors, strict=True)
            write([*own, *result] for own, result in zip(cells, results, strict=True))
            rows += len(cells)
            failed += sum(map(bool, predictions.errors))
    return rows, failed


def write_embeddings(path: Path, parts: Iterable[Float[np.ndarray, "row dim"]]) -> tuple[int, int]:
    rows = failed = width = 0
    # The header holds the number of rows, which is known only at the end.
    with atomic_path(path) as scratch, tempfile.TemporaryFile(dir=scratch.parent) as body:
        for part in parts:
            body.write(part.astype("<f4").tobytes())
            rows, failed, width = (
                rows + len(part),
                failed + np.isnan(part[:, 0]).sum(),
                part.shape[1],
            )
        body.seek(0)
        with scratch.open("wb") as file:
            header = {"descr": "<f4", "fortran_order": False, "shape": (rows, width)}
            np.lib.format.write_array_header_1_0(file, header)
            shutil.copyfileobj(body, file)
    return rows, int(failed)


def _distinct(name: str, header: Sequence[str], added: Sequence[str]) -> str:
    """An input column keeps its name unless a result takes it, as when predicting twice."""
    if name not in added:
        return name
    names = ("input_" * count + name for count in itertools.count(1))
    return next(other for other in names if other not in header)


def _node_rows(chunk: InputChunk) -> Iterator[list[str]]:
    spans = zip(*Spans.of(chunk.graphs.n_node), strict=True)
    for cells, error in zip(chunk.cells, chunk.errors, strict=True):
        if error:
            yield [*cells, ""]
            continue
        start, count = next(spans)
        names = (
            chunk.node_names[start : start + count] if chunk.node_names else map(str, range(count))
        )
        yield from ([*cells, name] for name in names)
