"""Messages and progress bars. Both go to standard error, and `silenced` turns both off."""

import contextlib
import contextvars
from collections.abc import Callable, Iterator

from rich import progress
from rich.console import Console
from rich.text import Text

_console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
_silent = contextvars.ContextVar("silent", default=False)


@contextlib.contextmanager
def silenced(silent: bool = True) -> Iterator[None]:
    token = _silent.set(silent or _silent.get())
    try:
        yield
    finally:
        _silent.reset(token)


def say(message: str) -> None:
    if not _silent.get():
        _console.print(message)


class _RateColumn(progress.ProgressColumn):
    def render(self, task: progress.Task) -> Text:
        return Text(f"{task.speed:,.0f} {task.fields['unit']}/s" if task.speed else "")


@contextlib.contextmanager
def progress_bar(
    title: str, total: int | None, *, unit: str = "graphs", done: int = 0
) -> Iterator[Callable[[int], None]]:
    """Shows the rate and the time left on a terminal. Yields a function that advances the bar."""
    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn("{task.percentage:>3.0f}%", "{task.completed:,.0f}"),
        _RateColumn(),
        progress.TimeRemainingColumn(),
        console=_console,
        transient=True,
        refresh_per_second=2,
        disable=_silent.get() or not _console.is_terminal,
    )
    with bar:
        task = bar.add_task(title, total=total, completed=done, unit=unit)
        yield lambda amount: bar.advance(task, amount)
