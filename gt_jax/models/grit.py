"""GRIT: Ma et al., "Graph Inductive Biases in Transformers without Message Passing" (2023).

Every ordered pair of nodes keeps a state, which starts from the probabilities of walking from one
to the other. Attention is computed from that state and updates it.
"""

from dataclasses import dataclass

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from gt_jax.batch import Batch
from gt_jax.encodings.base import Encoding
from gt_jax.encodings.degree import Degrees
from gt_jax.layers.basic import Linear, dropout
from gt_jax.layers.embeddings import FeatureEmbedding, finish_embedding
from gt_jax.layers.links import Edges, Pairs
from gt_jax.layers.positions import relative_walks
from gt_jax.layers.readout import HeadKind, Pooling, pool
from gt_jax.layers.stack import repeat
from gt_jax.layers.updates import ResidualUpdate
from gt_jax.models.base import States, TransformerConfig
from gt_jax.schema import Schema
from gt_jax.settings import register, require_positive

State = tuple[Float[Array, "node dim"], Float[Array, "pair dim"]]

_CLIP = 5


@register("grit")
@dataclass(frozen=True, kw_only=True)
class GRITConfig(TransformerConfig):
    """The defaults are the ZINC recipe's, with fewer layers and a mean readout.

    Attributes:
        walk_steps: The number of walk lengths, counting the walk of no steps.
    """

    heads: int = 8
    head: HeadKind = "mlp"
    attention_dropout: float = 0.2
    walk_steps: int = 21
    readout: Pooling = "mean"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive(self, "walk_steps")

    def build(self, schema: Schema) -> nn.Module:
        return GRIT(self, schema)

    def encodings(self) -> tuple[Encoding, ...]:
        return (*super().encodings(), Degrees("out"))


class GRIT(nn.Module):
    config: GRITConfig
    schema: Schema

    @nn.compact
    def __call__(self, batch: Batch, *, train: bool) -> States:
        config, width, pairs = self.config, self.config.width, Pairs(batch)
        edge_states = pairs.from_edges(Edges(batch, self.schema.edges).embed(width))
        incoming = pairs.to_dense(pairs.from_edges(jnp.ones((len(batch.edge_mask), 1)))[:, 0] > 0)
        walks = [relative_walks(group.mT, config.walk_steps) for group in incoming]
        returns = pairs.view.to_flat([jnp.diagonal(group, 0, 1, 2).mT for group in walks])

        def project(values: Array, name: str) -> Array:
            return Linear(width, False, nn.initializers.glorot_uniform(), True, name=name)(values)

        embed = FeatureEmbedding(self.schema.nodes, width, name="nodes")
        nodes = embed(batch.graph.nodes, len(batch.node_mask)) + project(returns, "node_walks")
        nodes = finish_embedding(self, nodes, batch, config.node_encoders, train=train)
        state = (nodes, edge_states + project(pairs.to_flat(walks), "pair_walks"))

        bias = None
        if config.pair_biases:
            bias = pairs.biases(self, self.schema, config.heads, config.pair_biases)
        layer = GRITLayer(config, name="layers")
        nodes, _ = repeat(layer, config.layers, state, batch, pairs, bias, train=train)
        return States(nodes, pool(nodes, batch, config.readout))


class GRITLayer(nn.Module):
    config: GRITConfig

    @nn.compact
    def __call__(
        self,
        state: State,
        batch: Batch,
        pairs: Pairs,
        bias: Float[Array, "pair head"] | None,
        *,
        train: bool,
    ) -> State:
        config, (nodes, pair_states) = self.config, state
        width, heads, channels = config.width, config.heads, config.width // config.heads

        def project(x: Array, size: int, name: str, use_bias: bool) -> Float[Array, "row head c"]:
            linear = Linear(size, use_bias, nn.initializers.glorot_normal(), name=name)
            return linear(x).reshape(len(x), heads, -1)

        def weight(name: str, variance: float, *shape: int) -> Array:
            return self.param(name, nn.initializers.normal(variance**0.5), shape)

        query = pairs.at_receivers(project(nodes, width, "query", True))
        key = pairs.at_senders(project(nodes, width, "key", False))
        value = pairs.at_senders(project(nodes, width, "value", False))
        scale, shift = jnp.split(project(pair_states, 2 * width, "pair_film", True), 2, axis=-1)
        joint = nn.relu(signed_root((query + key) * scale) + shift)

        score = weight("score", 2 / (heads + channels), heads, channels)
        logits = jnp.clip((joint * score).sum(axis=-1), -_CLIP, _CLIP)
        attention = pairs.softmax(logits if bias is None else logits + bias)
        self.sow("intermediates", "attention", pairs.maps(attention))
        attention = dropout(self, attention, config.attention_dropout, train=train)[..., None]
        mix = weight("pair_value", 2 / (channels * (heads + channels)), heads, channels, channels)
        from_pairs = jnp.einsum("nhi,hio->nho", pairs.sum(attention * joint), mix)
        messages = (pairs.sum(attention * value) + from_pairs).reshape(-1, width)

        constant, by_degree = weight("degree_scale", 1 / (width + 1), 2, width)
        messages *= constant + by_degree * jnp.log1p(batch.encoding(Degrees("out")))[:, None]
        update_nodes = ResidualUpdate("batch", config.dropout, name="nodes")
        update_pairs = ResidualUpdate("batch", config.dropout, feed_forward=False, name="pairs")
        return (
            update_nodes(nodes, messages, batch.node_mask, train=train),
            update_pairs(pair_states, joint.reshape(-1, width), pairs.mask, train=train),
        )


def signed_root(x: Float[Array, "..."]) -> Float[Array, "..."]:
    """`sign(x) √|x|`, with a gradient of 0 at 0, where the true slope is infinite."""
    return jnp.sign(x) * jnp.sqrt(jnp.where(x == 0, 1, jnp.abs(x)))
