"""From features and node encodings to the first states of nodes and edges."""

from collections.abc import Sequence
from typing import Literal

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax.nn.initializers import Initializer
from jaxtyping import Array, Float, Int, Shaped

from gt_jax.batch import Batch
from gt_jax.encodings.base import Encoding
from gt_jax.encodings.degree import Degrees, Direction
from gt_jax.layers.basic import Linear
from gt_jax.parallel import on_accelerator
from gt_jax.schema import Features
from gt_jax.settings import family, register, require_positive

_MOST_ONE_HOT_ROWS = 256


def look_up(table: Float[Array, "row dim"], ids: Int[Array, "..."]) -> Float[Array, "... dim"]:
    """`table[ids]`, for ids that are known to be in range.

    The gradient of a small table is a scatter in which most writes collide. Accelerators serialise
    those, so there it is a product with one-hot rows instead.
    """
    if on_accelerator() and len(table) <= _MOST_ONE_HOT_ROWS:
        return jnp.matmul(jax.nn.one_hot(ids, len(table)), table, precision="highest")
    ids = ids.astype(jnp.int32)
    return jnp.asarray(table).at[ids].get(mode="promise_in_bounds", wrap_negative_indices=False)


class FeatureEmbedding(nn.Module):
    """Sums a table row for each category, or projects floats. No features give one learned vector.

    Attributes:
        table_init: For each column's table. Without one, tables start from N(0, 1).
    """

    features: Features
    width: int
    table_init: Initializer | None = None

    @nn.compact
    def __call__(
        self, values: Shaped[Array, "row column"] | None, rows: int
    ) -> Float[Array, "row dim"]:
        if values is not None and self.features.floats:
            projection = Linear(self.width, kernel_init=self.table_init, exact=True, name="linear")
            return projection(values)
        sizes = self.features.vocabulary or (1,)
        init = self.table_init or nn.initializers.normal(1.0)

        def tables(key: Array) -> Float[Array, "row dim"]:
            keys = jax.random.split(key, len(sizes))
            return jnp.concatenate([init(keys[i], (n, self.width)) for i, n in enumerate(sizes)])

        table = self.param("table", tables)
        if values is None or not self.features.vocabulary:
            return jnp.broadcast_to(table, (rows, self.width))
        offsets = np.cumsum([0, *sizes[:-1]], dtype=np.int32)
        return look_up(table, values.astype(jnp.int32) + offsets).sum(axis=1)


@family
class NodeEncoder(nn.Module):
    """Turns node encodings into a vector for each node. Its fields are its config keys."""

    def encodings(self) -> tuple[Encoding, ...]:
        """The node encodings that `__call__` reads with `batch.encoding`."""
        return ()

    def __call__(self, batch: Batch, width: int, *, train: bool) -> Float[Array, "node dim"]:
        raise NotImplementedError


@register("degree")
class DegreeEncoder(NodeEncoder):
    """Graphormer's centrality encoding (equation 5): a table row for each degree.

    Attributes:
        directions: One table for each. The reference's two tables are `("out", "out")`, which on an
            undirected graph is the same as the default.
        max_degree: Larger degrees share its row.
        scale: `log` gives a row to each of 0, 1, 2-3, 4-7 and so on.
    """

    directions: tuple[Direction, ...] = ("in", "out")
    max_degree: int = 63
    scale: Literal["linear", "log"] = "linear"
    init_std: float = 0.02

    def __post_init__(self) -> None:
        require_positive(self, "max_degree")
        super().__post_init__()

    def encodings(self) -> tuple[Encoding, ...]:
        return tuple(Degrees(direction) for direction in self.directions)

    @nn.compact
    def __call__(self, batch: Batch, width: int, *, train: bool) -> Float[Array, "node dim"]:
        rows = self.max_degree.bit_length() if self.scale == "log" else self.max_degree
        shape = (len(self.directions), rows + 1, width)
        tables = self.param("tables", nn.initializers.normal(self.init_std), shape)
        total = jnp.zeros((len(batch.node_mask), width))
        for table, encoding in zip(tables, self.encodings(), strict=True):
            degree = jnp.minimum(batch.encoding(encoding), self.max_degree)
            total += look_up(table, 32 - jax.lax.clz(degree) if self.scale == "log" else degree)
        return total


def finish_embedding(
    module: nn.Module,
    nodes: Float[Array, "node dim"],
    batch: Batch,
    encoders: Sequence[NodeEncoder],
    *,
    train: bool,
) -> Float[Array, "node dim"]:
    """Adds the config's node encoders, and the batch's perturbation, to a model's own embedding.

    Every model passes its first node states through here. They are sown as `embedding`.
    """
    for index, encoder in enumerate(encoders):
        bound = encoder.clone(parent=module, name=f"node_encoder_{index}")
        nodes = nodes + bound(batch, nodes.shape[-1], train=train)
    module.sow("intermediates", "embedding", nodes)
    return nodes if batch.perturbation is None else nodes + batch.perturbation
