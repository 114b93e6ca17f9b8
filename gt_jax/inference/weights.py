"""Nested dicts of arrays as safetensors files, whose names are the paths joined with slashes."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax import traverse_util
from jaxtyping import PyTree
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from gt_jax.errors import InputError, quoted
from gt_jax.files import atomic_path


def flatten(tree: Mapping[str, Any]) -> dict[str, Any]:
    return traverse_util.flatten_dict(dict(tree), sep="/")


def unflatten(arrays: Mapping[str, Any]) -> dict[str, Any]:
    return traverse_util.unflatten_dict(dict(arrays), sep="/")


def write_arrays(path: Path, tree: Mapping[str, Any], metadata: dict[str, str]) -> None:
    arrays = {name: np.asarray(array, order="C") for name, array in flatten(tree).items()}
    with atomic_path(path) as scratch:
        scratch.touch()
        permissions = scratch.stat().st_mode
        try:
            save_file(arrays, scratch, metadata)
        except SafetensorError as error:
            raise OSError(str(error)) from error
        scratch.chmod(permissions)  # safetensors makes its files private, whatever the umask.


def read_arrays(path: Path) -> tuple[dict[str, Any], dict[str, str]]:
    """The tree and the metadata."""
    try:
        with safe_open(path, "numpy") as file:
            names = file.keys()
            return unflatten({name: file.get_tensor(name) for name in names}), file.metadata() or {}
    except (SafetensorError, OSError) as error:
        raise InputError(f"{path} is missing, cut short or damaged ({error}).") from error


def count_parameters(params: PyTree) -> int:
    return sum(leaf.size for leaf in jax.tree.leaves(params))


def shape_differences(found: Mapping[str, Any], expected: Mapping[str, Any]) -> str:
    """Lists the arrays that are missing, extra or of another shape; "" if there are none."""
    have, want = ({k: v.shape for k, v in flatten(tree).items()} for tree in (found, expected))
    names = sorted(name for name in have.keys() | want.keys() if have.get(name) != want.get(name))
    return quoted(
        (f"{name} is {have.get(name, 'absent')}, not {want.get(name, 'absent')}" for name in names),
        most=5,
    )
