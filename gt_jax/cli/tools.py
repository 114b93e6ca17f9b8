"""The commands that neither train nor predict."""

from pathlib import Path
from typing import Annotated

import typer

import gt_jax
from gt_jax.cli import options as o


def convert(
    checkpoint: Annotated[
        Path, typer.Argument(help="A fairseq or Lightning file, or a Hugging Face folder.")
    ],
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The model folder to write.")],
    task: o.Task = None,
    columns: Annotated[
        tuple[int, int] | None,
        typer.Option(metavar="NODE EDGE", help="Feature columns, if not OGB's molecule features."),
    ] = None,
    legacy_paths: Annotated[
        bool | None, typer.Option(help="Whether it was trained on paths that skip node 0.")
    ] = None,
) -> None:
    """Convert a PyTorch Graphormer checkpoint, without running any code in it."""
    model = gt_jax.convert(checkpoint, out, task=task, columns=columns, legacy_paths=legacy_paths)
    reads = "molecules" if model.spec.inputs.molecules else "graphs"
    print(f"Wrote {out}: {model.parameter_count:,} parameters, {model.targets.kind} on {reads}")


def doctor() -> None:
    """Show the devices and versions, check the attention back ends, and time a short run."""
    if not gt_jax.doctor():
        raise typer.Exit(1)
