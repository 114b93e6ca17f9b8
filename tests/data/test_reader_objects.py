import jax.numpy as jnp
import jraph
import networkx as nx
import numpy as np
import pytest

from gt_jax.data.readers import from_objects
from gt_jax.errors import InputError


def graph(size=3, senders=(0, 1), receivers=(1, 2), **fields):
    return jraph.GraphsTuple(
        nodes=None,
        edges=None,
        globals=None,
        senders=np.array(senders, int),
        receivers=np.array(receivers, int),
        n_node=np.array([size]),
        n_edge=np.array([len(senders)]),
    )._replace(**fields)


def pairs(records):
    return list(
        zip(records.graphs.senders.tolist(), records.graphs.receivers.tolist(), strict=True)
    )


def test_a_batch_of_jax_arrays_equals_the_list():
    graphs = [
        graph(nodes=jnp.array([4, 5, 6]), edges=jnp.array([0.5, 1.5])),
        graph(2, [1], [0], nodes=jnp.array([7, 8]), edges=jnp.array([2.5])),
    ]
    for records in (from_objects(graphs), from_objects(jraph.batch(graphs))):
        assert pairs(records) == [(0, 1), (1, 2), (4, 3)]
        assert records.graphs.nodes.tolist() == [[4], [5], [6], [7], [8]]
        assert records.graphs.edges.tolist() == [[0.5], [1.5], [2.5]]
        assert records.graphs.n_edge.tolist() == [2, 1]
        assert list(records.places) == ["graph 0", "graph 1"]


def test_a_single_node_joins_graphs_with_edge_features():
    records = from_objects([graph(1, [], []), graph(edges=np.ones((2, 4)))])
    assert records.graphs.edges.shape == (2, 4)
    assert records.graphs.n_edge.tolist() == [0, 2]


def test_globals_never_reach_the_model_unasked():
    records = from_objects([graph(globals=np.array([[1.5, 2.5]])), graph(globals=np.ones((1, 2)))])
    assert records.graphs.globals is None
    assert records.graph_columns["globals_1"].tolist() == [2.5, 1.0]
    assert "data.features" in records.notes[0]


def test_repeated_edges_merge_and_self_loops_stay():
    network = nx.MultiGraph()
    network.add_weighted_edges_from([("a", "b", 2), ("b", "a", 7), ("b", "b", 3)])
    records = from_objects(network)
    assert pairs(records) == [(0, 1), (1, 0), (1, 1)]
    assert records.graphs.edges.tolist() == [[2.0], [2.0], [3.0]]
    assert records.notes[0].startswith("Merged 1 repeated")


def test_networkx_keeps_names_and_direction():
    records = from_objects(nx.path_graph([3, 2, 0, 5, 6], nx.DiGraph))
    names = records.node_names
    assert [names[a] + names[b] for a, b in pairs(records)] == ["32", "20", "05", "56"]


def test_an_attribute_is_a_feature_or_a_column_but_never_both():
    network = nx.Graph(y=0.5, source="survey")
    network.add_node("a", x=[1.0, 2.0], club="red", age=30.5)
    network.add_node("b", x=np.array([3.0, 4.0]), club="blue")
    records = from_objects(network)
    assert records.graphs.nodes.tolist() == [[1, 2], [3, 4]]
    assert list(records.node_columns) == ["club", "age"]
    np.testing.assert_equal(records.node_columns["age"], [30.5, np.nan])
    assert records.targets == ("y",) and records.graph_columns["y"].tolist() == [0.5]


@pytest.mark.parametrize(
    ("objects", "message"),
    [
        ([], "empty"),
        ([graph(), "CCO"], "graph 1: it is of type str"),
        (5, "type int"),
        (graph(0, [], []), "no nodes"),
        ([graph(), graph(receivers=np.array([1, 3]))], "graph 1: an edge names node 3"),
        (graph(senders=np.array([-1, 0])), "node -1"),
        (graph(n_node=np.array([2, 1]), n_edge=np.array([2, 0])), "graph 0: an edge names node 2"),
        (graph(nodes=np.ones((2, 1))), "nodes has 2 rows, but n_node adds up to 3"),
        (graph(n_edge=np.array([5])), "senders has 2 rows"),
        (graph(nodes=np.array([1, np.nan, 1])), "node 1 has a feature that is NaN"),
        (graph(nodes={"a": np.ones(3)}), "dictionary"),
        (graph(nodes=np.ones((3, 2, 2))), "shape"),
        ([graph(nodes=np.ones((3, w))) for w in (2, 1, 2)], "graph 1: it has 1 node feature"),
        ([{"edge_index": [[0], [1]], "y": y} for y in ([1], [1, 2, 3])], "3 values in y"),
    ],
)
def test_bad_graphs_are_named(objects, message):
    with pytest.raises(InputError, match=message):
        from_objects(objects)


def test_pytorch_geometric_data():
    torch = pytest.importorskip("torch")
    pyg = pytest.importorskip("torch_geometric.data")
    ends = torch.tensor([[0, 1], [1, 2]])
    items = [
        pyg.Data(torch.eye(3, requires_grad=True), ends, y=torch.tensor([[y, 2, 3.0]]), name="m")
        for y in (0.5, float("nan"))
    ]
    dataset = pyg.InMemoryDataset()
    dataset.data, dataset.slices = dataset.collate(items)
    for objects in (items, pyg.Batch.from_data_list(items), dataset):
        records = from_objects(objects)
        assert pairs(records) == [(0, 1), (1, 2), (3, 4), (4, 5)]
        assert records.targets == ("y_0", "y_1", "y_2")
        np.testing.assert_equal(records.graph_columns["y_0"], [0.5, np.nan])
        assert records.graph_columns["name"] == ["m", "m"]

    masks = dict(zip(["train_mask", "val_mask", "test_mask"], torch.eye(3).bool(), strict=True))
    sparse = torch.eye(3).bfloat16().to_sparse()
    records = from_objects(pyg.Data(sparse, ends, y=torch.tensor([2, 0, 1]), **masks))
    assert records.node_columns == {"y": ["2", "0", "1"]}
    assert [records.splits[name].tolist() for name in ("train", "valid", "test")] == [[0], [1], [2]]
    np.testing.assert_equal(records.graphs.nodes, np.eye(3))
    with pytest.raises(InputError, match="heterogeneous"):
        from_objects(pyg.HeteroData())
