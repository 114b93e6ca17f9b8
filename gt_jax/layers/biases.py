"""Pair biases: what is added to the attention logits of a query node and a key node."""

import dataclasses
from collections.abc import Mapping

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, Shaped

from gt_jax.batch import find_encoding
from gt_jax.encodings.base import Encoding
from gt_jax.encodings.pairs import (
    FIRST_EDGE_ID,
    NO_EDGE,
    SKIPPED_NODE,
    DirectEdges,
    Distances,
    PathEdges,
    edge_kinds,
)
from gt_jax.encodings.shortest_paths import UNREACHABLE
from gt_jax.layers.embeddings import FeatureEmbedding, look_up
from gt_jax.schema import Features
from gt_jax.settings import family, register, require_positive


@dataclasses.dataclass(frozen=True)
class Tile:
    """Some query nodes of some graphs, against all of their key nodes.

    Attributes:
        pairs: The pair encodings by key. Read them with `encoding`.
        edges, edge_features: The features of all the edges of the batch, and what they are.
        first_edge: The row of `edges` at which each graph's edges start.
    """

    heads: int
    pairs: Mapping[str, Shaped[Array, "graph query key ..."]]
    edges: Shaped[Array, "edge column"] | None
    edge_features: Features
    first_edge: Int[Array, "graph"]

    def encoding(self, encoding: Encoding) -> Shaped[Array, "graph query key ..."]:
        return find_encoding(self.pairs, encoding)


@family
class PairBias(nn.Module):
    """Maps a tile of pair encodings to logits. Its fields are its config keys.

    It must treat each pair by itself, since blockwise attention calls it on a few queries at a
    time. Biases add up, and `-inf` keeps a query from attending to a key.
    """

    def encodings(self) -> tuple[Encoding, ...]:
        """The pair encodings that `__call__` reads with `tile.encoding`."""
        return ()

    def __call__(self, tile: Tile) -> Float[Array, "graph head query key"]:
        raise NotImplementedError


@register("distance")
class DistanceBias(PairBias):
    """Graphormer's spatial encoding (equation 6): a learned logit for each distance and head.

    Attributes:
        max_distance: Longer distances share its row.
        separate_unreachable: Unreachable pairs have a row of their own, the last one.
        mask_distance: Pairs at least this far apart, or unreachable, do not attend.
        reverse: Measure from the key to the query, the way in which information flows.
        local_init: Start with logits that fall with distance, steeply in the first head and hardly
            in the last, as in ALiBi (Press et al., 2022). A table that starts flat needs thousands
            of steps to tell neighbours from the rest, which short runs do not have.
    """

    max_distance: int = 20
    separate_unreachable: bool = True
    mask_distance: int | None = None
    reverse: bool = False
    init_std: float = 0.02
    local_init: bool = False

    def __post_init__(self) -> None:
        require_positive(self, "max_distance", "mask_distance")
        super().__post_init__()

    def encodings(self) -> tuple[Encoding, ...]:
        return (Distances(self.reverse),)

    @nn.compact
    def __call__(self, tile: Tile) -> Float[Array, "graph head query key"]:
        last = self.max_distance + self.separate_unreachable

        def initial_table(key: Array, shape: tuple[int, int]) -> Float[Array, "row head"]:
            slopes = np.geomspace(4, 1 / 32, tile.heads) * self.local_init
            falling = np.abs(np.arange(last + 1) - 1)[:, None] * slopes
            return nn.initializers.normal(self.init_std)(key, shape) - falling

        table = self.param("table", initial_table, (last + 1, tile.heads))
        distance = tile.encoding(Distances(self.reverse)).astype(jnp.int32)
        rows = jnp.where(distance == UNREACHABLE, last, jnp.minimum(distance, self.max_distance))
        bias = jnp.moveaxis(look_up(table, rows), -1, 1)
        if self.mask_distance is None:
            return bias
        return jnp.where(distance[:, None] >= self.mask_distance, -jnp.inf, bias)


@register("path-edges")
class PathEdgeBias(PairBias):
    """Graphormer's edge encoding (equation 7): the mean over a path of `embedding(edge) · W[hop]`.

    The embeddings and the hop matrices are multiplied first, into one small table a hop, so no
    array has an axis for pairs and one for features.
    """

    hops: int = 5
    reverse: bool = False
    legacy_paths: bool = False
    init_std: float = 0.02

    def __post_init__(self) -> None:
        require_positive(self, "hops")
        super().__post_init__()

    def encodings(self) -> tuple[Encoding, ...]:
        return PathEdges(self.hops, self.reverse, self.legacy_paths), Distances(self.reverse)

    @nn.compact
    def __call__(self, tile: Tile) -> Float[Array, "graph head query key"]:
        path, distance = map(tile.encoding, self.encodings())
        init = nn.initializers.normal(self.init_std)
        edges, ids = _edge_table(self, tile, path, init)
        if self.legacy_paths:
            edges = edges.at[SKIPPED_NODE].set(self.param("skipped_node", init, (tile.heads,)))
        matrices = self.param("hop_matrices", init, (self.hops, tile.heads, tile.heads))
        tables = jnp.einsum("ei,tio->teo", edges, matrices, precision="highest")
        rows = ids.astype(jnp.int32) + len(edges) * jnp.arange(self.hops)
        total = look_up(tables.reshape(-1, tile.heads), rows).sum(axis=-2)
        return jnp.moveaxis(total / jnp.clip(distance, 1, self.hops)[..., None], -1, 1)


@register("direct-edges")
class DirectEdgeBias(PairBias):
    """An embedding of the edge from the query to the key, where there is one.

    Attributes:
        learn_no_edge: Pairs without an edge share a learned logit, which starts at 0, instead of 0.
    """

    learn_no_edge: bool = True
    reverse: bool = False
    init_std: float = 0.02

    def encodings(self) -> tuple[Encoding, ...]:
        return (DirectEdges(self.reverse),)

    @nn.compact
    def __call__(self, tile: Tile) -> Float[Array, "graph head query key"]:
        ids = tile.encoding(DirectEdges(self.reverse))
        edges, ids = _edge_table(self, tile, ids, nn.initializers.normal(self.init_std))
        if self.learn_no_edge:
            no_edge = self.param("no_edge", nn.initializers.zeros, (tile.heads,))
            edges = edges.at[NO_EDGE].set(no_edge)
        return jnp.moveaxis(look_up(edges, ids), -1, 1)


def _edge_table(
    module: nn.Module, tile: Tile, ids: Int[Array, "graph ..."], init: nn.initializers.Initializer
) -> tuple[Float[Array, "row head"], Int[Array, "graph ..."]]:
    """A row for every edge id, with zeros for the sentinels, and the row of each of `ids`."""
    features, kinds = tile.edge_features, edge_kinds(tile.edge_features)
    values = jnp.asarray(tile.edges if kinds is None else kinds)
    embedding = FeatureEmbedding(features, tile.heads, init, parent=module, name="edges")
    rows = embedding(values, len(values)) / max(1, len(features.vocabulary))
    if kinds is None:
        first_edge = tile.first_edge.reshape(-1, *[1] * (ids.ndim - 1))
        ids = jnp.where(ids < FIRST_EDGE_ID, ids, ids + first_edge)
    return jnp.pad(rows, ((FIRST_EDGE_ID, 0), (0, 0))), ids
