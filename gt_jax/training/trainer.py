"""Everything that the members of a run share: the data on its devices, and the compiled steps."""

import numpy as np

from gt_jax.data.batching import TrainingPlan
from gt_jax.data.dataset import Dataset
from gt_jax.data.store import Store
from gt_jax.inference.forward import Forward
from gt_jax.models.network import Network
from gt_jax.parallel import Devices, on_accelerator
from gt_jax.tasks.task import Task
from gt_jax.training.config import TrainingConfig
from gt_jax.training.evaluation import Evaluator
from gt_jax.training.feeds import ResidentFeed, StreamingFeed, fits_on_device
from gt_jax.training.step import Step

_VALUES_IN_A_MICRO_BATCH = 16_000  # Nodes times width: few enough to stay in a CPU's cache.
_FEWEST_NODES_IN_A_MICRO_BATCH = 200  # With fewer, the time goes into reading the weights.


class Trainer:
    """`batch_norm` says that the model needs each device's share of a batch in one piece."""

    def __init__(
        self,
        network: Network,
        task: Task,
        config: TrainingConfig,
        dataset: Dataset,
        store: Store,
        devices: Devices,
        *,
        batch_norm: bool,
    ) -> None:
        self.config, self.devices, self._store, self._network = config, devices, store, network
        rows = dataset.splits["train"]
        self.graphs = dataset.training_graphs()
        self.steps_in_an_epoch = -(-len(self.graphs) // config.batch_size)
        self.total_steps = config.total_steps(self.steps_in_an_epoch)
        self.epochs = -(-self.total_steps // self.steps_in_an_epoch)
        self._micro_batch = config.micro_batch or self._usual_micro_batch(batch_norm)

        labels = np.full(dataset.labels.shape, np.nan, np.float32)  # Held-out nodes share graphs.
        labels[rows] = task.encode(dataset.labels[rows])
        resident = fits_on_device(store) if config.data_on_device is None else config.data_on_device
        step = Step(network, task, config, self.total_steps)
        self.feed = (ResidentFeed if resident else StreamingFeed)(step, devices, store, labels)
        held_out = {name: dataset.splits[name] for name in ("valid", "test")}
        forward = Forward(network, devices)
        self.evaluator = Evaluator(forward, task, store, dataset.labels, held_out, self.epochs)

    def plan(self, seed: int) -> TrainingPlan:
        """The order of the batches for one member, with the feed made ready for it."""
        plan = TrainingPlan(
            self._store,
            self.graphs,
            batch_size=self.config.batch_size,
            micro_batch=self._micro_batch,
            devices=self.devices.count,
            dense=self._network.config.dense,
            epochs=self.epochs,
            seed=seed,
        )
        self.feed.prepare(plan.layouts)
        return plan

    def _usual_micro_batch(self, batch_norm: bool) -> int:
        if batch_norm or on_accelerator():
            return self.config.batch_size
        nodes = _VALUES_IN_A_MICRO_BATCH / self._network.config.width
        nodes = max(nodes, _FEWEST_NODES_IN_A_MICRO_BATCH)
        return max(1, round(nodes / self._store.nodes.counts[self.graphs].mean()))
