import base64
import csv
import json
from xml.etree import ElementTree

import jax
import networkx
import numpy as np
import pytest
from scipy import special

import gt_jax
from gt_jax.cli.main import main
from gt_jax.config import build_config
from gt_jax.data.load import load_dataset
from gt_jax.graphs import select
from gt_jax.inference import explain
from gt_jax.inference.initial import variable_shapes
from gt_jax.inference.model import TrainedModel
from gt_jax.preparation import resolve

TINY = {"model.layers": 2, "model.width": 8}


def random_model(data, labels, name, members=1, **settings):
    config = build_config({}, model=name, overrides=TINY | settings)
    config, _, spec = resolve(config, load_dataset(config.data, data, labels, None))
    shapes, random = variable_shapes(spec.network(config.execution)), np.random.default_rng(0)

    def draw(path, leaf):
        values = random.normal(0, 0.4, leaf.shape) + 2 * (path[-1].key == "variance")
        return values.astype(np.float32)

    variables = [jax.tree.map_with_path(draw, shapes) for _ in range(members)]
    return TrainedModel(spec, variables, devices=1)


@pytest.fixture(scope="module")
def ensemble(hostile):
    labels = {"a": np.arange(12) + 0.5, hostile: 100 * np.arange(12) + 0.5}
    smiles = ["C" * n for n in range(1, 13)]
    return random_model(smiles, labels, "graphormer", members=2, **{"model.heads": 2})


def test_attributions_add_up_to_the_change_in_the_ensembles_prediction(ensemble, hostile):
    smiles = ["OC(=O)c1ccccc1Cl", "C1CC", "C"]
    acid, bad, methane = ensemble.explain(smiles, target=hostile)
    expected = ensemble.predict(smiles).values[:, 1]
    assert [acid.prediction, methane.prediction] == pytest.approx(expected[[0, 2]], rel=1e-4)
    assert acid.output == pytest.approx(acid.prediction, rel=1e-4)
    assert abs(acid.output - acid.reference) > 1
    assert acid.attributions.sum() == pytest.approx(acid.output - acid.reference, rel=0.01)
    assert "ring that is not closed" in bad.error and bad.adjacency.shape == (0, 0)
    assert methane.attributions.tolist() == [0]


def test_arrays_follow_the_users_atom_order_without_compiling_again(ensemble):
    one, other = ensemble.explain(["OCC(N)F", "FC(N)CO"], target="a")
    order = np.array([4, 3, 1, 2, 0])
    assert np.argwhere(np.triu(one.adjacency)).tolist() == [[0, 1], [1, 2], [2, 3], [2, 4]]
    np.testing.assert_array_equal(one.adjacency, other.adjacency[order[:, None], order])
    np.testing.assert_allclose(one.attributions, other.attributions[order], rtol=1e-5)
    slots = np.append(order, 5)
    assert one.attention.shape == (2, 2, 6, 6)
    np.testing.assert_allclose(one.attention, other.attention[..., slots[:, None], slots])
    np.testing.assert_allclose(one.attention.sum(axis=-1), 1, rtol=1e-5)

    compiled = explain._slopes._cache_size()
    ensemble.explain(["C" * 17 + "O", "C" * 63 + "O"], target="a")
    assert explain._slopes._cache_size() == compiled


def test_the_choice_of_target_and_node_is_checked(ensemble):
    for options, message in [
        ({}, "Say which to explain with --target"),
        ({"target": "A"}, "Did you mean 'a'"),
        ({"target": "a", "node": 0}, "Leave out --node"),
    ]:
        with pytest.raises(gt_jax.InputError, match=message):
            ensemble.explain(["CCO"], **options)


def test_the_command_draws_rows_and_keeps_names_as_text(ensemble, hostile, tmp_path, read_page):
    table, out = tmp_path / "in.csv", tmp_path / "out.html"
    rows = [("smiles", hostile + "!"), ("OCC", hostile + "?"), ("C1CC", "bad"), ("CCN", "third")]
    with table.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    ensemble.save(tmp_path / "model")
    options = ["--out", str(out), "--target", hostile, "--rows", "2"]
    with pytest.raises(SystemExit, match="0"):
        main(["explain", str(tmp_path / "model"), str(table), *options])
    page = read_page(out)
    assert f"{hostile}!: {hostile}?" in page.text and f"Row 1: {hostile} =" in page.text
    assert "Not explained: it has a ring that is not closed" in page.text
    assert "has 3 rows; these are the first 2" in page.text and "third" not in page.text

    maps, (found,) = json.loads(page.scripts[0]), ensemble.explain(["OCC"], target=hostile)
    levels = np.frombuffer(base64.b64decode(maps["weights"]), np.uint8).reshape(2, 3, 4, 4)
    shown = levels / 255 * np.reshape(maps["peaks"], (2, 3, 1, 1))
    np.testing.assert_allclose(shown[:, 1:], found.attention, atol=0.005)


def test_a_named_node_of_a_gnn_depends_on_its_neighbourhood_alone(hostile, tmp_path, read_page):
    def path(names):
        graph = networkx.path_graph(names)
        values = {name: [0.5 + i, -0.25 * i**2] for i, name in enumerate(names)}
        networkx.set_node_attributes(graph, values, "x")
        return graph

    graphs = [path([hostile, "<b>\x01", "c", "d", "e", "f"]), path(list("uvwxyz"))]
    model = random_model(graphs * 5, [np.array(list("pqrpqr"))] * 10, "gcn")
    found, other = model.explain(graphs, node=hostile)
    chances = model.predict(graphs).values[0]
    assert (found.node, found.label, found.attention) == (0, "pqr"[chances.argmax()], None)
    assert found.output == pytest.approx(special.logit(chances.max()), abs=1e-4)
    assert (found.attributions != 0).tolist() == [True] * 3 + [False] * 3
    assert "it has no node" in other.error
    with pytest.raises(gt_jax.InputError, match="--node"):
        model.explain(graphs)

    assert gt_jax.write_explanations(tmp_path / "e.html", model, graphs, node=hostile) == (2, 1)
    page = read_page(tmp_path / "e.html")
    assert json.loads(page.scripts[0])["names"][0] == hostile
    assert "Adjacency" in page.text and "Attention" not in page.text
    picture = ElementTree.fromstring(base64.b64decode(page.images[0]["src"].partition(",")[2]))
    assert "<b>" in picture.itertext()


def test_the_marked_nodes_of_long_range_get_the_largest_attributions(tmp_path):
    model = {"name": "graphormer", "layers": 2, "width": 32, "heads": 4, "edges": "none"}
    config = {"model": model | {"dropout": 0, "attention_dropout": 0}, "report": False}
    run = gt_jax.train(config, data="long-range", epochs=16, devices=1, out=tmp_path)
    dataset = load_dataset(run.config.data)
    unseen = dataset.splits["test"][:10]
    graphs = [select(dataset.graphs, np.array([row])) for row in unseen]
    found = run.model.explain(graphs)
    assert [one.prediction > 0.5 for one in found] == (dataset.labels[unseen, 0] == 1).tolist()
    for graph, one in zip(graphs, found, strict=True):
        assert set(np.argsort(-np.abs(one.attributions))[:2]) == set(np.flatnonzero(graph.nodes))
