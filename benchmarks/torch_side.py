"""PyTorch's half of the speed benchmark."""

import multiprocessing
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from machine import core_count, peak_memory_mb
from torch.nn import functional

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def rows_of(work: dict[str, Any]) -> list[dict[str, Any]]:
    """Each graph of the workload by itself."""
    graphs, rows = work["graphs"], []
    node_ends, edge_ends = np.cumsum(graphs["n_node"]), np.cumsum(graphs["n_edge"])
    for index, label in enumerate(work["labels"]):
        nodes = slice(node_ends[index] - graphs["n_node"][index], node_ends[index])
        edges = slice(edge_ends[index] - graphs["n_edge"][index], edge_ends[index])
        ends = np.stack([graphs["senders"][edges], graphs["receivers"][edges]])
        rows.append(
            {
                "node_feat": graphs["nodes"][nodes].astype(np.int64),
                "edge_attr": graphs["edges"][edges].astype(np.int64),
                "edge_index": ends.astype(np.int64) - nodes.start,
                "num_nodes": int(graphs["n_node"][index]),
                "y": [float(label)],
            }
        )
    return rows


def clock() -> float:
    if DEVICE.type == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter()


class TorchSide:
    """A subclass says how to collate graphs and how to call its model."""

    def __init__(self, work: dict[str, Any], model: torch.nn.Module) -> None:
        torch.set_num_threads(core_count())
        self.work, self.model = work, model.to(DEVICE)
        self.optimizer = torch.optim.AdamW(model.parameters(), 2e-4, weight_decay=0.01, fused=True)

    def collate(self, ids: Sequence[int]) -> tuple[Any, torch.Tensor]:
        """The batch and its labels, on the device."""
        raise NotImplementedError

    def outputs(self, batch: Any) -> torch.Tensor:
        raise NotImplementedError

    def describe(self) -> dict[str, Any]:
        name = torch.cuda.get_device_name() if DEVICE.type == "cuda" else f"{core_count()} threads"
        parameters = sum(weight.numel() for weight in self.model.parameters())
        return {"version": str(torch.__version__), "device": name, "parameters": parameters}

    def warm_up(self) -> None:
        self.train_with_batching([0, 0])

    def train_step(self, batches: Sequence[int]) -> float:
        ready = [self.collate(self.work["batches"][index]) for index in batches]
        started = clock()
        for batch in ready:
            self._step(*batch)
        return (clock() - started) / len(batches)

    def train_with_batching(self, batches: Sequence[int]) -> float:
        started = clock()
        for index in batches:
            self._step(*self.collate(self.work["batches"][index]))
        return clock() - started

    def infer(self, _: None) -> float:
        """Seconds a graph, without the batching."""
        tested, size, seconds = self.work["tested"], len(self.work["batches"][0]), 0.0
        self.model.eval()
        with torch.inference_mode():
            for start in range(0, len(tested), size):
                batch, _labels = self.collate(tested[start : start + size])
                started = clock()
                self.outputs(batch)
                seconds += clock() - started
        return seconds / len(tested)

    def peak_memory(self) -> float:
        return (
            torch.cuda.max_memory_allocated() / 2**20 if DEVICE.type == "cuda" else peak_memory_mb()
        )

    def _step(self, batch: Any, labels: torch.Tensor) -> None:
        self.model.train()
        self.optimizer.zero_grad()
        loss = (
            functional.binary_cross_entropy_with_logits
            if self.work["binary"]
            else functional.l1_loss
        )
        loss(self.outputs(batch).view(-1), labels).backward()
        torch.nn.utils.clip_grad_norm_(self.model.parameters(), 5.0)
        self.optimizer.step()


class GraphormerSide(TorchSide):
    def __init__(self, work: dict[str, Any]) -> None:
        import torch_graphormer

        self.reference = torch_graphormer
        super().__init__(work, torch_graphormer.build_model(work["model"], work["schema"]))

    def encode(self, _: None) -> float:
        """Seconds a graph, with a process on each core. The other timings use the results."""
        rows, trained = rows_of(self.work), self.work["tested"][0]
        with multiprocessing.get_context("fork").Pool(core_count()) as pool:
            started = clock()
            self.items = pool.map(self.reference.preprocess, rows[:trained], chunksize=16)
            seconds = clock() - started
            self.items += pool.map(self.reference.preprocess, rows[trained:], chunksize=16)
        return seconds / trained

    def collate(self, ids: Sequence[int]) -> tuple[Any, torch.Tensor]:
        batch = self.reference.collate([self.items[index] for index in ids])
        labels = batch.pop("labels").float().to(DEVICE)
        return {name: tensor.to(DEVICE) for name, tensor in batch.items()}, labels

    def outputs(self, batch: Any) -> torch.Tensor:
        return self.model(**batch).logits
