"""The commands that use a saved model."""

from pathlib import Path
from typing import Annotated, Any

import typer

import gt_jax
from gt_jax.cli import options as o
from gt_jax.cli.train import print_scores


def evaluate(
    run: o.RunArgument,
    data: o.Data = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="For the predictions.")
    ] = None,
    smiles_column: o.SmilesColumn = None,
    plugin: o.Plugin = None,
) -> None:
    """Score a model on the held-out rows of its run, or on other labelled data."""
    o.run_plugins(plugin)
    print_scores(gt_jax.evaluate(run, data, smiles_column=smiles_column, out=out))


def predict(
    run: o.RunArgument,
    inputs: o.InputArgument,
    out: Annotated[Path, typer.Option(metavar="FILE.csv", help="The table to write.")],
    smiles_column: o.SmilesColumn = None,
    coverage: Annotated[float, typer.Option(help="Of a regression's intervals.")] = 0.9,
    devices: o.Devices = None,
    settings: o.Set = None,
    plugin: o.Plugin = None,
) -> None:
    """Write the input's columns, the predictions and an error column, a row for each row."""
    model = _load(run, devices, settings, plugin)
    rows, failed = model.predict_to(out, inputs, smiles_column=smiles_column, coverage=coverage)
    print(f"Wrote {rows:,} rows to {out}" + f"; see `error` for {failed:,} of them" * bool(failed))


def embed(
    run: o.RunArgument,
    inputs: o.InputArgument,
    out: Annotated[Path, typer.Option(metavar="FILE.npy", help="The array to write.")],
    smiles_column: o.SmilesColumn = None,
    devices: o.Devices = None,
    settings: o.Set = None,
    plugin: o.Plugin = None,
) -> None:
    """Write a vector for each row of the input."""
    rows, failed = _load(run, devices, settings, plugin).embed_to(
        out, inputs, smiles_column=smiles_column
    )
    print(
        f"Wrote {rows:,} rows to {out}"
        + f"; {failed:,} are NaN, and predict says why" * bool(failed)
    )


def explain(
    run: o.RunArgument,
    inputs: o.InputArgument,
    out: Annotated[Path, typer.Option(metavar="FILE.html", help="The page to write.")],
    target: Annotated[str | None, typer.Option(metavar="C", help="Which of several.")] = None,
    node: Annotated[
        str | None, typer.Option(metavar="NAME", help="Which node, in a node-level task.")
    ] = None,
    rows: Annotated[int, typer.Option(metavar="N", help="Explain the first N rows.")] = 20,
    smiles_column: o.SmilesColumn = None,
    settings: o.Set = None,
    plugin: o.Plugin = None,
) -> None:
    """Draw each row's attention, and how much each atom or node adds to its prediction."""
    model = _load(run, None, settings, plugin)
    shown, failed = gt_jax.write_explanations(
        out, model, inputs, target=target, node=node, smiles_column=smiles_column, rows=rows
    )
    print(
        f"Wrote {shown:,} rows to {out}"
        + f"; it says why {failed:,} of them could not be explained" * bool(failed)
    )


def _load(
    run: Path, devices: int | None, settings: list[str] | None, plugin: list[Path] | None
) -> Any:
    gt_jax.setup(devices)
    o.run_plugins(plugin)
    return gt_jax.load(run, devices=devices, overrides=o.parse_settings(settings))
