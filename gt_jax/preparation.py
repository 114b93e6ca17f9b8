"""From a config and its data to a trainer: everything that is settled before the first step."""

import dataclasses
from pathlib import Path

from gt_jax.config import Config
from gt_jax.console import say
from gt_jax.data.dataset import Dataset
from gt_jax.data.store import build_store
from gt_jax.errors import InputError, quoted
from gt_jax.graphs import select
from gt_jax.inference.initial import variable_shapes
from gt_jax.inference.saved import ModelSpec
from gt_jax.inference.weights import count_parameters
from gt_jax.parallel import Devices
from gt_jax.settings import name_of
from gt_jax.tasks.metrics import metrics_of
from gt_jax.tasks.scaling import Scaling, with_scaled_features
from gt_jax.tasks.task import Task
from gt_jax.training.config import TrainingConfig
from gt_jax.training.trainer import Trainer
from gt_jax.training.transfer import warn_of_changes, with_features_of

_GRAPHS_TO_FIT_ON = 50_000
_FINGERPRINT_SCALE = 4.0


def resolve(config: Config, dataset: Dataset) -> tuple[Config, Dataset, ModelSpec]:
    """Fills in the settings that depend on the data, from the training split alone."""
    rows, graphs = dataset.splits["train"], dataset.training_graphs()
    model, init = config.model, config.init and Path(config.init).resolve()
    if not init:
        model = model.fitted(
            select(dataset.graphs, graphs[:: -(-len(graphs) // _GRAPHS_TO_FIT_ON)])
        )
    else:
        warn_of_changes(init, model)
        dataset = with_features_of(init, dataset)
    training = _with_metric_and_loss(config.training, dataset)
    scaled = training.scale_targets and dataset.targets.kind == "regression"
    scaling = Scaling.fit(dataset.labels[rows]) if scaled else None
    spec = ModelSpec(
        architecture=model,
        inputs=dataset.inputs,
        task=Task(dataset.targets, training.regression_loss or "mse", scaling),
        feature_scaling=_feature_scaling(dataset),
    )
    config = dataclasses.replace(
        config,
        data=dataset.config,
        model=model,
        training=training,
        init=str(init) if init else None,
    )
    return config, dataset, spec


def make_trainer(config: Config, dataset: Dataset, spec: ModelSpec) -> Trainer:
    network = spec.network(config.execution)
    shapes = variable_shapes(network)
    parameters = count_parameters(shapes["params"])
    batch = min(config.training.batch_size, len(dataset.training_graphs()))
    devices = Devices(config.devices or Devices.suited(batch, parameters))
    graphs = with_scaled_features(dataset.graphs, spec.feature_scaling)
    store = build_store(graphs, network.schema, config.model.encodings())
    say(f"Model: {name_of(config.model)}, {parameters:,} parameters, on {devices}")
    batch_norm = "batch_stats" in shapes
    return Trainer(
        network, spec.task, config.training, dataset, store, devices, batch_norm=batch_norm
    )


def _feature_scaling(dataset: Dataset) -> Scaling | None:
    """A fingerprint's counts share one scale. Standardised, its rare bits would drown the rest."""
    if not dataset.inputs.schema.globals:
        return None
    scaling = Scaling.fit(dataset.graphs.globals[dataset.training_graphs()])
    bits = dataset.inputs.fingerprint_bits
    others = scaling.deviation[: len(scaling.deviation) - bits]
    return Scaling(scaling.mean, others + (_FINGERPRINT_SCALE,) * bits)


def _with_metric_and_loss(training: TrainingConfig, dataset: Dataset) -> TrainingConfig:
    """Each follows the other where only one is given: MAE goes with L1, and RMSE with MSE."""
    kind, loss = dataset.targets.kind, training.regression_loss
    usual = {
        "regression": "mae" if loss == "l1" else "rmse",
        "binary": "roc_auc",
        "multiclass": "accuracy",
    }
    metric = training.metric or dataset.metric or usual[kind]
    if metric not in metrics_of(dataset.targets):
        raise InputError(
            f"training.metric is {metric}, but a {kind} task has "
            f"{quoted(metrics_of(dataset.targets))}. Choose one with --set training.metric=NAME."
        )
    if kind == "regression":
        loss = loss or ("l1" if metric == "mae" else "mse")
    return dataclasses.replace(training, metric=metric, regression_loss=loss)  # type: ignore[arg-type]
