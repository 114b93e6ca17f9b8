"""Positional and structural encoders: Laplacian vectors and random walks."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from gt_jax.batch import Batch
from gt_jax.encodings.base import Encoding
from gt_jax.encodings.laplacian import LaplacianVectors
from gt_jax.encodings.random_walk import ReturnProbabilities
from gt_jax.layers.basic import Linear
from gt_jax.layers.embeddings import NodeEncoder
from gt_jax.layers.norms import BatchNorm
from gt_jax.settings import register, require_positive


@register("laplacian")
class LaplacianEncoder(NodeEncoder):
    """A linear map of the first Laplacian eigenvectors.

    Attributes:
        flip_signs: In training, give each vector of each graph a random sign at every step, since
            an eigenvector's sign means nothing.
    """

    vectors: int = 8
    flip_signs: bool = True

    def __post_init__(self) -> None:
        require_positive(self, "vectors")
        super().__post_init__()

    def encodings(self) -> tuple[Encoding, ...]:
        return (LaplacianVectors(self.vectors),)

    @nn.compact
    def __call__(self, batch: Batch, width: int, *, train: bool) -> Float[Array, "node dim"]:
        vectors = batch.encoding(LaplacianVectors(self.vectors))
        if train and self.flip_signs:
            shape = (len(batch.graph_mask), self.vectors)
            flipped = jax.random.bernoulli(self.make_rng("dropout"), shape=shape)
            vectors = jnp.where(flipped[batch.node_graph], -vectors, vectors)
        return Linear(width, exact=True, name="linear")(vectors)


@register("random-walk")
class RandomWalkEncoder(NodeEncoder):
    """GraphGPS's RWSE: BatchNorm and a linear map of the return probabilities of 1 to `steps`."""

    steps: int = 20

    def __post_init__(self) -> None:
        require_positive(self, "steps")
        super().__post_init__()

    def encodings(self) -> tuple[Encoding, ...]:
        return (ReturnProbabilities(self.steps),)

    @nn.compact
    def __call__(self, batch: Batch, width: int, *, train: bool) -> Float[Array, "node dim"]:
        returns = batch.encoding(ReturnProbabilities(self.steps))
        returns = BatchNorm(name="norm")(returns, batch.node_mask, train=train)
        return Linear(width, exact=True, name="linear")(returns)


def relative_walks(
    adjacency: Bool[Array, "graph node node"], steps: int
) -> Float[Array, "graph node node step"]:
    """GRIT's RRWP: `I, R, …, R^(steps-1)`, with `R` as in `ReturnProbabilities`.

    They are too large to store for a data set, so they are computed on the device.
    """
    transition = adjacency / jnp.maximum(adjacency.sum(axis=-1, keepdims=True), 1)

    def step(walks: Array, _: None) -> tuple[Array, Array]:
        return jnp.minimum(jnp.matmul(walks, transition, precision="highest"), 1), walks

    identity = jnp.broadcast_to(jnp.eye(adjacency.shape[-1]), adjacency.shape)
    return jnp.moveaxis(jax.lax.scan(step, identity, length=steps)[1], 0, -1)
