"""Multi-head attention within each graph: the one function behind every dot-product model."""

import copy
import functools
from collections.abc import Callable, Sequence
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.nn.initializers import Initializer
from jaxtyping import Array, Float, Int, PRNGKeyArray

from gt_jax.batch import Batch, DenseView
from gt_jax.layers import kernels
from gt_jax.layers.basic import Linear
from gt_jax.layers.biases import PairBias, Tile
from gt_jax.schema import Schema


class AttentionPattern:
    """Who attends to whom in a batch, and with which biases. Layers share it.

    Args:
        token: The rows are the nodes and then one token a graph, as in `DenseView`.
        token_bias: The logit between a token and anything else, if not 0.
        dropout: The rate on the attention weights; 0 outside training.
    """

    def __init__(
        self,
        batch: Batch,
        schema: Schema,
        heads: int,
        *,
        token: bool = False,
        token_bias: Float[Array, "head"] | None = None,
        dropout: float = 0.0,
    ) -> None:
        self.heads, self.dropout = heads, dropout
        self.view = DenseView(batch, token=token)
        self._batch, self._schema, self._token, self._token_bias = batch, schema, token, token_bias
        self._backends = [
            kernels.choose_backend(mask.shape[1], drops=dropout > 0) for mask in self.view.masks
        ]
        self._biases: tuple[Callable[[Tile], Array], ...] = ()
        self._whole: list[kernels.Bias | None] = [None] * len(batch.groups)

    def with_biases(
        self, module: nn.Module, named: dict[str, PairBias], extra: Sequence[PairBias] = ()
    ) -> "AttentionPattern":
        """This pattern with more biases, whose weights belong to `module`.

        `named` are the model's own and `extra` those of the config. Unless attention is blockwise,
        they are evaluated here, once for all the layers that use the result.
        """
        named = named | {f"pair_bias_{index}": bias for index, bias in enumerate(extra)}
        pattern = copy.copy(self)
        pattern._biases += tuple(self._pure(module, name, bias) for name, bias in named.items())
        pattern._whole = [
            None if backend == "blockwise" else pattern.bias(group)
            for group, backend in enumerate(self._backends)
        ]
        return pattern

    def bias(self, group: int, queries: Int[Array, "query"] | None = None) -> kernels.Bias:
        """The sum of the biases and the padding mask, for some or all of a group's query slots."""
        mask = self.view.masks[group][:, None, None, :]
        if not self._biases:
            return jnp.where(mask, 0.0, kernels.MASKED)
        if queries is None:
            queries = jnp.arange(mask.shape[-1])
        tile = self._tile(group, jnp.maximum(queries - self._token, 0))
        total = functools.reduce(jnp.add, [bias(tile) for bias in self._biases])
        if self._token:
            token_bias = 0.0 if self._token_bias is None else self._token_bias[:, None, None]
            involves_token = (queries[:, None] == 0) | (jnp.arange(mask.shape[-1]) == 0)
            total = jnp.pad(total, ((0, 0), (0, 0), (0, 0), (1, 0)))
            total = jnp.where(involves_token, token_bias, total)
        return jnp.where(mask, jnp.maximum(total, kernels.MASKED), kernels.MASKED)

    def attend(
        self, packed: Float[Array, "row 3*dim"], rng: PRNGKeyArray | None
    ) -> Float[Array, "row dim"]:
        """Attention on each row's query, key and value, which lie side by side."""
        results = []
        for group, (query, key, value) in enumerate(self._split(packed)):
            group_rng = None if rng is None else jax.random.fold_in(rng, group)
            if self._backends[group] == "blockwise":
                bias = functools.partial(self.bias, group)
                result = kernels.blockwise(query, key, value, bias, self.dropout, group_rng)
            elif self._backends[group] == "cudnn":
                result = kernels.fused(query, key, value, self._whole_bias(group))
            else:
                whole = self._whole_bias(group)
                result = kernels.plain(query, key, value, whole, self.dropout, group_rng)
            results.append(result.swapaxes(1, 2).reshape(len(result), result.shape[2], -1))
        return self.view.to_flat(results)

    def weights(self, packed: Float[Array, "row 3*dim"]) -> list[Float[Array, "graph head q k"]]:
        """The attention map of each size group."""
        return [
            jax.nn.softmax(kernels.logits(query, key, self._whole_bias(group)))
            for group, (query, key, _) in enumerate(self._split(packed))
        ]

    def _whole_bias(self, group: int) -> kernels.Bias:
        whole = self._whole[group]
        return self.bias(group) if whole is None else whole

    def _split(self, packed: Float[Array, "row 3*dim"]) -> list[Float[Array, "3 g head slot c"]]:
        return [
            dense.reshape(*dense.shape[:2], 3, self.heads, -1).transpose(2, 0, 3, 1, 4)
            for dense in self.view.to_dense(packed)
        ]

    def _tile(self, group: int, queries: Int[Array, "query"]) -> Tile:
        members, graph = self._batch.groups[group], self._batch.graph
        pairs = {key: jnp.asarray(values)[:, queries] for key, values in members.pairs.items()}
        first_edge = (jnp.cumsum(graph.n_edge) - graph.n_edge)[members.graphs]
        return Tile(self.heads, pairs, graph.edges, self._schema.edges, first_edge)

    def _pure(self, module: nn.Module, name: str, bias: PairBias) -> Callable[[Tile], Array]:
        """`bias` with its weights looked up, so that plain JAX loops can call it."""
        bound, unbound = bias.clone(parent=module, name=name), bias.clone(parent=None)
        if module.is_initializing():
            bound(self._tile(0, jnp.zeros(1, jnp.int32)))
        apply: Callable[..., Any] = unbound.apply
        return functools.partial(apply, {"params": bound.variables.get("params", {})})


class SelfAttention(nn.Module):
    """Projects to queries, keys and values, attends, and projects back.

    The maps are sown as `attention`, an array for each size group.
    """

    packed_init: Initializer | None = None
    output_init: Initializer | None = None

    @nn.compact
    def __call__(
        self, rows: Float[Array, "row dim"], pattern: AttentionPattern
    ) -> Float[Array, "row dim"]:
        width = rows.shape[-1]
        packed = Linear(3 * width, kernel_init=self.packed_init, name="qkv")(rows)
        if self.is_mutable_collection("intermediates"):
            self.sow("intermediates", "attention", pattern.weights(packed))
        attended = pattern.attend(packed, self.make_rng("dropout") if pattern.dropout else None)
        return Linear(width, kernel_init=self.output_init, name="output")(attended)
