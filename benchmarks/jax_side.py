"""gt_jax's half of the speed benchmark: the objects that `gt-jax train` builds, step by step."""

import os
import tempfile
import time
from collections.abc import Sequence
from typing import Any
from unittest import mock

import jax
import numpy as np
from machine import peak_memory_mb

from gt_jax.config import build_config, read_plain
from gt_jax.console import silenced
from gt_jax.data.load import load_dataset
from gt_jax.data.store import build_store
from gt_jax.encodings.base import encode
from gt_jax.graphs import select
from gt_jax.inference.forward import Forward
from gt_jax.inference.initial import initial_variables
from gt_jax.inference.weights import count_parameters
from gt_jax.models.graphormer import GraphormerConfig
from gt_jax.parallel import setup
from gt_jax.preparation import make_trainer, resolve
from gt_jax.settings import to_plain
from gt_jax.training.step import State, Totals

# Graphormer-slim as `transformers` builds it by default; the others at about 500,000 parameters.
MODELS = {
    "graphormer": read_plain("graphormer-zinc-v2")["model"]
    | {"dropout": 0.1, "input_dropout": 0.1},
    "graphtrans": {"name": "graphtrans", "width": 96},
    "lap-transformer": {"name": "lap-transformer", "layers": 10, "width": 80, "heads": 8},
    "gps": read_plain("gps-zinc")["model"],
    "gin": {"name": "gin", "layers": 5, "width": 160},
}


class JaxSide:
    def __init__(self, data: str, model: str, batch_size: int) -> None:
        setup()
        jax.config.update("jax_default_matmul_precision", "highest")
        plain = {
            "model": MODELS[model],
            "data": {"source": data},
            "training": {
                "batch_size": batch_size,
                "epochs": 30,
                "weight_decay": 0.01,
                "learning_rate": 2e-4,
            },
            "execution": {"precision": "float32"},
        }
        config = build_config(plain)
        with silenced():
            self.config, self.dataset, spec = resolve(config, load_dataset(config.data))
            self.trainer = make_trainer(self.config, self.dataset, spec)
        self.network, self.plan = spec.network(config.execution), self.trainer.plan(seed=0)
        variables, devices = initial_variables(self.network, 0), self.trainer.devices
        self.parameters = count_parameters(variables["params"])
        self.state = devices.replicate(State.initial(variables, 0))
        self.totals = devices.map(Totals.empty)(self.state)
        self.forward = Forward(self.network, devices)

    def workload(self, batches: int | None) -> dict[str, Any]:
        """The first batches of a shuffled epoch, and held-out graphs, for the other side to use."""
        self.steps = list(self.plan.steps(0))[:batches]
        ids = [np.concatenate([piece.ids.ravel() for piece in step]) for step in self.steps]
        ids = [each[each >= 0] for each in ids]
        self.trained = np.concatenate(ids)
        self.tested = self.dataset.splits["test"][: len(self.trained)]
        chosen = np.concatenate([self.trained, self.tested])
        positions = np.split(np.arange(len(chosen)), np.cumsum([len(each) for each in ids]))
        graphs = select(self.dataset.graphs, chosen)
        return {
            "model": to_plain(self.config.model),
            "schema": to_plain(self.network.schema),
            "binary": self.dataset.targets.kind == "binary",
            "graphs": graphs._asdict(),
            "encodings": self._encodings(graphs),
            "labels": self.dataset.labels[chosen, 0],
            "batches": positions[:-1],
            "tested": positions[-1],
            "batches_in_an_epoch": self.trainer.steps_in_an_epoch,
        }

    def _encodings(self, graphs: Any) -> dict[str, np.ndarray]:
        """The twins read ours, by class name. `transformers` computes its own."""
        wanted = (
            () if isinstance(self.config.model, GraphormerConfig) else self.config.model.encodings()
        )
        arrays = encode(graphs, self.network.schema, wanted)
        return {type(encoding).__name__: arrays[encoding.key] for encoding in wanted}

    def describe(self) -> dict[str, Any]:
        return {
            "version": jax.__version__,
            "device": str(self.trainer.devices),
            "parameters": self.parameters,
        }

    def encode(self, _: None) -> float:
        """Seconds a graph, into an empty cache."""
        graphs = select(self.dataset.graphs, self.trained)
        with (
            tempfile.TemporaryDirectory() as cache,
            mock.patch.dict(os.environ, GT_JAX_CACHE=cache),
        ):
            started = time.perf_counter()
            build_store(graphs, self.network.schema, self.network.config.encodings())
            return (time.perf_counter() - started) / len(self.trained)

    def warm_up(self) -> float:
        """The seconds that compiling all the training layouts took."""
        started = time.perf_counter()
        self.train_with_batching([0])
        self.trainer.feed.compile_the_rest(self.state, self.totals)
        self.train_with_batching([0])
        return time.perf_counter() - started

    def train_step(self, batches: Sequence[int]) -> float:
        """Unlike PyTorch's, this figure includes the batching, which is part of the feed."""
        return self.train_with_batching(batches) / len(batches)

    def train_with_batching(self, batches: Sequence[int]) -> float:
        started, steps = time.perf_counter(), [self.steps[index] for index in batches]
        self.state, self.totals, _ = self.trainer.feed.run(self.state, self.totals, steps, False)
        jax.block_until_ready(self.state)
        return time.perf_counter() - started

    def infer(self, _: None) -> float:
        """Seconds a graph, batching included. The first of the calls compiles."""
        started, store = time.perf_counter(), self.plan.store
        (pieces,) = self.forward.plan.pieces(store, [self.tested], self.trainer.epochs)
        self.forward([self.state.variables()], store, self.tested, pieces)
        return (time.perf_counter() - started) / len(self.tested)

    def peak_memory(self) -> float:
        device = jax.local_devices()[0].memory_stats()
        return device["peak_bytes_in_use"] / 2**20 if device else peak_memory_mb()
