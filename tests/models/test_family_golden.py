import functools

import jax
import numpy as np
import pytest

from gt_jax.encodings.laplacian import LaplacianVectors
from gt_jax.encodings.random_walk import ReturnProbabilities
from gt_jax.inference.batches import make_batch
from gt_jax.layers.positions import relative_walks
from gt_jax.models.network import Network
from tests.golden_cases import Case, assert_close
from tests.golden_weights import CASES, variables_of

WITH_BATCH_NORM = [name for name in CASES if name not in ("gcn", "gat", "lap_transformer")]


@functools.cache
def load(name):
    case, (config, schema, _) = Case(name), CASES[name]
    network = Network(config, schema, outputs=case.expected["pred"].shape[1])
    batch = make_batch(network, case.graphs)
    if hasattr(config, "eigenvectors"):
        # Eigenvectors are not unique, so each case brings its own.
        vectors = np.concatenate([row["lap_pos_enc"] for row in case.rows], dtype=np.float32)
        key = LaplacianVectors(config.eigenvectors).key
        batch = batch.replace(node_encodings={key: np.pad(vectors, ((0, 1), (0, 0)))})
    return case, network, batch


@functools.cache
def run(name, train):
    """The loss, the outputs, the collections that the pass wrote, and the gradients."""
    case, network, batch = load(name)
    variables = variables_of(name, case.weights)

    def loss(params, batch):
        mutable = ["batch_stats" if train else "intermediates"]
        current = variables | {"params": params}
        outputs, written = network.apply(current, batch, train=train, mutable=mutable)
        return case.loss(outputs[:-1]), (outputs[:-1], written)

    differentiated = jax.jit(jax.value_and_grad(loss, has_aux=True))
    (value, rest), gradients = differentiated(variables["params"], batch)
    return value, *rest, gradients


def stored(name, prefix):
    """The case's arrays under `prefix`, arranged as the network's variables."""
    case = load(name)[0]
    arrays = {key: case.expected.get(prefix + key, np.nan * w) for key, w in case.weights.items()}
    return variables_of(name, arrays)


def assert_gradients(actual, expected, tolerance):
    """The tolerance is a fraction of the largest gradient entry in the case."""
    atol = tolerance * max(np.abs(leaf).max() for leaf in jax.tree.leaves(expected))

    def check(path, x, y):
        np.testing.assert_allclose(x, y, atol=atol, rtol=0, err_msg=jax.tree_util.keystr(path))

    jax.tree.map_with_path(check, actual, expected)


@pytest.mark.parametrize("name", CASES)
def test_predictions_and_gradients(name):
    case, (loss, outputs, _, gradients) = load(name)[0], run(name, False)
    assert_close(outputs, case.expected["pred"])
    assert_close(loss, case.expected["loss"])
    # GRIT's root has an unbounded slope, so the reference's own float32 gradients are this noisy.
    prefix, tolerance = ("grad64/", 1e-3) if name == "grit" else ("grad/", 1e-4)
    assert_gradients(gradients, stored(name, prefix)["params"], tolerance)


@pytest.mark.parametrize("name", WITH_BATCH_NORM)
def test_train_mode(name):
    case, (loss, outputs, written, gradients) = load(name)[0], run(name, True)
    assert_close(outputs, case.expected["train/pred"])
    assert_close(loss, case.expected["train/loss"])
    prefix, tolerance = ("train/grad64/", 1e-2) if name == "grit" else ("train/grad/", 1e-4)
    assert_gradients(gradients, stored(name, prefix)["params"], tolerance)
    jax.tree.map(assert_close, written["batch_stats"], stored(name, "train/stats/")["batch_stats"])


@pytest.mark.parametrize("name", CASES)
def test_a_new_network_has_the_weights_of_the_reference(name):
    case, network, batch = load(name)
    fresh = jax.eval_shape(network.init, jax.random.key(0), batch)
    assert jax.tree.map(np.shape, fresh) == jax.tree.map(np.shape, variables_of(name, case.weights))
    count = sum(leaf.size for leaf in jax.tree.leaves(fresh["params"]))
    assert count == case.facts.get("parameters", case.facts.get("num_parameters"))


def test_attention_maps():
    lap = run("lap_transformer", False)[2]["intermediates"]["model"]["layers"]["transformer"]
    ((maps,),), case = lap["attention"]["attention"], load("lap_transformer")[0]
    for i, row in enumerate(case.rows):
        n = row["num_nodes"]
        assert_close(np.asarray(maps)[-1, i, :, :n, :n], case.expected[f"g{i}/last_attention"])

    ((maps,),) = run("grit", False)[2]["intermediates"]["model"]["layers"]["attention"]
    case = load("grit")[0]
    for i, row in enumerate(case.rows):
        n, expected = row["num_nodes"], case.expected[f"g{i}/layer0_attention"]
        assert_close(np.asarray(maps)[0, i, :, :n, :n], expected.transpose(2, 0, 1))


def test_sparse_attention_maps_cover_the_edges_and_nothing_else():
    written = run("graph_transformer_db", False)[2]
    ((maps,),) = written["intermediates"]["model"]["layers"]["attention"]
    for i, graph in enumerate(load("graph_transformer_db")[0].graphs):
        own = np.asarray(maps)[:, i]
        linked = np.zeros(own.shape[-2:], bool)
        linked[graph.receivers, graph.senders] = True
        assert ((own > 0) == linked).all()
        assert np.abs(own.sum(axis=-1) - linked.any(axis=-1)).max() < 1e-3


def test_return_probabilities():
    case, _, batch = load("gps")
    expected = np.concatenate([case.expected[f"g{i}/rwse"] for i in range(len(case.rows))])
    assert_close(batch.node_encodings[ReturnProbabilities(20).key][:-1], expected)


def test_relative_walks():
    case = load("grit")[0]
    width = max(row["num_nodes"] for row in case.rows)
    adjacency = np.zeros((len(case.rows), width, width), bool)
    for linked, graph in zip(adjacency, case.graphs, strict=True):
        linked[graph.senders, graph.receivers] = True
    walks = np.asarray(jax.jit(relative_walks, static_argnums=1)(adjacency, 9))
    for i, row in enumerate(case.rows):
        assert_close(walks[i, : row["num_nodes"], : row["num_nodes"]], case.expected[f"g{i}/rrwp"])
