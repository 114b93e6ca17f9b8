import jax
import jax.numpy as jnp
import jraph
import numpy as np
import pytest

from gt_jax.data.assembly import assemble
from gt_jax.data.batching import InferencePlan, TrainingPlan
from gt_jax.data.layouts import Layout
from gt_jax.data.store import build_store
from gt_jax.encodings.degree import Degrees
from gt_jax.encodings.pairs import PathEdges
from gt_jax.graphs import concatenate
from gt_jax.schema import Features, Schema
from tests.toys import assert_trees_close, random_graphs

SCHEMA = Schema(Features((4, 4)), Features((3, 3)))
GRAPHS = random_graphs(120) + random_graphs(5, sizes=(30, 90), density=0.05)


@pytest.fixture(scope="module")
def store():
    return build_store(concatenate(GRAPHS), SCHEMA, [PathEdges(2), Degrees("in")], cache=False)


def graphs_in(store, pieces):
    for layout, ids in pieces:
        for hand in ids:
            batch, real = assemble(store, hand, layout), hand[hand >= 0]
            nodes = store.nodes.counts[real].sum()
            assert batch.node_mask.sum() == sum(group.mask.sum() for group in batch.groups) == nodes
            assert batch.edge_mask.sum() == store.edges.counts[real].sum()
            yield from real


@pytest.mark.parametrize(
    ("devices", "batch_size", "micro_batch"), [(1, 31, 31), (2, 31, 4), (4, 2, 1)]
)
def test_an_epoch_holds_every_graph_once_and_whole(store, devices, batch_size, micro_batch):
    options = {"batch_size": batch_size, "micro_batch": micro_batch, "devices": devices}
    plan = TrainingPlan(store, np.arange(125), **options, dense=True, epochs=1, seed=0)
    assert len(plan.layouts) <= 4
    for epoch in range(4):  # The later ones were not planned for, so some pieces have to be split.
        steps = [list(graphs_in(store, pieces)) for pieces in plan.steps(epoch)]
        assert [len(step) for step in steps[:-1]] == [batch_size] * (len(steps) - 1)
        assert sorted(np.concatenate(steps)) == list(range(125))


def test_the_batches_do_not_depend_on_devices_or_micro_batches(store):
    def batches(devices, micro_batch, seed=0):
        options = {"micro_batch": micro_batch, "devices": devices, "seed": seed}
        plan = TrainingPlan(store, np.arange(125), batch_size=32, **options, dense=True, epochs=2)
        return [set(graphs_in(store, pieces)) for pieces in plan.steps(1)]

    assert batches(1, 32) == batches(4, 3) != batches(1, 32, seed=1)


@pytest.mark.parametrize("count", [1, 31, 33, 125])
def test_inference_holds_every_graph_once_and_keeps_its_layouts(store, count):
    plan = InferencePlan(devices=2, dense=True, nodes=40)
    (pieces,) = plan.pieces(store, [np.arange(count)])
    assert sorted(graphs_in(store, pieces)) == list(range(count))
    layouts = list(plan.layouts)
    plan.pieces(store, [np.arange(count)[::-1]])
    assert plan.layouts == layouts


def test_a_batch_is_a_padded_jraph_graph_and_the_same_on_a_device(store):
    ids, layout = np.array([7, 3, 9, -1]), Layout(4, 40, 120, ((1, 10), (3, 9)))
    batch = assemble(store, ids, layout)
    on_device = jax.jit(lambda store, ids: assemble(store, ids, layout, jnp))(store, ids)
    assert_trees_close(on_device, batch, atol=0)
    for found, index in zip(jraph.unbatch_np(batch.graph), ids[:3], strict=False):
        assert_trees_close(found, GRAPHS[index], atol=0)
