"""The format of the TU data sets: `NAME_A.txt`, `NAME_graph_indicator.txt` and their kin."""

from pathlib import Path

import numpy as np
from jaxtyping import Real

from gt_jax.data.config import Limits
from gt_jax.data.places import Places
from gt_jax.data.readers.columns import as_column, matrix_columns
from gt_jax.data.readers.edges import build_graphs
from gt_jax.data.readers.features import MAX_CATEGORIES, with_one_hot
from gt_jax.data.readers.matrices import read_integers, read_labels, read_matrix
from gt_jax.data.records import Column, Records
from gt_jax.errors import InputError, quoted


def is_tu_folder(folder: Path) -> bool:
    return bool(_edge_files(folder))


def read_tu(folder: Path, limits: Limits) -> Records:
    path, *others = _edge_files(folder)
    if others:
        raise InputError(
            f"{folder} holds several data sets ({quoted(file.name for file in [path, *others])}). "
            "Give each a folder of its own."
        )
    prefix = str(path).removesuffix("_A.txt")
    indicator = Path(f"{prefix}_graph_indicator.txt")
    graph = read_integers(indicator, limits, columns=1)[:, 0] - 1
    numbers, n_node = np.unique(graph, return_counts=True)
    if not len(numbers) or not np.array_equal(numbers, np.arange(len(numbers))):
        raise InputError(f"{indicator} must number the graphs 1, 2, 3 and so on, with no gap.")

    ends = read_integers(path, limits, columns=2) - 1
    wrong = ((ends < 0) | (ends >= len(graph))).any(axis=1)
    if not wrong.any():
        wrong = graph[ends[:, 0]] != graph[ends[:, 1]]
    if wrong.any():
        sender, receiver = ends[wrong.argmax()] + 1
        raise InputError(
            f"{path}, row {wrong.argmax() + 1} joins {sender} and {receiver}, which are not two "
            f"nodes of one graph. Number the nodes from 1 to {len(graph):,} through all the graphs."
        )

    # The format does not promise that a graph's nodes are listed together.
    order = np.argsort(graph, kind="stable")
    nodes = _read_features(f"{prefix}_node", len(graph), limits)
    graphs, notes = build_graphs(
        n_node,
        np.argsort(order)[ends],
        nodes=None if nodes is None else nodes[order],
        edges=_read_features(f"{prefix}_edge", len(ends), limits),
    )

    classes: dict[str, Column] = {}
    values: dict[str, np.ndarray] = {}
    if (path := Path(f"{prefix}_graph_labels.txt")).is_file():
        labels = matrix_columns("label", read_matrix(path, limits, rows=len(n_node)))
        classes = {name: as_column(column) for name, column in labels.items()}
    if (path := Path(f"{prefix}_graph_attributes.txt")).is_file():
        values = matrix_columns("attribute", read_labels(path, limits, rows=len(n_node)))
    return Records(
        origin=str(folder),
        graphs=graphs,
        places=Places(f"{folder}, graph", numbers + 1),
        graph_columns={**classes, **values},
        targets=tuple(values or classes),
        notes=notes,
    )


def _edge_files(folder: Path) -> list[Path]:
    # PyTorch Geometric keeps the files in raw/.
    found = list(folder.glob("*_A.txt")) or list(folder.glob("raw/*_A.txt"))
    return sorted(path for path in found if not path.name.startswith("."))


def _read_features(prefix: str, rows: int, limits: Limits) -> Real[np.ndarray, "row column"] | None:
    labels = None
    if (path := Path(f"{prefix}_labels.txt")).is_file():
        labels = read_integers(path, limits, rows=rows)
        labels -= labels.min(axis=0, initial=0)  # A few sets have negative labels.
    if not (path := Path(f"{prefix}_attributes.txt")).is_file():
        return labels
    floats = read_matrix(path, limits, rows=rows).astype(np.float32)
    if labels is None:
        return floats
    if labels.max(initial=0) >= MAX_CATEGORIES:
        raise InputError(
            f"{prefix}_labels.txt holds {labels.max():,}, which is too large for a category. "
            "Number the labels from 0, or remove the file."
        )
    return with_one_hot(floats, labels)
