"""The folder of a run, which is never overwritten by accident. Only the first host touches it."""

import contextlib
import itertools
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import filelock

from gt_jax.config import Config, dump_config, read_plain
from gt_jax.data.dataset import Dataset, Refusal
from gt_jax.errors import InputError, quoted
from gt_jax.files import check_version, write_json, write_text
from gt_jax.inference.output import table_writer
from gt_jax.inference.weights import flatten
from gt_jax.parallel import from_first_host, is_first_host
from gt_jax.settings import from_plain, to_plain

_DATA_VERSION = 1
# A checkpoint belongs to these. All other keys may change when a run resumes.
_FIXED = re.compile(
    r"model/|data/(?!limits|strict|.*source)|seed|training/(batch_size|scale_targets|averaging|metric)"
)


def default_folder(data: str, model: str, *, resume: bool) -> Path:
    """`runs/DATA-MODEL`, numbered so as to be new or, with `resume`, the latest."""
    stem = re.sub(r"[^\w-]+", "-", f"{Path(data).name.split('.')[0]}-{model}")

    def choose() -> str:
        names = (f"runs/{stem}" + f"-{number}" * (number > 1) for number in itertools.count(1))
        latest = None
        for name in names:
            if not Path(name).exists():
                return latest if resume and latest else name
            latest = name
        raise AssertionError

    return Path(from_first_host(choose))


def stored_config(folder: Path) -> dict[str, Any] | None:
    file = folder / "config.yaml"
    return from_first_host(lambda: read_plain(file) if file.is_file() else None)


def check_usable(folder: Path, *, resume: bool) -> None:
    def check() -> None:
        if folder.is_file():
            raise InputError(f"--out {folder} is a file. Name a new folder.")
        if (folder / "config.yaml").is_file():
            if not resume:
                raise InputError(
                    f"{folder} already holds a run. Add --resume, or choose another --out."
                )
        elif folder.is_dir() and any(not path.name.startswith(".") for path in folder.iterdir()):
            raise InputError(f"{folder} is not empty and holds no run. Choose another --out.")

    from_first_host(check)


@contextlib.contextmanager
def claimed(folder: Path, config: Config, dataset: Dataset, *, resume: bool) -> Iterator[None]:
    """Locks the folder and writes the config, unless that contradicts the run already there."""
    with contextlib.ExitStack() as stack:

        def claim() -> None:
            try:
                folder.mkdir(parents=True, exist_ok=True)
                stack.enter_context(filelock.FileLock(folder / ".lock", timeout=0))
            except filelock.Timeout as error:
                raise InputError(
                    f"Another process is training in {folder}. Wait for it."
                ) from error
            except OSError as error:
                raise InputError(
                    f"Cannot write to {folder}: {error.strerror}. Choose another --out."
                ) from error
            if (folder / "config.yaml").is_file():
                if not resume:
                    raise InputError(f"Another run has just taken {folder}. Choose another --out.")
                _check_same(folder, config)
                check_same_data(folder, dataset, "Restore them, or train anew with another --out.")
            record = {"key": dataset.key(), "descriptors": dataset.inputs.descriptors}
            write_json(folder / "data.json", {"format_version": _DATA_VERSION} | record)
            write_text(folder / "config.yaml", dump_config(config))

        from_first_host(claim)
        yield


def stored_data(folder: Path) -> dict[str, Any]:
    """The `key` of the data that the run began with, and the names of their `descriptors`."""
    file = folder / "data.json"
    try:
        record = dict(json.loads(file.read_text(encoding="utf-8")))
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"{file} cannot be read ({error}). Copy the whole run again.") from error
    check_version(file, record.get("format_version"), _DATA_VERSION)
    return record


def check_same_data(folder: Path, dataset: Dataset, remedy: str) -> None:
    if stored_data(folder)["key"] != dataset.key():
        raise InputError(f"The data have changed since the run in {folder} began. {remedy}")


def write_history(folder: Path, lines: Sequence[dict[str, Any]]) -> None:
    if is_first_host():
        write_text(folder / "history.jsonl", "".join(json.dumps(line) + "\n" for line in lines))


def write_refused(folder: Path, refused: Sequence[Refusal]) -> None:
    if refused and is_first_host():
        with table_writer(folder / "refused.csv") as write:
            write([Refusal._fields, *refused])


def _check_same(folder: Path, config: Config) -> None:
    stored = from_plain(Config, read_plain(folder / "config.yaml"))
    before, now = flatten(to_plain(stored)), flatten(to_plain(config))
    changed = [key for key in before if _FIXED.match(key) and before[key] != now.get(key)]
    if changed:
        shown = (f"{key.replace('/', '.')} was {before[key]}" for key in changed)
        raise InputError(
            f"{folder} cannot resume with other settings: {quoted(shown, most=4)}. Leave them as "
            "they were, or start a new run with another --out."
        )
