"""Starts a run from the weights of a saved model."""

import dataclasses
import re
from pathlib import Path

from gt_jax.console import say
from gt_jax.data.dataset import Dataset
from gt_jax.data.readers.features import conform
from gt_jax.errors import InputError
from gt_jax.inference.saved import Variables, read_members, read_spec
from gt_jax.inference.weights import flatten, shape_differences, unflatten
from gt_jax.models.base import ModelConfig
from gt_jax.settings import to_plain


def with_features_of(init: Path, dataset: Dataset) -> Dataset:
    """The data set with the vocabulary of the saved model, which may be larger than its own."""
    saved = read_spec(init).inputs.schema
    schema = dataclasses.replace(saved, globals=dataset.inputs.schema.globals)
    try:
        graphs, errors = conform(dataset.graphs, schema, dataset.places)
        if any(errors):
            raise InputError(next(filter(None, errors)))
    except InputError as error:
        raise InputError(
            f"{dataset.name} does not have the features of --init {init}. {error}"
        ) from error
    return dataclasses.replace(
        dataset, graphs=graphs, inputs=dataclasses.replace(dataset.inputs, schema=schema)
    )


def warn_of_changes(init: Path, architecture: ModelConfig) -> None:
    """Some keys, such as the place of the norm, change what weights mean but not their shapes."""
    before, now = to_plain(read_spec(init).architecture), to_plain(architecture)
    harmless = re.compile(r"name|dropout|init|feature_width")
    for key, value in before.items():
        if value != now.get(key) and not harmless.search(key):
            say(f"Warning: model.{key} is {now.get(key)}, but {init} was trained with {value}.")


def transferred(init: Path, fresh: Variables, member: int) -> Variables:
    """The saved weights with a new output layer. The rest of the head is kept where it fits."""
    members = read_members(init)
    saved = members[member % len(members)]
    body = [{kind: tree.get("model", {}) for kind, tree in x.items()} for x in (saved, fresh)]
    if differences := shape_differences(*body):
        raise InputError(
            f"The weights of --init {init} do not fit the model: {differences}. Leave out --model "
            "and the model keys that change its size."
        )
    old, new = flatten(saved), flatten(fresh)
    same_head = not shape_differences(
        *({**x["params"]["head"], "output": {}} for x in (saved, fresh))
    )

    def kept(name: str) -> bool:
        _, part, layer, *_ = name.split("/")
        return part == "model" or (part == "head" and same_head and layer != "output")

    return unflatten({name: old[name] if kept(name) else value for name, value in new.items()})
