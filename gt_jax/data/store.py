"""Graphs together with their encodings, ready to be cut into batches."""

import inspect
import marshal
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Shaped

from gt_jax.console import progress_bar
from gt_jax.data.cache import Arrays, cached_arrays, fingerprint
from gt_jax.data.workers import ordered_map
from gt_jax.encodings.base import Encoding, encode
from gt_jax.graphs import Graphs, Spans, select
from gt_jax.schema import Schema

# Part of the cache key. Raise it when a shared helper changes what an encoding computes.
FORMAT_VERSION = 1

_PAIRS_IN_A_CHUNK = 2**22


class Store(NamedTuple):
    """A tree of arrays that list the graphs one after another, on the host or on a device."""

    graphs: Graphs
    nodes: Spans
    edges: Spans
    pairs: Spans
    node_encodings: Mapping[str, Shaped[np.ndarray, "node ..."]]
    pair_encodings: Mapping[str, Shaped[np.ndarray, "pair ..."]]


def build_store(
    graphs: Graphs, schema: Schema, encodings: Sequence[Encoding], *, cache: bool = True
) -> Store:
    """Encodes the graphs on all cores: into the memory-mapped cache, or else in memory."""
    encodings = sorted(set(encodings), key=lambda encoding: encoding.key)
    nodes = Spans.of(graphs.n_node)
    pairs = Spans.of(nodes.counts**2)
    if cache and encodings:
        arrays = _cached(graphs, schema, encodings, pairs)
    else:
        arrays = encode(graphs, schema, encodings)
    node_arrays, pair_arrays = (
        {encoding.key: arrays[encoding.key] for encoding in encodings if encoding.level == level}
        for level in ("node", "pair")
    )
    return Store(graphs, nodes, Spans.of(graphs.n_edge), pairs, node_arrays, pair_arrays)


def _cached(graphs: Graphs, schema: Schema, encodings: Sequence[Encoding], pairs: Spans) -> Arrays:
    cuts = np.flatnonzero(np.diff(pairs.starts // _PAIRS_IN_A_CHUNK)) + 1
    chunks = np.split(np.arange(len(graphs.n_node)), cuts)

    def encode_chunk(members: np.ndarray) -> Arrays:
        return encode(select(graphs, members), schema, encodings)

    def compute(done: int, _: Arrays) -> Iterator[Arrays]:
        finished = sum(map(len, chunks[:done]))
        with progress_bar("Encoding", len(graphs.n_node), done=finished) as advance:
            results = ordered_map(encode_chunk, chunks[done:])
            for members, arrays in zip(chunks[done:], results, strict=True):
                yield arrays
                advance(len(members))

    key = fingerprint(
        [FORMAT_VERSION, _PAIRS_IN_A_CHUNK, repr(schema.nodes), repr(schema.edges)],
        [[encoding.key, _code(encoding)] for encoding in encodings],
        *graphs._replace(globals=None),
    )
    return cached_arrays("encodings", key, compute)


def _code(encoding: Encoding) -> str:
    """Changes when a user edits their encoding, so that old values are not served for it."""
    try:
        return inspect.getsource(inspect.getmodule(encoding.compute) or encoding.compute)
    except (OSError, TypeError):  # It was typed at a prompt.
        return marshal.dumps(encoding.compute.__code__).hex()
