"""TensorBoard logs: the numbers of `history.jsonl`, in a folder for each member."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from gt_jax.errors import InputError

Line = Mapping[str, Any]


def writer_class() -> Any:
    try:
        from tensorboardX import SummaryWriter
    except ImportError as error:
        raise InputError(
            "TensorBoard logs need the package tensorboardX. Install it with "
            "pip install tensorboardX, or use --set tensorboard=false."
        ) from error
    return SummaryWriter


@contextlib.contextmanager
def epoch_log(folder: Path | None, so_far: Sequence[Line]) -> Iterator[Callable[[Line], None]]:
    """Yields a function that logs an epoch. Without a folder it does nothing.

    The log starts afresh from `so_far`, since a run may resume from before its last logged epoch.
    """
    if folder is None:
        yield lambda line: None
        return
    for old in folder.glob("events.out.tfevents.*"):
        old.unlink()
    with writer_class()(str(folder.resolve()), flush_secs=5) as writer:

        def log(line: Line) -> None:
            scalars = {"train/loss": line["train_loss"]}
            scalars |= {f"train/{name}": line[name] for name in ("learning_rate", "seconds")}
            scalars |= {f"valid/{name}": value for name, value in (line["valid"] or {}).items()}
            for tag, value in scalars.items():
                if value is not None:
                    writer.add_scalar(tag, value, line["epoch"])

        for line in so_far:
            log(line)
        yield log
