"""Turns label columns into numbers, and works out the task and the classes."""

import collections
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from gt_jax.data.columns import Place, as_text, checked_numbers, numbers, texts
from gt_jax.data.records import Column
from gt_jax.data.tables.cells import is_bound, is_missing, shortened
from gt_jax.data.tables.header import folded
from gt_jax.errors import InputError, quoted
from gt_jax.schema import Level, Targets, TaskKind

_NEGATIVE = {"0", "-1", "-", "false", "f", "no", "n", "negative", "neg", "inactive", "falsch"}
_POSITIVE = {"1", "+1", "+", "true", "t", "yes", "y", "positive", "pos", "active", "wahr"}
_DENIAL = re.compile(r"(no[nt]?|in|im|un)[ _-]?(?P<word>.+)|no[nt]?[ _-].*|.*-|low|none|decoy")
_STARTS_AS_NUMBER = re.compile(r"\W*\d")
# Consecutive whole numbers are taken for classes up to this many, and for counts above it.
_MOST_NUMBERED_CLASSES = {"graph": 20, "node": 200}


class _Classes(NamedTuple):
    """A column as classes: their names, and each row's position among them or NaN."""

    names: tuple[str, ...]
    rows: Float[np.ndarray, "row"]
    are_numbers: bool


def read_labels(
    columns: Mapping[str, Column], level: Level, task: TaskKind | None, place: Place, origin: str
) -> tuple[Targets, Float[np.ndarray, "row target"]]:
    """The targets that `columns` hold, and the labels. Without a `task`, the values decide."""
    names = tuple(columns)
    read = {name: _read(name, column, task, place) for name, column in columns.items()}
    kind = task or _kind(read, level, origin)
    if kind == "regression":
        values = [checked_numbers(name, column, place) for name, column in columns.items()]
        return Targets(kind, names, level), _stacked(values)
    if kind == "multiclass" and len(names) > 1:
        raise InputError(
            f"A multi-class task has one target, but {quoted(names)} were chosen. Name one with "
            "--target."
        )
    classes = [_checked_classes(name, read[name], kind, len(names), origin) for name in names]
    targets = Targets(kind, names, level, tuple(found.names for found in classes))
    return targets, _stacked([found.rows for found in classes])


def encode_labels(
    columns: Sequence[Column], targets: Targets, place: Place
) -> Float[np.ndarray, "row target"]:
    """New labels as a trained model's `targets` number them."""
    if targets.kind == "regression":
        pairs = zip(targets.names, columns, strict=True)
        return _stacked([checked_numbers(name, column, place) for name, column in pairs])
    encoded = []
    for name, column, known in zip(targets.names, columns, targets.classes, strict=True):
        cells = texts(column)
        positions = {cell: _position(cell, known) for cell in set(cells)}
        for row, cell in enumerate(cells):
            if positions[cell] is None:
                raise InputError(
                    f"{place(row)}: {shortened(cell)!r} in column {name!r} is none of the model's "
                    f"classes, {quoted(known)}. Correct or empty the cell."
                )
        encoded.append(np.array([positions[cell] for cell in cells], np.float32))
    return _stacked(encoded)


def _read(name: str, column: Column, task: TaskKind | None, place: Place) -> np.ndarray | _Classes:
    """Numbers, or classes where the column holds words."""
    values, problems = numbers(column)
    if not problems:
        return values
    cells = texts(column)
    if task == "regression" or (task is None and _looks_measured(cells, problems)):
        return checked_numbers(name, column, place)
    return _worded_classes(cells)


def _looks_measured(cells: Sequence[str], problems: Mapping[int, str]) -> bool:
    """Whether the cells that are no numbers are slips, such as `>3` or `5 nM`, and not classes."""
    filled = [cell for cell in cells if not is_missing(cell)]
    distinct = set(filled)
    if set(map(folded, distinct)) <= _NEGATIVE | _POSITIVE:
        return False
    if 2 * len(problems) <= len(filled) or any(map(is_bound, distinct)):
        return True
    is_varied = 2 * len(distinct) > len(filled)
    return is_varied and 2 * sum(map(bool, map(_STARTS_AS_NUMBER.match, distinct))) > len(distinct)


def _kind(read: Mapping[str, np.ndarray | _Classes], level: Level, origin: str) -> TaskKind:
    kinds = {name: _column_kind(values, level, len(read) == 1) for name, values in read.items()}
    kinds = {name: kind for name, kind in kinds.items() if kind} or {"": "regression"}
    examples = {kind: name for name, kind in reversed(kinds.items()) if kind}
    if len(examples) > 1:
        found = " but ".join(f"{name!r} looks {kind}" for kind, name in examples.items())
        raise InputError(
            f"The targets in {origin} are of different kinds: {found}. Choose targets of one kind "
            "with --target, or treat them all as numbers with --task regression."
        )
    return next(iter(examples))


def _column_kind(values: np.ndarray | _Classes, level: Level, alone: bool) -> TaskKind | None:
    if isinstance(values, _Classes):
        return "binary" if len(values.names) <= 2 else "multiclass"
    present = values[~np.isnan(values)]
    distinct = np.unique(present)
    if len(distinct) == 0:
        return None
    if set(distinct[:3]) <= {0, 1} or set(distinct[:3]) <= {-1, 1}:
        return "binary"
    is_numbering = distinct[0] in (-1, 0, 1) and (np.diff(distinct) == 1).all()
    if not is_numbering or len(present) < 2 * len(distinct):
        return "regression"
    if len(distinct) == 2:
        return "binary"
    return (
        "multiclass" if alone and len(distinct) <= _MOST_NUMBERED_CLASSES[level] else "regression"
    )


def _worded_classes(cells: Sequence[str]) -> _Classes:
    counts = collections.Counter(cells)
    words = {folded(cell) for cell in counts if not is_missing(cell)}
    # These two usually mean "missing", but not beside "+", or beside "weak" and "strong".
    words |= {"-"} if "+" in words and "-" in counts else set()
    if not words <= _NEGATIVE | _POSITIVE:
        words |= {"none"} & set(map(folded, counts))
    key = {cell: folded(cell) for cell in counts if folded(cell) in words}
    if words <= _NEGATIVE | _POSITIVE and words & _NEGATIVE and words & _POSITIVE:
        key = {cell: "0" if word in _NEGATIVE else "1" for cell, word in key.items()}
    spelling = {key[cell]: cell for cell, _ in reversed(counts.most_common()) if cell in key}
    order = sorted(spelling)
    if len(order) == 2 and _denies(order[1], order[0]):
        order.reverse()
    position = {word: index for index, word in enumerate(order)}
    row_of = {cell: position[key[cell]] if cell in key else np.nan for cell in counts}
    rows = np.fromiter(map(row_of.__getitem__, cells), np.float64, len(cells))
    return _Classes(tuple(spelling[word] for word in order), rows, are_numbers=False)


def _denies(word: str, other: str) -> bool:
    """Whether `word` is the negative class, as `nontoxic` is beside `toxic`."""
    denial = _DENIAL.fullmatch(word)
    is_denial = denial is not None and denial["word"] in (None, other)
    return is_denial or word in _NEGATIVE or other in _POSITIVE


def _checked_classes(
    name: str, values: np.ndarray | _Classes, kind: TaskKind, target_count: int, origin: str
) -> _Classes:
    if not isinstance(values, _Classes):
        distinct = np.unique(values[~np.isnan(values)])
        rows = np.where(np.isnan(values), np.nan, np.searchsorted(distinct, values))
        values = _Classes(tuple(map(as_text, distinct)), rows, are_numbers=True)
    names, where = values.names, f"Column {name!r} of {origin}"
    if len(names) < 2 and target_count > 1:  # One of many assays may well have no hit.
        if not names or folded(names[0]) in _NEGATIVE:
            return values._replace(names=(*(names or ["0"]), "1"))
        if folded(names[0]) in _POSITIVE:
            return values._replace(names=("0", *names), rows=values.rows + 1)
    if len(names) < 2:
        held = f"only the value {names[0]!r}" if names else "no labels"
        raise InputError(f"{where} has {held}, so there is nothing to learn. Check --target.")
    if kind == "binary" and len(names) > 2:
        raise InputError(
            f"{where} has {len(names):,} values, not two: {quoted(names)}. Correct them, or choose "
            "another --task."
        )
    labelled = np.isfinite(values.rows).sum()
    if len(names) > max(labelled / 2, _MOST_NUMBERED_CLASSES["graph"]):
        remedy = "Use --task regression" if values.are_numbers else "Check --target"
        raise InputError(
            f"{where} has {len(names):,} different values in {labelled:,} rows, such as "
            f"{quoted(map(shortened, names[:3]))}, which are too many for classes. {remedy}."
        )
    return values


def _position(cell: str, classes: Sequence[str]) -> float | None:
    words = [folded(name) for name in classes]
    is_yes_or_no = len(words) == 2 and words[0] in _NEGATIVE and words[1] in _POSITIVE
    (number,), _ = numbers([cell])
    for word in filter(None, [folded(cell), as_text(number)]):
        if word in words:
            return words.index(word)
        if is_yes_or_no and word in _NEGATIVE | _POSITIVE and not is_missing(cell):
            return word in _POSITIVE
    return np.nan if is_missing(cell) else None


def _stacked(columns: Sequence[np.ndarray]) -> Float[np.ndarray, "row target"]:
    return np.stack(columns, axis=1, dtype=np.float32)
