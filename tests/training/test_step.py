"""The update is that of the whole batch, however the batch is cut up or fed."""

import dataclasses
import functools
from unittest import mock

import jax
import numpy as np
import optax
import pytest

import gt_jax
from gt_jax.data.assembly import assemble, assemble_labels
from gt_jax.data.batching import TrainingPlan
from gt_jax.data.layouts import Layout
from gt_jax.data.store import build_store
from gt_jax.graphs import concatenate
from gt_jax.inference.initial import initial_variables
from gt_jax.inference.weights import flatten
from gt_jax.parallel import Devices
from gt_jax.schema import Targets
from gt_jax.tasks.task import Task
from gt_jax.training import feeds
from gt_jax.training.adversarial import adversarial_gradients
from gt_jax.training.config import Flag, TrainingConfig
from gt_jax.training.feeds import ResidentFeed, StreamingFeed
from gt_jax.training.optimizer import descent, schedule
from gt_jax.training.step import State, Step, Totals
from tests.toys import TINY, assert_trees_close, random_graphs, shaken

GRAPHS = random_graphs(19)  # A batch of 16, and a ragged one that leaves a device only padding.
TASK = Task(Targets("binary", tuple(map(str, range(128))), classes=(("0", "1"),) * 128))
_random = np.random.default_rng(0)
LABELS = np.where(
    _random.random((19, 128)) < 0.9, np.nan, _random.integers(2, size=(19, 128))
).astype("f")
NETWORK = gt_jax.Network(gt_jax.model_config(**TINY), gt_jax.schema_of(GRAPHS), 128)
CONFIG = TrainingConfig(schedule="constant", warmup=0, clip_norm=None, learning_rate=1e-4)


@functools.cache
def start():
    store = build_store(
        concatenate(GRAPHS), NETWORK.schema, NETWORK.config.encodings(), cache=False
    )
    return store, shaken(initial_variables(NETWORK, 0))


def states_after_each_step(
    devices=1, micro_batch=16, feed=StreamingFeed, labels=LABELS, together=False
):
    (store, variables), devices = start(), Devices(devices)
    options = {"batch_size": 16, "micro_batch": micro_batch, "devices": devices.count}
    plan = TrainingPlan(store, np.arange(19), **options, dense=True, epochs=1, seed=0)
    feed = feed(Step(NETWORK, TASK, CONFIG, 2), devices, store, labels)
    feed.prepare(plan.layouts)
    state = devices.replicate(State.initial(variables, 0))
    totals, steps = devices.map(Totals.empty)(state), list(plan.steps(0))
    for group in [steps] if together else [[step] for step in steps]:
        state, totals, _ = feed.run(state, totals, group, False)
        yield devices.first(state)


@functools.cache
def expected_states():
    """Plain optax on whole, unsorted batches with generous padding."""
    (store, variables), optimizer, states = start(), optax.adam(CONFIG.learning_rate), []
    params, layout = variables["params"], Layout(20, 200, 600, ((20, 13),))
    state = optimizer.init(params)

    @jax.jit
    def step(params, state, batch, labels):
        def loss(params):
            total, count = TASK.loss(NETWORK.apply({"params": params}, batch), labels)
            return total / count

        updates, state = optimizer.update(jax.grad(loss)(params), state)
        return optax.apply_updates(params, updates), state

    for ids in np.split(np.random.default_rng([0, 0]).permutation(19), [16]):
        ids = np.pad(ids, (0, 20 - len(ids)), constant_values=-1)
        labels = assemble_labels(store, LABELS, "graph", ids, layout)
        params, state = step(params, state, assemble(store, ids, layout), labels)
        states.append((params, state[0].mu))
    return states


def assert_same_update(state, params, first_moments):
    assert_trees_close(state.first_moments, first_moments, atol=2e-8)
    # Adam turns the rounding noise of a gradient that is really zero into a full step.
    moved = jax.tree.map(lambda moment: np.abs(moment) > 1e-6, first_moments)
    assert_trees_close(
        *(jax.tree.map(np.multiply, moved, p) for p in (state.params, params)), atol=1e-6
    )


@pytest.mark.parametrize(("devices", "micro_batch"), [(1, 16), (1, 3), (2, 4), (4, 16)])
def test_devices_micro_batches_and_padding_change_no_update(devices, micro_batch):
    for state, expected in zip(
        states_after_each_step(devices, micro_batch), expected_states(), strict=True
    ):
        assert_same_update(state, *expected)


def test_data_on_the_device_give_the_same_update_in_one_dispatch():
    (state,) = states_after_each_step(2, 4, ResidentFeed, together=True)
    assert state.step == 2
    assert_same_update(state, *expected_states()[1])


def test_the_average_follows_the_weights_and_is_what_is_evaluated():
    _, variables = start()
    step = Step(NETWORK, TASK, dataclasses.replace(CONFIG, averaging=0.1), 100)
    state = State.initial(variables, 0, averaged=True)._replace(step=np.int32(50))
    totals = Totals.empty(state)._replace(gradients=shaken(variables["params"]))
    after = jax.jit(step.update)(state, totals, np.array(False))[0]
    expected = jax.tree.map(lambda old, new: 0.9 * old + 0.1 * new, state.params, after.params)
    assert_trees_close(after.variables()["params"], expected, atol=1e-6)
    assert np.abs(after.params["model"]["token"] - state.params["model"]["token"]).min() > 1e-5


def test_the_host_stays_a_bounded_number_of_dispatches_ahead():
    """Too many, and XLA's CPU devices wait for each other for ever."""
    dispatches, results = feeds._Dispatches(), [mock.Mock() for _ in range(40)]
    for result in results:
        dispatches.add(result)
    assert [result.block_until_ready.called for result in results] == [True] * 24 + [False] * 16


def test_a_batch_without_any_label_leaves_the_weights_alone():
    state = next(states_after_each_step(labels=np.full_like(LABELS, np.nan)))
    assert (state.loss, state.labels) == (0, 0)
    assert_trees_close(state.params, start()[1]["params"], atol=0)


@pytest.mark.parametrize("radius", [0.0, 0.05])
def test_flag_climbs_the_loss_within_its_radius_and_averages_its_passes(radius):
    (store, variables), flag = start(), Flag(passes=3, step_size=0.1, radius=radius)
    batch = assemble(store, np.arange(2), Layout(2, 30, 90, ((2, 10),)))

    def loss(weights, stats, batch, key):  # Its gradient is the perturbation that it was given.
        return (weights * batch.perturbation).sum(), (1.0, stats)

    def mean_perturbation(passes):
        settings, weights = dataclasses.replace(flag, passes=passes), np.ones((30, 8), "f")
        return adversarial_gradients(
            settings,
            NETWORK,
            lambda p, *rest: loss(p["probe"], *rest),
            variables["params"] | {"probe": weights},
            {},
            batch,
            jax.random.key(0),
        )[2]["probe"]

    first, mean = (jax.jit(mean_perturbation, static_argnums=0)(passes) for passes in (1, 3))
    assert np.abs(first).max() <= (radius / 8**0.5 or 0.1)
    if radius:
        assert np.linalg.norm(mean, axis=1).max() <= radius
        assert mean.min() > 0
    else:
        np.testing.assert_allclose(mean, first + 0.1, atol=1e-6)


def test_frozen_layers_get_neither_gradient_nor_decay():
    params = {
        "model": {"nodes": np.ones(2), "layers": {"kernel": np.ones((3, 2))}},
        "head": np.ones(2),
    }
    config = TrainingConfig(frozen_layers=2, weight_decay=0.1)
    updates, _ = jax.jit(descent, static_argnums=0)(
        config, params, optax.scale_by_adam().init(params), params
    )
    moved = {
        name: (np.asarray(update) != 0).any(axis=-1).tolist()
        for name, update in flatten(updates).items()
    }
    assert moved == {
        "model/nodes": False,
        "model/layers/kernel": [False, False, True],
        "head": True,
    }


@pytest.mark.parametrize(
    ("kind", "rates"),
    [
        ("linear", [0.05, 1, 1, 0.8, 0.2]),
        ("cosine", [0.05, 1, 1, 0.8828, 0.2]),
        ("plateau", [0.05, 1, 1, 1, 1]),
    ],
)
def test_schedules(kind, rates):
    config = TrainingConfig(learning_rate=1.0, final_learning_rate=0.2, schedule=kind, warmup=0.2)
    np.testing.assert_allclose(
        jax.jit(schedule(config, 100))(np.array([0, 19, 20, 40, 100])), rates, atol=1e-4
    )
