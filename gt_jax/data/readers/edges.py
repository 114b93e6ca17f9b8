"""The one rule for edges, which every reader applies.

An edge that is repeated counts once, with the features of its first mention. A self-loop is kept.
An undirected edge is listed in both directions.
"""

import jraph
import numpy as np
from jaxtyping import Bool, Int, Real

from gt_jax.graphs import Graphs, owners


def build_graphs(
    n_node: Int[np.ndarray, "graph"],
    ends: Int[np.ndarray, "edge 2"],
    *,
    nodes: Real[np.ndarray, "node node_column"] | None = None,
    edges: Real[np.ndarray, "edge edge_column"] | None = None,
    undirected: bool | Bool[np.ndarray, "edge"] = False,
) -> tuple[Graphs, list[str]]:
    """Returns the graphs, and a note for the user if edges were merged.

    Args:
        ends: Sender and receiver, counted through all the graphs. Both lie in the same graph.
        undirected: Which edges also run backwards.
    """
    total = int(n_node.sum())
    mirrored = np.logical_and(undirected, ends[:, 0] != ends[:, 1])
    # Each reverse follows its edge, as in OGB, so the first mention wins in both directions.
    rows = np.repeat(np.arange(len(ends)), 1 + mirrored)
    reverse = np.zeros(len(rows), bool)
    reverse[1:] = rows[1:] == rows[:-1]
    flat = np.ascontiguousarray(ends, np.int32).reshape(-1)
    senders, receivers = flat[2 * rows + reverse], flat[2 * rows + ~reverse]

    notes = []
    pairs = senders.astype(np.int64) * total + receivers
    if not np.diff(np.sort(pairs)).all():
        kept = np.sort(np.unique(pairs, return_index=True)[1])
        senders, receivers, rows = senders[kept], receivers[kept], rows[kept]
        if merged := len(ends) - np.count_nonzero(np.bincount(rows)):
            features = "" if edges is None else " Each keeps the features of its first mention."
            notes.append(f"Merged {merged:,} repeated edges.{features}")

    graph = owners(n_node)[senders]
    if (graph[1:] < graph[:-1]).any():
        order = np.argsort(graph, kind="stable")
        senders, receivers, rows = senders[order], receivers[order], rows[order]
    graphs: Graphs = jraph.GraphsTuple(
        nodes=nodes,
        edges=None if edges is None else edges.take(rows, axis=0),
        senders=senders,  # type: ignore[arg-type]
        receivers=receivers,  # type: ignore[arg-type]
        globals=None,
        n_node=n_node.astype(np.int32),  # type: ignore[arg-type]
        n_edge=np.bincount(graph, minlength=len(n_node)).astype(np.int32),  # type: ignore[arg-type]
    )
    return graphs, notes
