"""The connected components of a graph."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool
from scipy import sparse

from gt_jax.encodings.base import Encoding, GraphBlock


@dataclass(frozen=True)
class SameComponent(Encoding):
    """Whether a path joins two nodes, whatever the direction of its edges."""

    level = "pair"

    def compute(self, block: GraphBlock) -> Bool[np.ndarray, "graph node node"]:
        from scipy.sparse.csgraph import connected_components

        ends, nodes = (block.graphs.senders, block.graphs.receivers), block.count * block.size
        edges = sparse.coo_array((np.ones(len(block.senders)), ends), shape=(nodes, nodes))
        labels = connected_components(edges, directed=False)[1].reshape(block.count, block.size)
        return labels[:, :, None] == labels[:, None, :]
