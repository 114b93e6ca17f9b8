import gzip
import json

import networkx as nx
import numpy as np
import pytest

from gt_jax.data.config import Limits
from gt_jax.data.readers import is_graph_source, read_graphs, stream_graphs
from gt_jax.data.readers.features import infer_schema
from gt_jax.data.readers.matrices import read_matrix
from gt_jax.errors import InputError
from gt_jax.schema import Features, Schema

OGB = {
    "raw/num-node-list.csv": "3\n1\n2\n",
    "raw/num-edge-list.csv": "2\n0\n1\n",
    "raw/edge.csv": "0,1\n1,2\n1,0\n",
    "raw/edge-feat.csv": "1\n2\n1\n",
    "raw/node-feat.csv": "0\n1\n2\n3\n4\n5\n",
    "raw/graph-label.csv": "1,,\n,,0\n0,1,1\n",
    "split/mine/train.csv": "2\n0\n",
    "split/mine/test.csv": "1\n",
}
TU = {
    "T_A.txt": "2, 4\n4, 2\n1, 3\n3, 1\n",
    "T_graph_indicator.txt": "1\n2\n1\n2\n",
    "T_graph_labels.txt": "-1\n1\n",
    "T_node_labels.txt": "0\n1\n1\n0\n",
    "T_edge_labels.txt": "5\n5\n6\n6\n",
}
TABLES = {
    "nodes.csv": "node_id,label,feat_0\nb,yes,0.5\na,no,1.5\nc,,2\n",
    "edges.csv": "source,target,weight\na,b,2.5\nb,c,\n",
}
ROW = {"edge_index": [[0, 1], [1, 0]], "node_feat": [[1], [2]], "num_nodes": 2, "y": [0.5]}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return folder


def read(path):
    assert is_graph_source(path)
    return read_graphs(path, Limits())


def pairs(records):
    return list(
        zip(records.graphs.senders.tolist(), records.graphs.receivers.tolist(), strict=True)
    )


def test_ogb_folder(tmp_path):
    records = read(write(tmp_path, OGB | {"mapping/atom_types.csv": "id,type\n0,C\n27,P\n"}))
    assert pairs(records) == [(0, 1), (1, 0), (1, 2), (2, 1), (5, 4), (4, 5)]
    assert records.graphs.edges.ravel().tolist() == [1, 1, 2, 2, 1, 1]
    assert records.graphs.n_edge.tolist() == [4, 0, 2]
    assert records.schema == Schema(Features((28,)), Features((3,)))
    np.testing.assert_equal(records.graph_columns["y_1"], [np.nan, np.nan, 1])
    assert [rows.tolist() for rows in records.splits.values()] == [[2, 0], [], [1]]


def test_a_blank_line_is_a_missing_label(tmp_path):
    records = read(write(tmp_path, OGB | {"raw/graph-label.csv": '\n2.5\n""\n\n'}))
    np.testing.assert_equal(records.graph_columns["y"], [np.nan, 2.5, np.nan])


def test_a_folder_streams_in_order(tmp_path):
    first, second = stream_graphs(write(tmp_path, OGB), Limits(), 2)
    assert first.graphs.n_node.tolist() == [3, 1]
    assert pairs(second) == [(1, 0), (0, 1)]
    assert second.graph_columns["y_0"].tolist() == [0] and second.places[0].endswith("graph 2")


def test_tu_folder_with_interleaved_graphs(tmp_path):
    records = read(write(tmp_path, TU))
    assert pairs(records) == [(0, 1), (1, 0), (2, 3), (3, 2)]
    assert records.graphs.nodes.ravel().tolist() == [0, 1, 1, 0]
    assert records.graphs.edges.ravel().tolist() == [6, 6, 5, 5]
    assert records.graph_columns == {"label": ["-1", "1"]}


def test_tu_labels_join_attributes_one_hot(tmp_path):
    records = read(write(tmp_path, TU | {"T_node_attributes.txt": "0.5\n1.5\n2.5\n3.5\n"}))
    assert records.graphs.nodes.tolist() == [[0.5, 1, 0], [2.5, 0, 1], [1.5, 0, 1], [3.5, 1, 0]]


@pytest.mark.parametrize(
    "edges",
    [TABLES["edges.csv"], "My edges\n\nSOURCE; TARGET; Weight\r\na ;b;2,5\r\n;;\r\nb;c;n/a\r\n"],
)
def test_node_tables(tmp_path, edges):
    records = read(write(tmp_path, TABLES | {"edges.csv": edges, "features.csv": "1\n2\n3\n"}))
    assert pairs(records) == [(1, 0), (0, 1), (0, 2), (2, 0)]
    assert records.graphs.edges.ravel().tolist() == [2.5, 2.5, 1, 1]
    assert records.graphs.nodes.tolist() == [[0.5, 1], [1.5, 2], [2, 3]]
    assert records.node_columns == {"label": ["yes", "no", ""]}
    assert records.node_names == ["b", "a", "c"] and records.targets == ("label",)


def test_whole_numbers_with_a_point_name_the_same_node(tmp_path):
    files = {"nodes.csv": "id\n1\n2.0\nTotal\n", "edges.csv": "source,target\n1.0,2\n"}
    records = read(write(tmp_path, files))
    assert pairs(records) == [(0, 1), (1, 0)]
    assert records.notes == ["Nodes with no edge: 'Total'."]


def test_a_type_column_directs_edges(tmp_path):
    edges = "Source,Target,Type\na,b,Directed\nb,c,Undirected\n"
    assert pairs(read(write(tmp_path, TABLES | {"edges.csv": edges}))) == [(1, 0), (0, 2), (2, 0)]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"notes.txt": "x"}, "not a folder of graphs"),
        (OGB | {"raw/edge.csv": "0,1\n1,3\n1,0\n"}, "row 2 names node 3, but graph 0 has 3"),
        (OGB | {"raw/node-feat.csv": "0\n1\n"}, "has 2 rows, but .* call for 6"),
        (OGB | {"raw/edge-feat.csv": "1\nx\n1\n"}, "line 2 holds 'x'"),
        (OGB | {"raw/edge.csv": "0,1\n1\n1,0\n"}, "line 2 has 1 values"),
        (OGB | {"raw/edge.csv": "0,1\n1,1.5\n1,0\n"}, "row 2 holds 1.5"),
        (OGB | {"raw/edge-feat.csv": "1\nnan\n1\n"}, "row 2 has a missing"),
        (OGB | {"split/mine/test.csv": "3\n"}, "lists row 3"),
        (TU | {"T_A.txt": "1, 2\n"}, "not two nodes of one graph"),
        (TU | {"T_A.txt": "0, 2\n"}, "from 1 to 4"),
        (TU | {"T_graph_indicator.txt": "1\n3\n1\n3\n"}, "no gap"),
        (TABLES | {"edges.csv": "source,target\na,z\n"}, "line 2 names the node 'z'"),
        (TABLES | {"edges.csv": "one,two\na,b\n"}, "no column 'source'"),
        (TABLES | {"edges.csv": "source,target,weight\na,b,heavy\n"}, "line 2: 'heavy'"),
        (TABLES | {"nodes.csv": "id,label\na,1\nb,1\na,2\n"}, "line 4 repeats the node 'a'"),
        (TABLES | {"nodes.csv": "id,x_0\na,1\nb,\nc,2\n"}, "line 3 has no value"),
    ],
)
def test_bad_folders_are_named(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        read(write(tmp_path, files))


@pytest.mark.parametrize(("separator", "end"), [(",", "\n"), (", ", "\r\n"), (";", "\r")])
def test_integers_of_every_length_survive_several_blocks(tmp_path, separator, end):
    random = np.random.default_rng(0)
    matrix = random.integers(0, 10 ** random.integers(1, 10, (20_000, 4)))
    text = end.join(separator.join(map(str, row)) for row in matrix.tolist())
    (tmp_path / "m.csv.gz").write_bytes(gzip.compress(text.encode(), 1))
    found = read_matrix(tmp_path / "m.csv.gz", Limits())
    assert found.dtype.kind == "i"
    np.testing.assert_array_equal(found, matrix)


BAD_ROWS = [
    ('{"edge_index": [[0], [1', "not JSON"),
    ("7", "not a JSON object"),
    ('{"nodes": 2}', "no edge_index"),
    (json.dumps(ROW | {"edge_index": [[0], [2]]}), "names node 2"),
    (json.dumps(ROW | {"edge_index": [[0, 1], [1]]}), "differ in length"),
    (json.dumps(ROW | {"edge_index": [[0.5], [1]]}), "whole numbers"),
    (json.dumps(ROW | {"num_nodes": 3}), "3 nodes but 2 rows"),
    (json.dumps(ROW | {"node_feat": [[1], [None]]}), "only numbers"),
    (json.dumps(ROW | {"node_feat": [[1, 1], [2, 2]]}), "2 node feature columns"),
    (json.dumps(ROW | {"node_feat": None, "num_nodes": 10**9}), "max_nodes"),
    ('{"edge_index": ' + "[" * 100_000, "nested too deeply"),
]


@pytest.mark.parametrize(("line", "reason"), BAD_ROWS, ids=[reason for _, reason in BAD_ROWS])
def test_a_bad_json_line_is_refused_and_the_rest_is_read(tmp_path, line, reason):
    good = json.dumps(ROW | {"id": "007"})
    path = write(tmp_path, {"g.jsonl": f"{good}\n\n{line}\n{good}"}) / "g.jsonl"
    records = read(path)
    assert records.graph_columns["id"] == ["007", "007"]
    assert records.refused_rows == [1] and records.refused[0].place.endswith("line 3")
    assert reason in records.refused[0].reason
    chunks = [(len(part.places), part.refused_rows) for part in stream_graphs(path, Limits(), 1)]
    assert chunks == [(1, []), (0, [0]), (1, [])]


def test_json_lines_are_not_read_ahead(tmp_path):
    path = write(tmp_path, {"g.jsonl": json.dumps(ROW) + "\n" + "x" * 500}) / "g.jsonl"
    chunks = stream_graphs(path, Limits(max_line_bytes=200), 1)
    assert pairs(next(chunks)) == [(0, 1), (1, 0)]
    with pytest.raises(InputError, match="max_line_bytes"):
        next(chunks)


def test_json_numbers_in_quotation_marks(tmp_path):
    row = {"edge_index": [["0"], ["1"]], "x": ["3", "4"], "edge_attr": ["0.5"], "num_nodes": "2"}
    graphs = read(write(tmp_path, {"g.jsonl": json.dumps(row)}) / "g.jsonl").graphs
    assert infer_schema(graphs) == Schema(Features((5,)), Features(floats=1))


def test_missing_json_labels(tmp_path):
    labels = [[1, None, 0.5], None, [0, float("nan"), 2]]
    text = "\n".join(json.dumps(ROW | {"y": y}) for y in labels)
    records = read(write(tmp_path, {"g.jsonl": text}) / "g.jsonl")
    np.testing.assert_equal(records.graph_columns["y_2"], [0.5, np.nan, 2])
    assert np.isnan(records.graph_columns["y_1"]).all()


def test_a_folder_of_gml_and_graphml_files(tmp_path):
    for name, save, vector in (("a.gml", nx.write_gml, list), ("b.graphml", nx.write_graphml, str)):
        network = nx.Graph(kind=name)
        network.add_nodes_from([(0, {"x": vector([1.5, 2])}), (1, {"x": vector([3, 4.5])})])
        network.add_edge(0, 1, weight=2)
        save(network, tmp_path / name)
    records = read(tmp_path)
    assert records.graphs.nodes.tolist() == [[1.5, 2], [3, 4.5]] * 2
    assert records.graphs.edges.tolist() == [[2.0]] * 4
    assert records.graph_columns == {"kind": ["a.gml", "b.graphml"]}


def test_gml_with_unannounced_repeats(tmp_path):
    edge = "edge [ source 1 target 2 ]"
    text = f'Creator "graph [" graph [ directed 1 node [ id 1 x 0.5 ] node [ id 2 ] {edge} {edge} ]'
    records = read(write(tmp_path, {"g.gml": text}) / "g.gml")
    assert pairs(records) == [(0, 1)] and records.graphs.nodes is None


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("g.graphml", '<!DOCTYPE g [<!ENTITY a "b">]><graphml>&a;</graphml>', "entity 'a'"),
        ("g.graphml", "<graphml><graph>", "line 1"),
        ("g.graphml", "<html/>", "no GraphML graph"),
        ("g.graphml", '<graphml><graph><edge source="a" target="b"/></graph></graphml>', "unknown"),
        ("g.gml", "graph [ node [ id 1 ]", "Cannot read"),
        ("g.gml", "graph [ node 5 ]", "Cannot read"),
        ("g.gml", "graph [ ]", "no nodes"),
        ("g.json", json.dumps([ROW], indent=1), "one JSON document"),
        ("g.jsonl", "\n\n", "no graph"),
    ],
)
def test_bad_files_are_named(tmp_path, name, text, message):
    with pytest.raises(InputError, match=message):
        read(write(tmp_path, {name: text}) / name)


@pytest.mark.parametrize(
    ("path", "graphs", "nodes", "edges"),
    [
        ("zinc12k/graphs", 12_000, 277_864, 597_970),
        ("tu/MUTAG", 188, 3371, 7442),
        ("tu/IMDB-BINARY", 1000, 19_773, 2 * 96_531),
        ("cora", 1, 2708, 2 * 5278),
        ("graph_files/karate.gml", 1, 34, 2 * 78),
        ("graph_files/lesmiserables.gml", 1, 77, 2 * 254),
        ("graph_files/word_adjacencies.gml", 1, 112, 2 * 425),
        ("graph_files/polblogs.gml", 1, 1490, 19_025),
        ("graph_files/airlines.graphml", 1, 235, 2 * 1297),
    ],
)
def test_real_sizes(real_data, path, graphs, nodes, edges):
    found = read(real_data / path).graphs
    assert (len(found.n_node), found.n_node.sum(), len(found.senders)) == (graphs, nodes, edges)


def test_real_schemas(real_data):
    assert read(real_data / "zinc12k/graphs").schema == Schema(Features((28,)), Features((4,)))
    assert infer_schema(read(real_data / "cora").graphs) == Schema(Features(floats=1433))


def test_ogb_reads_the_same_graphs(real_data):
    oracle = pytest.importorskip("ogb.io.read_graph_raw")
    folder = real_data / "ogb/ogbg_molfreesolv"
    expected = oracle.read_csv_graph_raw(str(folder / "raw"), add_inverse_edge=True)
    chunks = list(stream_graphs(folder, Limits(), 1))
    assert chunks[0].molecules and chunks[0].targets == ("expt",)
    for records, graph in zip(chunks, expected, strict=True):
        ours = records.graphs
        np.testing.assert_array_equal([ours.senders, ours.receivers], graph["edge_index"])
        np.testing.assert_array_equal(ours.nodes, graph["node_feat"])
        np.testing.assert_array_equal(ours.edges, graph["edge_feat"])
