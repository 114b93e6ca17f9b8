"""Checkpoints for `--resume`: one safetensors file each, of which the last two are kept.

A file holds one copy of the state, so a run can resume on any number of devices or hosts.
"""

import dataclasses
import json
from pathlib import Path
from typing import Any, NamedTuple

from gt_jax.console import say
from gt_jax.errors import InputError
from gt_jax.files import check_version
from gt_jax.inference.weights import read_arrays, write_arrays
from gt_jax.parallel import from_first_host, is_first_host
from gt_jax.training.progress import Progress
from gt_jax.training.step import State

FORMAT_VERSION = 1

_KEPT = 2


class Checkpoint(NamedTuple):
    state: State
    best: dict[str, Any]  # The variables of the best epoch so far.
    progress: Progress


class Checkpoints:
    """Those of one member of an ensemble."""

    def __init__(self, folder: Path, member: int) -> None:
        self.folder, self._prefix = folder, f"member_{member}-step_"

    def save(self, checkpoint: Checkpoint) -> None:
        if not is_first_host():
            return
        state, best, progress = checkpoint
        metadata = {
            "format_version": str(FORMAT_VERSION),
            "progress": json.dumps(dataclasses.asdict(progress)),
        }
        path = self.folder / f"{self._prefix}{int(state.step):09d}.safetensors"
        write_arrays(path, {"state": state._asdict(), "best": best}, metadata)
        paths = self._paths()
        kept = paths[: paths.index(path) + 1][-_KEPT:]  # Any later one was found damaged.
        for stale in {*paths, *self.folder.glob(".*.partial")} - set(kept):
            stale.unlink()

    def latest(self) -> Checkpoint | None:
        """The newest checkpoint that is whole. Only the first host needs to see the folder."""
        found = from_first_host(self._read)
        if found is None:
            return None
        arrays, progress = found
        state = State(**{"batch_stats": {}, "average": {}} | arrays["state"])
        return Checkpoint(state, arrays["best"], Progress(**progress))

    def _paths(self) -> list[Path]:
        return sorted(self.folder.glob(f"{self._prefix}*.safetensors"))

    def _read(self) -> Any:
        paths = self._paths()
        for path in reversed(paths):
            try:
                arrays, metadata = read_arrays(path)
            except InputError as error:
                if path == paths[0]:
                    raise InputError(f"{error} Delete it to train from the start.") from error
                say(f"{error} Going back to the checkpoint before it.")
                continue
            version = metadata.get("format_version", "")
            check_version(path, int(version) if version.isdigit() else None, FORMAT_VERSION)
            return arrays, json.loads(metadata["progress"])
        return None
