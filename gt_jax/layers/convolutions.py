"""Graph convolutions: each node is updated from the nodes that point at it.

`s` is an edge's sender, `t` its receiver and `e` its state. Where `edge_states` is `None`, a
convolution takes the form of its first paper, which has no edge features.
"""

from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from gt_jax.layers.basic import Linear, dropout, symmetric_uniform
from gt_jax.layers.links import Edges
from gt_jax.layers.norms import NormKind, normalise

Nodes = Float[Array, "node dim"]
EdgeStates = Float[Array, "#edge #dim"]


class GCNConvolution(nn.Module):
    """`Σ w_s/√(q_s q_t) + w_t/q_t`, where `w = Linear(h)` and `q` is 1 plus the out-degree.

    With edge states it is OGB's form: `ReLU(w_s + e)` and `ReLU(w_t + root)` replace the `w`.

    Attributes:
        linear: Without it, `w = h`.
    """

    linear: bool = True

    @nn.compact
    def __call__(
        self, nodes: Nodes, edge_states: EdgeStates | None, edges: Edges, *, train: bool
    ) -> Nodes:
        width = nodes.shape[-1]
        own = Linear(width, name="linear")(nodes) if self.linear else nodes
        scale = jax.lax.rsqrt(1 + edges.out_degree)[:, None]
        if edge_states is None:
            return (edges.sum(edges.at_senders(own * scale)) + own * scale) * scale
        messages = nn.relu(edges.at_senders(own) + edge_states) * edges.at_senders(scale)
        own = nn.relu(own + self.param("root", nn.initializers.normal(1.0), (width,)))
        return (edges.sum(messages) + own * scale) * scale


class GATConvolution(nn.Module):
    """For each head, a weighted mean of `m = w_s + e` over the edges and of `m = w_t` itself.

    `w = Linear(h)`, and the weights are a softmax of `LeakyReLU(a·w_t + b·m + c)`.

    Attributes:
        linear: Without it, `w = h`.
    """

    heads: int
    negative_slope: float
    dropout: float = 0.0
    linear: bool = True

    @nn.compact
    def __call__(
        self, nodes: Nodes, edge_states: EdgeStates | None, edges: Edges, *, train: bool
    ) -> Nodes:
        width, shape = nodes.shape[-1], (self.heads, nodes.shape[-1] // self.heads)
        own = Linear(width, name="linear")(nodes).astype(jnp.float32) if self.linear else nodes
        messages = edges.at_senders(own) + (0 if edge_states is None else edge_states)
        own, messages = own.reshape(-1, *shape), messages.reshape(-1, *shape)

        init = symmetric_uniform((2 * shape[1]) ** -0.5)
        for_target, for_message = self.param("score", init, (2, *shape))
        target = (own * for_target).sum(axis=-1) + self.param("score_bias", init, (self.heads,))

        def logits(target: Array, values: Array) -> Float[Array, "row head"]:
            return nn.leaky_relu(target + (values * for_message).sum(axis=-1), self.negative_slope)

        own_logits, edge_logits = logits(target, own), logits(edges.at_receivers(target), messages)
        edge_logits = jnp.where(edges.mask[:, None], edge_logits, -jnp.inf)
        largest = jnp.maximum(own_logits, edges.max(jax.lax.stop_gradient(edge_logits)))
        largest = jax.lax.stop_gradient(largest)
        own_weights = jnp.exp(own_logits - largest)[..., None]
        edge_weights = jnp.exp(edge_logits - edges.at_receivers(largest))[..., None]
        total = own * dropout(self, own_weights, self.dropout, train=train)
        total += edges.sum(messages * dropout(self, edge_weights, self.dropout, train=train))
        return (total / (own_weights + edges.sum(edge_weights))).reshape(-1, width)


class GINConvolution(nn.Module):
    """`MLP((1 + ε) h_t + Σ h_s)`. With edge states it is GINE, and sums `ReLU(h_s + e)`.

    Attributes:
        expansion, norm: The MLP's hidden width as a multiple of its input, and the norm there.
        learn_epsilon: Without it, `ε = 0`.
    """

    expansion: int = 2
    norm: NormKind = "batch"
    learn_epsilon: bool = True

    @nn.compact
    def __call__(
        self, nodes: Nodes, edge_states: EdgeStates | None, edges: Edges, *, train: bool
    ) -> Nodes:
        width, messages = nodes.shape[-1], edges.at_senders(nodes)
        if edge_states is not None:
            messages = nn.relu(messages + edge_states)
        if self.learn_epsilon:
            nodes *= 1 + self.param("epsilon", nn.initializers.zeros, (1,))
        hidden = Linear(self.expansion * width, name="expand")(nodes + edges.sum(messages))
        hidden = normalise(self.norm, hidden, edges.node_mask, train=train, name="norm")
        return Linear(width, name="contract")(nn.relu(hidden))


class GatedConvolution(nn.Module):
    """GatedGCN. With `z = D h_t + E h_s + C e` and the gates `g = sigmoid(z)`, it returns

    `ReLU(Norm(A h_t + Σ g ⊙ B h_s / Σ g))` for the nodes and `ReLU(Norm(z))` for the edges.
    """

    norm: NormKind = "batch"

    @nn.compact
    def __call__(
        self, nodes: Nodes, edge_states: EdgeStates, edges: Edges, *, train: bool
    ) -> tuple[Nodes, EdgeStates]:
        width = nodes.shape[-1]
        # A, D, B and E are one product, in that order, so that senders need a single gather.
        own, target, sent = jnp.split(Linear(4 * width, name="nodes")(nodes), (width, 2 * width), 1)
        values, source = jnp.split(edges.at_senders(sent), 2, axis=1)
        logits = edges.at_receivers(target) + source + Linear(width, name="edges")(edge_states)
        gates = nn.sigmoid(logits)
        nodes = own + edges.sum(gates * values) / (edges.sum(gates) + 1e-6)
        return (
            nn.relu(normalise(self.norm, nodes, edges.node_mask, train=train, name="node_norm")),
            nn.relu(normalise(self.norm, logits, edges.mask, train=train, name="edge_norm")),
        )


class ConvolutionLayer(nn.Module):
    """`h + drop(ReLU(Norm(Convolution(h, e))))`, with an edge embedding of its own.

    Attributes:
        make_convolution: The class of a GCN, GAT or GIN convolution, with its settings applied.
        zero_edges: Edges without features have a state of zero, instead of none.
    """

    make_convolution: Callable[..., nn.Module]
    norm: NormKind = "batch"
    dropout: float = 0.0
    residual: bool = True
    activation: bool = True
    zero_edges: bool = False

    @nn.compact
    def __call__(self, nodes: Nodes, edges: Edges, *, train: bool) -> Nodes:
        edge_states = jnp.zeros((1, 1)) if self.zero_edges else None
        if edges.features.columns:
            edge_states = edges.embed(nodes.shape[-1], nn.initializers.glorot_uniform())
        update = self.make_convolution(name="convolution")(nodes, edge_states, edges, train=train)
        update = normalise(self.norm, update, edges.node_mask, train=train, name="norm")
        update = nn.relu(update) if self.activation else update
        update = dropout(self, update, self.dropout, train=train)
        return nodes + update if self.residual else update
