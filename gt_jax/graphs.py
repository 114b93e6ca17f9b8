"""NumPy operations on a `jraph.GraphsTuple` that holds many graphs. None of them can be jitted.

jraph's own `batch_np` and `unbatch_np` visit every graph in Python; these do not.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import jraph
import numpy as np
from jaxtyping import Int

# jraph types its fields as optional trees of JAX arrays, which no NumPy code can satisfy.
Graphs: TypeAlias = Any


class Spans(NamedTuple):
    """Where each graph's rows lie in an array that lists the graphs one after another."""

    starts: Int[np.ndarray, "graph"]
    counts: Int[np.ndarray, "graph"]

    @classmethod
    def of(cls, counts: Int[np.ndarray, "graph"]) -> "Spans":
        counts = np.asarray(counts, np.int64)
        return cls(np.cumsum(counts) - counts, counts)

    def rows(self, chosen: Int[np.ndarray, "chosen"]) -> Int[np.ndarray, "row"]:
        """The rows of the chosen graphs, in the order given."""
        counts = self.counts[chosen]
        shifts = self.starts[chosen] - Spans.of(counts).starts
        return np.repeat(shifts, counts) + np.arange(counts.sum())


def owners(counts: Int[np.ndarray, "graph"]) -> Int[np.ndarray, "row"]:
    """The graph that each row belongs to, given `n_node` or `n_edge`."""
    return np.repeat(np.arange(len(counts)), counts)


def select(graphs: Graphs, chosen: Int[np.ndarray, "chosen"]) -> Graphs:
    """A copy of the chosen graphs, in the order given."""
    node_spans = Spans.of(graphs.n_node)
    nodes, edges = node_spans.rows(chosen), Spans.of(graphs.n_edge).rows(chosen)
    n_node, n_edge = graphs.n_node[chosen], graphs.n_edge[chosen]
    shifts = np.repeat(Spans.of(n_node).starts - node_spans.starts[chosen], n_edge)
    return jraph.GraphsTuple(
        nodes=None if graphs.nodes is None else graphs.nodes[nodes],
        edges=None if graphs.edges is None else graphs.edges[edges],
        senders=(graphs.senders[edges] + shifts).astype(np.int32),
        receivers=(graphs.receivers[edges] + shifts).astype(np.int32),
        globals=None if graphs.globals is None else graphs.globals[chosen],
        n_node=n_node,
        n_edge=n_edge,
    )


def concatenate(parts: Sequence[Graphs]) -> Graphs:
    """Joins sets of graphs that have the same features."""

    def join(field: str) -> Any:
        arrays = [getattr(part, field) for part in parts]
        return None if arrays[0] is None else np.concatenate(arrays)

    node_starts = Spans.of(np.array([part.n_node.sum() for part in parts])).starts
    shifts = np.repeat(node_starts.astype(np.int32), [len(part.senders) for part in parts])
    joined: Graphs = jraph.GraphsTuple(**{name: join(name) for name in jraph.GraphsTuple._fields})
    return joined._replace(senders=joined.senders + shifts, receivers=joined.receivers + shifts)
