"""Several models and seeds on the same splits."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import jax
import numpy as np

from gt_jax.config import Config, Options, PathLike, load_config
from gt_jax.console import say, silenced
from gt_jax.data.sources import local_source
from gt_jax.errors import InputError, Interrupted, TrainingError
from gt_jax.experiment import Run, choose_config, train
from gt_jax.files import write_json, write_text
from gt_jax.inference.output import table_writer
from gt_jax.inference.saved import read_members, read_spec
from gt_jax.inference.weights import count_parameters
from gt_jax.models.base import ModelConfig
from gt_jax.parallel import setup
from gt_jax.report.comparison import plot_comparison
from gt_jax.run_folder import check_usable, default_folder, stored_data
from gt_jax.settings import name_of, registered, to_plain
from gt_jax.tasks.metrics import TITLES

FAMILY = (
    *("graphormer", "graphtrans", "lap-transformer", "dwivedi-bresson", "gps", "grit"),
    *("gcn", "gat", "gin", "gatedgcn"),
)


@dataclass(frozen=True)
class Comparison:
    """`rows` are those of `comparison.csv`, one a model; `str()` gives the table as text."""

    folder: Path
    metric: str
    rows: list[dict[str, Any]]

    def __str__(self) -> str:
        title = TITLES[self.metric]
        lines = [["model", f"valid {title}", f"test {title}", "parameters", "s a run", "runs"]]
        for row in self.rows:
            scores = [_with_deviation(row[f"{s}_mean"], row[f"{s}_std"]) for s in ("valid", "test")]
            size = f"{row['parameters']:,}", f"{row['seconds']:.0f}"
            lines.append([row["model"], *scores, *size, str(row["runs"])])
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join(
            "  ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])])
            for line in lines
        )


def compare(
    config: PathLike | Mapping[str, Any] | None = None,
    *,
    out: PathLike | None = None,
    data: Any = None,
    labels: Any = None,
    splits: Mapping[str, Any] | None = None,
    models: Sequence[str | ModelConfig] = (),
    seeds: int = 3,
    overrides: Mapping[str, Any] | None = None,
    quiet: bool = False,
    **options: Unpack[Options],
) -> Comparison:
    """Trains each model with each seed, in `out/MODEL/seed_N`. Called again, it does what is left.

    The arguments are those of `train`. `models` are by default all ten. An override such as
    `"gcn.layers"` applies to that model alone, and `"model.layers"` to all.
    """
    setup(options.get("devices"))
    init = options.get("init")
    models = list(models or ([name_of(read_spec(Path(init)).architecture)] if init else FAMILY))
    names = [model if isinstance(model, str) else name_of(model) for model in models]
    if seeds < 1 or len(set(names)) < len(names):
        raise InputError("Give at least one seed, and each --model once.")
    settings = [{"report": False} | _overrides_of(name, overrides or {}) for name in names]
    # Every model's settings are checked before the first one trains.
    chosen = [
        choose_config(config, data=data, model=model, overrides=own, options=options)
        for model, own in zip(models, settings, strict=True)
    ]
    folder = Path(out or default_folder(chosen[0].data.source or "graphs", "compare", resume=True))
    _claim(folder, {name: to_plain(each) for name, each in zip(names, chosen, strict=True)})
    finished: dict[str, list[Path]] = {name: [] for name in names}
    with silenced(quiet):
        for name, each in zip(names, chosen, strict=True):
            for seed in range(each.seed, each.seed + seeds):
                run = folder / name / f"seed_{seed}"
                say(f"\n{name}, seed {seed}" + ": already done" * (run / "metrics.json").is_file())
                if (run / "metrics.json").is_file() or _train(
                    each, run, seed, data, labels, splits
                ):
                    finished[name].append(run)
            jax.clear_caches()
    return _summarise(folder, {name: runs for name, runs in finished.items() if runs})


def _train(config: Config, run: Path, seed: int, data: Any, labels: Any, splits: Any) -> Run | None:
    try:
        return train(
            config, data=data, labels=labels, splits=splits, out=run, seed=seed, resume=True
        )
    except Interrupted:
        raise
    except TrainingError as error:
        say(f"This run is left out of the table. {error}")
        return None


def _overrides_of(name: str, overrides: Mapping[str, Any]) -> dict[str, Any]:
    shared = {
        k: v for k, v in overrides.items() if k.partition(".")[0] not in registered(ModelConfig)
    }
    own = {k: v for k, v in overrides.items() if k.partition(".")[0] == name}
    return shared | {f"model.{key.partition('.')[2]}": value for key, value in own.items()}


def _claim(folder: Path, configs: dict[str, dict[str, Any]]) -> None:
    """Refuses to put runs with different settings in one table."""
    file = folder / "settings.json"
    if not file.is_file():
        check_usable(folder, resume=False)
    stored = json.loads(file.read_text("utf-8"))["models"] if file.is_file() else {}
    stored = {
        name: config
        for name, config in stored.items()
        if any((folder / name).glob("*/config.yaml"))
    }
    for name, config in configs.items():
        source = config["data"]["source"]
        if source and (path := local_source(source)):
            config["data"]["source"] = os.fspath(path.resolve())
        config["devices"] = config["seed"] = None
        same_data = all(other["data"] == config["data"] for other in stored.values())
        if not same_data or stored.get(name, config) != config:
            raise InputError(
                f"{folder} holds a comparison with other settings; see {file}. Repeat them, or "
                "choose another --out."
            )
    write_json(file, {"format_version": 1, "models": stored | configs})


def _summarise(folder: Path, finished: dict[str, list[Path]]) -> Comparison:
    if not finished:
        raise TrainingError(
            "No run ended with a finite loss. Lower training.learning_rate, with another --out."
        )
    if len({stored_data(run)["key"] for runs in finished.values() for run in runs}) > 1:
        raise InputError(
            f"The data have changed between the runs in {folder}, so their scores cannot share a "
            "table. Restore the data and delete the later runs, or choose another --out."
        )
    metric = load_config(next(iter(finished.values()))[0] / "config.yaml").training.metric or ""
    rows, test_scores = [], {}
    for name, runs in finished.items():
        metrics = [json.loads((run / "metrics.json").read_text("utf-8")) for run in runs]
        row: dict[str, Any] = {"model": name, "metric": metric}
        for split in ("valid", "test"):
            values = [each[split][metric] for each in metrics if each[split][metric] is not None]
            row[f"{split}_mean"] = float(np.mean(values)) if values else None
            row[f"{split}_std"] = float(np.std(values, ddof=1)) if len(values) > 1 else None
        test_scores[name] = values
        histories = [(run / "history.jsonl").read_text("utf-8").splitlines() for run in runs]
        seconds = sum(json.loads(line)["seconds"] for history in histories for line in history)
        row["parameters"] = count_parameters(read_members(runs[0])[0]["params"])
        rows.append(row | {"seconds": round(seconds / len(runs), 1), "runs": len(runs)})
    comparison = Comparison(folder, metric, rows)
    with table_writer(folder / "comparison.csv") as write:
        write(
            [list(rows[0]), *(["" if v is None else str(v) for v in row.values()] for row in rows)]
        )
    write_text(folder / "comparison.txt", f"{comparison}\n")
    plot_comparison(folder / "comparison.png", test_scores, metric)
    return comparison


def _with_deviation(mean: float | None, deviation: float | None) -> str:
    if mean is None:
        return "undefined"
    return f"{mean:.4g}" if deviation is None else f"{mean:.4g} ± {deviation:.2g}"
