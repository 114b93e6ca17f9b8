"""Graphormer's pair encodings: distances, the edges along each shortest path, and direct edges.

An edge is stored as one id. Where the edge features have few possible rows, as bonds do, the id
numbers the row within the vocabulary, so rows that training never saw have one too. Otherwise it
numbers the edge within its graph. Of repeated edges, the last one listed counts.

Pair `[i, j]` describes the way from `i` to `j` or, with `reverse`, from `j` to `i`.
"""

import math
from dataclasses import dataclass

import numpy as np
from jaxtyping import Int, Shaped, UInt16

from gt_jax.encodings.base import Encoding, GraphBlock
from gt_jax.encodings.shortest_paths import shortest_paths
from gt_jax.graphs import Spans
from gt_jax.schema import Features

NO_EDGE = 0
SKIPPED_NODE = 1  # The step of a legacy path that jumps over node 0.
FIRST_EDGE_ID = 2

_MOST_EDGE_KINDS = 4096
_PAIRS_AT_ONCE = 2**20


def edge_kinds(edges: Features) -> Int[np.ndarray, "kind column"] | None:
    """All possible feature rows in the order of their ids, or `None` where ids number edges."""
    count = math.prod(edges.vocabulary)
    if edges.floats or count > _MOST_EDGE_KINDS:
        return None
    return np.indices(edges.vocabulary, np.int32).reshape(len(edges.vocabulary), count).T


@dataclass(frozen=True)
class Distances(Encoding):
    """The number of edges on a shortest path, or `UNREACHABLE`."""

    level = "pair"
    reverse: bool = False

    def compute(self, block: GraphBlock) -> UInt16[np.ndarray, "graph node node"]:
        return _oriented(block.shared(shortest_paths).distance, self.reverse)


@dataclass(frozen=True)
class DirectEdges(Encoding):
    """The id of the edge between two nodes, or `NO_EDGE`."""

    level = "pair"
    reverse: bool = False

    def compute(self, block: GraphBlock) -> Int[np.ndarray, "graph node node"]:
        return _oriented(_edge_ids(block), self.reverse)


@dataclass(frozen=True)
class PathEdges(Encoding):
    """The ids of the first `hops` edges of each shortest path, then `NO_EDGE`.

    Attributes:
        legacy: Leave node 0 out of the inside of every path, as the paper's code did.
    """

    level = "pair"
    hops: int = 5
    reverse: bool = False
    legacy: bool = False

    def compute(self, block: GraphBlock) -> Int[np.ndarray, "graph node node hop"]:
        size, ids = block.size, _edge_ids(block)
        nodes = np.arange(size)
        ids[:, nodes, nodes] = NO_EDGE  # A self-loop is on no shortest path.
        next_hop = block.shared(shortest_paths).next_hop
        if self.legacy:
            jumps = (next_hop == 0) & (nodes[:, None] > 0) & (nodes > 0)
            next_hop = np.where(jumps, next_hop[:, :1], next_hop)
        first = np.empty_like(ids)
        path = np.empty((*ids.shape, self.hops), ids.dtype)
        graph_starts = (np.arange(block.count) * size**2)[:, None, None]
        step = max(1, _PAIRS_AT_ONCE // (block.count * size))
        slabs = [slice(start, start + step) for start in range(0, size, step)]
        for rows in slabs:
            first[:, rows] = ids.take(graph_starts + nodes[rows, None] * size + next_hop[:, rows])
        if self.legacy:
            first[jumps] = SKIPPED_NODE
        # The rest of a path is the path from its next node.
        onward: np.ndarray = (next_hop.astype(np.int32) * size).ravel()
        for rows in slabs:
            targets, offsets = graph_starts + nodes, nodes[rows, None] * size
            for hop in range(self.hops):
                pairs = targets + offsets
                path[:, rows, :, hop] = first.take(pairs)
                offsets = onward.take(pairs)
        return _oriented(path, self.reverse)


def _edge_ids(block: GraphBlock) -> Int[np.ndarray, "graph sender receiver"]:
    features, graphs = block.schema.edges, block.graphs
    kinds, edges = edge_kinds(features), np.arange(len(block.senders))
    if kinds is None:
        ids = edges - Spans.of(graphs.n_edge).starts[block.edge_graph]
    elif features.vocabulary:
        ids = np.ravel_multi_index(tuple(graphs.edges.T), features.vocabulary)
    else:
        ids = np.zeros_like(edges)
    dtype = np.int32 if kinds is None else np.min_scalar_type(len(kinds) + FIRST_EDGE_ID)
    table = np.full((block.count, block.size, block.size), NO_EDGE, dtype)
    table[block.edge_graph, block.senders, block.receivers] = ids + FIRST_EDGE_ID
    return table


def _oriented(
    pairs: Shaped[np.ndarray, "graph node node ..."], reverse: bool
) -> Shaped[np.ndarray, "graph node node ..."]:
    return pairs.swapaxes(1, 2) if reverse else pairs
