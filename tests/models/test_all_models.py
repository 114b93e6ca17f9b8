"""What must hold for every model. Each is compiled for one fixed layout, which the tests share."""

import functools

import jax
import jraph
import numpy as np
import pytest

import gt_jax.models  # noqa: F401
from gt_jax.data.assembly import NO_GRAPH, assemble, assemble_labels, stack
from gt_jax.data.dataset import InputFormat
from gt_jax.data.layouts import Layout
from gt_jax.data.store import build_store
from gt_jax.graphs import concatenate
from gt_jax.inference.model import TrainedModel, load
from gt_jax.inference.saved import ModelSpec
from gt_jax.layers.execution import Execution
from gt_jax.layers.random import fast_key
from gt_jax.models.base import ModelConfig
from gt_jax.parallel import Devices
from gt_jax.schema import Features, Schema, Targets
from gt_jax.settings import from_plain
from gt_jax.tasks.task import Task
from gt_jax.training.config import TrainingConfig
from gt_jax.training.step import State, Step, Totals

# Nothing random is left on, since devices draw different numbers.
ATTENTION = {"heads": 2, "attention_dropout": 0.0}
MODELS = {
    "graphormer": ATTENTION | {"hops": 2},
    "lap-transformer": ATTENTION | {"flip_signs": False},
    "graphtrans": ATTENTION | {"gnn_layers": 1, "gnn_dropout": 0.0},
    "dwivedi-bresson": ATTENTION | {"flip_signs": False},
    "gps": ATTENTION | {"walk_steps": 4},
    "grit": ATTENTION | {"walk_steps": 4},
    "gcn": {},
    "gat": ATTENTION,
    "gin": {},
    "gatedgcn": {},
}
SCHEMA = Schema(Features((5,)), Features((3,)))
TASK = Task(Targets("regression", ("y",)))
STEPS = 200


def graph(kinds, edges, *, directed=False):
    rows = np.array(edges, np.int32).reshape(-1, 3)
    rows = rows if directed else np.concatenate([rows, rows[:, [1, 0, 2]]])
    nodes, sizes = np.array(kinds, np.int32)[:, None], np.array([[len(kinds)], [len(rows)]])
    return jraph.GraphsTuple(nodes, rows[:, 2:], rows[:, 1], rows[:, 0], None, *sizes)


# No pair has two shortest paths, between which Graphormer would choose by node number.
GRAPHS = [
    graph([0, 1, 2, 3, 4, 0], [(0, 1, 0), (1, 2, 1), (2, 0, 2), (2, 3, 0), (3, 4, 1), (3, 5, 2)]),
    graph([1, 1, 2, 0, 3], [(0, 1, 0), (2, 3, 1), (3, 4, 2)]),  # Two components.
    graph([4, 2, 2, 1], [(0, 1, 1), (1, 2, 0), (3, 1, 2), (3, 3, 0)], directed=True),
    graph([3, 0, 4], []),
    graph([2, 4], [(0, 1, 2)]),
    graph([1], []),
]
LABELS = np.array([[1.0], [-1.0], [0.5], [-0.5], [1.5], [-1.5]])
ALL = list(range(len(GRAPHS)))

ORDER = np.array([3, 5, 0, 4, 2, 1])
RENUMBERED = GRAPHS[0]._replace(
    nodes=GRAPHS[0].nodes[ORDER],
    edges=GRAPHS[0].edges[::-1],
    senders=np.argsort(ORDER)[GRAPHS[0].senders[::-1]].astype(np.int32),
    receivers=np.argsort(ORDER)[GRAPHS[0].receivers[::-1]].astype(np.int32),
)


class Subject:
    """A tiny model, trained on `GRAPHS` with the trainer's own step."""

    def __init__(self, name):
        tiny = {"name": name, "layers": 2, "width": 16, "dropout": 0.0, "head": "linear"}
        config = from_plain(ModelConfig, tiny | MODELS[name])
        self.spec = ModelSpec(config, InputFormat(SCHEMA), TASK)
        self.network = self.spec.network(Execution())
        graphs = concatenate([*GRAPHS, RENUMBERED])
        self.store = build_store(graphs, SCHEMA, config.encodings(), cache=False)
        self.layout = Layout(6, 32, 32, ((6, 7),) if config.dense else ())
        variables = jax.jit(self.network.init)(fast_key(0), self.batch(ALL))
        self.initial = State.initial(jax.device_get(variables), seed=0)
        self.steps = {count: Devices(count).map(self._step) for count in (1, 2)}
        self._forward = jax.jit(self._outputs_and_nodes)

    def batch(self, ids):
        return assemble(self.store, filled(ids), self.layout)

    def train(self, *shares, steps=1):
        """The state after some steps, with a device for each list of graphs."""
        batch = stack([self.batch(ids) for ids in shares])
        labels = stack(
            [assemble_labels(self.store, LABELS, "graph", filled(i), self.layout) for i in shares]
        )
        state = stack([self.initial] * len(shares))
        for _ in range(steps):
            state = jax.block_until_ready(self.steps[len(shares)](state, batch, labels))
        return Devices.first(state)

    @functools.cached_property
    def trained(self):
        return self.train(ALL, steps=STEPS).variables()

    def evaluate(self, batch):
        return jax.device_get(self._forward(self.trained, batch))

    def _step(self, state, batch, labels):
        step = Step(self.network, TASK, TrainingConfig(learning_rate=0.01, clip_norm=None), STEPS)
        totals = step.accumulate(state, Totals.empty(state), batch, labels)
        return step.update(state, totals, np.False_)[0]

    def _outputs_and_nodes(self, variables, batch):
        outputs, found = self.network.apply(
            variables, batch, capture_intermediates=lambda module, _: module.name == "model"
        )
        return outputs, found["intermediates"]["model"]["__call__"][0].nodes


def filled(ids):
    return np.array([*ids, *[NO_GRAPH] * (len(GRAPHS) - len(ids))])


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, atol=1e-4, rtol=1e-4, equal_nan=False)


@pytest.fixture(scope="module", params=MODELS)
def subject(request):
    return Subject(request.param)


def test_a_tiny_set_is_overfitted(subject):
    outputs, _ = subject.evaluate(subject.batch(ALL))
    assert np.square(outputs[:-1] - LABELS).mean() < 0.02 * LABELS.var()


def test_padding_and_batch_mates_have_no_effect(subject):
    outputs, nodes = subject.evaluate(subject.batch(ALL))
    ends = np.cumsum([len(graph.nodes) for graph in GRAPHS])
    for index, own_nodes in enumerate(np.split(nodes, ends)[:-1]):
        alone, alone_nodes = subject.evaluate(subject.batch([index]))
        assert_close(alone[0], outputs[index])
        assert_close(alone_nodes[: len(own_nodes)], own_nodes)
    assert_close(subject.evaluate(subject.batch(ALL[::-1]))[0][:-1], outputs[:-1][::-1])


def test_node_order_does_not_matter_given_the_encodings(subject):
    batch, rows = subject.batch([0]), np.append(ORDER, range(len(ORDER), subject.layout.nodes))
    encodings = {key: values[rows] for key, values in batch.node_encodings.items()}
    renumbered = subject.batch([len(GRAPHS)]).replace(node_encodings=encodings)
    (outputs, nodes), (new_outputs, new_nodes) = map(subject.evaluate, (batch, renumbered))
    assert_close(new_outputs[0], outputs[0])
    assert_close(new_nodes[: len(ORDER)], nodes[ORDER])


@pytest.mark.parametrize(
    "ids", [[5], [5, 5, 5], [3], [1], []], ids=["node", "nodes", "no edges", "parts", "padding"]
)
def test_awkward_batches_stay_finite(subject, ids):
    state = subject.train(ids)
    assert all(np.isfinite(x).all() for x in jax.tree.leaves(state))
    assert any(x.any() for x in jax.tree.leaves(state.first_moments)) == bool(ids)
    assert all(np.isfinite(x).all() for x in subject.evaluate(subject.batch(ids)))


@pytest.mark.parametrize("cut", [2, 6], ids=["uneven", "only padding on one"])
def test_one_device_equals_two(subject, cut):
    one, two = subject.train(ALL), subject.train(ALL[:cut], ALL[cut:])
    assert_close(two.loss, one.loss)
    jax.tree.map(assert_close, two.batch_stats, one.batch_stats)
    # After one step, Adam's first moments are a multiple of the gradient.
    expected, actual = (
        np.concatenate([x.ravel() for x in jax.tree.leaves(s.first_moments)]) for s in (one, two)
    )
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-4 * np.abs(expected).max())


def test_a_saved_model_predicts_the_same(subject, tmp_path):
    TrainedModel(subject.spec, [subject.trained]).save(tmp_path)
    loaded = load(tmp_path, devices=1)
    assert loaded.spec == subject.spec
    # Prediction pads to a layout of its own, so this also shows that the layout has no effect.
    assert_close(loaded.predict(GRAPHS).values, subject.evaluate(subject.batch(ALL))[0][:-1])
