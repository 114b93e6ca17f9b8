"""What the random forest sees: a fixed row of numbers for each graph or node."""

import numpy as np
from jaxtyping import Float, Int, Shaped
from scipy import sparse

from gt_jax.data.dataset import Dataset
from gt_jax.data.molecules.records import molecule_descriptors
from gt_jax.graphs import Graphs, Spans, owners, select
from gt_jax.schema import Features, Schema

_MORGAN_BITS = 1024
# All of RDKit's descriptors take ten times as long as these.
_DESCRIPTORS = (
    "MolWt",
    "MolLogP",
    "MolMR",
    "TPSA",
    "LabuteASA",
    "FractionCSP3",
    "HeavyAtomCount",
    "NumHeteroatoms",
    "NumHDonors",
    "NumHAcceptors",
    "NumRotatableBonds",
    "NumAromaticRings",
    "RingCount",
)
_MOST_COLUMNS = 2048
_LARGEST_DEGREE = 10


def forest_features(
    dataset: Dataset, rows: Int[np.ndarray, "row"]
) -> tuple[Float[np.ndarray, "row column"], str]:
    """The features of the data set's `rows`, and what they are in words."""
    graphs, schema, members = dataset.graphs, dataset.inputs.schema, rows
    if dataset.targets.level == "node":
        members = owners(graphs.n_node)[rows]
        chosen, position = np.unique(members, return_inverse=True)
        shifts = Spans.of(graphs.n_node[chosen]).starts - Spans.of(graphs.n_node).starts[chosen]
        values = _of_nodes(select(graphs, chosen), schema)[rows + shifts[position]].toarray()
        words = "each node's degree and features, and the mean features of its neighbours"
    elif dataset.smiles is not None:
        smiles = [dataset.smiles[row] for row in rows]
        values = molecule_descriptors(smiles, _DESCRIPTORS, _MORGAN_BITS, dataset.config.limits)
        words = f"{_MORGAN_BITS:,} Morgan counts (radius 2) and {len(_DESCRIPTORS)} descriptors"
    else:
        values = _of_graphs(select(graphs, rows), schema).toarray()
        words = "sizes, degree counts, and the sums and means of node and edge features"
    if schema.globals:
        values = np.hstack([values, graphs.globals[members]])
        words += ", with the model's graph-level features"
    return np.asarray(values, np.float32), words


def _of_nodes(graphs: Graphs, schema: Schema) -> sparse.csr_array:
    count = int(graphs.n_node.sum())
    own = _columns(graphs.nodes, schema.nodes, count)
    incoming = _sums(graphs.receivers, graphs.senders, (count, count))
    return _joined([incoming.sum(axis=1)[:, None], own, _averaging(incoming) @ own])


def _of_graphs(graphs: Graphs, schema: Schema) -> sparse.csr_array:
    count, edges = int(graphs.n_node.sum()), len(graphs.senders)
    degree = np.bincount(graphs.receivers, minlength=count)[:, None]
    degrees = _columns(np.minimum(degree, _LARGEST_DEGREE), Features((_LARGEST_DEGREE + 1,)), count)
    nodes = _joined([degree, degree**2, degrees, _columns(graphs.nodes, schema.nodes, count)])
    parts = [graphs.n_node[:, None], graphs.n_edge[:, None]]
    for sizes, values in (
        (graphs.n_node, nodes),
        (graphs.n_edge, _columns(graphs.edges, schema.edges, edges)),
    ):
        pooling = _sums(owners(sizes), np.arange(sizes.sum()), (len(sizes), sizes.sum()))
        parts += [pooling @ values, _averaging(pooling) @ values]
    return _joined(parts)


def _columns(
    values: Shaped[np.ndarray, "row column"] | None, features: Features, rows: int
) -> sparse.csr_array:
    """Floats as they are and categories one-hot; of very many, those that are most often set."""
    if values is None or not features.columns:
        return sparse.csr_array((rows, 0), dtype=np.float32)
    if features.floats:
        matrix = sparse.csr_array(values)
    else:
        offsets = np.cumsum([0, *features.vocabulary])
        which = np.repeat(np.arange(rows), features.columns)
        matrix = _sums(which, (values + offsets[:-1]).ravel(), (rows, offsets[-1]))
    used = np.bincount(matrix.indices, minlength=matrix.shape[1])
    return matrix[:, np.argsort(-used, kind="stable")[:_MOST_COLUMNS]]


def _sums(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows), np.float32), (rows, columns)), shape)


def _averaging(sums: sparse.csr_array) -> sparse.csr_array:
    return sparse.diags_array(1 / np.maximum(sums.sum(axis=1), 1)) @ sums


def _joined(parts: list) -> sparse.csr_array:
    return sparse.hstack([sparse.csr_array(part, dtype=np.float32) for part in parts], "csr")
