"""The commands that train."""

from pathlib import Path
from typing import Annotated, Any

import typer

import gt_jax
from gt_jax.cli import options as o


def train(
    config: o.ConfigArgument = None,
    data: o.Data = None,
    out: Annotated[Path | None, typer.Option(metavar="RUN", help="The run folder.")] = None,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="The architecture.")] = None,
    smiles_column: o.SmilesColumn = None,
    target: o.Target = None,
    feature: o.Feature = None,
    task: o.Task = None,
    level: o.Level = None,
    valid_data: o.ValidData = None,
    test_data: o.TestData = None,
    split: o.Split = None,
    epochs: o.Epochs = None,
    seed: o.Seed = None,
    devices: o.Devices = None,
    ensemble: o.Ensemble = None,
    init: o.Init = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on from the last checkpoint.")
    ] = False,
    strict: o.Strict = False,
    settings: o.Set = None,
    plugin: o.Plugin = None,
    distributed: Annotated[
        bool, typer.Option("--distributed", help="Join the hosts of a TPU pod or Slurm job.")
    ] = False,
    coordinator: Annotated[
        str | None, typer.Option(metavar="ADDRESS:PORT", help="Elsewhere: the first host.")
    ] = None,
    hosts: Annotated[int | None, typer.Option(metavar="N", help="The number of hosts.")] = None,
    host_index: Annotated[int | None, typer.Option(metavar="I", help="This host, from 0.")] = None,
) -> None:
    """Train a model. With no arguments, run the quick start."""
    options = _shared_options(locals())
    from gt_jax.parallel import is_first_host

    gt_jax.setup(
        devices,
        distributed=distributed,
        coordinator=coordinator,
        hosts=hosts,
        host_index=host_index,
    )
    o.run_plugins(plugin)
    run = gt_jax.train(config, data=data, model=model, out=out, resume=resume, **options)
    if is_first_host():
        print_scores(run.metrics)
        print(f"The run is in {run.folder}")


def compare(
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The folder for the runs and the table.")
    ] = None,
    config: o.ConfigArgument = None,
    data: o.Data = None,
    model: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Repeatable; by default all ten.")
    ] = None,
    seeds: Annotated[int, typer.Option(metavar="N", help="Runs of each model.")] = 3,
    smiles_column: o.SmilesColumn = None,
    target: o.Target = None,
    feature: o.Feature = None,
    task: o.Task = None,
    level: o.Level = None,
    valid_data: o.ValidData = None,
    test_data: o.TestData = None,
    split: o.Split = None,
    epochs: o.Epochs = None,
    seed: o.Seed = None,
    devices: o.Devices = None,
    ensemble: o.Ensemble = None,
    init: o.Init = None,
    resume: Annotated[bool, typer.Option("--resume", hidden=True)] = False,  # It always does.
    strict: o.Strict = False,
    settings: o.Set = None,
    plugin: o.Plugin = None,
) -> None:
    """Train several models and seeds on the same splits. It picks up where it stopped."""
    options = _shared_options(locals())
    gt_jax.setup(devices)
    o.run_plugins(plugin)
    found = gt_jax.compare(config, data=data, models=model or (), seeds=seeds, out=out, **options)
    print(f"{found}\nThe table, its plot and the runs are in {found.folder}")


def print_scores(metrics: dict[str, Any]) -> None:
    from gt_jax.tasks.metrics import describe

    for split, scores in metrics.items():
        print(f"{split}: {describe(scores)}")


def _shared_options(arguments: dict[str, Any]) -> dict[str, Any]:
    from gt_jax.config import Options

    options = {name: arguments[name] for name in Options.__annotations__}
    overrides = o.parse_settings(arguments["settings"])
    return options | {"strict": arguments["strict"] or None, "overrides": overrides}
