"""Scores a saved model on labelled data."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from gt_jax.config import PathLike, read_plain
from gt_jax.console import say
from gt_jax.data.config import DataConfig
from gt_jax.data.dataset import Dataset
from gt_jax.data.load import load_dataset, load_for_evaluation
from gt_jax.data.store import build_store
from gt_jax.errors import InputError
from gt_jax.graphs import Spans, owners
from gt_jax.inference.forward import Forward
from gt_jax.inference.model import TrainedModel, load, refuse_to_overwrite
from gt_jax.inference.output import as_cells, table_writer
from gt_jax.inference.predictions import Predictions
from gt_jax.parallel import Devices
from gt_jax.run_folder import check_same_data
from gt_jax.settings import from_plain
from gt_jax.tasks.metrics import Scores, score
from gt_jax.tasks.scaling import with_scaled_features
from gt_jax.training.evaluation import Evaluator


def evaluate(
    run: PathLike | TrainedModel,
    data: Any = None,
    *,
    labels: Any = None,
    smiles_column: str | None = None,
    out: PathLike | None = None,
) -> dict[str, Scores]:
    """The scores of each held-out split, as in `metrics.json`.

    Args:
        run: The folder of a run or of a model, or a loaded model.
        data, labels: As for `train`; by default the run's own data. Data without an official split
            are scored whole, as `test`.
        out: A CSV file for the labels and predictions of every row.
    """
    model = run if isinstance(run, TrainedModel) else load(run)
    spec, network = model.spec, model.network
    if data is None:
        dataset = _own_data(run, model)
    else:
        dataset = load_for_evaluation(
            data,
            spec.inputs,
            model.targets,
            labels=labels,
            smiles_column=smiles_column,
            limits=model.limits,
        )
    if out is not None:
        for source in (
            dataset.config.source,
            dataset.config.valid_source,
            dataset.config.test_source,
        ):
            refuse_to_overwrite(source, Path(out))
    for line in dataset.summary:
        say(line)
    graphs = with_scaled_features(dataset.graphs, spec.feature_scaling)
    store = build_store(graphs, network.schema, network.config.encodings())
    devices = Devices(Devices.suited(len(graphs.n_node), model.parameter_count))
    held_out = {split: dataset.splits[split] for split in ("valid", "test")}
    evaluator = Evaluator(Forward(network, devices), spec.task, store, dataset.labels, held_out)
    if not evaluator.splits:
        raise InputError(f"{dataset.name} has no validation or test rows. Give some with --data.")
    members = [devices.replicate(member) for member in model.members]
    predictions = {
        split: spec.task.decode(evaluator.outputs(members, split)).mean(axis=0)
        for split in evaluator.splits
    }
    if out is not None:
        write_split_predictions(Path(out), dataset, predictions)
    return {
        split: score(model.targets, values, dataset.labels[dataset.splits[split]])
        for split, values in predictions.items()
    }


def write_split_predictions(
    path: Path, dataset: Dataset, predictions: Mapping[str, Float[np.ndarray, "row output"]]
) -> None:
    """A row for each held-out graph or node: its split and source, its labels and predictions."""
    with table_writer(path) as write:
        for index, (split, values) in enumerate(predictions.items()):
            rows = dataset.splits[split]
            found = Predictions(dataset.targets, values, [""] * len(rows)).columns()
            columns = [
                ("split", [split] * len(rows)),
                *_sources(dataset, rows),
                *_labels(dataset, rows),
            ]
            columns += [(name, as_cells(column)) for name, column in found.items()]
            header, cells = zip(*columns, strict=True)
            write([header] * (index == 0) + list(zip(*cells, strict=True)))


def _sources(dataset: Dataset, rows: np.ndarray) -> list[tuple[str, list[str]]]:
    sizes, by_node = dataset.graphs.n_node, dataset.targets.level == "node"
    graphs = owners(sizes)[rows] if by_node else rows
    columns = [("source", [dataset.places[graph] for graph in graphs])]
    if dataset.smiles is not None:
        columns.append(("smiles", [dataset.smiles[graph] for graph in graphs]))
    if by_node:
        columns.append(("node", [str(node) for node in rows - Spans.of(sizes).starts[graphs]]))
    return columns


def _labels(dataset: Dataset, rows: np.ndarray) -> list[tuple[str, list[str]]]:
    targets, columns = dataset.targets, []
    for index, (name, values) in enumerate(zip(targets.names, dataset.labels[rows].T, strict=True)):
        if targets.classes:
            values = np.array([*targets.classes[index], ""])[
                np.nan_to_num(values, nan=-1).astype(int)
            ]
        columns.append((name, as_cells(values)))
    return columns


def _own_data(run: PathLike | TrainedModel, model: TrainedModel) -> Dataset:
    if isinstance(run, TrainedModel) or not (Path(run) / "config.yaml").is_file():
        raise InputError("A model alone does not know its data. Give --data, or the run's folder.")
    config = from_plain(DataConfig, read_plain(Path(run) / "config.yaml")["data"], "data")
    if config.source is None:
        raise InputError(f"{run} was trained on graphs from Python. Give the data to evaluate on.")
    dataset = load_dataset(config, descriptors=model.spec.inputs.descriptors)
    check_same_data(Path(run), dataset, "Give rows that it has not trained on with --data.")
    if dataset.targets != model.targets:
        raise InputError(
            f"The labels of {config.source} have changed since training. Give it with --data."
        )
    return dataset
