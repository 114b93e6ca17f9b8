"""A new pair bias: attention that knows the resistance distance between two nodes."""

from dataclasses import dataclass

import flax.linen as nn
import jax
import numpy as np

import gt_jax


@dataclass(frozen=True)
class Resistance(gt_jax.Encoding):
    level = "pair"

    def compute(self, block: gt_jax.GraphBlock) -> np.ndarray:  # [graph, node, node]
        links = (block.adjacency | block.adjacency.swapaxes(1, 2)).astype(float)
        laplacian = links.sum(axis=2)[:, :, None] * np.eye(block.size) - links
        inverse = np.linalg.pinv(laplacian, 1e-9, hermitian=True)
        own = np.einsum("gii->gi", inverse)
        return own[:, :, None] + own[:, None, :] - 2 * inverse


@gt_jax.register("resistance")
class ResistanceBias(gt_jax.PairBias):
    hidden: int = 16

    def encodings(self) -> tuple[gt_jax.Encoding, ...]:
        return (Resistance(),)

    @nn.compact
    def __call__(self, tile: gt_jax.Tile) -> jax.Array:  # [graph, head, query, key]
        hidden = nn.tanh(nn.Dense(self.hidden)(tile.encoding(Resistance())[..., None]))
        return nn.Dense(tile.heads)(hidden).transpose(0, 3, 1, 2)
