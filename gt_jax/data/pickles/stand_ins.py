"""The allow-list: what a pickle gets in place of each class or function that it may name.

Every class here defines `__setstate__`, which keeps a pickle from setting attributes on the class.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

# The stored type of each. NumPy has no bfloat16, so its bits are read as integers.
STORAGE_TYPES = {
    "torch.DoubleStorage": "<f8",
    "torch.FloatStorage": "<f4",
    "torch.HalfStorage": "<f2",
    "torch.BFloat16Storage": "<u2",
    "torch.LongStorage": "<i8",
    "torch.IntStorage": "<i4",
    "torch.ShortStorage": "<i2",
    "torch.CharStorage": "i1",
    "torch.ByteStorage": "u1",
    "torch.BoolStorage": "?",
}


class Placeholder:
    """What a file holds of an object whose class is not on the allow-list.

    Attributes:
        name: The class, as `module.name`.
        arguments: What its constructor would have been given.
        state: Its saved attributes, usually a dictionary.
        entries, elements: Its content, if it was a kind of dictionary or of list.
    """

    name = ""
    arguments: tuple[Any, ...]
    state: Any
    entries: dict[Any, Any]
    elements: list[Any]

    def __new__(cls, *arguments: Any, **keywords: Any) -> "Placeholder":
        self = super().__new__(cls)
        self.arguments, self.state, self.entries, self.elements = arguments, keywords, {}, []
        return self

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __setitem__(self, key: Any, value: Any) -> None:
        self.entries[key] = value

    def append(self, element: Any) -> None:
        self.elements.append(element)

    def __call__(self, *arguments: Any) -> "Placeholder":
        """The object may stand for a method that builds another."""
        return type(self)(self, *arguments)

    def __repr__(self) -> str:
        return f"<Placeholder for {self.name}>"


class Storage:
    """The memory behind tensors. Files give its values after the tensors that point into it."""

    def __init__(self, type_name: Any, length: int) -> None:
        if not isinstance(type_name, str) or type_name not in STORAGE_TYPES:
            raise ValueError(
                f"tensors of {getattr(type_name, 'name', type_name)} are not supported"
            )
        self._stored = np.dtype(STORAGE_TYPES[type_name])
        self._bfloat16 = type_name == "torch.BFloat16Storage"
        self.values = np.zeros(length, np.float32 if self._bfloat16 else self._stored)
        self.stored_bytes = self.values.size * self._stored.itemsize

    def fill(self, data: bytes) -> None:
        if len(data) != self.stored_bytes:
            raise ValueError(f"a tensor has {len(data):,} of its {self.stored_bytes:,} bytes")
        values = np.frombuffer(data, self._stored)
        if self._bfloat16:
            values = (values.astype(np.uint32) << 16).view(np.float32)
        self.values[:] = values

    def __setstate__(self, state: Any) -> None:
        raise ValueError("a storage has no attributes")


class _OrderedDict(dict[Any, Any]):
    def __setstate__(self, state: Any) -> None:
        """Drops the version numbers that PyTorch attaches to a `state_dict`."""


class _Namespace(dict[str, Any]):
    def __setstate__(self, state: dict[str, Any]) -> None:
        self.update(state)


class _Dtype:
    def __init__(self, code: str, *_flags: bool) -> None:
        if not re.fullmatch(r"[biufcSU]\d+", code):
            raise ValueError(f"arrays of type {code} are not supported")
        self.dtype = np.dtype(code)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


class _Array:
    """Holds an array until `plain` unwraps it, so that a pickle cannot reach the array's state."""

    def __init__(self, values: Any = None) -> None:
        self.values = values

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        shape, dtype, fortran, data = state[-4:]
        self.values = _from_buffer(data, dtype, shape, "F" if fortran else "C").values


def _from_buffer(
    data: Any, dtype: _Dtype, shape: Sequence[int], order: Any, axes: Sequence[int] | None = None
) -> _Array:
    data = data.encode("latin1") if isinstance(data, str) else data
    values = np.frombuffer(data, dtype.dtype).astype(dtype.dtype.newbyteorder("="))
    if axes is not None:
        return _Array(values.reshape(shape).transpose(axes))
    return _Array(values.reshape(shape, order=order))


def _tensor(
    storage: Storage, offset: int, shape: Sequence[int], strides: Sequence[int], *_rest: Any
) -> _Array:
    values = storage.values
    if not isinstance(storage, Storage) or min(offset, *shape, *strides, 0) < 0:
        raise ValueError("a tensor is malformed")
    if 0 in shape:
        return _Array(np.zeros(shape, values.dtype))
    if offset + sum((n - 1) * step for n, step in zip(shape, strides, strict=True)) >= len(values):
        raise ValueError("a tensor reaches beyond its values")
    size = values.itemsize
    return _Array(
        np.ndarray(shape, values.dtype, values, offset * size, [step * size for step in strides])
    )


CLASSES: dict[str, type] = {
    "argparse.Namespace": _Namespace,
    "collections.OrderedDict": _OrderedDict,
    "numpy.dtype": _Dtype,
    "numpy.ndarray": _Array,
    **{f"builtins.{kind.__name__}": kind for kind in (dict, list, tuple, set, frozenset)},
    **{f"builtins.{kind.__name__}": kind for kind in (bool, int, float, complex)},
}

BUILDERS: dict[str, Callable[..., Any]] = {
    "_codecs.encode": lambda text, _encoding: str.encode(text, "latin1"),  # Bytes in protocol 2.
    "builtins.bytes": lambda: b"",
    "collections.defaultdict": lambda _factory=None: {},
    "numpy.core.multiarray._reconstruct": lambda *_empty: _Array(),
    "numpy.core.multiarray.scalar": lambda dtype, data: _from_buffer(
        data, dtype, (), "C"
    ).values.item(),
    "numpy.core.numeric._frombuffer": _from_buffer,
    "torch.Size": tuple,
    "torch._utils._rebuild_parameter": lambda tensor, *_rest: tensor,
    "torch._utils._rebuild_tensor": _tensor,
    "torch._utils._rebuild_tensor_v2": _tensor,
}


def plain(content: Any) -> Any:
    """Replaces the stand-ins throughout `content` by ordinary arrays and dictionaries."""
    # Each entry holds the original too, so that its id cannot be used again.
    done: dict[int, tuple[Any, Any]] = {}

    def each(values: Iterable[Any]) -> list[Any]:
        return [convert(value) for value in values]

    def convert(value: Any) -> Any:
        if isinstance(value, _Array | Storage):
            return value.values
        if isinstance(value, _Dtype):
            return value.dtype
        if not isinstance(value, dict | list | tuple | Placeholder):
            return value
        if id(value) in done:
            return done[id(value)][1]
        if isinstance(value, tuple):
            done[id(value)] = value, tuple(each(value))
            return done[id(value)][1]
        # A container is registered before it is filled, since it may contain itself.
        result: Any = {} if isinstance(value, dict) else [] if isinstance(value, list) else value
        done[id(value)] = value, result
        if isinstance(value, dict):
            result.update(zip(value, each(value.values()), strict=True))
        elif isinstance(value, list):
            result.extend(each(value))
        else:
            vars(value).update(zip(list(vars(value)), each(vars(value).values()), strict=True))
        return result

    return convert(content)
