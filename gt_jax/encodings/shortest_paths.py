"""All shortest paths of a graph, as a table of distances and a table of first hops.

Among equally short paths, Graphormer's reference takes the one with the least `Σ 2^v` over its
nodes `v`: the path whose largest inner node is least, and so on within both halves. Both methods
here make that same choice.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int, UInt16
from scipy import sparse

from gt_jax.encodings.base import GraphBlock

UNREACHABLE = 2**16 - 1

_FAR = 127  # Stands for "no path yet" in a byte; twice this still fits.
_EXPANSIONS = 2**22  # Bounds the working memory of the sparse method.


class ShortestPaths(NamedTuple):
    """`next_hop[g, i, j]` follows `i` on the way to `j`. It is `i` itself where there is no way."""

    distance: UInt16[np.ndarray, "graph source target"]
    next_hop: Int[np.ndarray, "graph source target"]


def shortest_paths(block: GraphBlock) -> ShortestPaths:
    method = floyd_warshall if block.size <= _FAR else breadth_first
    return method(block.adjacency)


def floyd_warshall(adjacency: Bool[np.ndarray, "graph node node"]) -> ShortestPaths:
    """For small graphs. Graphs lie along the last axis, so every operation is on runs of bytes."""
    linked = np.ascontiguousarray(adjacency.transpose(1, 2, 0))
    nodes = np.arange(len(linked), dtype=np.uint8)
    linked[nodes, nodes] = False
    distance = np.where(linked, np.uint8(1), np.uint8(_FAR))
    distance[nodes, nodes] = 0
    next_hop = np.where(linked, nodes[None, :, None], nodes[:, None, None])
    via, change, shorter = np.empty_like(distance), np.empty_like(distance), np.empty_like(linked)
    for pivot in range(len(nodes)):
        np.add(distance[:, pivot, None], distance[None, pivot], out=via)
        np.less(via, distance, out=shorter)
        np.minimum(distance, via, out=distance)
        # A masked copy without a branch, which is many times faster than `np.copyto(where=)`.
        np.subtract(next_hop[:, pivot, None], next_hop, out=change)
        change *= shorter.view(np.uint8)
        next_hop += change
    wide = distance.transpose(2, 0, 1).astype(np.uint16, order="C")
    wide[wide == _FAR] = UNREACHABLE
    return ShortestPaths(wide, np.ascontiguousarray(next_hop.transpose(2, 0, 1)))


def breadth_first(adjacency: Bool[np.ndarray, "graph node node"]) -> ShortestPaths:
    """For large graphs: time grows with nodes times edges, not with the cube of the nodes."""
    size = adjacency.shape[-1]
    distance = np.full(adjacency.shape, UNREACHABLE, np.uint16)
    next_hop = np.empty(adjacency.shape, np.min_scalar_type(size))
    for graph, linked in enumerate(adjacency):
        edges = sparse.csr_array(linked)
        step = max(1, _EXPANSIONS // max(edges.nnz, size))
        for start in range(0, size, step):
            rows = slice(start, min(start + step, size))
            sources = np.arange(rows.start, rows.stop)
            next_hop[graph, rows] = sources[:, None]
            _search(edges, sources, distance[graph, rows].ravel(), next_hop[graph, rows].ravel())
    return ShortestPaths(distance, next_hop)


def _search(
    edges: sparse.csr_array,
    sources: Int[np.ndarray, "source"],
    distance: UInt16[np.ndarray, "source*node"],
    next_hop: Int[np.ndarray, "source*node"],
) -> None:
    """Fills `distance` and `next_hop` in place, moving out from all sources a level at a time."""
    size = edges.shape[0]
    degree = np.diff(edges.indptr)
    pivot = np.full(len(distance), size)  # The least possible "largest inner node" of each pair.
    claim = np.empty(len(distance), np.intp)
    row, node, largest = np.arange(len(sources)) * size, sources, np.full(len(sources), -1)
    distance[row + node] = 0
    for level in range(1, size):
        counts = degree[node]
        parent = np.repeat(np.arange(len(node)), counts)
        first = edges.indptr[node] - (np.cumsum(counts) - counts)
        pair = row[parent] + edges.indices[first[parent] + np.arange(len(parent))]
        new = np.flatnonzero(distance[pair] == UNREACHABLE)
        if not len(new):
            break
        pair, parent = pair[new], parent[new]
        np.minimum.at(pivot, pair, largest[parent])
        claim[pair] = new
        once = claim[pair] == new
        pair, row = pair[once], row[parent[once]]
        node = pair - row
        distance[pair] = level
        next_hop[pair] = node if level == 1 else next_hop[row + pivot[pair]]
        largest = np.maximum(pivot[pair], node)
