"""Frozen dataclasses to plain values and back, and the registry that gives classes their names.

Stored settings name a class only by its registered name, so reading them never imports anything.
"""

import dataclasses
import math
import types
import typing
from collections.abc import Callable, Mapping
from typing import Any, Literal, TypeVar

from gt_jax.errors import InputError, did_you_mean

T = TypeVar("T")

_registry: dict[type, dict[str, type]] = {}


def family(base: type[T]) -> type[T]:
    """Marks a class whose subclasses are chosen in a config by their `name`."""
    _registry[base] = {}
    return base


def register(name: str) -> Callable[[type[T]], type[T]]:
    """Names a model config, pair bias or node encoder, so that configs and saved models can too."""

    def decorate(cls: type[T]) -> type[T]:
        members = _registry[_family_of(cls)]
        # Running a notebook cell again defines the same class a second time, which is fine.
        if name in members and members[name].__module__ != cls.__module__:
            raise InputError(f"The name {name!r} is taken by {members[name]}. Choose another.")
        members[name] = cls
        return cls

    return decorate


def registered(base: type[T]) -> Mapping[str, type[T]]:
    return types.MappingProxyType(_registry[base])


def name_of(value: Any) -> str:
    """The name under which the class of `value` is registered."""
    cls = type(value)
    for name, member in _registry[_family_of(cls)].items():
        if (member.__module__, member.__qualname__) == (cls.__module__, cls.__qualname__):
            return name
    raise InputError(
        f"{cls.__name__} cannot be saved without a name. Put @gt_jax.register('its-name') above it."
    )


def require(holds: bool, message: str) -> None:
    """For `__post_init__`. `from_plain` adds the file and section to the message."""
    if not holds:
        raise InputError(message)


def require_positive(settings: Any, *names: str) -> None:
    for name in names:
        value = getattr(settings, name)
        require(value is None or value > 0, f"{name} is {value}; it must be above 0.")


def require_fraction(settings: Any, *names: str) -> None:
    for name in names:
        value = getattr(settings, name)
        require(
            value is None or 0 <= value < 1, f"{name} is {value}; it must be from 0 to below 1."
        )


def to_plain(value: Any) -> Any:
    """`value` as the dicts, lists and scalars of JSON and YAML."""
    if dataclasses.is_dataclass(value):
        plain = {field.name: to_plain(getattr(value, field.name)) for field in _fields(type(value))}
        return {"name": name_of(value)} | plain if isinstance(value, tuple(_registry)) else plain
    if isinstance(value, tuple | list):
        return [to_plain(item) for item in value]
    return value


def from_plain(kind: Any, value: Any, key: str = "") -> Any:
    """The inverse of `to_plain` for the annotation `kind`. `key` is the place, for messages."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (typing.Union, types.UnionType):
        if value is None and type(None) in arguments:
            return None
        return from_plain(arguments[0], value, key)
    if origin is Literal:
        if value not in arguments:
            hint = did_you_mean(str(value), map(str, arguments))
            raise InputError(f"{key} cannot be {value!r}. {hint}")
        return value
    if origin is tuple:
        items = list(value) if isinstance(value, list | tuple) else [value]
        kinds = arguments[:1] * len(items) if arguments[-1] is Ellipsis else arguments
        require(len(kinds) == len(items), f"{key} needs {len(kinds)} values, not {value!r}.")
        return tuple(from_plain(k, item, key) for k, item in zip(kinds, items, strict=True))
    if kind in _registry:
        return _member(kind, value, key)
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        return _dataclass(kind, value, key)
    return _scalar(kind, value, key)


def _family_of(cls: type) -> type:
    for base in _registry:
        if issubclass(cls, base):
            return base
    bases = ", ".join(base.__name__ for base in _registry)
    raise InputError(f"{cls.__name__} cannot be registered: derive it from one of {bases}.")


def _fields(cls: Any) -> list[dataclasses.Field]:
    # Flax adds `parent` and `name` to every module. They are not settings.
    added = ("parent", "name") if issubclass(cls, tuple(_registry)) else ()
    return [field for field in dataclasses.fields(cls) if field.name not in added]


def _member(base: type, value: Any, key: str) -> Any:
    value = {"name": value} if isinstance(value, str) else value
    require(isinstance(value, Mapping) and "name" in value, f"{key} needs a name.")
    name, members = str(value["name"]), _registry[base]
    if name not in members:
        raise InputError(
            f"{key} cannot be {name!r}. {did_you_mean(name, members)} If it is your own, import "
            "the file that registers it first; on the command line, pass --plugin FILE.py."
        )
    return _dataclass(members[name], {k: v for k, v in value.items() if k != "name"}, key)


def _dataclass(cls: type, value: Any, key: str) -> Any:
    require(isinstance(value, Mapping), f"{key or 'The config'} must hold keys, not {value!r}.")
    prefix = f"{key}." if key else ""
    kinds = {field.name: field.type for field in _fields(cls)}
    if any(isinstance(kind, str) for kind in kinds.values()):
        hints = typing.get_type_hints(cls)
        kinds = {name: hints[name] for name in kinds}
    for name in value:
        if name not in kinds:
            raise InputError(f"There is no key '{prefix}{name}'. {did_you_mean(str(name), kinds)}")
    settings = {name: from_plain(kinds[name], item, prefix + name) for name, item in value.items()}
    for field in _fields(cls):
        optional = (field.default, field.default_factory) != (dataclasses.MISSING,) * 2
        require(optional or field.name in settings, f"The key '{prefix}{field.name}' is missing.")
    try:
        return cls(**settings)
    except InputError as error:
        raise InputError(f"{prefix}{error}") from error


def _scalar(kind: Any, value: Any, key: str) -> Any:
    if kind is float and not isinstance(value, bool):
        try:
            if math.isfinite(number := float(value)):  # YAML reads 1e-3 as text.
                return number
        except (TypeError, ValueError):
            pass
    elif kind is str and type(value) in (int, float):
        return str(value)
    elif type(value) is kind:
        return value
    wanted = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}
    raise InputError(f"{key} must be {wanted.get(kind, kind)}, not {value!r}.")
