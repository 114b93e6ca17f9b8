"""The config of a run, and how a recipe, options and `--set` add up to one."""

import copy
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypedDict

import yaml

from gt_jax.data.config import DataConfig
from gt_jax.data.dataset import Dataset
from gt_jax.default_recipe import default_recipe
from gt_jax.errors import InputError, did_you_mean
from gt_jax.files import check_version
from gt_jax.inference.saved import read_spec
from gt_jax.layers.execution import Execution
from gt_jax.models.base import ModelConfig
from gt_jax.schema import Level, TaskKind
from gt_jax.settings import from_plain, require, require_positive, to_plain
from gt_jax.training.config import TrainingConfig

FORMAT_VERSION = 1

Plain = dict[str, Any]
PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Config:
    """All the settings of a run. `docs/configuration.md` describes each."""

    model: ModelConfig
    data: DataConfig = field(default_factory=DataConfig)
    training: TrainingConfig = field(default_factory=TrainingConfig)
    execution: Execution = field(default_factory=Execution)
    seed: int = 0
    ensemble: int = 1
    init: str | None = None
    devices: int | None = None
    report: bool = True
    tensorboard: bool = False

    def __post_init__(self) -> None:
        require_positive(self, "ensemble", "devices")
        require(0 <= self.seed < 2**30, f"seed is {self.seed}; it must be from 0 to {2**30 - 1}.")


class Options(TypedDict, total=False):
    """The keyword options of `train` and `compare`. Each is a flag of the command line."""

    smiles_column: str | None
    target: str | Sequence[str] | None
    feature: str | Sequence[str] | None
    task: TaskKind | None
    level: Level | None
    valid_data: PathLike | None
    test_data: PathLike | None
    split: str | None
    strict: bool | None
    epochs: int | None
    seed: int | None
    devices: int | None
    ensemble: int | None
    init: PathLike | None


_KEY_OF_OPTION = {
    "smiles_column": "data.smiles_column",
    "target": "data.targets",
    "feature": "data.features",
    "task": "data.task",
    "level": "data.level",
    "valid_data": "data.valid_source",
    "test_data": "data.test_source",
    "split": "data.split",
    "strict": "data.strict",
    "epochs": "training.epochs",
}


def recipes() -> dict[str, Path]:
    """The shipped configs, by name."""
    package = Path(__file__).parent
    folder = package / "configs" if (package / "configs").is_dir() else package.parent / "configs"
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def read_plain(config: "PathLike | Config | Mapping[str, Any]") -> Plain:
    """The keys of a YAML file or a recipe, as written."""
    if isinstance(config, Config | Mapping):
        return copy.deepcopy(dict(to_plain(config)))
    path = Path(config) if Path(config).is_file() else recipes().get(os.fspath(config))
    if path is None:
        hint = did_you_mean(Path(config).stem, recipes())
        raise InputError(
            f"{config} is neither a YAML file nor a recipe. {hint} Data go after --data."
        )
    try:
        plain = yaml.safe_load(path.read_bytes())
    except (yaml.YAMLError, OSError) as error:
        raise InputError(
            f"{path} cannot be read as YAML: {' '.join(str(error).split())}"
        ) from error
    if not isinstance(plain, dict | None):
        raise InputError(f"{path} is not a config of keys and values. Data go after --data.")
    plain = plain or {}
    check_version(path, plain.pop("format_version", FORMAT_VERSION), FORMAT_VERSION)
    return plain


def load_config(config: PathLike) -> Config:
    """A YAML file or a shipped recipe."""
    return build_config(read_plain(config), origin=os.fspath(config))


def model_config(name: str, **settings: Any) -> ModelConfig:
    """The config of the architecture `name`, from the keys of a config's `model` section."""
    return from_plain(
        ModelConfig, {"name": name} | {k: to_plain(v) for k, v in settings.items()}, "model"
    )


def dump_config(config: Config) -> str:
    plain = {"format_version": FORMAT_VERSION} | to_plain(config)
    return yaml.safe_dump(plain, sort_keys=False, allow_unicode=True)


def build_config(
    base: Plain,
    *,
    origin: str | None = None,
    model: str | ModelConfig | None = None,
    options: Mapping[str, Any] | None = None,
    overrides: Mapping[str, Any] | None = None,
    dataset: Dataset | None = None,
) -> Config:
    """`base`, then the model, then the options that are not `None`, then the dotted overrides.

    Where none of them names a model, the default recipe for `dataset` lies beneath them all.
    """
    plain = copy.deepcopy(base)
    if isinstance(plain.get("model"), str):
        plain["model"] = {"name": plain["model"]}
    if isinstance(model, ModelConfig):
        plain["model"] = to_plain(model)
    elif model is not None and model != (plain.get("model") or {}).get("name"):
        own = plain.get("model") or {}  # Another architecture's keys would not fit.
        plain["model"] = {"name": model} | ({} if "name" in own else own)
    changes = _option_keys(options or {}) | dict(overrides or {})
    if "training.epochs" in changes:
        changes.setdefault("training.steps", None)
    if init := changes.get("init", plain.get("init")):
        _inherit(plain, Path(init))
    section = plain.get("model") or {}
    if isinstance(section, dict) and not (section.get("name") or changes.get("model.name")):
        for name, defaults in default_recipe(dataset).items():
            own = plain.get(name) or {}
            plain[name] = defaults | own if isinstance(own, dict) else own
    for key, value in changes.items():
        _assign(plain, key, os.fspath(value) if isinstance(value, os.PathLike) else to_plain(value))
    try:
        return from_plain(Config, plain)
    except InputError as error:
        raise InputError(f"{origin}: {error}" if origin else str(error)) from error


def _option_keys(options: Mapping[str, Any]) -> Plain:
    for name in options:
        if name not in Options.__annotations__:
            raise InputError(
                f"There is no option {name!r}. {did_you_mean(name, Options.__annotations__)}"
            )
    return {_KEY_OF_OPTION.get(name, name): v for name, v in options.items() if v is not None}


def _inherit(plain: Plain, init: Path) -> None:
    """Takes the architecture, atom numbering and descriptors of the starting model."""
    own = plain.get("model") or {}
    spec = read_spec(init)
    saved = to_plain(spec.architecture)
    if str(own.get("name", saved["name"])).split("-")[0] != saved["name"].split("-")[0]:
        raise InputError(
            f"--init {init} is a {saved['name']}, not a {own['name']}. Leave out --model."
        )
    plain["model"] = saved | own
    data = {
        "canonical": spec.inputs.canonical,
        "descriptors": bool(spec.inputs.descriptors),
        "fingerprint_bits": spec.inputs.fingerprint_bits,
    }
    plain["data"] = data | (plain.get("data") or {})


def _assign(plain: Plain, key: str, value: Any) -> None:
    *sections, last = key.split(".")
    for section in sections:
        if plain.get(section) is None:
            plain[section] = {}
        plain = plain[section]
        require(isinstance(plain, dict), f"{key} cannot be set: {section} holds no keys.")
    plain[last] = value
