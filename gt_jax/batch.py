"""The padded batch that models take, and its two node layouts.

Nodes are *flat*, as in jraph: one row a node, graph after graph, then padding. Attention needs them
*dense*, `[graph, node]`, and gets that in a few size groups, so that one large graph does not make
all the others large. `True` in a mask means real data.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float, Int, Shaped

from gt_jax.errors import InputError
from gt_jax.graphs import Graphs


class Keyed(Protocol):
    @property
    def key(self) -> str: ...


def find_encoding(arrays: Mapping[str, Any], encoding: Keyed) -> Array:
    if encoding.key not in arrays:
        raise InputError(
            f"The batch has no {encoding.key}. List it in the `encodings()` of the config, bias or "
            "encoder that reads it, and make the batch for this model."
        )
    return arrays[encoding.key]


@struct.dataclass
class SizeGroup:
    """Graphs of similar size, padded to one width.

    Attributes:
        graphs: The position of each in the batch.
        nodes: The flat row of each node. Padding points at a padding row.
        pairs: The pair encodings, by key, with zeros for padding.
    """

    graphs: Int[Array, "graph"]
    nodes: Int[Array, "graph node"]
    mask: Bool[Array, "graph node"]
    pairs: Mapping[str, Shaped[Array, "graph node node ..."]]


@struct.dataclass
class Batch:
    """Graphs padded to a fixed shape, with their encodings. Labels travel beside it.

    Attributes:
        graph: A `jraph.GraphsTuple`. Its last graph is padding and owns every padding node and
            edge; empty graphs may come before it.
        node_graph: The graph of each node.
        groups: Empty for models that never go dense.
        perturbation: Added to the node embeddings, for adversarial training and attributions.
    """

    graph: Graphs
    node_graph: Int[Array, "node"]
    node_mask: Bool[Array, "node"]
    edge_mask: Bool[Array, "edge"]
    graph_mask: Bool[Array, "graph"]
    node_encodings: Mapping[str, Shaped[Array, "node ..."]]
    groups: tuple[SizeGroup, ...]
    perturbation: Float[Array, "node dim"] | None = None

    def encoding(self, encoding: Keyed) -> Shaped[Array, "node ..."]:
        """The values of a node encoding that the model asked for."""
        return jnp.asarray(find_encoding(self.node_encodings, encoding))


class DenseView:
    """Moves rows between the flat and the dense layout of a batch.

    With `token`, the flat rows are the nodes followed by one token a graph, and each graph's token
    takes position 0 of its dense row.
    """

    def __init__(self, batch: Batch, *, token: bool = False) -> None:
        nodes = len(batch.node_mask)
        self.masks: list[Bool[Array, "graph slot"]] = []
        rows = []
        for group in batch.groups:
            index, mask = jnp.asarray(group.nodes), jnp.asarray(group.mask)
            if token:
                index = jnp.concatenate([nodes + group.graphs[:, None], index], axis=1)
                mask = jnp.pad(mask, ((0, 0), (1, 0)), constant_values=True)
            rows.append(index.reshape(-1))
            self.masks.append(mask)
        self._rows = jnp.concatenate(rows)
        self._real_slots = jnp.concatenate([mask.reshape(-1) for mask in self.masks])
        self._real_rows = jnp.concatenate([batch.node_mask, *[batch.graph_mask] * token])
        slots = jnp.zeros(len(self._real_rows), jnp.int32)
        self._slots = slots.at[self._rows].set(jnp.arange(len(self._rows)))

    def to_dense(self, flat: Shaped[Array, "row ..."]) -> list[Shaped[Array, "graph slot ..."]]:
        """An array for each size group. Padding slots hold the values of a padding row."""
        slots = _permute(flat, self._rows, self._slots, self._real_rows)
        parts = jax.lax.split(slots, [mask.size for mask in self.masks])
        return [
            part.reshape(*mask.shape, *flat.shape[1:])
            for part, mask in zip(parts, self.masks, strict=True)
        ]

    def to_flat(self, dense: Sequence[Shaped[Array, "graph slot ..."]]) -> Shaped[Array, "row ..."]:
        """The inverse of `to_dense`. Padding rows get arbitrary values from `dense`."""
        slots = jnp.concatenate([x.reshape(-1, *x.shape[2:]) for x in dense])
        return _permute(slots, self._slots, self._rows, self._real_slots)


@jax.custom_vjp
def _permute(
    rows: Shaped[Array, "old ..."],
    index: Int[Array, "new"],
    inverse: Int[Array, "old"],
    real: Bool[Array, "old"],
) -> Shaped[Array, "new ..."]:
    """`rows[index]`. Each real row is taken once, so the gradient is a gather and not a scatter."""
    return jnp.asarray(rows).at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)


def _permute_backward(saved: tuple[Array, Array], gradient: Array) -> tuple[Array | None, ...]:
    inverse, real = saved
    taken = gradient.at[inverse].get(mode="promise_in_bounds", wrap_negative_indices=False)
    return jnp.where(real.reshape(-1, *[1] * (taken.ndim - 1)), taken, 0), None, None, None


_permute.defvjp(lambda *arguments: (_permute.fun(*arguments), arguments[2:]), _permute_backward)
