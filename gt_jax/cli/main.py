"""The `gt-jax` command."""

import gc
import signal
import sys
from collections.abc import Sequence

import typer

from gt_jax.cli import tools, train, use
from gt_jax.errors import InputError, Interrupted, TrainingError

_EXIT_STATUS = {InputError: 2, TrainingError: 1, Interrupted: 128 + signal.SIGTERM}

app = typer.Typer(
    help="Graph transformers in JAX.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    train.train,
    use.evaluate,
    use.predict,
    use.embed,
    use.explain,
    train.compare,
    tools.convert,
    tools.doctor,
):
    app.command()(command)


def main(arguments: Sequence[str] | None = None) -> None:
    """Exits with 2 and one plain message after a user's mistake."""
    gc.set_threshold(100_000)  # Importing and tracing make many objects and little garbage.
    try:
        app(arguments, prog_name="gt-jax")
    except (InputError, TrainingError) as error:
        print(error, file=sys.stderr)
        sys.exit(_EXIT_STATUS[type(error)])
