import jraph
import networkx as nx
import numpy as np
import pytest

from gt_jax.encodings.base import encode
from gt_jax.encodings.components import SameComponent
from gt_jax.encodings.laplacian import LaplacianVectors, dense_eigenvectors, sparse_eigenvectors
from gt_jax.encodings.random_walk import ReturnProbabilities, dense_returns, sparse_returns
from gt_jax.graphs import concatenate
from gt_jax.schema import Features, Schema

BENZENE = nx.cycle_graph(6)
AWKWARD = {
    "ring": nx.cycle_graph(150),
    "star": nx.star_graph(99),
    "no edges": nx.empty_graph(100),
    "many components": nx.gnm_random_graph(120, 130, seed=0),
    "directed": nx.gnm_random_graph(100, 400, seed=0, directed=True),
}


def as_graph(network):
    edges = np.array(list(network.to_directed().edges()), np.int32).reshape(-1, 2)
    sizes = np.array([len(network)]), np.array([len(edges)])
    return jraph.GraphsTuple(None, None, edges[:, 1], edges[:, 0], None, *sizes)


def computed(encoding, *networks):
    return encode(concatenate([as_graph(n) for n in networks]), Schema(), [encoding])[encoding.key]


def laplacian_of(network):
    linked = nx.to_numpy_array(network.to_undirected(), range(len(network)))
    scale = np.maximum(linked.sum(axis=1), 1) ** -0.5
    return np.eye(len(network)) - scale[:, None] * linked * scale


def assert_eigenvectors(vectors, network, values=None):
    laplacian, count = laplacian_of(network), vectors.shape[1]
    values = np.linalg.eigvalsh(laplacian)[1 : count + 1] if values is None else values
    np.testing.assert_allclose(laplacian @ vectors, vectors * values, atol=1e-6)
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(count), atol=1e-6)


def test_benzene_has_orthonormal_vectors_for_its_repeated_eigenvalues():
    assert_eigenvectors(computed(LaplacianVectors(5), BENZENE), BENZENE, [0.5, 0.5, 1.5, 1.5, 2])


def test_vectors_are_identical_when_computed_again_or_among_other_graphs():
    alone = computed(LaplacianVectors(4), BENZENE)
    np.testing.assert_array_equal(computed(LaplacianVectors(4), BENZENE), alone)
    among = computed(LaplacianVectors(4), nx.path_graph(3), nx.star_graph(5), BENZENE)
    np.testing.assert_array_equal(among[-6:], alone)


@pytest.mark.parametrize("size", [1, 2, 3])
def test_too_few_nodes_give_columns_of_zeros(size):
    vectors = computed(LaplacianVectors(8), nx.path_graph(size))
    assert vectors.shape == (size, 8)
    assert not vectors[:, size - 1 :].any()
    assert_eigenvectors(vectors[:, : size - 1], nx.path_graph(size))


def test_isolated_nodes():
    network = nx.disjoint_union(nx.path_graph(3), nx.empty_graph(2))
    assert_eigenvectors(computed(LaplacianVectors(4), network), network, [1, 1, 1, 2])


def test_a_directed_acyclic_graph_is_made_symmetric():
    dag = nx.DiGraph([(0, 1), (0, 2), (1, 3), (2, 3), (3, 4)])
    vectors = computed(LaplacianVectors(3), dag)
    np.testing.assert_array_equal(vectors, computed(LaplacianVectors(3), dag.to_undirected()))
    assert_eigenvectors(vectors, dag)


@pytest.mark.parametrize("name", AWKWARD)
def test_both_solvers_choose_the_same_signs_and_basis(name):
    adjacency = nx.to_numpy_array(AWKWARD[name]) > 0
    probes = np.random.default_rng(0).normal(size=(len(adjacency), 5))
    vectors = sparse_eigenvectors(adjacency, probes)
    np.testing.assert_allclose(vectors, dense_eigenvectors(adjacency[None], probes)[0], atol=1e-4)
    assert_eigenvectors(vectors[:, 1:], AWKWARD[name])


def test_a_large_ring_has_sine_waves_for_vectors():
    size = 3000
    vectors = computed(LaplacianVectors(4), nx.cycle_graph(size))
    share = np.abs(np.fft.rfft(vectors, axis=0)) ** 2 * 2 / size
    np.testing.assert_allclose(share[[1, 1, 2, 2], range(4)], 1, atol=1e-4)
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(4), atol=1e-5)


def test_return_probabilities_worked_by_hand():
    triangle, chain = nx.cycle_graph(3), nx.DiGraph([(0, 1), (1, 2)])
    returns = computed(ReturnProbabilities(3), triangle, nx.path_graph(3), chain, nx.empty_graph(1))
    expected = [[0, 0.5, 0.25]] * 3 + [[0, 0.5, 0], [0, 1, 0], [0, 0.5, 0]] + [[0, 0, 0]] * 4
    np.testing.assert_allclose(returns, expected)


@pytest.mark.parametrize("name", AWKWARD)
def test_both_walk_methods_agree(name):
    adjacency = nx.to_numpy_array(AWKWARD[name])[None] > 0
    np.testing.assert_allclose(sparse_returns(adjacency, 8), dense_returns(adjacency, 8), atol=1e-6)


def test_repeated_edges_count_once_self_loops_stay_and_weights_are_ignored():
    graph = as_graph(nx.MultiDiGraph([(0, 0), (0, 1), (0, 1), (0, 1), (1, 0)]))
    graph = graph._replace(edges=np.array([[9.0], [-2.0], [50.0], [0.0], [7.0]], np.float32))
    walks, vectors = ReturnProbabilities(2), LaplacianVectors(1)
    arrays = encode(graph, Schema(edges=Features(floats=1)), [walks, vectors])
    np.testing.assert_allclose(arrays[walks.key], [[0.5, 0.75], [0, 0.5]])
    assert_eigenvectors(arrays[vectors.key], nx.Graph([(0, 0), (0, 1)]))


def test_return_probabilities_stay_between_0_and_1():
    returns = computed(ReturnProbabilities(20), *(nx.star_graph(n) for n in range(1, 130, 3)))
    assert returns.min() == 0
    assert returns.max() == 1


def test_components_ignore_the_direction_of_edges():
    network = nx.DiGraph([(0, 1), (2, 1), (3, 4)])
    same = computed(SameComponent(), network, nx.empty_graph(5)).reshape(2, 5, 5)
    labels = np.array([0, 0, 0, 1, 1])
    np.testing.assert_array_equal(same, [labels[:, None] == labels, np.eye(5)])
