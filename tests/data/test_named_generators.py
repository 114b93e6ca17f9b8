import csv

import networkx as nx
import numpy as np
import pytest
from scipy.stats import chi2_contingency

from gt_jax.data.config import DataConfig
from gt_jax.data.load import load_dataset
from gt_jax.data.named import open_named
from gt_jax.data.named.generators import COLOURS
from gt_jax.graphs import Spans


def networks(name):
    """Each graph in NetworkX, with its node features and its label or labels."""
    records = open_named(name, DataConfig()).content
    graphs = records.graphs
    whole = nx.Graph(np.stack([graphs.senders, graphs.receivers], axis=1).tolist())
    for index, (start, size) in enumerate(zip(*Spans.of(graphs.n_node), strict=True)):
        network = nx.Graph(
            (a - start, b - start) for a, b in whole.edges(range(start, start + size))
        )
        nodes = slice(start, start + size)
        labels = records.graph_columns["y"][index] if records.graph_columns else None
        yield network, graphs.nodes[nodes, 0], labels or records.node_columns["y"][nodes]


def assert_independent(values, labels):
    table = [
        [list(zip(values, labels, strict=True)).count((v, y)) for y in set(labels)]
        for v in set(values)
    ]
    assert chi2_contingency(table).pvalue > 0.01


def test_dumbbell():
    drawn = list(networks("dumbbell"))
    assert sum(label == "0" for _, _, label in drawn) == len(drawn) / 2
    for network, feature, label in drawn:
        degrees = np.array([network.degree[node] for node in range(8)])
        np.testing.assert_allclose(feature, degrees / degrees.max())
        assert nx.is_connected(network)
        assert nx.is_isomorphic(network, nx.barbell_graph(4, 0)) == (label == "0")


def test_long_range_depends_on_the_distance_alone():
    sizes, gaps, labels = [], [], []
    for network, marks, label in networks("long-range"):
        assert nx.is_connected(network) and {degree for _, degree in network.degree} == {2}
        first, second = np.flatnonzero(marks)
        hops = nx.shortest_path_length(network, first, second)
        assert hops in {"0": (6, 7, 8), "1": (12, 13, 14)}[label]
        sizes.append(len(network))
        gaps.append(min((second - first) // 4, 5))
        labels.append(label)
    assert_independent(sizes, labels)
    assert_independent(gaps, labels)


def test_ring_transfer_asks_one_node_about_a_far_one():
    sizes, colours = [], []
    for network, marks, labels in networks("ring-transfer"):
        (asking,), (marked,) = np.flatnonzero(marks == 1), np.flatnonzero(marks > 1)
        assert [node for node, label in enumerate(labels) if label] == [asking]
        assert labels[asking] == COLOURS[marks[marked] - 2]
        assert nx.shortest_path_length(network, asking, marked) >= 10
        sizes.append(len(network))
        colours.append(labels[asking])
    assert_independent(sizes, colours)


@pytest.mark.parametrize("name", ["dumbbell", "long-range", "ring-transfer"])
def test_generated_sets_repeat_and_are_split_evenly(name):
    first, second = (load_dataset(DataConfig(source=name)) for _ in range(2))
    np.testing.assert_array_equal(first.graphs.senders, second.graphs.senders)
    for split, total in (("train", 800), ("valid", 100), ("test", 100)):
        labels = first.labels[first.splits[split], 0]
        counts = np.bincount(labels[~np.isnan(labels)].astype(int))
        assert counts.sum() == total and counts.min() == counts.max()


def test_quickstart_joins_structures_and_activities():
    source = open_named("quickstart", DataConfig())
    rows = list(csv.DictReader(source.content.read_text().splitlines()))
    assert len(rows) == 1017
    assert (rows[0]["Name"], rows[0]["Act"]) == ("1520012", "5.48")
    assert source.defaults["targets"] == ("Act",)
