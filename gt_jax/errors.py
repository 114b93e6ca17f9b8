"""The errors that are a user's to fix. The command line prints them without a traceback."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """A file, option or setting cannot be used. The message names the place and the remedy."""


class TrainingError(RuntimeError):
    """Training could not go on. The last good checkpoint is kept."""


class Interrupted(TrainingError):
    """Training was told to stop by SIGTERM, and has written a checkpoint."""


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest of `choices`, or lists them when none is near."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    near = difflib.get_close_matches(word.lower(), by_lower_case, n=1)
    near = near or [choice for choice in by_lower_case if word and word.lower() in choice]
    if near:
        return f"Did you mean {by_lower_case[near[0]]!r}?"
    return f"The choices are {quoted(by_lower_case.values())}."


def quoted(words: Iterable[str], most: int = 15) -> str:
    """Lists `words` for a message, ending with a count where there are more than `most`."""
    shown = [repr(word) for word in words]
    rest = f" and {len(shown) - most} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest
