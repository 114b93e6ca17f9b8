"""Decides which columns are predicted, and whether for graphs or for nodes."""

import itertools
import re
from collections.abc import Mapping

from gt_jax.data.columns import is_list, is_numeric, matches, texts
from gt_jax.data.config import DataConfig
from gt_jax.data.records import Column, Records
from gt_jax.data.splitting import is_split_column, split_column_name
from gt_jax.data.tables.cells import is_bound, is_missing, is_number
from gt_jax.errors import InputError, quoted
from gt_jax.schema import Level

_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|identifier|idx|name|smiles|inchi|inchikey|uuid|cas)"
    r"|(\w*[\W_])?(c|s|u|mol|chembl|zinc|compound)id|id[\W_].*|unnamed: \d+"
    r"|#|index|row|no\.?|nr\.?|num|number|title|molecule|compound|iupac|date|comments?|notes?)"
    r"|.*[a-z]U?I[Dd]"
)
_CELLS_TO_JUDGE = 1000
_FEWEST_SERIAL_NUMBERS = 10


def choose_targets(records: Records, config: DataConfig) -> tuple[Level, tuple[str, ...]]:
    """The level, and the user's names or patterns or else the one plausible column."""
    levels: tuple[Level, ...] = ("graph", "node")
    if config.level is not None:
        levels = (config.level,)
        if config.level == "node" and not records.node_columns:
            raise InputError(f"{records.origin} has no labels for nodes. Leave out --level node.")
    elif len(records.graphs.n_node) == 1 and records.node_columns:
        levels = ("node", "graph")
    for level in levels:
        wanted = config.targets or records.targets
        if wanted and matches(wanted[0], records.columns(level)):
            return level, wanted
    with_columns = [level for level in levels if records.columns(level)] or levels
    if config.targets:
        return with_columns[0], config.targets  # Picking them will say what is wrong.
    for level in levels:
        columns = records.columns(level)
        others = never_targets(columns, config)
        names = [name for name in columns if name not in others and _is_plausible(columns[name])]
        if len(names) == 1:
            return level, (names[0],)
        if names:
            raise InputError(
                f"{records.origin} has several columns that could be predicted: {quoted(names)}. "
                "Choose with --target, which takes a name or a pattern and can be repeated."
            )
    if columns := records.columns(with_columns[0]):
        raise InputError(
            f"None of the columns of {records.origin} looks like a label: {quoted(columns)}. "
            "Name the one to predict with --target."
        )
    raise InputError(f"{records.origin} has no labels. Training needs a column to predict.")


def never_targets(columns: Mapping[str, Column], config: DataConfig) -> set[str]:
    """Ids, the split and the features, which neither a guess nor a pattern may select."""
    taken = [*config.features, *filter(None, [split_column_name(config)])]
    return {name for pattern in taken for name in matches(pattern, columns)} | bookkeeping(columns)


def bookkeeping(columns: Mapping[str, Column]) -> set[str]:
    """The columns of ids and of splits."""
    return {
        name
        for name, column in columns.items()
        if _ID_NAME.fullmatch(name) or is_split_column(_first_cells(column))
    }


def _is_plausible(column: Column) -> bool:
    cells = _first_cells(column)
    distinct = set(cells)
    if len(distinct) < 2 and len(cells) != 1:
        return len(cells) == _CELLS_TO_JUDGE and len(set(texts(column)) - {""}) > 1
    if all(map(is_list, distinct)):
        return True
    if all(map(str.isdecimal, distinct)):
        padded = any(len(cell) > 1 and cell.startswith("0") for cell in distinct)
        counts_rows = len(cells) > 2 and cells == list(map(str, range(len(cells))))
        return not (padded or counts_rows or len(distinct) == len(cells) >= _FEWEST_SERIAL_NUMBERS)
    if 2 * sum(is_number(cell) or is_bound(cell) for cell in cells) >= len(cells):
        return True
    return len(distinct) <= max(2, len(cells) // 2)


def _first_cells(column: Column) -> list[str]:
    cells = texts(column[: 10 * _CELLS_TO_JUDGE] if is_numeric(column) else column)
    filled = (cell for cell in cells if cell and not is_missing(cell))
    return list(itertools.islice(filled, _CELLS_TO_JUDGE))
