import jax
import numpy as np
import pytest

import gt_jax
from gt_jax.graphs import concatenate
from gt_jax.inference.initial import initial_variables, variable_shapes
from gt_jax.inference.weights import count_parameters
from gt_jax.layers.embeddings import DegreeEncoder
from tests.toys import TINY, graph_of, random_graphs, shaken


def tiny(graphs, **settings):
    network = gt_jax.Network(gt_jax.model_config(**TINY | settings), gt_jax.schema_of(graphs))
    variables = shaken(initial_variables(network, 0))
    return lambda graphs: jax.jit(network.apply)(variables, gt_jax.make_batch(network, graphs))[:-1]


def star(leaves):
    return graph_of([(0, leaf + 1) for leaf in range(leaves)], leaves + 1)


@pytest.mark.parametrize(
    ("scale", "rows"), [("linear", [0, 1, 2, 3, 4, 7, 8, 20]), ("log", [0, 1, 2, 2, 3, 3, 4, 5])]
)
def test_degree_buckets(scale, rows):
    stars = [star(leaves) for leaves in (0, 1, 2, 3, 4, 7, 8, 500)]
    batch = gt_jax.make_batch(
        gt_jax.Network(gt_jax.model_config("gcn", node_encoders="degree"), gt_jax.Schema()), stars
    )
    tables = np.arange(rows[-1] + 1.0).reshape(1, -1, 1)
    found = DegreeEncoder(("in",), 20, scale).apply(
        {"params": {"tables": tables}}, batch, 1, train=False
    )
    assert found[np.cumsum(batch.graph.n_node)[:-1] - batch.graph.n_node[:-1], 0].tolist() == rows


def test_a_hub_does_not_size_the_table_under_a_degree_quantile():
    config = gt_jax.model_config("graphormer", degree_quantile=0.95)
    assert config.fitted(concatenate([star(300), *[star(3)] * 100])).max_degree == 3


@pytest.mark.parametrize("edges", ["path", "direct"])
def test_float_edge_features_reach_their_own_graph_only(edges):
    graphs = random_graphs(3, sizes=(5, 8), floats=True, directed=True)
    predict = tiny(graphs, edges=edges, norm="post", ffn_ratio=4)
    changed = [graphs[0], graphs[1]._replace(edges=-graphs[1].edges), graphs[2]]
    moved = np.abs(predict(changed) - predict(graphs))[:, 0] > 1e-5
    assert moved.tolist() == [False, True, False]
    np.testing.assert_allclose(predict(graphs[::-1])[::-1], predict(graphs), atol=1e-5)


def test_reverse_paths_follow_the_flow_of_information():
    (graph,) = random_graphs(1, sizes=(6, 7), directed=True)
    flipped = graph._replace(senders=graph.receivers, receivers=graph.senders)
    forward, reverse = (
        tiny([graph], edges="direct", degrees=[], reverse_paths=r) for r in (False, True)
    )
    np.testing.assert_allclose(reverse([graph]), forward([flipped]), atol=1e-5)
    assert np.abs(reverse([graph]) - forward([graph])) > 1e-4


@pytest.mark.parametrize(
    ("size", "layers", "width"),
    [("slim", 12, 80), ("small", 6, 512), ("base", 12, 768), ("large", 24, 1024)],
)
def test_sizes(size, layers, width):
    network = gt_jax.Network(gt_jax.model_config(f"graphormer-{size}"), gt_jax.Schema())
    stack = variable_shapes(network)["params"]["model"]["layers"]
    assert count_parameters(stack) == layers * (6 * width**2 + 10 * width)
