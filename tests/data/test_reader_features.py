import jraph
import numpy as np
import pytest

from gt_jax.data.readers.features import conform, infer_schema
from gt_jax.errors import InputError
from gt_jax.schema import Features, Schema


def edgeless(nodes, n_node):
    none = np.zeros(0, np.int32)
    n_node = np.array(n_node)
    return jraph.GraphsTuple(np.asarray(nodes), None, none, none, None, n_node, 0 * n_node)


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        ([[0, 4], [2, 1]], Features(vocabulary=(3, 5))),
        ([[0.0, 4.0], [2.0, 1.0]], Features(floats=2)),
        ([[0, -1], [2, 1]], Features(floats=2)),
        ([[0], [5_000_000]], Features(floats=1)),
        (np.eye(2, 100, dtype=int), Features(floats=100)),
        (np.full((2, 100), 2), Features(vocabulary=(3,) * 100)),
    ],
)
def test_categories_and_floats_are_told_apart(nodes, expected):
    assert infer_schema(edgeless(nodes, [2])) == Schema(nodes=expected)


@pytest.mark.parametrize(
    ("dtype", "features"),
    [(np.int32, Features((2,))), (np.uint8, Features((2,))), (np.float32, Features(floats=1))],
)
def test_fitting_features_are_not_copied(dtype, features):
    graphs = edgeless(np.ones((2, 1), dtype), [2])
    fitted, errors = conform(graphs, Schema(features), ["a"])
    assert fitted.nodes is graphs.nodes
    assert errors == [""]


@pytest.mark.parametrize("bad", [3, -1, 1.5, np.nan, 2**40])
def test_only_the_graph_with_an_unknown_category_is_blamed(bad):
    graphs = edgeless([[0], [2], [1], [bad], [2]], [2, 2, 1])
    fitted, errors = conform(graphs, Schema(Features((3,))), "abc")
    assert [bool(error) for error in errors] == [False, True, False]
    assert errors[1].startswith("node 1 has") and errors[1].endswith("0 to 2")
    assert fitted.nodes.dtype == np.int32
    assert fitted.nodes.ravel().tolist() == [0, 2, 1, 0, 2]


def test_a_float_too_large_for_float32_is_reported():
    fitted, errors = conform(edgeless([[1.0], [1e300]], [1, 1]), Schema(Features(floats=1)), "ab")
    assert errors[0] == "" and "finite" in errors[1]
    assert fitted.nodes.dtype == np.float32 and np.isfinite(fitted.nodes).all()


def test_edgeless_graphs_take_any_edge_features():
    fitted, _ = conform(edgeless([[0]], [1]), Schema(Features((1,)), Features(floats=3)), "a")
    assert fitted.edges.shape == (0, 3) and fitted.edges.dtype == np.float32


def test_another_number_of_columns_stops():
    with pytest.raises(InputError, match=r"x\.jsonl has 1 node feature columns where 2"):
        conform(edgeless([[0]], [1]), Schema(Features((2, 2))), ["x.jsonl"])
