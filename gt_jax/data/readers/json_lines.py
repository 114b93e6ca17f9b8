"""JSON Lines with one graph a line, as in Hugging Face's graph data sets."""

import dataclasses
import itertools
import json
from collections.abc import Iterator
from pathlib import Path

from gt_jax.data.config import Limits
from gt_jax.data.dataset import Refusal
from gt_jax.data.opening import text_lines
from gt_jax.data.readers.collect import collect, odd_width, usual_widths
from gt_jax.data.readers.rows import from_row
from gt_jax.data.readers.single import BadGraph, SingleGraph
from gt_jax.data.records import Records
from gt_jax.errors import InputError

_SHOWN_CHARACTERS = 60


def stream_json_lines(path: Path, limits: Limits, chunk_size: int | None) -> Iterator[Records]:
    """Yields `chunk_size` rows at a time, or all at once. A bad row is refused, not fatal."""
    rows = _rows(path, limits)
    widths: dict[str, int] = {}
    while chunk := list(itertools.islice(rows, chunk_size)):
        widths = usual_widths(row for row in chunk if isinstance(row, SingleGraph)) | widths
        for index, row in enumerate(chunk):
            if isinstance(row, SingleGraph) and (reason := odd_width(row, widths)):
                chunk[index] = Refusal(row.place, "", reason)
        refused = {index: row for index, row in enumerate(chunk) if isinstance(row, Refusal)}
        yield dataclasses.replace(
            collect(str(path), [row for row in chunk if isinstance(row, SingleGraph)]),
            refused=list(refused.values()),
            refused_rows=list(refused),
        )


def _rows(path: Path, limits: Limits) -> Iterator[SingleGraph | Refusal]:
    seen = False
    for number, line in enumerate(text_lines(path, limits), 1):
        # Joining files leaves byte order marks inside, and DOS programs end a file with Ctrl-Z.
        if not (text := line.strip().strip("\ufeff\x1a")):
            continue
        if not seen and (text == "{" or text.startswith("[")):
            raise InputError(
                f"{path} is one JSON document. Save it as JSON Lines: one graph a line, each a "
                "whole object, with no brackets or commas between them."
            )
        seen = True
        place = f"{path}, line {number}"
        try:
            yield _parse(text, place, limits)
        except BadGraph as error:
            yield Refusal(place, text[:_SHOWN_CHARACTERS], str(error))
    if not seen:
        raise InputError(f"{path} holds no graph. Save or copy it again.")


def _parse(text: str, place: str, limits: Limits) -> SingleGraph:
    try:
        row = json.loads(text)
    except json.JSONDecodeError as error:
        raise BadGraph(f"it is not JSON ({error.msg}: column {error.colno})") from None
    except (ValueError, RecursionError):
        raise BadGraph("it holds a number too long, or lists nested too deeply, to read") from None
    if not isinstance(row, dict):
        raise BadGraph("it is not a JSON object")
    single = from_row(row, place)
    if single.n_node > limits.max_nodes:
        raise BadGraph(
            f"it has {single.n_node:,} nodes, more than data.limits.max_nodes "
            f"({limits.max_nodes:,})"
        )
    return single
