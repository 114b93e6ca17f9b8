import json

import numpy as np
import pytest
from rdkit import Chem

from gt_jax.data.config import DataConfig, Limits
from gt_jax.data.dataset import InputFormat
from gt_jax.data.load import load_dataset
from gt_jax.data.molecules.vocabulary import SCHEMA
from gt_jax.data.stream import count_rows, stream_inputs
from gt_jax.errors import InputError
from gt_jax.graphs import concatenate
from gt_jax.schema import Features, Schema

MOLECULES = InputFormat(SCHEMA, molecules=True)
CATEGORIES = InputFormat(Schema(nodes=Features((3,))))


def test_every_row_comes_back_in_order_with_the_graphs_of_training(inputs):
    path = inputs / "bad_rows.csv"
    dataset = load_dataset(DataConfig(str(path), fingerprint_bits=8))
    chunks = list(stream_inputs(path, dataset.inputs, chunk_size=4))
    assert [row[0] for chunk in chunks for row in chunk.cells] == [f"{i:03}" for i in range(1, 27)]
    errors = [error for chunk in chunks for error in chunk.errors]
    assert np.flatnonzero(errors).tolist() == [20, 21, 22, 23]
    streamed = concatenate([chunk.graphs for chunk in chunks])
    for mine, theirs in zip(streamed, dataset.graphs, strict=True):
        np.testing.assert_array_equal(mine, theirs)
    assert count_rows(path) == 26


def test_a_header_alone_or_nothing_usable_gives_a_chunk_without_graphs(tmp_path):
    (tmp_path / "a.csv").write_text("id,smiles\n")
    for source, count in ((tmp_path / "a.csv", 0), (["bad", None], 2)):
        (chunk,) = stream_inputs(source, MOLECULES)
        assert len(chunk.cells) == sum(map(bool, chunk.errors)) == count_rows(source) == count
        assert chunk.graphs.nodes.shape == (0, 9)


def test_a_bad_feature_or_a_ragged_row_costs_only_its_row(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("smiles,t\nC,1\nCC,hot\nCCC,2,3\nCCCCCC,4\nOC,\n")
    inputs = InputFormat(Schema(SCHEMA.nodes, SCHEMA.edges, 1), molecules=True, features=("T",))
    (chunk,) = stream_inputs(path, inputs, limits=Limits(max_nodes=5))
    for error, expected in zip(chunk.errors[1:4], ["'hot'", "3 cells", "max_nodes"], strict=True):
        assert expected in error
    assert (chunk.smiles, chunk.node_order.tolist()) == (["C", "OC"], [0, 1, 0])
    np.testing.assert_array_equal(chunk.graphs.globals, [[1], [np.nan]])
    with pytest.raises(InputError, match=r"no column 'T'.*feature"):
        list(stream_inputs(["C"], inputs))


def test_an_sdf_gives_its_properties_back(tmp_path):
    molfile = "ethanol" + Chem.MolToMolBlock(Chem.MolFromSmiles("OCC"))
    (tmp_path / "a.sdf").write_text(f"{molfile}$$$$\n{molfile}> <id>\n007\n\n$$$$\n")
    (chunk,) = stream_inputs(tmp_path / "a.sdf", MOLECULES)
    assert (chunk.header, chunk.cells) == (["title", "id"], [["ethanol", ""], ["ethanol", "007"]])
    assert chunk.smiles == ["OCC", "OCC"]


def test_graph_rows_that_do_not_fit_keep_their_place(tmp_path):
    def row(name, nodes):
        return json.dumps({"name": name, "edge_index": [[], []], "node_feat": nodes})

    lines = [row("a", [0]), "{", row("c", [7]), row("d", [0] * 5), row("e", [1, 2])]
    (tmp_path / "a.jsonl").write_text("\n".join(lines))
    limits = Limits(max_nodes=4)
    chunks = list(stream_inputs(tmp_path / "a.jsonl", CATEGORIES, limits=limits, chunk_size=3))
    errors = [error for chunk in chunks for error in chunk.errors]
    assert list(map(bool, errors)) == [False, True, True, True, False]
    assert "known categories" in errors[2] and "max_nodes" in errors[3]
    assert chunks[-1].cells[-1][1] == "e"
    assert [chunk.graphs.nodes.ravel().tolist() for chunk in chunks] == [[0], [1, 2]]


def test_objects_are_streamed_in_chunks():
    graphs = [{"edge_index": [[], []], "x": [0] * count} for count in (1, 2, 3)]
    chunks = stream_inputs(graphs, CATEGORIES, chunk_size=2)
    assert [chunk.graphs.n_node.tolist() for chunk in chunks] == [[1, 2], [3]]
    assert count_rows(graphs) == 3


def test_a_model_of_other_graphs_refuses_smiles():
    with pytest.raises(InputError, match="cannot read the molecules"):
        list(stream_inputs(["C"], CATEGORIES))
