"""One graph as a folder of tables: `nodes.csv`, `edges.csv` and, optionally, `features.csv`."""

import collections
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Bool, Float, Int, Real

from gt_jax.data.config import Limits
from gt_jax.data.opening import format_suffix
from gt_jax.data.readers.edges import build_graphs
from gt_jax.data.readers.matrices import read_matrix
from gt_jax.data.records import Records
from gt_jax.data.tables import Table, open_table
from gt_jax.data.tables.cells import parse_numbers
from gt_jax.errors import InputError, quoted

_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")
_NODE_IDS = ("node_id", "id", "node", "name")
_SENDERS = ("source", "src", "from")
_RECEIVERS = ("target", "dst", "to")
_DIRECTIONS = ("directed", "undirected")
_FEATURE = re.compile(r"(x|feat|features?)[ _]?\d+|feat|features?", re.IGNORECASE)


def is_table_folder(folder: Path) -> bool:
    return all(_find(folder, name) for name in ("nodes", "edges"))


def read_node_tables(folder: Path, limits: Limits) -> Records:
    node_path, edge_path = _find(folder, "nodes")[0], _find(folder, "edges")[0]
    for name in ("nodes", "edges", "features"):
        if len(paths := _find(folder, name)) > 1:
            raise InputError(f"{folder} holds {quoted(path.name for path in paths)}. Keep one.")
    nodes, edges = _read(node_path, _NODE_IDS, limits), _read(edge_path, _SENDERS, limits)
    id_column = _require(node_path, nodes, _NODE_IDS)
    names = nodes.columns[id_column]
    position = _positions(node_path, names, nodes.lines)

    end_columns = [_require(edge_path, edges, choices) for choices in (_SENDERS, _RECEIVERS)]
    ends = [_ends(edge_path, edges, column, position) for column in end_columns]
    weight, direction = _column(edges, ("weight",)), _column(edges, ("type",))
    if direction and not any(cell.lower() in _DIRECTIONS for cell in edges.columns[direction]):
        direction = None
    named = [name for name in nodes.header if _FEATURE.fullmatch(name)]
    features = [_feature(node_path, nodes, name) for name in named]
    features += [read_matrix(path, limits, rows=len(names)) for path in _find(folder, "features")]
    weights = _numbers(edge_path, edges, weight) if weight else None
    graphs, notes = build_graphs(
        np.array([len(names)]),
        np.stack(ends, axis=1),
        nodes=np.hstack(features) if features else None,
        edges=None if weights is None else np.nan_to_num(weights, nan=1),
        undirected=_undirected(edge_path, edges, direction) if direction else True,
    )
    if weights is not None and (missing := np.isnan(weights).sum()):
        notes.append(f"Edges with no weight, for which 1 is used: {missing:,}.")
    if alone := np.setdiff1d(np.arange(len(names)), ends).tolist():
        notes.append(f"Nodes with no edge: {quoted((names[node] for node in alone), most=3)}.")
    if unused := [name for name in edges.header if name not in (*end_columns, weight, direction)]:
        notes.append(f"Columns of {edge_path.name} that are not used: {quoted(unused)}.")
    label = _column(nodes, ("label", "y"))
    return Records(
        origin=str(folder),
        graphs=graphs,
        places=[str(folder)],
        node_names=names,
        node_columns={
            name: cells for name, cells in nodes.columns.items() if name not in (id_column, *named)
        },
        targets=(label,) if label else (),
        notes=notes,
    )


def _find(folder: Path, name: str) -> list[Path]:
    return [
        path
        for path in sorted(folder.iterdir())
        if format_suffix(path) in _SUFFIXES
        and path.name.lower().removesuffix(".gz") == name + format_suffix(path)
    ]


def _read(path: Path, known_names: Sequence[str], limits: Limits) -> Table:
    return open_table(path, limits, re.compile("|".join(known_names), re.I)).gather()


def _column(table: Table, choices: Sequence[str]) -> str | None:
    plain = {"".join(filter(str.isalnum, name.lower())): name for name in table.header}
    keys = (choice.replace("_", "") for choice in choices)
    return next((plain[key] for key in keys if key in plain), None)


def _require(path: Path, table: Table, choices: Sequence[str]) -> str:
    if name := _column(table, choices):
        return name
    raise InputError(
        f"{path} has no column {choices[0]!r}. Its columns are {quoted(table.header)}. Give one "
        "of them that name."
    )


def _positions(path: Path, names: Sequence[str], lines: Sequence[int]) -> dict[str, int]:
    if not names:
        raise InputError(f"{path} lists no node. Add a row for each.")
    position = {name: index for index, name in enumerate(names)}
    if "" in position:
        raise InputError(f"{path}, line {lines[position['']]} has no node id. Give it one.")
    if len(position) < len(names):
        name = collections.Counter(names).most_common(1)[0][0]
        raise InputError(
            f"{path}, line {lines[position[name]]} repeats the node {name!r}. List each node once."
        )
    return position


def _ends(path: Path, table: Table, column: str, position: dict[str, int]) -> Int[np.ndarray, "_"]:
    cells = table.columns[column]
    # pandas writes 7 as 7.0 in a column that once held a missing value.
    whole = {name.removesuffix(".0"): index for name, index in position.items()}
    found = [position.get(cell, whole.get(cell.removesuffix(".0"), -1)) for cell in cells]
    ends = np.array(found, np.int64)
    if (ends < 0).any():
        row = int(ends.argmin())
        raise InputError(
            f"{path}, line {table.lines[row]} names the node {cells[row]!r}, which the table of "
            "nodes does not list. Add it there, spelled the same way."
        )
    return ends


def _numbers(path: Path, table: Table, column: str) -> Float[np.ndarray, "row 1"]:
    values, problems = parse_numbers(table.columns[column])
    if problems:
        row = min(problems)
        raise InputError(
            f"{path}, line {table.lines[row]}: {table.columns[column][row]!r} in column {column!r} "
            f"{problems[row]}."
        )
    return values[:, None]


def _feature(path: Path, table: Table, column: str) -> Real[np.ndarray, "node 1"]:
    values = _numbers(path, table, column)
    if np.isnan(values).any():
        raise InputError(
            f"{path}, line {table.lines[int(np.isnan(values).argmax())]} has no value in the "
            f"feature column {column!r}. Fill it in."
        )
    whole = all(cell.isdecimal() and len(cell) < 10 for cell in table.columns[column])
    return values.astype(np.int32) if whole else values


def _undirected(path: Path, table: Table, column: str) -> Bool[np.ndarray, "edge"]:
    for line, cell in zip(table.lines, table.columns[column], strict=True):
        if cell and cell.lower() not in _DIRECTIONS:
            raise InputError(
                f"{path}, line {line} has the type {cell!r}. Write 'directed' or 'undirected'."
            )
    return np.array([cell.lower() != "directed" for cell in table.columns[column]], bool)
