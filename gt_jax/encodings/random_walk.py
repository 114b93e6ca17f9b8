"""The probabilities that a random walk returns to where it began."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float
from scipy import sparse

from gt_jax.encodings.base import Encoding, GraphBlock

_MOST_DENSE_NODES = 96
_WALKS_AT_ONCE = 64


@dataclass(frozen=True)
class ReturnProbabilities(Encoding):
    """The diagonals of `R, R², …`, where `R` is the adjacency matrix over the out-degrees.

    A walk follows the direction of the edges, and ends at a node that has none.
    """

    steps: int = 20

    def compute(self, block: GraphBlock) -> Float[np.ndarray, "graph node step"]:
        method = dense_returns if block.size <= _MOST_DENSE_NODES else sparse_returns
        return np.minimum(method(block.adjacency, self.steps), 1)  # Rounding can exceed 1.


def dense_returns(
    adjacency: Bool[np.ndarray, "graph node node"], steps: int
) -> Float[np.ndarray, "graph node step"]:
    """For small graphs, all at once."""
    degree = np.maximum(adjacency.sum(axis=-1, keepdims=True, dtype=np.float32), 1)
    walks = transition = adjacency / degree
    returns = np.empty((*adjacency.shape[:2], steps), np.float32)
    for step in range(steps):
        walks = walks @ transition if step else walks
        returns[..., step] = walks.diagonal(axis1=1, axis2=2)
    return returns


def sparse_returns(
    adjacency: Bool[np.ndarray, "graph node node"], steps: int
) -> Float[np.ndarray, "graph node step"]:
    """For large graphs: time grows with nodes times edges, not with the cube of the nodes."""
    size = adjacency.shape[-1]
    returns = np.empty((len(adjacency), size, steps), np.float32)
    for graph, linked in enumerate(adjacency):
        transition = sparse.csr_array(linked).astype(np.float32)
        degree = np.diff(transition.indptr)
        transition.data /= np.repeat(degree, degree)
        for start in range(0, size, _WALKS_AT_ONCE):
            count = min(_WALKS_AT_ONCE, size - start)
            walks = np.eye(size, count, -start, np.float32)
            for step in range(steps):
                walks = transition @ walks
                returns[graph, start : start + count, step] = walks.diagonal(-start)
    return returns
