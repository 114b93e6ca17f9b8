"""Gathers graphs from a store into a padded batch, with NumPy on the host or JAX on a device."""

from types import ModuleType
from typing import Any, NamedTuple

import jax
import jraph
import numpy as np
from jaxtyping import Bool, Float, Int, PyTree, Shaped

from gt_jax.batch import Batch, SizeGroup
from gt_jax.data.layouts import Layout
from gt_jax.data.store import Store
from gt_jax.graphs import Spans
from gt_jax.schema import Level

NO_GRAPH = -1

Either = Any  # An array of NumPy's or of JAX's, as `xp` says.


class Rows(NamedTuple):
    """The node or edge rows of a batch, and where in the store each comes from."""

    counts: Int[Either, "graph"]
    starts: Int[Either, "graph"]
    graph: Int[Either, "row"]
    source: Int[Either, "row"]
    mask: Bool[Either, "row"]


def assemble(
    store: Store, ids: Int[np.ndarray, "graph"], layout: Layout, xp: ModuleType = np
) -> Batch:
    """The batch of the graphs `ids`, which must fit `layout`. `NO_GRAPH` leaves a slot empty."""
    ids, graphs = xp.append(ids, NO_GRAPH), store.graphs
    real = ids != NO_GRAPH
    nodes = _rows(store.nodes, ids, layout.nodes, xp)
    edges = _rows(store.edges, ids, layout.edges, xp)
    shift = (nodes.starts - store.nodes.starts[ids])[edges.graph]

    def ends(stored: Int[np.ndarray, "edge"]) -> Int[np.ndarray, "edge"]:
        moved = _gather(stored, edges.source, edges.mask, xp) + shift
        return xp.where(edges.mask, moved, layout.nodes - 1).astype(np.int32)

    groups, first = [], 0
    for count, width in layout.groups:
        slots = np.arange(first, first + count, dtype=np.int32)
        sizes, starts = nodes.counts[slots], store.pairs.starts[ids[slots]]
        mask = np.arange(width) < sizes[:, None]
        rows = xp.where(mask, nodes.starts[slots, None] + np.arange(width), layout.nodes - 1)
        pairs = {
            key: _squares(stored, starts, sizes, width, xp)
            for key, stored in store.pair_encodings.items()
        }
        groups.append(SizeGroup(xp.asarray(slots), rows.astype(np.int32), mask, pairs))
        first += count
    return Batch(
        graph=jraph.GraphsTuple(
            nodes=_gather(graphs.nodes, nodes.source, nodes.mask, xp),
            edges=_gather(graphs.edges, edges.source, edges.mask, xp),
            senders=ends(graphs.senders),
            receivers=ends(graphs.receivers),
            globals=_gather(graphs.globals, ids, real, xp),
            n_node=nodes.counts,
            n_edge=edges.counts,
        ),
        node_graph=nodes.graph,
        node_mask=nodes.mask,
        edge_mask=edges.mask,
        graph_mask=real,
        node_encodings={
            key: _gather(stored, nodes.source, nodes.mask, xp)
            for key, stored in store.node_encodings.items()
        },
        groups=tuple(groups),
    )


def assemble_labels(
    store: Store,
    labels: Float[Either, "row target"],
    level: Level,
    ids: Int[np.ndarray, "graph"],
    layout: Layout,
    xp: ModuleType = np,
) -> Float[np.ndarray, "batch_row target"]:
    """The labels that go with `assemble(store, ids, layout)`, with NaN for padding."""
    source = xp.append(ids, NO_GRAPH)
    mask = source != NO_GRAPH
    if level == "node":
        *_, source, mask = _rows(store.nodes, source, layout.nodes, xp)
    return xp.where(mask[:, None], labels[source], np.nan).astype(np.float32)


def stack(trees: list[PyTree]) -> PyTree:
    """Joins the devices' shares along a new first axis. A single share is not copied."""
    return jax.tree.map(lambda *x: np.stack(x) if len(x) > 1 else x[0][None], *trees)


def _rows(spans: Spans, ids: Int[np.ndarray, "graph"], total: int, xp: ModuleType) -> Rows:
    counts = xp.where(ids != NO_GRAPH, spans.counts[ids], 0)[:-1]
    used = counts.sum()
    counts = xp.append(counts, total - used).astype(np.int32)
    ends, rows = xp.cumsum(counts), np.arange(total)
    starts, graph = ends - counts, xp.searchsorted(ends, rows, side="right").astype(np.int32)
    mask = rows < used
    source = xp.where(mask, (spans.starts[ids] - starts)[graph] + rows, 0)
    return Rows(counts, starts, graph, source, mask)


def _gather(stored: Any, source: Any, mask: Any, xp: ModuleType) -> Any:
    """The rows `source` of `stored` where `mask` holds, and zeros elsewhere."""
    if stored is None:
        return None
    if len(stored) == 0:
        return xp.zeros((*source.shape, *stored.shape[1:]), stored.dtype)
    mask = mask.reshape(*mask.shape, *[1] * (stored.ndim - 1))
    return xp.where(mask, stored[source], xp.zeros((), stored.dtype))


def _squares(
    stored: Shaped[np.ndarray, "pair ..."],
    starts: Int[np.ndarray, "graph"],
    sizes: Int[np.ndarray, "graph"],
    width: int,
    xp: ModuleType,
) -> Shaped[Either, "graph width width ..."]:
    if xp is not np:
        query, key, n = np.arange(width)[:, None], np.arange(width), sizes[:, None, None]
        return _gather(stored, starts[:, None, None] + query * n + key, (query < n) & (key < n), xp)
    # On the host, copying whole blocks is many times faster than an index for each pair.
    squares = np.zeros((len(sizes), width, width, *stored.shape[1:]), stored.dtype)
    for square, start, n in zip(squares, starts.tolist(), sizes.tolist(), strict=True):
        square[:n, :n] = stored[start : start + n * n].reshape(n, n, *stored.shape[1:])
    return squares
