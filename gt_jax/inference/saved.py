"""The model folder: `model.json` says what the model is, and `weights.safetensors` holds it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gt_jax.data.dataset import InputFormat
from gt_jax.errors import InputError
from gt_jax.files import check_version, write_json
from gt_jax.inference.weights import read_arrays, write_arrays
from gt_jax.layers.execution import Execution
from gt_jax.models.base import ModelConfig
from gt_jax.models.network import Network
from gt_jax.settings import from_plain, to_plain
from gt_jax.tasks.scaling import Scaling
from gt_jax.tasks.task import Task

FORMAT_VERSION = 1

Variables = dict[str, Any]  # `params`, and `batch_stats` where the model has them.


@dataclass(frozen=True)
class ModelSpec:
    """All that prediction needs besides the weights.

    Attributes:
        residuals: For each regression target, the rising absolute errors on the validation rows.
    """

    architecture: ModelConfig
    inputs: InputFormat
    task: Task
    feature_scaling: Scaling | None = None
    residuals: tuple[tuple[float, ...], ...] = ()

    def network(self, execution: Execution) -> Network:
        schema, level = self.inputs.schema, self.task.targets.level
        return Network(self.architecture, schema, self.task.outputs, level, execution)


def save_model(folder: Path, spec: ModelSpec, members: Sequence[Variables]) -> None:
    """`members` has one entry for each model of an ensemble."""
    weights = {f"member_{index}": variables for index, variables in enumerate(members)}
    write_arrays(folder / "weights.safetensors", weights, {"format_version": str(FORMAT_VERSION)})
    write_json(folder / "model.json", {"format_version": FORMAT_VERSION} | to_plain(spec))


def model_folder(path: Path) -> Path:
    """`path`, or the model folder inside it where it is a run."""
    for folder in (path, path / "model"):
        if (folder / "model.json").is_file():
            return folder
    if (path / "config.yaml").is_file():
        raise InputError(
            f"{path} is a run that has not finished, so it has no model yet. Finish it with: "
            f"gt-jax train --resume --out {path}"
        )
    raise InputError(f"{path} holds no model.json. Give the folder of a run, or its model folder.")


def read_spec(path: Path) -> ModelSpec:
    file = model_folder(path) / "model.json"
    try:
        plain = dict(json.loads(file.read_text(encoding="utf-8")))
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"{file} cannot be read ({error}). Copy the model again.") from error
    check_version(file, plain.pop("format_version", None), FORMAT_VERSION)
    try:
        return from_plain(ModelSpec, plain)
    except InputError as error:
        raise InputError(f"{file}: {error}") from error


def read_members(path: Path) -> list[Variables]:
    try:
        weights, _ = read_arrays(model_folder(path) / "weights.safetensors")
    except InputError as error:
        raise InputError(f"{error} Copy the model again.") from error
    return [weights[f"member_{index}"] for index in range(len(weights))]
