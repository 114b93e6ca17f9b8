"""Reads the files that Graphormer's implementations save, without running any pickled code."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gt_jax.data.pickles import read_pickle
from gt_jax.errors import InputError
from gt_jax.inference.weights import read_arrays


def read_checkpoint(path: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """The weights and the options of a Hugging Face folder, or a fairseq or Lightning file."""
    if path.is_dir():
        return _hugging_face(path)
    if path.name in ("model.safetensors", "pytorch_model.bin"):
        return _hugging_face(path.parent)
    saved = _section(read_pickle(path, placeholders=True))
    if weights := _section(saved.get("state_dict")):
        options = _section(saved.get("hyper_parameters"))
    else:
        weights, config = _section(saved.get("model")), _section(saved.get("cfg"))
        options = _section(saved.get("args")) | _section(config.get("model"))
    if not (weights and options):
        raise InputError(
            f"{path} does not hold a model's weights together with its options. Give a fairseq or "
            "Lightning checkpoint, or a Hugging Face folder."
        )
    return weights, options


def _hugging_face(folder: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    file = folder / "config.json"
    try:
        options = dict(json.loads(file.read_text(encoding="utf-8")))
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"{file} cannot be read ({error}). Download the whole folder.") from error
    if (folder / "pytorch_model.bin").is_file() and not (folder / "model.safetensors").is_file():
        return _section(read_pickle(folder / "pytorch_model.bin")), options
    return read_arrays(folder / "model.safetensors")[0], options


def _section(value: Any) -> dict[str, Any]:
    return dict(value) if isinstance(value, Mapping) else {}
