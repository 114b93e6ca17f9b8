"""Dwivedi and Bresson, "A Generalization of Transformer Networks to Graphs" (2021).

Attention runs along the edges only, or along those of the complete graph. Each edge keeps a state,
which scales the product of query and key channel by channel and is updated from that product.
"""

from dataclasses import dataclass
from typing import Literal

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from gt_jax.batch import Batch
from gt_jax.encodings.base import Encoding
from gt_jax.layers.basic import Linear, dropout
from gt_jax.layers.embeddings import FeatureEmbedding, finish_embedding
from gt_jax.layers.links import Edges, Pairs
from gt_jax.layers.positions import LaplacianEncoder
from gt_jax.layers.readout import HeadKind, Pooling, pool
from gt_jax.layers.stack import repeat
from gt_jax.layers.updates import ResidualUpdate
from gt_jax.models.base import States, TransformerConfig
from gt_jax.schema import Features, Schema
from gt_jax.settings import register, require_positive

State = tuple[Float[Array, "node dim"], Float[Array, "link dim"]]

_CLIP = 5
_LARGEST_BIAS = 30  # Keeps `exp` finite.


@register("dwivedi-bresson")
@dataclass(frozen=True, kw_only=True)
class DwivediBressonConfig(TransformerConfig):
    """The defaults are the ZINC recipe's, with fewer layers.

    Attributes:
        full_graph: Attend to every other node. Pairs start from one learned vector, to which the
            graph's own edges add their embedding.
        edge_features: Without them, all links start alike, as in the reference's full-graph mode.
        eigenvectors, flip_signs: See `LaplacianEncoder`.
    """

    heads: int = 8
    head: HeadKind = "mlp"
    full_graph: bool = False
    edge_features: bool = True
    eigenvectors: int = 8
    flip_signs: bool = True
    norm: Literal["batch", "layer"] = "batch"
    readout: Pooling = "mean"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive(self, "eigenvectors")

    def build(self, schema: Schema) -> nn.Module:
        return DwivediBresson(self, schema)

    def positions(self) -> LaplacianEncoder:
        return LaplacianEncoder(self.eigenvectors, self.flip_signs, parent=None)

    def encodings(self) -> tuple[Encoding, ...]:
        return (*super().encodings(), *self.positions().encodings())


class DwivediBresson(nn.Module):
    config: DwivediBressonConfig
    schema: Schema

    @nn.compact
    def __call__(self, batch: Batch, *, train: bool) -> States:
        config, width = self.config, self.config.width
        embed = FeatureEmbedding(self.schema.nodes, width, name="nodes")
        positions = config.positions().clone(parent=self, name="positions")
        nodes = embed(batch.graph.nodes, len(batch.node_mask)) + positions(
            batch, width, train=train
        )
        nodes = finish_embedding(self, nodes, batch, config.node_encoders, train=train)

        edges = Edges(batch, self.schema.edges if config.edge_features else Features())
        links: Edges | Pairs = edges
        if config.full_graph:
            links = Pairs(batch, self_pairs=False)
            own = (
                edges.embed(width) if config.edge_features else jnp.zeros((len(edges.mask), width))
            )
            start = self.param("pair", nn.initializers.normal(1.0), (width,))
            link_states = start + links.from_edges(own)
        else:
            link_states = edges.embed(width)
        bias = None
        if config.pair_biases:
            pairs = Pairs(batch)
            bias = pairs.biases(self, self.schema, config.heads, config.pair_biases)
            bias = (
                bias
                if config.full_graph
                else bias.at[pairs.of_edges].get(mode="fill", fill_value=0)
            )

        layer, state = EdgeAttentionLayer(config, name="layers"), (nodes, link_states)
        nodes, _ = repeat(layer, config.layers, state, batch, links, bias, train=train)
        return States(nodes, pool(nodes, batch, config.readout))


class EdgeAttentionLayer(nn.Module):
    config: DwivediBressonConfig

    @nn.compact
    def __call__(
        self,
        state: State,
        batch: Batch,
        links: Edges | Pairs,
        bias: Float[Array, "link head"] | None,
        *,
        train: bool,
    ) -> State:
        config, width, (nodes, link_states) = self.config, self.config.width, state
        by_head = (-1, config.heads, width // config.heads)
        query, sent = jnp.split(Linear(3 * width, use_bias=False, name="qkv")(nodes), (width,), 1)
        key, value = jnp.split(links.at_senders(sent), 2, axis=1)
        scale = Linear(width, use_bias=False, name="edge_scale")(link_states)
        products = links.at_receivers(query) * key * scale * by_head[-1] ** -0.5

        # The clip makes it safe to skip the usual shift by the largest logit.
        logits = jnp.clip(products.reshape(by_head).sum(axis=-1), -_CLIP, _CLIP)
        weights = jnp.exp(logits if bias is None else logits + jnp.minimum(bias, _LARGEST_BIAS))
        totals = links.sum(weights) + 1e-6
        if self.is_mutable_collection("intermediates"):
            shares = jnp.where(links.mask[:, None], weights / links.at_receivers(totals), 0)
            pairs = Pairs(batch)
            shares = shares if config.full_graph else pairs.from_edges(shares)
            self.sow("intermediates", "attention", pairs.maps(shares))
        weights = dropout(self, weights, config.attention_dropout, train=train)
        messages = links.sum(weights[..., None] * value.reshape(by_head)) / totals[..., None]

        update_nodes = ResidualUpdate(config.norm, config.dropout, name="nodes")
        update_links = ResidualUpdate(config.norm, config.dropout, name="edges")
        return (
            update_nodes(nodes, messages.reshape(-1, width), batch.node_mask, train=train),
            update_links(link_states, products, links.mask, train=train),
        )
