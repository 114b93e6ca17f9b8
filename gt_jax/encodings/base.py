"""What an encoding is, and the blocks of equally large graphs that it is computed on."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal, TypeVar

import numpy as np
from jaxtyping import Bool, Shaped

from gt_jax.errors import InputError
from gt_jax.graphs import Graphs, Spans, owners, select
from gt_jax.schema import Schema

T = TypeVar("T")


class GraphBlock:
    """Graphs with the same number of nodes, so that NumPy can treat them all at once.

    Attributes:
        graphs: The graphs, as one `jraph.GraphsTuple`.
        count, size: The number of graphs, and of nodes in each.
        edge_graph, senders, receivers: Each edge's graph, and its ends counted within that graph.
    """

    def __init__(self, graphs: Graphs, schema: Schema) -> None:
        self.graphs, self.schema = graphs, schema
        self.count, self.size = len(graphs.n_node), int(graphs.n_node[0])
        self.edge_graph = owners(graphs.n_edge)
        self.senders = graphs.senders - self.edge_graph * self.size
        self.receivers = graphs.receivers - self.edge_graph * self.size
        self._shared: dict[Any, Any] = {}

    @cached_property
    def adjacency(self) -> Bool[np.ndarray, "graph sender receiver"]:
        """Repeated edges count once, self-loops stay, and nothing is made symmetric."""
        adjacency = np.zeros((self.count, self.size, self.size), bool)
        adjacency[self.edge_graph, self.senders, self.receivers] = True
        return adjacency

    def shared(self, function: Callable[["GraphBlock"], T]) -> T:
        """`function(self)`, computed once however many encodings ask for it."""
        if function not in self._shared:
            self._shared[function] = function(self)
        return self._shared[function]


@dataclass(frozen=True)
class Encoding:
    """A value for each node, or each ordered pair of nodes, that depends on the graph alone.

    A subclass is a frozen dataclass. Its fields and its source are part of the cache key.
    """

    level: ClassVar[Literal["node", "pair"]] = "node"

    @property
    def key(self) -> str:
        return repr(self)

    def compute(self, block: GraphBlock) -> Shaped[np.ndarray, "graph node ..."]:
        """Returns `[graph, node, ...]`, or `[graph, query, key, ...]` for a pair encoding."""
        raise NotImplementedError


def encode(graphs: Graphs, schema: Schema, encodings: Sequence[Encoding]) -> dict[str, np.ndarray]:
    """Each encoding, by key, with a row for each node or pair, graph after graph."""
    sizes = graphs.n_node.astype(np.int64)
    spans = {"node": Spans.of(sizes), "pair": Spans.of(sizes**2)}
    arrays: dict[str, np.ndarray] = {}
    for members in _blocks(sizes) if encodings else ():
        block = GraphBlock(select(graphs, members), schema)
        for encoding in encodings:
            values, (starts, counts) = _computed(encoding, block), spans[encoding.level]
            if len(sizes) == 1:  # One graph may be huge: avoid a second copy.
                arrays[encoding.key] = values[0]
                continue
            if encoding.key not in arrays:
                arrays[encoding.key] = np.empty((counts.sum(), *values.shape[2:]), values.dtype)
            for start, rows in zip(starts[members].tolist(), values, strict=True):
                arrays[encoding.key][start : start + len(rows)] = rows
    return arrays


_PAIRS_IN_A_BLOCK = 2**18  # The working arrays of a block stay in the processor's cache.


def _blocks(sizes: np.ndarray) -> Iterator[np.ndarray]:
    for size in np.unique(sizes):
        members = np.flatnonzero(sizes == size)
        most = max(64 if size < 128 else 1, _PAIRS_IN_A_BLOCK // size**2)
        yield from np.array_split(members, -(-len(members) // most))


def _computed(encoding: Encoding, block: GraphBlock) -> Shaped[np.ndarray, "graph row ..."]:
    values = np.asarray(encoding.compute(block))
    leading = (block.count, block.size, block.size)[: 2 if encoding.level == "node" else 3]
    if values.shape[: len(leading)] != leading:
        raise InputError(
            f"{encoding.key} is a {encoding.level} encoding, so its shape must start with "
            f"{leading}, but it is {values.shape}. Mend its `compute` or its `level`."
        )
    if values.dtype.itemsize == 8:
        values = values.astype(np.float32 if values.dtype.kind == "f" else np.int32)
    rows = int(np.prod(leading[1:]))
    return values.reshape(block.count, rows, *values.shape[len(leading) :])
