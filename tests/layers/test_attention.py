import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import gt_jax
from examples.resistance_bias import ResistanceBias
from gt_jax.inference.initial import initial_variables, variable_shapes
from gt_jax.layers import kernels
from gt_jax.layers.execution import Execution
from gt_jax.layers.random import drop, fast_key, kept
from tests.toys import assert_trees_close, graph_of, random_graphs, shaken


def test_blockwise_matches_plain_in_values_and_gradients_with_a_users_bias(monkeypatch):
    monkeypatch.setitem(kernels._LOGITS_IN_A_BLOCK, kernels._platform(), 300)
    graphs = random_graphs(3, sizes=(9, 14), floats=True, directed=True)
    config = gt_jax.model_config(
        "graphormer", layers=2, width=8, heads=2, pair_biases=[ResistanceBias(3)]
    )
    network = gt_jax.Network(config, gt_jax.schema_of(graphs))
    batch, variables = gt_jax.make_batch(network, graphs), shaken(initial_variables(network, 0))

    def result(attention):
        model = network.clone(execution=Execution("float32", attention, attention == "blockwise"))
        return jax.jit(jax.value_and_grad(lambda v: jnp.sin(model.apply(v, batch)[:-1]).sum()))(
            variables
        )

    plain = result("plain")
    assert np.abs(plain[1]["params"]["model"]["pair_bias_0"]["Dense_0"]["kernel"]).max() > 1e-4
    assert_trees_close(result("blockwise"), plain)


@pytest.mark.parametrize("rematerialise", [False, True])
def test_a_blockwise_model_never_holds_all_the_logits_or_biases(rematerialise):
    heads, nodes, made_with = 8, 8000, 50
    config = gt_jax.model_config("graphormer", layers=4, width=64, heads=heads)
    network = gt_jax.Network(
        config, gt_jax.Schema(), 3, "node", Execution(rematerialise=rematerialise)
    )
    small = gt_jax.make_batch(network, [graph_of([(0, 1)], made_with)])
    sizes = {made_with: nodes, len(small.node_mask): nodes + 8}
    batch = jax.tree.map(
        lambda x: jax.ShapeDtypeStruct(tuple(sizes.get(n, n) for n in x.shape), x.dtype), small
    )

    def loss(variables, batch):
        return network.apply(variables, batch, train=True, rngs={"dropout": fast_key(0)}).sum()

    compiled = jax.jit(jax.grad(loss)).lower(variable_shapes(network), batch).compile()
    assert compiled.memory_analysis().temp_size_in_bytes < heads * nodes**2  # A quarter of one.


def test_the_written_out_gradient_with_dropout_is_the_automatic_one():
    query, key, value, weights = np.random.default_rng(0).normal(size=(4, 2, 3, 5, 5)).astype("f")

    def textbook(query, key, value, bias, rate, rng):
        return drop(rng, jax.nn.softmax(query @ key.swapaxes(2, 3) / 5**0.5 + bias), rate) @ value

    def result(kernel):
        def total(*arrays):
            return (kernel(*arrays, 0.4, fast_key(3)) * weights).sum()

        return jax.jit(jax.value_and_grad(total, (0, 1, 2, 3)))(query, key, value, weights)

    assert_trees_close(result(kernels.plain), result(textbook))


def test_the_padding_for_cudnn_changes_nothing_and_a_wrong_kernel_is_caught():
    fused = functools.partial(kernels.fused, implementation="xla")
    assert kernels.disagreement(fused, slots=13) < 0.05
    assert (
        kernels.disagreement(lambda q, k, v, b: fused(q, k, v, jax.lax.stop_gradient(b)), 13) > 0.5
    )


def test_auto_chooses_by_size_and_takes_cudnn_only_once_it_has_matched(monkeypatch):
    def chosen(slots, problem, drops=False, **settings):
        monkeypatch.setattr(kernels, "cudnn_problem", lambda: problem)
        with Execution(**{"precision": "bfloat16"} | settings).applied():
            return kernels.choose_backend(slots, drops=drops)

    assert [chosen(slots, None) for slots in (30, 200, 8000)] == ["plain", "cudnn", "blockwise"]
    assert chosen(200, "it differs") == chosen(200, None, drops=True) == "plain"
    assert chosen(200, None, precision="float32") == "plain"
    with pytest.raises(gt_jax.InputError, match="cudnn, but it differs"):
        chosen(200, "it differs", attention="cudnn")


def test_hash_keys_give_independent_masks_at_the_right_rate():
    keys = [fast_key(0), fast_key(1), fast_key(0, 0), fast_key(0, 1, 0), fast_key(0, 0, 1)]
    masks = np.array(
        [kept(key, (40_000,), 0.3) for key in [*keys, *jax.random.split(keys[0])]], float
    )
    np.testing.assert_allclose(masks.mean(axis=1), 0.7, atol=0.01)
    shifted = np.concatenate([masks, np.roll(masks, 1, axis=1), np.roll(masks, 64, axis=1)])
    np.testing.assert_allclose(np.corrcoef(shifted), np.eye(len(shifted)), atol=0.025)
