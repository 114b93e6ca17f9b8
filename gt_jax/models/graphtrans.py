"""GraphTrans: Wu et al., "Representing Long-Range Context for Graph Neural Networks with Global
Attention" (2021).

A message-passing stack feeds an ordinary Transformer, which sees no structure and no positions. The
graph's state is that of a `<CLS>` token.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from gt_jax.batch import Batch
from gt_jax.layers.attention import AttentionPattern
from gt_jax.layers.basic import Linear, dropout
from gt_jax.layers.convolutions import ConvolutionLayer, GCNConvolution, GINConvolution
from gt_jax.layers.embeddings import FeatureEmbedding, finish_embedding
from gt_jax.layers.links import Edges
from gt_jax.layers.norms import BatchNorm, LayerNorm
from gt_jax.layers.readout import pool
from gt_jax.layers.stack import repeat
from gt_jax.layers.transformer import TransformerLayer
from gt_jax.models.base import States, TransformerConfig
from gt_jax.schema import Schema
from gt_jax.settings import register, require_positive


@register("graphtrans")
@dataclass(frozen=True, kw_only=True)
class GraphTransConfig(TransformerConfig):
    """`layers`, `width` and `dropout` are the Transformer's.

    Attributes:
        ffn_ratio: The hidden width of the feed-forward block, as a multiple of `width`.
        gnn_width: `width`, if not given.
        virtual_node: A state for each graph that every message-passing layer reads and updates.
        jumping_knowledge: What the Transformer gets: the stack's output (`last`), its input beside
            that (`cat`), or its output plus the input of every layer (`sum`).
    """

    layers: int = 3
    ffn_ratio: float = 2.0
    dropout: float = 0.1
    attention_dropout: float = 0.1
    gnn: Literal["gin", "gcn"] = "gin"
    gnn_layers: int = 4
    gnn_width: int | None = None
    gnn_dropout: float = 0.1
    gnn_residual: bool = True
    virtual_node: bool = False
    jumping_knowledge: Literal["last", "cat", "sum"] = "cat"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive(self, "ffn_ratio", "gnn_layers", "gnn_width")

    def build(self, schema: Schema) -> nn.Module:
        return GraphTrans(self, schema)


class GraphTrans(nn.Module):
    config: GraphTransConfig
    schema: Schema

    @nn.compact
    def __call__(self, batch: Batch, *, train: bool) -> States:
        config, node_count = self.config, len(batch.node_mask)
        glorot = nn.initializers.glorot_uniform()
        table_init = None if self.schema.nodes.floats else glorot
        width = config.gnn_width or config.width
        embed = FeatureEmbedding(self.schema.nodes, width, table_init, name="nodes")
        nodes = embed(batch.graph.nodes, node_count)
        nodes = finish_embedding(self, nodes, batch, config.node_encoders, train=train)
        nodes = GNN(config, self.schema, name="gnn")(nodes, batch, train=train)

        token = self.param("token", nn.initializers.normal(1.0), (config.width,))
        nodes = Linear(config.width, name="projection")(nodes)
        rows = jnp.concatenate([nodes, jnp.tile(token, (len(batch.graph_mask), 1))])
        rows = LayerNorm(name="input_norm")(rows)
        pattern = AttentionPattern(
            batch, self.schema, config.heads, token=True, dropout=config.attention_dropout * train
        ).with_biases(self, {}, config.pair_biases)
        layer = TransformerLayer(
            ffn_width=round(config.ffn_ratio * config.width),
            activation=nn.relu,
            dropout=config.dropout,
            activation_dropout=config.dropout,
            packed_init=glorot,
            name="layers",
        )
        rows = repeat(layer, config.layers, rows, pattern, train=train)
        rows = LayerNorm(name="final_norm")(rows)
        return States(nodes=rows[:node_count], graph=rows[node_count:])


class GNNState(NamedTuple):
    """`nodes` is the next layer's input, with the virtual node added. `total` sums those inputs."""

    nodes: Float[Array, "node dim"]
    virtual: Float[Array, "graph dim"] | None
    total: Float[Array, "node dim"] | None


class GNN(nn.Module):
    """The message-passing stack. Its last layer has no ReLU and no virtual node to update."""

    config: GraphTransConfig
    schema: Schema

    @nn.compact
    def __call__(
        self, nodes: Float[Array, "node dim"], batch: Batch, *, train: bool
    ) -> Float[Array, "node joined"]:
        config, edges, virtual = self.config, Edges(batch, self.schema.edges), None
        if config.virtual_node:
            start = self.param("virtual_node", nn.initializers.zeros, nodes.shape[-1:])
            nodes, virtual = nodes + start, jnp.tile(start, (len(batch.graph_mask), 1))
        state = GNNState(nodes, virtual, nodes if config.jumping_knowledge == "sum" else None)
        if config.gnn_layers > 1:
            layer = GNNLayer(config, name="layers")
            state = repeat(layer, config.gnn_layers - 1, state, edges, batch, train=train)
        last = _convolution(config, "last_layer", activation=False)(state.nodes, edges, train=train)
        if config.jumping_knowledge == "cat":
            return jnp.concatenate([nodes, last], axis=-1)
        return last if state.total is None else state.total + last


class GNNLayer(nn.Module):
    config: GraphTransConfig

    @nn.compact
    def __call__(self, state: GNNState, edges: Edges, batch: Batch, *, train: bool) -> GNNState:
        config, virtual, width = self.config, state.virtual, state.nodes.shape[-1]
        nodes = _convolution(config, "local", activation=True)(state.nodes, edges, train=train)
        if virtual is not None:
            update = virtual + pool(state.nodes, batch, "sum")
            for name, size in (("virtual_expand", 2 * width), ("virtual_contract", width)):
                norm = BatchNorm(name=f"{name}_norm")
                update = nn.relu(
                    norm(Linear(size, name=name)(update), batch.graph_mask, train=train)
                )
            update = dropout(self, update, config.gnn_dropout, train=train)
            virtual = virtual + update if config.gnn_residual else update
            nodes += virtual[batch.node_graph]
        return GNNState(nodes, virtual, None if state.total is None else state.total + nodes)


def _convolution(config: GraphTransConfig, name: str, *, activation: bool) -> ConvolutionLayer:
    return ConvolutionLayer(
        GINConvolution if config.gnn == "gin" else GCNConvolution,
        dropout=config.gnn_dropout,
        residual=config.gnn_residual,
        activation=activation,
        zero_edges=True,
        name=name,
    )
