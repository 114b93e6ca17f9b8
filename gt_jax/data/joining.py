"""Joins the records of separate train, valid and test files."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from gt_jax.data.columns import is_numeric, texts
from gt_jax.data.records import Column, Records
from gt_jax.errors import InputError
from gt_jax.graphs import concatenate


def join_records(parts: Sequence[Records]) -> Records:
    """The graphs of all the parts, one after another, without their columns."""
    first = parts[0]
    for part in parts[1:]:
        if _layout(part) != _layout(first):
            raise InputError(
                f"{part.origin} has {_layout(part)}, but {first.origin} has {_layout(first)}. "
                "--valid-data and --test-data must hold the same kind of graphs as --data."
            )
    if len(parts) == 1:
        return first
    return Records(
        origin=first.origin,
        graphs=concatenate([part.graphs for part in parts]),
        places=_joined([part.places for part in parts]),
        schema=first.schema if all(part.schema == first.schema for part in parts) else None,
        molecules=all(part.molecules for part in parts),
        smiles=_joined([part.smiles for part in parts]),
        node_names=_joined([part.node_names for part in parts]),
        refused=_joined([part.refused for part in parts]),
        notes=_joined([part.notes for part in parts]),
        identities=_joined([part.identities for part in parts]),
    )


def join_columns(parts: Sequence[Column]) -> Column:
    return _joined(parts if all(map(is_numeric, parts)) else [texts(part) for part in parts])


def _joined(parts: Sequence[Any]) -> Any:
    if len(parts) == 1:
        return parts[0]
    if any(part is None for part in parts):
        return None
    if all(isinstance(part, np.ndarray) for part in parts):
        return np.concatenate(parts)
    return list(itertools.chain(*parts))


def _layout(records: Records) -> str:
    graphs = records.graphs
    nodes, edges = (
        0 if array is None else array.shape[1] for array in (graphs.nodes, graphs.edges)
    )
    return f"{nodes} node and {edges} edge features"
