import jax
import numpy as np
import pytest

import gt_jax
from gt_jax.data.batching import TrainingPlan
from gt_jax.data.config import DataConfig
from gt_jax.data.load import load_dataset
from gt_jax.data.store import build_store
from gt_jax.graphs import select
from gt_jax.interop.graphormer import graphormer_config, graphormer_params
from gt_jax.parallel import Devices
from gt_jax.settings import to_plain
from gt_jax.tasks.task import Task
from gt_jax.training.config import TrainingConfig
from gt_jax.training.feeds import StreamingFeed
from gt_jax.training.step import State, Step, Totals
from tests.toys import TINY


def test_fifty_steps_give_the_losses_of_the_transformers_model():
    for package in ("transformers", "pyximport"):
        pytest.importorskip(package, reason="needs the bench extra")
    torch = pytest.importorskip("torch", reason="needs the bench extra")
    from benchmarks import torch_graphormer as reference

    dataset = load_dataset(DataConfig("quickstart"))
    graphs, schema = select(dataset.graphs, np.arange(80)), dataset.inputs.schema
    labels = (dataset.labels[:80] - 6).astype(np.float32)
    sizes = {"layers": 2, "width": 16, "heads": 4, "norm": "post", "embedding_norm": True}
    torch.manual_seed(0)
    twin = reference.build_model(to_plain(gt_jax.model_config(**TINY | sizes)), to_plain(schema))
    weights = {name: tensor.numpy().copy() for name, tensor in twin.state_dict().items()}
    network = gt_jax.Network(graphormer_config(weights, twin.config.to_dict()), schema)

    config = TrainingConfig(schedule="linear", warmup=0.2, weight_decay=0.01, clip_norm=1.0)
    store, devices = build_store(graphs, schema, network.config.encodings()), Devices(2)
    plan = TrainingPlan(
        store, np.arange(80), batch_size=8, micro_batch=2, devices=2, dense=True, epochs=5, seed=0
    )
    feed = StreamingFeed(Step(network, Task(dataset.targets), config, 50), devices, store, labels)
    feed.prepare(plan.layouts)
    params = jax.device_get(graphormer_params(weights, network.config, schema))
    state = devices.replicate(State.initial({"params": params}, 0))
    totals = devices.map(Totals.empty)(state)
    optimizer = torch.optim.AdamW(twin.parameters(), 1e-3, weight_decay=0.01)
    rates = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda t: min((t + 1) / 10, (50 - t) / 40))

    def item(index):
        graph = select(graphs, np.array([index]))
        ends = np.stack([graph.senders, graph.receivers]).astype(int)
        features = {
            "node_feat": graph.nodes,
            "edge_attr": graph.edges,
            "num_nodes": len(graph.nodes),
        }
        return reference.preprocess(features | {"edge_index": ends, "y": labels[index].tolist()})

    items, sums, expected = [item(index) for index in range(80)], [0], []
    for pieces in (step for epoch in range(5) for step in plan.steps(epoch)):
        state, totals, _ = feed.run(state, totals, [pieces], False)
        sums.append(float(devices.first(state.loss)))
        ids = np.concatenate([piece.ids.ravel() for piece in pieces])
        loss = twin.train()(**reference.collate([items[index] for index in ids[ids >= 0]])).loss
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(twin.parameters(), 1.0)
        optimizer.step()
        rates.step()
        expected.append(loss.item())
    assert len(expected) == 50
    np.testing.assert_allclose(np.diff(sums) / 8, expected, rtol=1e-4, atol=2e-5)
