import networkx as nx
import numpy as np
import pytest

from gt_jax.data import store as stores
from gt_jax.data.store import build_store
from gt_jax.encodings.base import Encoding, encode
from gt_jax.encodings.degree import Degrees
from gt_jax.encodings.pairs import FIRST_EDGE_ID, NO_EDGE, DirectEdges, Distances, PathEdges
from gt_jax.encodings.shortest_paths import UNREACHABLE, breadth_first, floyd_warshall
from gt_jax.errors import InputError
from gt_jax.graphs import concatenate
from gt_jax.schema import Features, Schema
from tests.toys import graph_of, random_graphs

SCHEMA = Schema(Features((4, 4)), Features((3, 3)))


def table(graph, encoding, schema=None):
    values, size = encode(graph, schema or Schema(), [encoding])[encoding.key], graph.n_node[0]
    return values.reshape(size, size, *values.shape[1:]) if encoding.level == "pair" else values


@pytest.mark.parametrize("method", [floyd_warshall, breadth_first])
@pytest.mark.parametrize("directed", [False, True])
def test_ties_go_to_the_path_with_the_least_sum_of_powers(method, directed):
    adjacency = np.random.default_rng(1).random((6, 14, 14)) < (0.18 if directed else 0.1)
    adjacency = adjacency if directed else adjacency | adjacency.swapaxes(1, 2)
    for linked, distance, next_hop in zip(adjacency, *method(adjacency), strict=True):
        graph = nx.DiGraph(linked)
        for i, j in np.ndindex(linked.shape):
            if not nx.has_path(graph, i, j):
                assert (distance[i, j], next_hop[i, j]) == (UNREACHABLE, i)
                continue
            path = min(
                nx.all_shortest_paths(graph, i, j), key=lambda p: sum(2 ** int(v) for v in p)
            )
            assert (distance[i, j], next_hop[i, j]) == (len(path) - 1, path[min(1, len(path) - 1)])


def test_node_0_is_on_the_path_like_any_other():
    chain = graph_of([(3, 2), (2, 0), (0, 5), (5, 6)], 7, features=np.arange(4)[:, None])
    path = table(chain, PathEdges(5), Schema(edges=Features((4,))))
    assert path[3, 6].tolist() == [*(np.arange(4) + FIRST_EDGE_ID), NO_EDGE]
    assert path[6, 3].tolist() == [*(np.arange(4)[::-1] + FIRST_EDGE_ID), NO_EDGE]
    assert table(chain, Distances())[3].tolist() == [2, UNREACHABLE, 1, 0, UNREACHABLE, 3, 4]


@pytest.mark.parametrize("size", [1, 127, 128, 300])
def test_long_distances_do_not_wrap(size):
    chain = graph_of([(i, i + 1) for i in range(size - 1)], size)
    np.testing.assert_array_equal(table(chain, Distances())[0], np.arange(size))


def test_directions_repeats_and_self_loops():
    graph = graph_of([(0, 1), (0, 1), (1, 1), (1, 2)], 3, directed=True)
    assert table(graph, Degrees("out")).tolist() == [1, 2, 0]
    assert table(graph, Degrees("in")).tolist() == [0, 2, 1]
    assert table(graph, Distances())[[0, 1, 2], [2, 1, 0]].tolist() == [2, 0, UNREACHABLE]
    assert table(graph, Distances(reverse=True))[2, 0] == 2
    assert (table(graph, PathEdges(2))[1, 1] == NO_EDGE).all()
    assert table(graph, DirectEdges())[1].tolist() == [NO_EDGE, FIRST_EDGE_ID, FIRST_EDGE_ID]


def test_the_cache_is_reused_only_for_the_same_data_settings_and_version(monkeypatch):
    calls, original = [], stores.encode
    monkeypatch.setattr(stores, "encode", lambda *args: calls.append(1) or original(*args))
    graphs = concatenate(random_graphs(5, seed=77))

    def computed(graphs, hops):
        calls.clear()
        build_store(graphs, SCHEMA, [PathEdges(hops)])
        return bool(calls)

    assert [computed(graphs, 2), computed(graphs, 2), computed(graphs, 3)] == [True, False, True]
    assert computed(graphs._replace(edges=2 - graphs.edges), 2)
    monkeypatch.setattr(stores, "FORMAT_VERSION", stores.FORMAT_VERSION + 1)
    assert computed(graphs, 2)


def test_an_interrupted_build_goes_on_where_it_stopped(monkeypatch):
    graphs, encodings = concatenate(random_graphs(40, seed=78)), [Distances(), PathEdges(3)]
    monkeypatch.setattr(stores, "_PAIRS_IN_A_CHUNK", 100)
    monkeypatch.setattr(stores, "ordered_map", map)
    encoded = []

    def encode_until_interrupted(chunk, *args):
        if len(encoded) == 4:
            encoded.append(0)
            raise KeyboardInterrupt
        encoded.append(len(chunk.n_node))
        return encode(chunk, *args)

    monkeypatch.setattr(stores, "encode", encode_until_interrupted)
    with pytest.raises(KeyboardInterrupt):
        build_store(graphs, SCHEMA, encodings)
    store = build_store(graphs, SCHEMA, encodings)
    assert sum(encoded) == 40
    for key, values in encode(graphs, SCHEMA, encodings).items():
        np.testing.assert_array_equal(store.pair_encodings[key], values)
        assert isinstance(store.pair_encodings[key].base, np.memmap)


def test_an_encoding_of_the_wrong_shape_is_named():
    class Flat(Encoding):
        def compute(self, block):
            return np.zeros(block.count)

    with pytest.raises(InputError, match=r"Flat\(\) is a node encoding"):
        table(graph_of([], 2), Flat())
