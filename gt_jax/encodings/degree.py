"""Node degrees."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from jaxtyping import Int

from gt_jax.encodings.base import Encoding, GraphBlock
from gt_jax.graphs import Graphs

Direction = Literal["in", "out"]


@dataclass(frozen=True)
class Degrees(Encoding):
    """The number of distinct nodes that point at a node (`in`), or that it points at (`out`)."""

    direction: Direction

    def compute(self, block: GraphBlock) -> Int[np.ndarray, "graph node"]:
        return degrees(block.graphs, self.direction).reshape(block.count, block.size)


def degrees(graphs: Graphs, direction: Direction) -> Int[np.ndarray, "node"]:
    nodes = int(graphs.n_node.sum())
    ends = (graphs.senders, graphs.receivers)
    own, other = ends if direction == "out" else ends[::-1]
    edges = np.sort(own.astype(np.int64) * nodes + other)
    distinct = edges[np.diff(edges, prepend=-1) > 0]
    return np.bincount(distinct // nodes, minlength=nodes).astype(np.int32)
