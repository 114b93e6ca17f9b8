"""The links along which messages flow: the listed edges of a batch, or all its pairs of nodes.

Either way a link is one flat row, and both classes move values between node rows and link rows
with the same methods. They return float32, and padding links add nothing to any node.
"""

import math
from collections.abc import Sequence

import flax.linen as nn
import jax
import jax.numpy as jnp
import jraph
import numpy as np
from jax.nn.initializers import Initializer
from jaxtyping import Array, Float, Int, Shaped

from gt_jax.batch import Batch, DenseView
from gt_jax.encodings.pairs import edge_kinds
from gt_jax.layers.attention import AttentionPattern
from gt_jax.layers.biases import PairBias
from gt_jax.layers.embeddings import FeatureEmbedding, look_up
from gt_jax.layers.kernels import MASKED
from gt_jax.schema import Features, Schema
from gt_jax.settings import require

_MOST_PAIR_VALUES = 2**31


class Edges:
    """A link for every listed edge, so an edge that is listed twice sends two messages.

    Args:
        features: What the edge features are. `Features()` leaves them unused.
    """

    def __init__(self, batch: Batch, features: Features) -> None:
        self.features, self.mask, self.node_mask = features, batch.edge_mask, batch.node_mask
        self._graph, self._nodes = batch.graph, len(batch.node_mask)
        # The segment functions skip an index that is out of range.
        self._targets = jnp.where(self.mask, batch.graph.receivers, self._nodes)
        sources = jnp.where(self.mask, batch.graph.senders, self._nodes)
        self.out_degree = jraph.segment_sum(jnp.ones(len(sources)), sources, self._nodes)

    def at_senders(self, nodes: Float[Array, "node ..."]) -> Float[Array, "link ..."]:
        return _rows(nodes, self._graph.senders)

    def at_receivers(self, nodes: Float[Array, "node ..."]) -> Float[Array, "link ..."]:
        return _rows(nodes, self._graph.receivers)

    def sum(self, messages: Float[Array, "link ..."]) -> Float[Array, "node ..."]:
        return jraph.segment_sum(messages.astype(jnp.float32), self._targets, self._nodes)

    def max(self, messages: Float[Array, "link ..."]) -> Float[Array, "node ..."]:
        """`-inf` for a node that nothing points at."""
        return jraph.segment_max(messages.astype(jnp.float32), self._targets, self._nodes)

    def embed(self, width: int, init: Initializer | None = None) -> Float[Array, "link dim"]:
        """A `FeatureEmbedding` of the edges, whose weights are the calling module's `edges`."""
        embedding = FeatureEmbedding(self.features, width, init, name="edges")
        sizes, kinds = self.features.vocabulary, edge_kinds(self.features)
        if len(sizes) < 2 or kinds is None or len(kinds) > len(self.mask):
            return embedding(self._graph.edges, len(self.mask))
        # Summing the columns once a kind leaves a single look-up an edge.
        columns = tuple(jnp.asarray(self._graph.edges, jnp.int32).T)
        ids = jnp.ravel_multi_index(columns, sizes, mode="clip")
        return look_up(embedding(jnp.asarray(kinds), len(kinds)), ids)


class Pairs:
    """A link from every key node to every query node of its graph, size group after size group.

    Attributes:
        of_edges: The link of each listed edge. It is out of range for padding.
    """

    def __init__(self, batch: Batch, *, self_pairs: bool = True) -> None:
        self._batch, self.view = batch, DenseView(batch)
        self._shapes = [(*mask.shape, mask.shape[1]) for mask in self.view.masks]
        self._bounds = np.cumsum([0, *map(math.prod, self._shapes)]).tolist()
        masks = [mask[:, :, None] & mask[:, None, :] for mask in self.view.masks]
        if not self_pairs:
            masks = [mask & ~jnp.eye(mask.shape[-1], dtype=bool) for mask in masks]
        self.mask = self.to_flat(masks)

        links = self.to_dense(jnp.arange(len(self.mask)))
        first_link = self.view.to_flat([group[:, :, 0] for group in links])
        slot = self.view.to_flat([group[:, 0] - group[:, 0, :1] for group in links])
        of_edges = first_link[batch.graph.receivers] + slot[batch.graph.senders]
        self.of_edges = jnp.where(batch.edge_mask, of_edges, len(self.mask))

    def at_senders(self, nodes: Float[Array, "node ..."]) -> Float[Array, "link ..."]:
        return self._spread(nodes, axis=1)

    def at_receivers(self, nodes: Float[Array, "node ..."]) -> Float[Array, "link ..."]:
        return self._spread(nodes, axis=2)

    def sum(self, messages: Float[Array, "link ..."]) -> Float[Array, "node ..."]:
        mask = self.mask.reshape(-1, *[1] * (messages.ndim - 1))
        groups = self.to_dense(jnp.where(mask, messages.astype(jnp.float32), 0))
        return self.view.to_flat([group.sum(axis=2) for group in groups])

    def softmax(self, logits: Float[Array, "link head"]) -> Float[Array, "link head"]:
        """Over the keys of each query."""
        groups = self.to_dense(jnp.where(self.mask[:, None], logits, MASKED))
        return self.to_flat([jax.nn.softmax(group, axis=2) for group in groups])

    def from_edges(self, values: Float[Array, "edge dim"]) -> Float[Array, "link dim"]:
        """For each pair, the sum over the edges from its key to its query."""
        width = values.shape[-1]
        require(
            len(self.mask) * width < _MOST_PAIR_VALUES,
            f"A batch with a graph of {max(shape[1] for shape in self._shapes):,} nodes has "
            f"{len(self.mask):,} pairs. This model keeps {width} numbers for each, so its limit is "
            f"{_MOST_PAIR_VALUES // width:,}. Use a smaller batch or width, or the model gps.",
        )
        return jraph.segment_sum(values, self.of_edges, len(self.mask))

    def biases(
        self, module: nn.Module, schema: Schema, heads: int, biases: Sequence[PairBias]
    ) -> Float[Array, "link head"]:
        """The sum of the config's pair biases, whose weights belong to `module`."""
        pattern = AttentionPattern(self._batch, schema, heads).with_biases(module, {}, biases)
        groups = [jnp.moveaxis(pattern.bias(group), 1, -1) for group in range(len(self._shapes))]
        return self.to_flat(groups)

    def maps(self, weights: Float[Array, "link head"]) -> list[Float[Array, "graph head q k"]]:
        """Attention weights in the form that `SelfAttention` sows."""
        return [jnp.moveaxis(group, -1, 1) for group in self.to_dense(weights)]

    def to_dense(self, flat: Shaped[Array, "link ..."]) -> list[Shaped[Array, "graph q k ..."]]:
        groups = zip(jnp.split(flat, self._bounds[1:-1]), self._shapes, strict=True)
        return [group.reshape(*shape, *flat.shape[1:]) for group, shape in groups]

    def to_flat(
        self, dense: Sequence[Shaped[Array, "graph #q #k ..."]]
    ) -> Shaped[Array, "link ..."]:
        rest = dense[0].shape[3:]
        groups = zip(dense, self._shapes, strict=True)
        return jnp.concatenate(
            [jnp.broadcast_to(group, shape + rest).reshape(-1, *rest) for group, shape in groups]
        )

    def _spread(self, nodes: Float[Array, "node ..."], axis: int) -> Float[Array, "link ..."]:
        groups = self.view.to_dense(nodes.astype(jnp.float32))
        return self.to_flat([jnp.expand_dims(group, axis) for group in groups])


def _rows(nodes: Float[Array, "node ..."], index: Int[Array, "link"]) -> Float[Array, "link ..."]:
    rows = jnp.asarray(nodes, jnp.float32).at[index]
    return rows.get(mode="promise_in_bounds", wrap_negative_indices=False)
