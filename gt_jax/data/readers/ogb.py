"""The raw folder layout of the Open Graph Benchmark."""

import csv
from pathlib import Path

import numpy as np
from jaxtyping import Int

from gt_jax.data.config import Limits
from gt_jax.data.dataset import SPLITS
from gt_jax.data.molecules.vocabulary import SCHEMA as MOLECULE_SCHEMA
from gt_jax.data.opening import text_lines
from gt_jax.data.places import Places
from gt_jax.data.readers.columns import matrix_columns
from gt_jax.data.readers.edges import build_graphs
from gt_jax.data.readers.features import infer_schema
from gt_jax.data.readers.matrices import read_integers, read_labels, read_matrix
from gt_jax.data.records import Records
from gt_jax.errors import InputError
from gt_jax.graphs import Graphs, Spans, owners
from gt_jax.schema import Features, Schema


def is_ogb_folder(folder: Path) -> bool:
    return any(_find(folder / "raw", name) for name in ("edge", "num-node-list"))


def read_ogb(folder: Path, limits: Limits) -> Records:
    graphs, notes = _read_graphs(folder / "raw", limits)
    count = len(graphs.n_node)
    label_names, smiles = _read_molecule_mapping(folder, count, limits)
    widths = [0 if array is None else array.shape[1] for array in (graphs.nodes, graphs.edges)]
    molecules = widths == [MOLECULE_SCHEMA.nodes.columns, MOLECULE_SCHEMA.edges.columns] and (
        smiles is not None or folder.resolve().name.replace("-", "_").startswith("ogbg_mol")
    )

    graph_columns, node_columns, rows = {}, {}, count
    if path := _find(folder / "raw", "graph-label"):
        labels = read_labels(path, limits, rows=rows)
        graph_columns = matrix_columns("y", labels)
        if len(set(label_names)) == labels.shape[1]:
            graph_columns = dict(zip(label_names, labels.T, strict=False))
    elif path := _find(folder / "raw", "node-label"):
        rows = int(graphs.n_node.sum())
        node_columns = matrix_columns("y", read_labels(path, limits, rows=rows))

    splits = None
    if schemes := sorted(path for path in folder.glob("split/*") if _find(path, "train")):
        splits = _read_split(schemes[0], rows, limits)
        if len(schemes) > 1:
            notes.append(f"Of the {len(schemes)} splits, {schemes[0].name!r} is the official one.")
    return Records(
        origin=str(folder),
        graphs=graphs,
        places=Places(f"{folder}, graph", np.arange(count)),
        schema=MOLECULE_SCHEMA if molecules else _stated_schema(folder, graphs, limits),
        molecules=molecules,
        smiles=smiles,
        graph_columns=graph_columns,
        node_columns=node_columns,
        targets=tuple(graph_columns or node_columns),
        splits=splits,
        notes=notes,
    )


def _read_split(folder: Path, rows: int, limits: Limits) -> dict[str, Int[np.ndarray, "_"]]:
    """The rows, counted from 0, that `train.csv.gz`, `valid.csv.gz` and `test.csv.gz` list."""
    splits = {name: np.zeros(0, np.int64) for name in SPLITS}
    for name in SPLITS:
        if path := _find(folder, name):
            splits[name] = read_integers(path, limits, columns=1)[:, 0].astype(np.int64)
            if (outside := splits[name][(splits[name] < 0) | (splits[name] >= rows)]).size:
                raise InputError(
                    f"{path} lists row {outside[0]}, but the rows run from 0 to {rows - 1}. "
                    "Check that the split belongs to this data set."
                )
    return splits


def _read_graphs(raw: Path, limits: Limits) -> tuple[Graphs, list[str]]:
    n_node = _read_counts(_require(raw, "num-node-list"), limits, least=1)
    n_edge = _read_counts(_require(raw, "num-edge-list"), limits, least=0, rows=len(n_node))
    path = _require(raw, "edge")
    ends = read_integers(path, limits, rows=int(n_edge.sum()), columns=2)
    graph = owners(n_edge)
    outside = (ends < 0) | (ends >= n_node[graph, None])
    if outside.any():
        row, end = np.argwhere(outside)[0]
        raise InputError(
            f"{path}, row {row + 1} names node {ends[row, end]}, but graph {graph[row]} has "
            f"{n_node[graph[row]]} nodes. Number the nodes of each graph from 0."
        )
    nodes = edges = None
    if found := _find(raw, "node-feat"):
        nodes = read_matrix(found, limits, rows=int(n_node.sum()))
    if found := _find(raw, "edge-feat"):
        edges = read_matrix(found, limits, rows=len(ends))
    ends += Spans.of(n_node).starts.astype(np.int32)[graph, None]
    return build_graphs(n_node, ends, nodes=nodes, edges=edges, undirected=True)


def _read_counts(
    path: Path, limits: Limits, *, least: int, rows: int | None = None
) -> Int[np.ndarray, "graph"]:
    counts = read_integers(path, limits, rows=rows, columns=1)[:, 0]
    if len(counts) == 0:
        raise InputError(f"{path} lists no graph. Save or copy it again.")
    if counts.min() < least:
        raise InputError(
            f"{path}, row {counts.argmin() + 1} holds {counts.min()}. It must be at least {least}."
        )
    if counts.sum() > np.iinfo(np.int32).max:
        raise InputError(f"{path} adds up to {counts.sum():,}. Keep a data set below 2**31.")
    return counts


def _read_molecule_mapping(
    folder: Path, count: int, limits: Limits
) -> tuple[list[str], list[str] | None]:
    """The names of the targets, and the SMILES. The labels in this file repeat those in `raw/`."""
    path = _find(folder / "mapping", "mol")
    if path is None:
        return [], None
    rows = csv.reader(text_lines(path, limits))
    try:
        header = next(rows)
        column = header.index("smiles")
        smiles = [row[column].strip() for row in rows if row]
    except InputError:
        raise
    except (ValueError, IndexError, csv.Error):
        raise InputError(
            f"{path}, line {rows.line_num} has no 'smiles' column. Mend or remove the file."
        ) from None
    if len(smiles) != count:
        raise InputError(
            f"{path} lists {len(smiles):,} molecules for {count:,} graphs. Mend or remove the file."
        )
    return [name for name in header if name not in ("smiles", "mol_id")], smiles


def _stated_schema(folder: Path, graphs: Graphs, limits: Limits) -> Schema | None:
    """The vocabulary that `mapping/` lists, which may hold types that no graph uses."""

    def stated(name: str, seen: Features) -> Features:
        path = _find(folder / "mapping", name)
        if path is None or len(seen.vocabulary) != 1:
            return seen
        cells = [line.partition(",")[0].strip() for line in text_lines(path, limits)]
        sizes = [int(cell) + 1 for cell in cells if cell.isdecimal()]
        return Features((max(sizes, default=seen.vocabulary[0]),))

    if not any(_find(folder / "mapping", name) for name in ("atom_types", "bond_types")):
        return None
    seen = infer_schema(graphs)
    return Schema(stated("atom_types", seen.nodes), stated("bond_types", seen.edges))


def _find(folder: Path, name: str) -> Path | None:
    paths = (folder / f"{name}.csv.gz", folder / f"{name}.csv")
    return next((path for path in paths if path.is_file()), None)


def _require(folder: Path, name: str) -> Path:
    if path := _find(folder, name):
        return path
    raise InputError(f"{folder} has no {name}.csv.gz, which OGB's layout needs. Copy it again.")
