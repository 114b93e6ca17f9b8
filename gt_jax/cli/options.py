"""The arguments and flags that several commands share."""

import importlib.util
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
import yaml

from gt_jax.errors import InputError


def _text(metavar: str, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, show_default=False)


ConfigArgument = Annotated[
    str | None, typer.Argument(metavar="[CONFIG]", help="A YAML file or the name of a recipe.")
]
RunArgument = Annotated[Path, typer.Argument(metavar="RUN", help="A run, or its model folder.")]
InputArgument = Annotated[
    str, typer.Argument(metavar="INPUT", help="A file of molecules or graphs.")
]

Data = Annotated[str | None, _text("PATH|NAME", "A file, a folder or the name of a data set.")]
SmilesColumn = Annotated[str | None, _text("C", "The SMILES column, if it is not found.")]
Target = Annotated[list[str] | None, _text("C", "A column to predict, or a pattern. Repeatable.")]
Feature = Annotated[list[str] | None, _text("C", "A numeric column to use as input. Repeatable.")]
Task = Annotated[str | None, _text("KIND", "regression, binary or multiclass.")]
Level = Annotated[str | None, _text("LEVEL", "graph or node.", "--level")]
ValidData = Annotated[str | None, _text("PATH", "A separate file of validation rows.")]
TestData = Annotated[str | None, _text("PATH", "A separate file of test rows.")]
Split = Annotated[
    str | None,
    _text("HOW", "official, random, stratified, scaffold, scaffold-balanced or column:NAME."),
]
Epochs = Annotated[int | None, _text("N", "Passes over the training rows.")]
Seed = Annotated[int | None, _text("N", "For weights, batches and dropout; not for the split.")]
Devices = Annotated[int | None, typer.Option(metavar="N", min=1, help="How many devices to use.")]
Ensemble = Annotated[int | None, _text("K", "Train K models and predict their mean and spread.")]
Init = Annotated[str | None, _text("MODEL", "Start from this saved model, with a new head.")]
Strict = Annotated[bool, typer.Option("--strict", help="Stop at a row that cannot be used.")]
Set = Annotated[list[str] | None, _text("KEY=VALUE", "Set a config key. Repeatable.", "--set")]
Plugin = Annotated[
    list[Path] | None,
    _text("FILE.py", "Run your own file first, for what it registers. Repeatable."),
]


def parse_settings(assignments: list[str] | None) -> dict[str, Any]:
    """The keys and values of `--set`. Values are YAML."""
    settings = {}
    for assignment in assignments or ():
        key, equals, value = assignment.partition("=")
        try:
            if not equals:
                raise yaml.YAMLError
            settings[key.strip()] = yaml.safe_load(value)
        except yaml.YAMLError as error:
            raise InputError(
                f"--set {assignment} is not KEY=VALUE with a YAML value, as in model.layers=4."
            ) from error
    return settings


def run_plugins(paths: list[Path] | None) -> None:
    for path in paths or ():
        spec = importlib.util.spec_from_file_location(f"gt_jax_plugin_{path.stem}", path)
        if not path.is_file() or spec is None or spec.loader is None:
            raise InputError(f"--plugin {path} is not a Python file. Check the path.")
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
