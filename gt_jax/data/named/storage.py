"""Finds the files of a public data set: in the user's folder, in the cache, or on the network."""

import contextlib
import os
import shutil
import urllib.parse
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath

from filelock import FileLock

from gt_jax.data.config import Limits
from gt_jax.data.named.download import DownloadFailed, download
from gt_jax.data.named.unpack import unpack
from gt_jax.errors import InputError
from gt_jax.files import cache_folder


def find_local(*places: str) -> Path | None:
    """The first of `places` that exists within the folder that `GT_JAX_DATA` names."""
    if not (root := os.environ.get("GT_JAX_DATA")):
        return None
    paths = (Path(root).expanduser() / place for place in places)
    return next((path for path in paths if path.exists()), None)


def fetch(url: str, limits: Limits) -> Path:
    """The file at `url`. It is downloaded unless the user or an earlier run has provided it."""
    name = PurePosixPath(urllib.parse.urlsplit(url).path).name
    path = find_local(name) or cache_folder() / "downloads" / name
    if path.exists():
        return path
    try:
        with _locked(path):
            if not path.exists():
                download(url, path, limits)
    except DownloadFailed as error:
        raise InputError(
            f"Cannot download {url} ({error}). Try again, or get the file on another machine and "
            f"save it as {path}, or as {name} in the folder that GT_JAX_DATA names."
        ) from error
    return path


def prepared(name: str, build: Callable[[Path], None]) -> Path:
    """The cache's folder for `name`, which `build` fills once. It is whole, or it is not there."""
    folder = cache_folder() / "datasets" / name
    if folder.exists():
        return folder
    scratch = folder.with_name(f"{name}.partial")
    with _locked(folder):
        if not folder.exists():
            shutil.rmtree(scratch, ignore_errors=True)  # What a killed run left.
            try:
                scratch.mkdir()
                build(scratch)
                scratch.replace(folder)
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
    return folder


def unpack_folder(url: str, inner: str, folder: Path, limits: Limits) -> None:
    """Fills `folder` with the content of the folder `inner` of the zip file at `url`."""
    archive, scratch = fetch(url, limits), folder / ".archive"
    unpack(archive, scratch, limits)
    if not (scratch / inner).is_dir():
        raise InputError(f"{archive} has no folder {inner!r}. Replace it with the file at {url}.")
    for path in list((scratch / inner).iterdir()):
        path.replace(folder / path.name)
    shutil.rmtree(scratch)


@contextlib.contextmanager
def _locked(path: Path) -> Iterator[None]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(f"{path.name}.lock")):
            yield
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. Free some space, or set GT_JAX_CACHE "
            "to a folder that you can write to."
        ) from error
