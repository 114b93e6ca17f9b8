"""Opens any file of molecules as a table, and finds the column that holds them."""

import dataclasses
import itertools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from gt_jax.data.config import Limits
from gt_jax.data.molecules.sdf import open_sdf
from gt_jax.data.opening import format_suffix, text_lines
from gt_jax.data.tables import TableStream, open_table
from gt_jax.data.tables.cells import is_missing, is_number
from gt_jax.data.tables.delimited import spaced_rows
from gt_jax.data.tables.header import SAMPLE_ROWS, column_names, find_name
from gt_jax.errors import InputError, did_you_mean, quoted

_SDF_SUFFIXES = (".sdf", ".sd", ".mol")
_SMILES_SUFFIXES = (".smi", ".smiles", ".ism", ".can", ".cxsmiles")
_SMILES_NAME = r"#?\s*(\w+[ _.-]?)?smiles?"
_ROWS_TO_TRY = 20


class MoleculeFile(NamedTuple):
    """`column` holds the structures. Where it holds molfiles, it is not one of the user's."""

    table: TableStream
    column: str
    has_molfiles: bool = False


def open_molecules(
    path: Path, limits: Limits, column: str | None = None, usual_column: str | None = None
) -> MoleculeFile:
    """`column` must exist. `usual_column`, such as the one used in training, is only tried."""
    names = [re.escape(name) for name in (column, usual_column) if name]
    known_name = re.compile("|".join([*names, _SMILES_NAME]), re.IGNORECASE)
    suffix = format_suffix(path)
    if suffix in _SDF_SUFFIXES:
        table = open_sdf(path, limits)
        if column is None:
            return MoleculeFile(table, table.header[-1], has_molfiles=True)
        rows = ((line, cells[:-1]) for line, cells in table.rest)
        table = dataclasses.replace(table, header=table.header[:-1], rest=rows)
    elif suffix in _SMILES_SUFFIXES:
        table = _open_smiles_list(path, limits, known_name)
    else:
        table = open_table(path, limits, known_name)
        if not any(map(known_name.fullmatch, table.header)):
            table = _without_false_header(table, limits)
    if column is None:
        return MoleculeFile(table, _smiles_column(table, usual_column, limits))
    if found := find_name(column, table.header):
        return MoleculeFile(table, found)
    raise InputError(
        f"{table.origin} has no column {column!r}. {did_you_mean(column, table.header)} "
        "Name it with --smiles-column."
    )


def _open_smiles_list(path: Path, limits: Limits, known_name: re.Pattern[str]) -> TableStream:
    """A SMILES on each line, perhaps followed by a name or by further columns."""

    def lines() -> "itertools.chain[str]":
        remaining = text_lines(path, limits)
        first = next(remaining).lstrip("# ")  # No SMILES starts so, but a header may.
        return itertools.chain([first], ("" if line[0] == "#" else line for line in remaining))

    sample = list(itertools.islice(lines(), SAMPLE_ROWS))
    rows = list(spaced_rows(sample))
    if not rows:
        raise InputError(f"{path} is empty. Save or copy it again.")
    first_line = sample[rows[0][0] - 1]
    if "\t" in first_line or any(map(known_name.fullmatch, re.split("[,;]", first_line)[:-1])):
        table = open_table(path, limits, known_name)
        named = any(map(known_name.fullmatch, table.header))
        return table if named else _with_header_as_row(table, 0)
    if any(map(known_name.fullmatch, rows[0][1])):
        header = column_names(rows[0][1], len(rows[0][1]))
        rest = spaced_rows(lines(), len(header))
        return TableStream(str(path), header, next(rest), [], rest)
    seconds = [cells[1] for _, cells in rows if len(cells) > 1]
    header = ["smiles"]
    if seconds:
        header.append("column_2" if all(map(is_number, seconds)) else "name")
    return TableStream(str(path), header, None, [], spaced_rows(lines(), len(header)))


def _without_false_header(table: TableStream, limits: Limits) -> TableStream:
    """Where the supposed header has a molecule above other molecules, it is the first row."""
    for position, name in enumerate(table.header):
        if _is_molecule(name, limits) and (
            not table.sample or _holds_molecules(table, position, limits)
        ):
            return _with_header_as_row(table, position)
    return table


def _with_header_as_row(table: TableStream, smiles_position: int) -> TableStream:
    sample = [*filter(None, [table.header_row]), *table.sample]
    width = max(len(cells) for _, cells in sample)
    header = column_names([""] * smiles_position + ["smiles"], width)
    return dataclasses.replace(table, header=header, header_row=None, sample=sample)


def _smiles_column(table: TableStream, usual_column: str | None, limits: Limits) -> str:
    for name in (usual_column, "smiles"):
        if name and (found := find_name(name, table.header)):
            return found
    candidates: Sequence[str] = [name for name in table.header if "smiles" in name.lower()]
    if len(candidates) != 1:
        candidates = [
            name
            for position, name in enumerate(table.header)
            if (name in candidates or not candidates) and _holds_molecules(table, position, limits)
        ]
    if len(candidates) == 1:
        return candidates[0]
    if candidates:
        raise InputError(
            f"{table.origin} has several columns of SMILES: {quoted(candidates)}. Choose one with "
            "--smiles-column."
        )
    raise InputError(
        f"{table.origin} has no column of SMILES. Its columns are {quoted(table.header)}. If one "
        "of them holds the molecules, name it with --smiles-column."
    )


def _holds_molecules(table: TableStream, position: int, limits: Limits) -> bool:
    cells = [cells[position] for _, cells in table.sample if position < len(cells)]
    cells = [cell for cell in cells if not is_missing(cell)][:_ROWS_TO_TRY]
    molecules = [cell for cell in cells if _is_molecule(cell, limits)]
    # Labels such as N, P, NO or CI are valid SMILES too.
    are_codes = len(cells) > 2 * len(set(cells)) and all(len(cell) <= 2 for cell in molecules)
    return 2 * len(molecules) > len(cells) and not are_codes


def _is_molecule(text: str, limits: Limits) -> bool:
    from rdkit import rdBase

    from gt_jax.data.molecules import parsing

    try:
        with rdBase.BlockLogs():
            parsing.parse(text, limits.max_nodes)
    except parsing.NotAMolecule:
        return False
    return True
