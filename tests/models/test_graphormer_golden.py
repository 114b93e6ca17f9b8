import dataclasses
import functools

import jax
import numpy as np
import pytest

from gt_jax.encodings.pairs import (
    FIRST_EDGE_ID,
    NO_EDGE,
    DirectEdges,
    Distances,
    PathEdges,
    edge_kinds,
)
from gt_jax.encodings.shortest_paths import UNREACHABLE
from gt_jax.inference.batches import make_batch
from gt_jax.interop.graphormer import graphormer_config, graphormer_params
from gt_jax.layers.attention import AttentionPattern
from gt_jax.layers.kernels import MASKED
from gt_jax.models.network import Network
from gt_jax.schema import Features, Schema
from tests.golden_cases import Case, assert_close

OGB = Schema(Features((119, 5, 12, 12, 10, 6, 6, 2, 2)), Features((5, 6, 2)))
ZINC = Schema(Features((28,)), Features((4,)))
SCHEMAS = {
    "graphormer_v2_postln": OGB,
    "graphormer_v2_preln": ZINC,
    "graphormer_v2_single_hop": ZINC,
    "graphormer_v1": OGB,
    "graphormer_v1_zinc": ZINC,
    "graphormer_hf": OGB,
}


@functools.cache
def load(name):
    case = Case(name)
    config = graphormer_config(case.weights, case.options)
    network = Network(config, SCHEMAS[name], outputs=case.expected["pred"].shape[1])
    return case, network, make_batch(network, case.graphs)


def predict(network, batch, weights):
    params = graphormer_params(weights, network.config, network.schema)
    return network.apply({"params": params}, batch)[:-1]


@pytest.mark.parametrize("name", SCHEMAS)
def test_distances_and_paths(name):
    case, network, batch = load(name)
    config, pairs = network.config, batch.groups[0].pairs
    kinds = edge_kinds(network.schema.edges)
    kinds = kinds + 512 * np.arange(kinds.shape[1])
    if config.edges == "path":
        ids, stored, offset = (
            pairs[PathEdges(config.hops, legacy=config.legacy_paths).key],
            "path",
            3,
        )
    else:
        ids, stored, offset = pairs[DirectEdges().key], "direct", 2
    sentinels = np.arange(NO_EDGE, FIRST_EDGE_ID)[:, None].repeat(kinds.shape[1], axis=1)
    reference_rows = np.concatenate([sentinels, kinds + offset])
    for i, row in enumerate(case.rows):
        n = row["num_nodes"]
        distance = pairs[Distances().key][i, :n, :n]
        distance = np.where(distance == UNREACHABLE, 510, distance)
        np.testing.assert_array_equal(distance, case.expected[f"g{i}/distance"])
        expected = case.expected[f"g{i}/{stored}_edge_index"]
        np.testing.assert_array_equal(reference_rows[ids[i, :n, :n]], expected)


@pytest.mark.parametrize("name", SCHEMAS)
def test_attention_bias(name):
    case, network, batch = load(name)

    @jax.jit
    def bias_of_the_layers(weights):
        seen, original = [], AttentionPattern.with_biases

        def record(*args):
            seen.append(original(*args))
            return seen[-1]

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(AttentionPattern, "with_biases", record)
            predict(network, batch, weights)
        return seen[0].bias(0)

    bias = np.asarray(bias_of_the_layers(case.weights))
    for i, row in enumerate(case.rows):
        own = bias[i, :, : row["num_nodes"] + 1, : row["num_nodes"] + 1]
        assert_close(
            np.where(own == np.float32(MASKED), -np.inf, own), case.expected[f"g{i}/attn_bias"]
        )


@pytest.mark.parametrize("name", SCHEMAS)
def test_predictions_and_gradients(name):
    case, network, batch = load(name)

    def loss(weights):
        outputs = predict(network, batch, weights)
        return case.loss(outputs), outputs

    (value, outputs), gradients = jax.jit(jax.value_and_grad(loss, has_aux=True))(case.weights)
    assert_close(outputs, case.expected["pred"])
    assert_close(value, case.expected["loss"])
    case.assert_gradients(gradients)


def test_transformers_weights_without_the_collators_distance_mask():
    case, network, batch = load("graphormer_hf")
    network = network.clone(config=dataclasses.replace(network.config, mask_distance=None))
    outputs = jax.jit(functools.partial(predict, network))(batch, case.weights)
    assert_close(outputs, case.expected["pred_no_distance_mask"])
