"""Arrays that are computed once, chunk by chunk, and then memory-mapped.

An entry is a folder with one raw file an array and a manifest. The manifest is replaced after each
chunk has reached the disk, so an interrupted build goes on from there. A lock keeps two runs from
building the same entry at once.
"""

import hashlib
import json
import math
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from gt_jax.errors import InputError
from gt_jax.files import cache_folder, write_json

FORMAT_VERSION = 1

Arrays = Mapping[str, np.ndarray]


def fingerprint(*parts: Any) -> str:
    """A key that changes with any of `parts`: NumPy arrays, or values that JSON can hold.

    Run folders store one, so it must stay the same in every release.
    """
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            digest.update(f"{part.dtype.str}{part.shape}".encode())
            digest.update(_as_bytes(part))
        else:
            digest.update(json.dumps(part, sort_keys=True).encode())
        digest.update(b"\0")
    return digest.hexdigest()[:32]


def cached_arrays(
    kind: str, key: str, compute: Callable[[int, Arrays], Iterable[Arrays]]
) -> dict[str, np.ndarray]:
    """Returns the entry `key` as read-only memory maps, building what is missing of it.

    Args:
        kind: The sub-folder of the cache.
        key: A `fingerprint` of everything that the result depends on, the chunking included.
        compute: Called with the number of chunks already stored and the arrays so far; yields the
            remaining chunks. Every chunk has the same names, types and trailing shapes, and chunks
            are joined along the first axis.
    """
    folder = cache_folder() / kind / f"v{FORMAT_VERSION}-{key}"
    try:
        if not _read_manifest(folder)["complete"]:
            folder.mkdir(parents=True, exist_ok=True)
            with FileLock(folder / "lock"):
                _build(folder, compute)
        return _open(folder, _read_manifest(folder))
    except OSError as error:
        raise InputError(
            f"Cannot use the cache folder {folder}: {error.strerror or error}. Free some space, or "
            "set GT_JAX_CACHE to a folder that you can write to."
        ) from error


def _build(folder: Path, compute: Callable[[int, Arrays], Iterable[Arrays]]) -> None:
    manifest = _read_manifest(folder)
    if manifest["complete"]:  # Another run finished it while this one waited for the lock.
        return
    for chunk in compute(manifest["chunks"], _open(folder, manifest)):
        for name, array in chunk.items():
            empty = {
                "file": f"{len(manifest['arrays'])}.bin",
                "dtype": array.dtype.str,
                "shape": [0, *array.shape[1:]],
            }
            entry = manifest["arrays"].setdefault(name, empty)
            if (array.dtype.str, list(array.shape[1:])) != (entry["dtype"], entry["shape"][1:]):
                raise ValueError(f"{name} changed its type or shape between chunks.")
            with (folder / entry["file"]).open("ab") as file:
                file.truncate(_size(entry))  # Drops the half of a chunk that a crash left.
                file.write(_as_bytes(array))
                file.flush()
                os.fsync(file.fileno())
            entry["shape"][0] += len(array)
        manifest["chunks"] += 1
        write_json(folder / "manifest.json", manifest)
    write_json(folder / "manifest.json", manifest | {"complete": True})


def _read_manifest(folder: Path) -> dict[str, Any]:
    """The manifest, or an empty one where the entry is missing or damaged."""
    try:
        manifest = json.loads((folder / "manifest.json").read_text(encoding="utf-8"))
        entries = manifest["arrays"].values()
        if all((folder / entry["file"]).stat().st_size >= _size(entry) for entry in entries):
            return manifest
    except (FileNotFoundError, ValueError, KeyError):
        pass
    return {"version": FORMAT_VERSION, "complete": False, "chunks": 0, "arrays": {}}


def _open(folder: Path, manifest: dict[str, Any]) -> dict[str, np.ndarray]:
    def mapped(entry: dict[str, Any]) -> np.ndarray:
        shape = tuple(entry["shape"])
        if _size(entry) == 0:
            return np.zeros(shape, entry["dtype"])
        # A plain view, since indexing the memmap subclass is several times slower.
        return np.asarray(np.memmap(folder / entry["file"], entry["dtype"], "r", shape=shape))

    return {name: mapped(entry) for name, entry in manifest["arrays"].items()}


def _size(entry: dict[str, Any]) -> int:
    return math.prod(entry["shape"]) * np.dtype(entry["dtype"]).itemsize


def _as_bytes(array: np.ndarray) -> memoryview:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
