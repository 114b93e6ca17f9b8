"""Predicts and scores splits of a data set, counting each graph or node once."""

from collections.abc import Mapping, Sequence

import jax
import numpy as np
from jaxtyping import Float, Int, PyTree

from gt_jax.data.dataset import graphs_of
from gt_jax.data.store import Store
from gt_jax.inference.forward import Forward
from gt_jax.tasks.metrics import Scores, score
from gt_jax.tasks.task import Task


class Evaluator:
    """`repeats` says how often the splits will be run, and so how many layouts are worth it."""

    def __init__(
        self,
        forward: Forward,
        task: Task,
        store: Store,
        labels: Float[np.ndarray, "row target"],
        splits: Mapping[str, Int[np.ndarray, "_"]],
        repeats: int = 1,
    ) -> None:
        self._forward, self._task, self._store, self._labels = forward, task, store, labels
        self.splits = {name: rows for name, rows in splits.items() if len(rows)}
        self._ids = {
            k: graphs_of(store.nodes.counts, rows, task.targets.level)
            for k, rows in self.splits.items()
        }
        pieces = forward.plan.pieces(store, list(self._ids.values()), repeats) if self._ids else []
        self._pieces = dict(zip(self._ids, pieces, strict=True))
        self._loss = jax.jit(task.loss)

    def outputs(
        self, members: Sequence[PyTree], split: str
    ) -> Float[np.ndarray, "member row output"]:
        """The raw outputs for the rows of a split. `members` are replicated variables."""
        ids = self._ids[split]
        outputs = self._forward(members, self._store, ids, self._pieces[split])
        computed = self._store.nodes.rows(ids) if self._task.targets.level == "node" else ids
        return outputs[:, np.searchsorted(computed, self.splits[split])]

    def scores(self, member: PyTree, split: str) -> Scores:
        """One model's mean metrics and loss."""
        (outputs,), labels = self.outputs([member], split), self._labels[self.splits[split]]
        scores = score(self._task.targets, self._task.decode(outputs), labels)
        total, count = map(float, self._loss(outputs, self._task.encode(labels)))
        means = {
            name: value for name, value in scores.items() if name not in ("per_target", "notes")
        }
        return means | {"loss": total / count if count else None}

    def compile_the_rest(self, member: PyTree) -> None:
        """Runs one piece of each layout, so that none compiles when the test split's turn comes."""
        for piece in {p.layout: p for pieces in self._pieces.values() for p in pieces}.values():
            self._forward([member], self._store, piece.ids[piece.ids >= 0], [piece])
