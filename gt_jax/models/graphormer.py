"""Graphormer: Ying et al., "Do Transformers Really Perform Bad for Graph Representation?" (2021).

A Transformer over a graph's nodes and one graph token. It sees structure only through a degree
embedding and two attention biases: the distance of each pair, and the edges on the path between.
"""

import dataclasses
from dataclasses import dataclass
from typing import Literal, Self

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax.nn.initializers import Initializer

from gt_jax.batch import Batch
from gt_jax.encodings.base import Encoding
from gt_jax.encodings.degree import Direction, degrees
from gt_jax.graphs import Graphs
from gt_jax.layers.attention import AttentionPattern
from gt_jax.layers.basic import dropout
from gt_jax.layers.biases import DirectEdgeBias, DistanceBias, PairBias, PathEdgeBias
from gt_jax.layers.embeddings import DegreeEncoder, FeatureEmbedding, finish_embedding
from gt_jax.layers.norms import LayerNorm
from gt_jax.layers.readout import HeadKind
from gt_jax.layers.stack import repeat
from gt_jax.layers.transformer import TransformerLayer
from gt_jax.models.base import States, TransformerConfig
from gt_jax.schema import Schema
from gt_jax.settings import register, require_fraction, require_positive

_REFERENCE_STD, _REFERENCE_WIDTH = 0.02, 768


@register("graphormer")
@dataclass(frozen=True, kw_only=True)
class GraphormerConfig(TransformerConfig):
    """By default the slim size, with the paper's blocks, 5 hops and a start that learns soon.

    Attributes:
        ffn_ratio: The hidden width of the feed-forward block, as a multiple of `width`.
        embedding_norm: A LayerNorm on the embeddings.
        head: `linear` is the paper's and follows a last LayerNorm; `transform` is fairseq's.
        degrees, max_degree, degree_scale: See `DegreeEncoder`.
        degree_quantile: Sets `max_degree` to this quantile of the training degrees.
        max_distance, mask_distance, local_init: See `DistanceBias`.
        reverse_paths: On directed graphs, use the path from the key to the query.
        edges: `path` encodes the first `hops` edges of each shortest path. `single-hop` and
            `direct` encode direct edges only; `direct` learns a logit for pairs without one.
        legacy_paths: Skip node 0 inside paths, for checkpoints that were trained so.
        init_std: Of the first weights. `None` scales the reference's by 1/√width, since a narrow
            model otherwise spends thousands of steps before its output depends on structure.
        depth_scaled_init: Start linear maps √layers times smaller, as the paper's code does.
    """

    layers: int = 12
    width: int = 80
    heads: int = 8
    ffn_ratio: float = 1.0
    norm: Literal["pre", "post"] = "pre"
    embedding_norm: bool = False
    head: HeadKind = "linear"
    input_dropout: float = 0.0
    dropout: float = 0.1
    attention_dropout: float = 0.1
    activation_dropout: float = 0.0
    degrees: tuple[Direction, ...] = ("in", "out")
    max_degree: int = 63
    degree_quantile: float | None = None
    degree_scale: Literal["linear", "log"] = "linear"
    max_distance: int = 20
    mask_distance: int | None = None
    reverse_paths: bool = False
    edges: Literal["path", "single-hop", "direct", "none"] = "path"
    hops: int = 5
    legacy_paths: bool = False
    init_std: float | None = None
    depth_scaled_init: bool = False
    local_init: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive(self, "ffn_ratio", "max_degree", "max_distance", "mask_distance", "hops")
        require_positive(self, "init_std")
        require_fraction(self, "degree_quantile")

    def build(self, schema: Schema) -> nn.Module:
        return Graphormer(self, schema)

    def centrality(self) -> DegreeEncoder:
        return DegreeEncoder(self.degrees, self.max_degree, self.degree_scale, parent=None)

    def biases(self) -> dict[str, PairBias]:
        reverse = self.reverse_paths
        biases: dict[str, PairBias] = {
            "spatial": DistanceBias(
                self.max_distance, True, self.mask_distance, reverse, local_init=self.local_init
            )
        }
        if self.edges == "path":
            biases["edge"] = PathEdgeBias(self.hops, reverse, self.legacy_paths)
        elif self.edges != "none":
            biases["edge"] = DirectEdgeBias(self.edges == "direct", reverse)
        return biases

    def encodings(self) -> tuple[Encoding, ...]:
        own = [needed for bias in self.biases().values() for needed in bias.encodings()]
        return (*super().encodings(), *self.centrality().encodings(), *own)

    def fitted(self, training_graphs: Graphs) -> Self:
        if self.degree_quantile is None or not self.degrees:
            return self
        seen = np.concatenate([degrees(training_graphs, way) for way in set(self.degrees)])
        limit = int(np.quantile(seen, self.degree_quantile, method="higher"))
        return dataclasses.replace(self, max_degree=max(1, limit))

    @property
    def std(self) -> float:
        return self.init_std or _REFERENCE_STD * (_REFERENCE_WIDTH / self.width) ** 0.5

    @property
    def head_init(self) -> Initializer:
        return nn.initializers.normal(self.std * self.layers ** (-0.5 * self.depth_scaled_init))


@register("graphormer-slim")
@dataclass(frozen=True, kw_only=True)
class SlimConfig(GraphormerConfig):
    """The paper's sizes start as the reference does."""

    init_std: float | None = _REFERENCE_STD
    local_init: bool = False


@register("graphormer-small")
@dataclass(frozen=True, kw_only=True)
class SmallConfig(SlimConfig):
    layers: int = 6
    width: int = 512
    heads: int = 32


@register("graphormer-base")
@dataclass(frozen=True, kw_only=True)
class BaseConfig(SlimConfig):
    width: int = 768
    heads: int = 32


@register("graphormer-large")
@dataclass(frozen=True, kw_only=True)
class LargeConfig(SlimConfig):
    layers: int = 24
    width: int = 1024
    heads: int = 32


class Graphormer(nn.Module):
    config: GraphormerConfig
    schema: Schema

    @nn.compact
    def __call__(self, batch: Batch, *, train: bool) -> States:
        config, init = self.config, nn.initializers.normal(self.config.std)
        node_count, width = len(batch.node_mask), config.width

        embed = FeatureEmbedding(self.schema.nodes, width, init, name="nodes")
        centrality = config.centrality().clone(parent=self, name="centrality")
        nodes = embed(batch.graph.nodes, node_count) + centrality(batch, width, train=train)
        nodes = finish_embedding(self, nodes, batch, config.node_encoders, train=train)
        tokens = jnp.tile(self.param("token", init, (width,)), (len(batch.graph_mask), 1))
        rows = jnp.concatenate([nodes, tokens])
        if config.embedding_norm:
            rows = LayerNorm(name="embedding_norm")(rows)
        rows = dropout(self, rows, config.input_dropout, train=train)

        pattern = AttentionPattern(
            batch,
            self.schema,
            config.heads,
            token=True,
            token_bias=self.param("token_bias", init, (config.heads,)),
            dropout=config.attention_dropout * train,
        ).with_biases(self, config.biases(), config.pair_biases)
        layer = TransformerLayer(
            ffn_width=round(config.ffn_ratio * width),
            norm=config.norm,
            dropout=config.dropout,
            activation_dropout=config.activation_dropout,
            kernel_init=config.head_init,
            name="layers",
        )
        rows = repeat(layer, config.layers, rows, pattern, train=train)
        if config.head == "linear":
            rows = LayerNorm(name="final_norm")(rows)
        return States(nodes=rows[:node_count], graph=rows[node_count:])
