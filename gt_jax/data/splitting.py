"""Chooses and applies the split of a data set."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from gt_jax.data.columns import matches, take, texts
from gt_jax.data.config import DataConfig
from gt_jax.data.dataset import SPLITS
from gt_jax.data.molecules.records import molecule_scaffolds
from gt_jax.data.records import Records
from gt_jax.data.splits import Splits, random_split, scaffold_split, stratified_split
from gt_jax.data.tables.cells import is_missing, shortened
from gt_jax.data.tables.header import find_name
from gt_jax.errors import InputError, did_you_mean
from gt_jax.graphs import Spans, owners
from gt_jax.schema import Level, Targets

SPLIT_WORDS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["valid", "val", "validation", "dev"], "valid"),
    **dict.fromkeys(["test", "testing"], "test"),
}
_METHODS = ("official", "random", "stratified", "scaffold", "scaffold-balanced")
_COLUMN = "column:"


class Split(NamedTuple):
    """`method` is a value of `--split`. `rows` are graphs or nodes, as the labels are."""

    method: str
    rows: Splits


def check_split_settings(config: DataConfig) -> None:
    if config.split not in (None, *_METHODS) and not split_column_name(config):
        advice = did_you_mean(str(config.split), [*_METHODS, f"{_COLUMN}NAME"])
        raise InputError(f"--split {config.split} is not a known split. {advice}")
    parts = config.split_fractions
    if len(parts) != 3 or min(parts) < 0 or not parts[0] or not math.isclose(sum(parts), 1):
        raise InputError(
            f"data.split_fractions is {list(parts)}. Give the shares of train, valid and test, "
            "which add up to 1, such as [0.8, 0.1, 0.1]."
        )
    if config.split_seed < 0:
        raise InputError(f"data.split_seed is {config.split_seed}. It cannot be negative.")


def split_column_name(config: DataConfig) -> str | None:
    is_column = config.split is not None and config.split.startswith(_COLUMN)
    return str(config.split).removeprefix(_COLUMN) if is_column else None


def is_split_column(cells: Sequence[str]) -> bool:
    return bool(cells) and all(cell.lower() in SPLIT_WORDS for cell in cells)


def split_records(
    records: Records,
    targets: Targets,
    labels: Float[np.ndarray, "row target"],
    config: DataConfig,
    elsewhere: Collection[str],
    given: Splits | None,
) -> Split:
    """Splits `records`, leaving empty the splits that are `elsewhere`, in files of their own.

    A split that is `given` from Python counts as the official one.
    """
    method = "official" if given else config.split or _default_method(records, targets)
    if method == "official":
        rows = given or official_rows(records, targets.level)
    elif method.startswith(_COLUMN):
        rows = _column_rows(records, targets.level, method.removeprefix(_COLUMN))
    else:
        pairs = zip(SPLITS, config.split_fractions, strict=True)
        shares = np.array([0 if name in elsewhere else share for name, share in pairs])
        rows = _drawn_rows(records, targets, labels, method, shares / shares.sum(), config)
    return Split(method, {name: rows[name][: 0 if name in elsewhere else None] for name in SPLITS})


def official_rows(records: Records, level: Level) -> Splits:
    if records.splits is None:
        raise InputError(f"{records.origin} has no official split. Choose another --split.")
    rows = {name: np.asarray(records.splits.get(name, ()), np.int64) for name in SPLITS}
    if level == records.split_level():
        return rows
    if level == "graph":
        raise InputError(f"The split of {records.origin} is of nodes. Choose another --split.")
    return nodes_of(records, rows)


def among_kept(records: Records, splits: Mapping[str, Int[np.ndarray, "_"]]) -> Splits:
    """Turns positions among all of a source's rows into positions among its graphs."""
    kept = records.kept_rows()
    return {name: np.flatnonzero(np.isin(kept, rows)) for name, rows in splits.items()}


def _default_method(records: Records, targets: Targets) -> str:
    if records.splits is not None:
        return "official"
    if name := find_name("split", {**records.graph_columns, **records.columns(targets.level)}):
        return f"{_COLUMN}{name}"
    is_stratified = targets.kind != "regression" and len(targets.names) == 1
    return "stratified" if is_stratified and not _is_by_owner(records, targets) else "random"


def _is_by_owner(records: Records, targets: Targets) -> bool:
    """Whether nodes are labelled but whole graphs are dealt out."""
    return targets.level == "node" and len(records.graphs.n_node) > 1


def nodes_of(records: Records, graphs: Splits) -> Splits:
    return {name: Spans.of(records.graphs.n_node).rows(rows) for name, rows in graphs.items()}


def _column_rows(records: Records, level: Level, wanted: str) -> Splits:
    at: Level = level if matches(wanted, records.columns(level)) else "graph"
    name = find_name(wanted, records.columns(at))
    if name is None:
        choices = [*records.columns(level), *records.graph_columns]
        raise InputError(
            f"{records.origin} has no column {wanted!r}. {did_you_mean(wanted, choices)} Name it "
            "with --split column:NAME."
        )
    cells = texts(records.columns(at)[name])
    homes = np.array([SPLIT_WORDS.get(cell.lower(), "") for cell in cells], "U5")
    for row in np.flatnonzero(homes == "").tolist():
        if not is_missing(cells[row]):
            raise InputError(
                f"{records.place(at, row)}: {shortened(cells[row])!r} in column {name!r} is not "
                "train, valid or test. Correct or empty the cell, or choose another --split."
            )
    rows = {split: np.flatnonzero(homes == split) for split in SPLITS}
    return rows if at == level else nodes_of(records, rows)


def _drawn_rows(
    records: Records,
    targets: Targets,
    labels: Float[np.ndarray, "row target"],
    method: str,
    fractions: Sequence[float] | np.ndarray,
    config: DataConfig,
) -> Splits:
    """Only what has a label is dealt out, so that no held-out split is empty by bad luck."""
    units = np.flatnonzero(~np.isnan(labels).all(axis=1))
    telling = units
    if by_owner := _is_by_owner(records, targets):
        units, firsts = np.unique(owners(records.graphs.n_node)[units], return_index=True)
        telling = telling[firsts]  # A graph is stratified by its first labelled node.
    shares, seed = list(fractions), config.split_seed
    if method == "random":
        drawn = random_split(len(units), shares, seed)
    elif method == "stratified":
        if targets.kind == "regression":
            raise InputError("--split stratified is for classes, not numbers. Use --split random.")
        known = np.nan_to_num(labels[telling], nan=-1)
        classes = known[:, 0] if len(targets.names) == 1 else _rarest_hit(known)
        drawn = stratified_split(classes, shares, seed)
    elif records.smiles is None or (targets.level == "node" and not by_owner):
        raise InputError(
            f"--split {method} needs the SMILES of several molecules, which {records.origin} does "
            "not have. Use --split random."
        )
    else:
        scaffolds = take(molecule_scaffolds(records.smiles, config.limits), units)
        drawn = scaffold_split(scaffolds, shares, None if method == "scaffold" else seed)
    rows = {name: units[positions] for name, positions in drawn.items()}
    return nodes_of(records, rows) if by_owner else rows


def _rarest_hit(labels: Float[np.ndarray, "row target"]) -> Int[np.ndarray, "row"]:
    """For each row, the rarest of the binary targets for which it is positive, or -1."""
    hits = labels == 1
    return np.where(hits.any(axis=1), np.where(hits, hits.sum(axis=0), np.inf).argmin(axis=1), -1)
