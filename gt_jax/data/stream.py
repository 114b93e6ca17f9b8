"""Reads an input to predict on, chunk by chunk, with one row out for each row in."""

import collections
import dataclasses
import functools
import itertools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import jraph
import numpy as np

from gt_jax.data import readers
from gt_jax.data.columns import cell_problem, numbers, take, texts
from gt_jax.data.config import DataConfig, Limits
from gt_jax.data.dataset import InputChunk, InputFormat
from gt_jax.data.fitting import check_reads_molecules, fitted_graphs
from gt_jax.data.graph_features import descriptors_of, feature_columns, with_globals
from gt_jax.data.molecules.files import MoleculeFile, open_molecules
from gt_jax.data.opening import format_suffix
from gt_jax.data.places import Places
from gt_jax.data.records import Records
from gt_jax.data.sources import FROM_PYTHON, existing_path, find_source
from gt_jax.data.tables import TableStream
from gt_jax.data.tables.header import Row
from gt_jax.data.workers import ordered_map
from gt_jax.errors import InputError
from gt_jax.graphs import Spans, select

_LARGEST_FILE_TO_COUNT = 32 * 2**20


def stream_inputs(
    source_or_objects: Any,
    inputs: InputFormat,
    *,
    smiles_column: str | None = None,
    limits: Limits = Limits(),
    chunk_size: int = 2048,
) -> Iterator[InputChunk]:
    """Yields the rows of a path, a named data set, SMILES or graph objects, in order.

    There is always at least one chunk, which has no rows if the input has only a header.
    """
    source = find_source(source_or_objects, DataConfig(canonical=inputs.canonical, limits=limits))
    content = source.content
    if isinstance(content, list):
        rows = ((row, [smiles]) for row, smiles in enumerate(content))
        file = MoleculeFile(TableStream(FROM_PYTHON, ["smiles"], None, [], rows), "smiles")
        return _molecule_chunks(file, inputs, limits, chunk_size)
    if isinstance(content, Records):
        parts = content.chunks(chunk_size)
    elif readers.is_graph_source(content):
        parts = readers.stream_graphs(content, limits, chunk_size)
    else:
        usual_column = source.defaults.get("smiles_column", inputs.smiles_column)
        file = open_molecules(content, limits, smiles_column, usual_column)
        return _molecule_chunks(file, inputs, limits, chunk_size)
    return _graph_chunks(parts, inputs, limits)


def count_rows(source: Any) -> int | None:
    """How many rows `stream_inputs` will yield, where that is quick to tell."""
    if not isinstance(source, str | os.PathLike):
        if not (isinstance(source, list) or hasattr(source, "dtype")):
            return None
        items: Any = source
        return sum(len(item.n_node) if hasattr(item, "n_node") else 1 for item in items)
    path = existing_path(os.fspath(source))
    if path is None or not _is_quick_to_count(path):
        return None
    try:
        return sum(1 for _ in open_molecules(path, Limits()).table.rows())
    except InputError:  # Reading it in earnest will say what is wrong, if anything still is.
        return None


def _is_quick_to_count(path: Path) -> bool:
    is_text = not readers.is_graph_source(path) and format_suffix(path) != ".xlsx"
    return is_text and path.is_file() and path.stat().st_size <= _LARGEST_FILE_TO_COUNT


def _molecule_chunks(
    file: MoleculeFile, inputs: InputFormat, limits: Limits, chunk_size: int
) -> Iterator[InputChunk]:
    from gt_jax.data.molecules.descriptors import featurise_and_describe

    table = file.table
    check_reads_molecules(inputs, table.origin)
    position = table.header.index(file.column)
    header = table.header[:-1] if file.has_molfiles else table.header
    in_flight: collections.deque[list[Row]] = collections.deque()

    def structures() -> Iterator[list[str]]:
        remaining = table.rows()
        rows = list(itertools.islice(remaining, chunk_size))
        while True:
            in_flight.append(rows)
            yield [cells[position] for _, cells in rows]
            if not (rows := list(itertools.islice(remaining, chunk_size))):
                return

    work = functools.partial(
        featurise_and_describe,
        canonical=inputs.canonical,
        names=inputs.descriptors,
        bits=inputs.fingerprint_bits,
        max_nodes=limits.max_nodes,
    )
    for found, descriptors in ordered_map(work, structures(), processes=True):
        rows = in_flight.popleft()
        usable = [row for row, error in zip(rows, found.errors, strict=True) if not error]
        records = Records(
            origin=table.origin,
            graphs=jraph.GraphsTuple(globals=None, **found.graphs),
            places=Places(f"{table.origin}, line", np.array([line for line, _ in usable])),
            smiles=found.smiles,
            graph_columns={name: [c[i] for _, c in usable] for i, name in enumerate(header)}
            if inputs.features
            else {},
            node_order=found.node_order,
        )
        chunk = InputChunk(header, [c[: len(header)] for _, c in rows], found.errors, None)
        faults = [
            f"it {table.too_wide(c)}" if len(c) > len(table.header) else "" for _, c in usable
        ]
        yield _completed(chunk, records, faults, descriptors, inputs)


def _graph_chunks(
    parts: Iterator[Records], inputs: InputFormat, limits: Limits
) -> Iterator[InputChunk]:
    names = None
    for records in parts:
        columns = {**records.graph_columns}
        if records.smiles is not None:
            columns.setdefault("smiles", records.smiles)
        # The rows of JSON Lines may differ in their keys, but a table has one header.
        names = [name for name in columns if name != "graph"] if names is None else names
        count = len(records.places)
        values = [texts(columns.get(name, [""] * count)) for name in names]
        cells: list[Sequence[str]] = list(zip(records.places, *values, strict=True))
        errors = [""] * count
        for row, refusal in sorted(zip(records.refused_rows, records.refused, strict=True)):
            cells.insert(row, [refusal.place, *[""] * len(names)])
            errors.insert(row, refusal.reason)
        graphs, faults = fitted_graphs(records, inputs)
        for graph in np.flatnonzero(graphs.n_node > limits.max_nodes).tolist():
            faults[graph] = (
                f"it has {graphs.n_node[graph]:,} nodes, over data.limits.max_nodes "
                f"({limits.max_nodes:,})"
            )
        chunk = InputChunk(["graph", *names], cells, errors, None)
        records = dataclasses.replace(records, graphs=graphs)
        descriptors = descriptors_of(records, inputs, limits) if count else None
        yield _completed(chunk, records, faults, descriptors, inputs)


def _completed(
    chunk: InputChunk,
    records: Records,
    faults: list[str],
    descriptors: np.ndarray | None,
    inputs: InputFormat,
) -> InputChunk:
    """Gives `chunk` the graphs of `records` that have no fault and whose features can be read."""
    values = []
    if faults:
        place = records.places.__getitem__
        columns = feature_columns(records.graph_columns, inputs, records.origin, place)
        for name, column in columns.items():
            read, problems = numbers(column)
            values.append(read)
            for graph in problems:
                faults[graph] = faults[graph] or cell_problem(name, column, graph, problems)
        graphs = with_globals(records.graphs, values, descriptors)
    else:
        empty = np.zeros((0, inputs.schema.globals), np.float32)
        graphs = records.graphs._replace(globals=empty if inputs.schema.globals else None)
    kept = np.flatnonzero([not fault for fault in faults])
    nodes = Spans.of(graphs.n_node).rows(kept)
    remaining = iter(faults)
    return dataclasses.replace(
        chunk,
        errors=[error or next(remaining) for error in chunk.errors],
        graphs=select(graphs, kept) if any(faults) else graphs,
        smiles=None if records.smiles is None else take(records.smiles, kept),
        node_order=None if records.node_order is None else take(records.node_order, nodes),
        node_names=None if records.node_names is None else take(records.node_names, nodes),
    )
