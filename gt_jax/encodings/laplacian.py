"""Laplacian eigenvectors, which place each node in its graph.

An eigenvector's sign, and the basis of a repeated eigenvalue, are arbitrary. Both are settled here
by fixed probe vectors: column `j` is probe `j`, projected onto its eigenspace and made orthogonal
to the columns before it. So the result does not depend on the solver's own choices.
"""

import warnings
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float
from scipy import sparse

from gt_jax.encodings.base import Encoding, GraphBlock

_MOST_DENSE_NODES = 1024
_SAME_EIGENVALUE = 1e-9
_RESIDUAL = 1e-8
_ITERATIONS = 1000
_SHIFT = 1e-6  # Makes the Laplacian invertible.


@dataclass(frozen=True)
class LaplacianVectors(Encoding):
    """Orthonormal eigenvectors of `I - D^-½ A D^-½` by rising eigenvalue, without the first.

    `A` is made symmetric, and an isolated node's row of `D^-½ A D^-½` is zero. Graphs with too few
    nodes get columns of zeros.
    """

    vectors: int = 8

    def compute(self, block: GraphBlock) -> Float[np.ndarray, "graph node vector"]:
        count = min(self.vectors + 1, block.size)
        # NumPy promises never to change the stream of its older generator.
        probes = np.random.RandomState(0).normal(size=(count, block.size)).T
        if block.size <= _MOST_DENSE_NODES or 5 * count > block.size:
            found = dense_eigenvectors(block.adjacency, probes)
        else:
            found = np.stack([sparse_eigenvectors(linked, probes) for linked in block.adjacency])
        return np.pad(found[..., 1:], ((0, 0), (0, 0), (0, self.vectors + 1 - count)))


def dense_eigenvectors(
    adjacency: Bool[np.ndarray, "graph node node"], probes: Float[np.ndarray, "node vector"]
) -> Float[np.ndarray, "graph node vector"]:
    """For small graphs, all at once."""
    linked = adjacency | adjacency.mT
    scale = np.maximum(linked.sum(axis=-1, keepdims=True), 1) ** -0.5
    values, vectors = np.linalg.eigh(np.eye(len(probes)) - scale * linked * scale.mT)
    same = np.abs(values[:, :, None] - values[:, None, : probes.shape[1]]) < _SAME_EIGENVALUE
    basis, triangle = np.linalg.qr(vectors @ (same * (vectors.mT @ probes)))
    return basis * np.copysign(1, triangle.diagonal(axis1=1, axis2=2))[:, None]


def sparse_eigenvectors(
    adjacency: Bool[np.ndarray, "node node"], probes: Float[np.ndarray, "node vector"]
) -> Float[np.ndarray, "node vector"]:
    """For a large graph. One vector at a time misses no copy of a repeated eigenvalue."""
    from scipy.sparse.linalg import lobpcg, splu

    directed = sparse.csr_array(adjacency)
    linked = (directed + directed.T).astype(float)
    scale = sparse.diags_array(np.maximum(linked.sum(axis=1), 1) ** -0.5)
    identity = sparse.eye_array(len(probes))
    laplacian = (identity - scale @ linked @ scale).tocsr()
    found, inverse = np.zeros_like(probes), None

    def refined(start: Float[np.ndarray, "node 1"], column: int) -> Float[np.ndarray, "node 1"]:
        with warnings.catch_warnings(action="ignore"):  # The caller checks the residual.
            return lobpcg(
                laplacian,
                start.copy(),
                M=inverse,
                Y=found[:, :column] if column else None,
                tol=_RESIDUAL,
                maxiter=_ITERATIONS,
                largest=False,
            )[1]

    for column, probe in enumerate(probes.T):
        vector = refined(probe[:, None], column)
        image = laplacian @ vector
        if inverse is None and np.linalg.norm(image - vector * (vector.T @ image)) > 10 * _RESIDUAL:
            # Long, thin graphs converge slowly, but they are the ones that are cheap to factorise.
            inverse = splu((laplacian + _SHIFT * identity).tocsc(), "MMD_AT_PLUS_A", 0).solve
            vector = refined(vector, column)
        found[:, column] = vector[:, 0] * np.copysign(1, probe @ vector[:, 0])
    return found
