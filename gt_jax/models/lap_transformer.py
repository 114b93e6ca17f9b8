"""A Transformer with Laplacian eigenvectors as positions and a distance bias in every layer."""

from dataclasses import dataclass
from typing import Literal

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from gt_jax.batch import Batch
from gt_jax.encodings.base import Encoding
from gt_jax.encodings.components import SameComponent
from gt_jax.layers.attention import AttentionPattern
from gt_jax.layers.basic import gelu
from gt_jax.layers.biases import DistanceBias, PairBias, Tile
from gt_jax.layers.embeddings import FeatureEmbedding, finish_embedding
from gt_jax.layers.positions import LaplacianEncoder
from gt_jax.layers.readout import Pooling, pool
from gt_jax.layers.stack import repeat
from gt_jax.layers.transformer import TransformerLayer
from gt_jax.models.base import States, TransformerConfig
from gt_jax.schema import Schema
from gt_jax.settings import register, require_positive


@register("lap-transformer")
@dataclass(frozen=True, kw_only=True)
class LapTransformerConfig(TransformerConfig):
    """For degree embeddings, put `degree` in `node_encoders`.

    Attributes:
        eigenvectors, flip_signs: See `LaplacianEncoder`.
        max_distance: Longer distances and unreachable pairs share its bias.
        mask_components: Nodes in different components do not attend to each other.
        readout: `virtual-node` reads a token that attends to all nodes, and they to it.
    """

    dropout: float = 0.1
    eigenvectors: int = 8
    flip_signs: bool = True
    max_distance: int = 10
    mask_components: bool = False
    readout: Literal[Pooling, "virtual-node"] = "mean"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive(self, "eigenvectors", "max_distance")

    def build(self, schema: Schema) -> nn.Module:
        return LapTransformer(self, schema)

    def positions(self) -> LaplacianEncoder:
        return LaplacianEncoder(self.eigenvectors, self.flip_signs, parent=None)

    def biases(self) -> dict[str, PairBias]:
        distance = DistanceBias(
            self.max_distance, separate_unreachable=False, init_std=1.0, parent=None
        )
        mask = {"components": ComponentMask(parent=None)} if self.mask_components else {}
        return {"distance": distance, **mask}

    def encodings(self) -> tuple[Encoding, ...]:
        own = [needed for bias in self.biases().values() for needed in bias.encodings()]
        return (*super().encodings(), *self.positions().encodings(), *own)


class LapTransformer(nn.Module):
    config: LapTransformerConfig
    schema: Schema

    @nn.compact
    def __call__(self, batch: Batch, *, train: bool) -> States:
        config, node_count, width = self.config, len(batch.node_mask), self.config.width
        embed = FeatureEmbedding(self.schema.nodes, width, name="nodes")
        positions = config.positions().clone(parent=self, name="positions")
        rows = embed(batch.graph.nodes, node_count) + positions(batch, width, train=train)
        rows = finish_embedding(self, rows, batch, config.node_encoders, train=train)

        token, token_bias = config.readout == "virtual-node", None
        if token:
            start = self.param("token", nn.initializers.normal(1.0), (width,))
            rows = jnp.concatenate([rows, jnp.tile(start, (len(batch.graph_mask), 1))])
            token_bias = self.param("token_bias", nn.initializers.zeros, (config.heads,))
        pattern = AttentionPattern(
            batch,
            self.schema,
            config.heads,
            token=token,
            token_bias=token_bias,
            dropout=config.attention_dropout * train,
        ).with_biases(self, {}, config.pair_biases)
        rows = repeat(LapLayer(config, name="layers"), config.layers, rows, pattern, train=train)
        if config.readout == "virtual-node":
            return States(nodes=rows[:node_count], graph=rows[node_count:])
        return States(rows, pool(rows, batch, config.readout))


class LapLayer(nn.Module):
    """A post-norm Transformer layer with a distance table of its own, and a GELU after it."""

    config: LapTransformerConfig

    @nn.compact
    def __call__(
        self, rows: Float[Array, "row dim"], pattern: AttentionPattern, *, train: bool
    ) -> Float[Array, "row dim"]:
        config = self.config
        layer = TransformerLayer(2 * config.width, dropout=config.dropout, name="transformer")
        return gelu(layer(rows, pattern.with_biases(self, config.biases()), train=train))


class ComponentMask(PairBias):
    def encodings(self) -> tuple[Encoding, ...]:
        return (SameComponent(),)

    def __call__(self, tile: Tile) -> Float[Array, "graph #head query key"]:
        return jnp.where(tile.encoding(SameComponent())[:, None], 0.0, -jnp.inf)
