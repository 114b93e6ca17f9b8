"""Turns another implementation's Graphormer checkpoint into a model folder."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax

from gt_jax.data.dataset import InputFormat
from gt_jax.data.molecules.vocabulary import SCHEMA as MOLECULES
from gt_jax.errors import InputError
from gt_jax.inference.initial import variable_shapes
from gt_jax.inference.model import PathLike, TrainedModel
from gt_jax.inference.saved import ModelSpec
from gt_jax.inference.weights import shape_differences
from gt_jax.interop.checkpoints import read_checkpoint
from gt_jax.interop.graphormer import (
    flavour_of,
    graphormer_config,
    graphormer_params,
    graphormer_schema,
)
from gt_jax.layers.execution import Execution
from gt_jax.parallel import setup
from gt_jax.schema import Targets, TaskKind
from gt_jax.settings import from_plain
from gt_jax.tasks.task import Task


def convert(
    checkpoint: PathLike,
    out: PathLike,
    *,
    task: TaskKind | None = None,
    columns: tuple[int, int] | None = None,
    legacy_paths: bool | None = None,
) -> TrainedModel:
    """Reads a fairseq or Lightning checkpoint, or a Hugging Face folder, and saves it in `out`.

    The model keeps the checkpoint's conventions: atoms stay in the order of the SMILES, and paths
    and the distance mask are those of its code. Its targets are called `y`, or `y_0` and so on.

    Args:
        task: What the outputs mean, where the checkpoint does not say.
        columns: The numbers of categorical node and edge columns, for graphs other than molecules
            with OGB's features. By default, tables too small for those have one column each.
        legacy_paths: Whether it was trained on paths that skip node 0. By default only the paper's
            code was; fairseq's was too until June 2022.
    """
    source, folder = Path(checkpoint), Path(out)
    if folder.is_file() or (folder.is_dir() and any(folder.iterdir())):
        raise InputError(f"{folder} already exists. Choose another --out.")
    task = from_plain(TaskKind | None, task, "--task")
    weights, options = read_checkpoint(source)
    setup()
    try:
        spec, params = _converted(weights, options | {"legacy_paths": legacy_paths}, task, columns)
    except KeyError as error:
        raise InputError(
            f"{source} lacks the weight {error}, so it is no whole Graphormer."
        ) from error
    except InputError as error:
        raise InputError(f"{source}: {error}") from error
    variables = {"params": jax.device_get(params)}
    if differences := shape_differences(variables, variable_shapes(spec.network(Execution()))):
        raise InputError(f"The weights in {source} contradict its options: {differences}.")
    model = TrainedModel(spec, [variables])
    model.save(folder)
    return model


def _converted(
    weights: Mapping[str, Any],
    options: Mapping[str, Any],
    task: TaskKind | None,
    columns: tuple[int, int] | None,
) -> tuple[ModelSpec, Any]:
    config = graphormer_config(weights, options)
    room = graphormer_schema(weights, MOLECULES.nodes.columns, MOLECULES.edges.columns)
    molecules = columns is None and room.nodes.vocabulary[-1] > 1
    schema = MOLECULES if molecules else graphormer_schema(weights, *(columns or (1, 1)))
    params = graphormer_params(weights, config, schema)
    outputs = len(params["head"]["output"]["bias"])
    kind = task or _stated_task(flavour_of(weights), options, outputs)
    if kind == "multiclass":
        targets = Targets(kind, ("y",), classes=(tuple(map(str, range(outputs))),))
    else:
        names = ("y",) if outputs == 1 else tuple(f"y_{index}" for index in range(outputs))
        targets = Targets(kind, names, classes=(("0", "1"),) * outputs * (kind == "binary"))
    inputs = InputFormat(schema, molecules=molecules, canonical=False)
    return ModelSpec(config, inputs, Task(targets)), params


def _stated_task(flavour: str, options: Mapping[str, Any], outputs: int) -> TaskKind:
    criterion = str(options.get("criterion") or "")
    if "binary" in criterion or str(options.get("dataset_name")).startswith("ogbg-mol"):
        return "binary"
    if "multiclass" in criterion:
        return "multiclass"
    if outputs == 1 or flavour == "v1" or "l1" in criterion:
        return "regression"
    raise InputError(f"it does not say what its {outputs} outputs mean. Say so with --task.")
