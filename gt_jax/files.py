"""Atomic writes, and the folder of everything that can be made again."""

import contextlib
import json
import os
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gt_jax.errors import InputError


def cache_folder() -> Path:
    """Where encodings, downloads and compiled programs are kept: `GT_JAX_CACHE` if it is set."""
    if chosen := os.environ.get("GT_JAX_CACHE"):
        return Path(chosen).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gt_jax"


@contextlib.contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yields a scratch path that replaces `path` once the block has ended without an error."""
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. Any earlier file of that name is "
            "unchanged. Free some space, or choose a place that you can write to."
        ) from error
    finally:
        with contextlib.suppress(OSError):
            scratch.unlink()


def write_text(path: Path, text: str) -> None:
    with atomic_path(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


def check_version(path: Path | str, found: Any, current: int) -> None:
    """Refuses a stored format that this release cannot know."""
    if type(found) is not int or found < 1:
        raise InputError(f"{path} has no valid format version, so gt_jax did not write it.")
    if found > current:
        raise InputError(
            f"{path} has format version {found}, and this release reads up to {current}. "
            "Upgrade gt_jax."
        )
