"""One config, one run."""

import dataclasses
import functools
import os
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import jax
import numpy as np

from gt_jax import run_folder
from gt_jax.config import Config, Options, PathLike, build_config, read_plain
from gt_jax.console import say, silenced
from gt_jax.data.dataset import SPLITS, Dataset
from gt_jax.data.load import load_dataset
from gt_jax.errors import InputError
from gt_jax.files import write_json
from gt_jax.inference.initial import initial_variables
from gt_jax.inference.model import TrainedModel
from gt_jax.inference.predictions import calibrate
from gt_jax.inference.saved import ModelSpec
from gt_jax.models.base import ModelConfig
from gt_jax.parallel import from_first_host, is_first_host, noticing_lost_hosts, setup
from gt_jax.preparation import make_trainer, resolve
from gt_jax.report import tensorboard
from gt_jax.scoring import write_split_predictions
from gt_jax.settings import name_of
from gt_jax.tasks.metrics import TITLES, Scores, score
from gt_jax.training.checkpoints import Checkpoint, Checkpoints
from gt_jax.training.loop import Loop
from gt_jax.training.progress import Progress
from gt_jax.training.step import State
from gt_jax.training.trainer import Trainer
from gt_jax.training.transfer import transferred


@dataclass(frozen=True)
class Run:
    """A finished run. `metrics` and `history` are what `metrics.json` and `history.jsonl` hold."""

    folder: Path
    config: Config
    model: TrainedModel
    metrics: dict[str, Scores]
    history: list[dict[str, Any]]


def train(
    config: PathLike | Config | Mapping[str, Any] | None = None,
    *,
    data: Any = None,
    labels: Any = None,
    splits: Mapping[str, Any] | None = None,
    model: str | ModelConfig | None = None,
    out: PathLike | None = None,
    overrides: Mapping[str, Any] | None = None,
    resume: bool = False,
    quiet: bool = False,
    **options: Unpack[Options],
) -> Run:
    """Trains a model and writes its run folder. With no arguments, it runs the quick start.

    Args:
        config: A YAML file, the name of a recipe, or the same keys as a dict.
        data: A path, the name of a data set, a list of SMILES, or jraph, NetworkX or PyTorch
            Geometric graphs.
        labels: For data from Python: an array `[row]` or `[row, target]`, an array of node labels
            for each graph, or a mapping from names to those. NaN is a missing label.
        splits: For data from Python: the rows of `train`, `valid` and `test`.
        out: The run folder, by default a new one under `runs/`.
        overrides: Config keys and their values, such as `{"model.layers": 4}`.
        resume: Go on from the last checkpoint in `out`, if it has one.
        options: The other flags of `gt-jax train`, such as `target` and `epochs`.
    """
    setup(options.get("devices"))
    data = list(data) if isinstance(data, Iterator) else data  # It may be read twice.
    choose = functools.partial(
        choose_config, data=data, model=model, overrides=overrides or {}, options=options
    )
    if out is None:
        asked = choose(config)
        name = asked.data.source or "graphs"
        folder = run_folder.default_folder(name, name_of(asked.model), resume=resume)
    else:
        folder = Path(out)
    stored = run_folder.stored_config(folder) if resume else None
    if resume and out and stored is None and config is None and data is None and not overrides:
        raise InputError(f"{out} holds no run to resume. Check --out, or give the config or data.")
    if stored and (stored.get("devices") or 0) > jax.device_count():
        stored["devices"] = None  # The run has moved to a smaller machine.
    base = stored if config is None else config
    chosen = choose(base)
    if chosen.tensorboard:
        tensorboard.writer_class()  # A missing package is better found before the data are read.
    run_folder.check_usable(folder, resume=resume)
    with silenced(quiet or not is_first_host()), noticing_lost_hosts():
        began = from_first_host(lambda: run_folder.stored_data(folder)) if stored else {}
        load = functools.partial(
            load_dataset,
            graphs=None if chosen.data.source else data,
            labels=labels,
            splits=splits,
            descriptors=began.get("descriptors", ()),
        )
        dataset = load(chosen.data)
        sized = choose(base, dataset=dataset)
        if sized.data != chosen.data:  # The default recipe has asked for more features.
            dataset = load(sized.data)
        return _run(sized, dataset, folder, resume)


def choose_config(
    config: PathLike | Config | Mapping[str, Any] | None,
    *,
    data: Any,
    model: str | ModelConfig | None,
    overrides: Mapping[str, Any],
    options: Mapping[str, Any],
    dataset: Dataset | None = None,
) -> Config:
    """What the arguments of `train` ask for. Without a config or data, that is the quick start."""
    if data is not None:
        overrides = {
            "data.source": data if isinstance(data, str | os.PathLike) else None,
            **overrides,
        }
    origin = os.fspath(config) if isinstance(config, str | os.PathLike) else None
    if config is None:
        config = {} if "data.source" in overrides else "quickstart"
    return build_config(
        read_plain(config),
        origin=origin,
        model=model,
        options=options,
        overrides=overrides,
        dataset=dataset,
    )


def _run(config: Config, dataset: Dataset, folder: Path, resume: bool) -> Run:
    for line in dataset.summary:
        say(line)
    config, dataset, spec = resolve(config, dataset)
    trainer = make_trainer(config, dataset, spec)
    if config.training.epochs is None and config.training.steps is None:
        training = dataclasses.replace(config.training, epochs=trainer.epochs)
        config = dataclasses.replace(config, training=training)
    with run_folder.claimed(folder, config, dataset, resume=resume):
        run_folder.write_refused(folder, dataset.refused)
        history: list[dict[str, Any]] = []
        members = [
            _train_member(config, dataset, spec, trainer, folder, history, member)
            for member in range(config.ensemble)
        ]
        replicas = [trainer.devices.replicate(member) for member in members]
        predictions = {
            split: spec.task.decode(trainer.evaluator.outputs(replicas, split)).mean(axis=0)
            for split in trainer.evaluator.splits
        }
        labels = {split: dataset.labels[dataset.splits[split]] for split in SPLITS}
        nothing = np.empty((0, spec.task.outputs))
        metrics = {
            split: score(dataset.targets, predictions.get(split, nothing), labels[split])
            for split in ("valid", "test")
        }
        if dataset.targets.kind == "regression" and "valid" in predictions:
            spec = dataclasses.replace(
                spec, residuals=calibrate(predictions["valid"], labels["valid"])
            )
        model = TrainedModel(spec, members, execution=config.execution, limits=config.data.limits)
        if is_first_host():
            model.save(folder / "model")
            write_split_predictions(folder / "predictions.csv", dataset, predictions)
            write_json(folder / "metrics.json", metrics)
        run = Run(folder, config, model, metrics, history)
        if is_first_host():
            _report(run, dataset, predictions)
    return run


def _report(run: Run, dataset: Dataset, predictions: Mapping[str, np.ndarray]) -> None:
    """Comes last and never raises, so that it cannot cost the user a finished run."""
    path = run.folder / "report.html"
    try:
        path.unlink(missing_ok=True)  # One from before resuming would describe another model.
        if run.config.report:
            say(f"Fitting the baselines for {path}")
            from gt_jax.report.run import write_report  # Slow to import.

            write_report(
                path, run.config, dataset, run.model, predictions, run.metrics, run.history
            )
    except Exception as error:
        warnings.warn(
            f"The model and its scores are saved, but {path} could not be made: {error!r}. To try "
            f"again: gt-jax train --resume --out {run.folder}",
            stacklevel=1,
        )


def _train_member(
    config: Config,
    dataset: Dataset,
    spec: ModelSpec,
    trainer: Trainer,
    folder: Path,
    history: list[dict[str, Any]],
    member: int,
) -> dict[str, Any]:
    """Returns the variables of the member's best epoch, and adds its lines to `history`."""
    checkpoints = Checkpoints(folder / "checkpoints", member)
    if config.ensemble > 1:
        say(f"Member {member + 1} of {config.ensemble}")
    if start := checkpoints.latest():
        say(f"Resuming from step {start.state.step} of {trainer.total_steps}")
    else:
        # Runs with neighbouring seeds must not share members.
        seed = (config.seed + member * 1_000_003) % 2**31
        variables = initial_variables(spec.network(config.execution), seed)
        if config.init:
            variables = transferred(Path(config.init), variables, member)
        state = State.initial(variables, seed, averaged=config.training.averaging > 0)
        start = Checkpoint(state, variables, Progress())
    history += [{"member": member} | line for line in start.progress.history]
    run_folder.write_history(folder, history)

    def on_epoch(line: dict[str, Any]) -> None:
        history.append({"member": member} | line)
        run_folder.write_history(folder, history)
        log(line)
        say(_describe_epoch(line, trainer))

    logged = config.tensorboard and is_first_host()
    logs = folder / "tensorboard" / f"member_{member}" if logged else None
    with tensorboard.epoch_log(logs, start.progress.history) as log:
        end = Loop(trainer, start, checkpoints, on_epoch).run()
    say(f"Keeping epoch {end.progress.best_epoch}")
    return end.best


def _describe_epoch(line: dict[str, Any], trainer: Trainer) -> str:
    metric, valid = trainer.config.metric or "", line["valid"] or {}
    parts = [f"Epoch {line['epoch']}/{trainer.epochs}", f"loss {line['train_loss'] or 0:.4f}"]
    if valid.get(metric) is not None:
        parts.append(f"valid {TITLES[metric]} {valid[metric]:.4f}")
    rate = len(trainer.graphs) / max(line["seconds"], 1e-3)
    parts.append(f"{rate:,.0f} graphs/s" if rate >= 10 else f"{line['seconds']:.1f} s")
    return "  ".join(parts) + "  *" * (line["best"] and bool(valid))
