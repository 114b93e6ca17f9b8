"""Tells which format a file or folder of graphs has, and calls its reader."""

from collections.abc import Callable, Iterator
from pathlib import Path

from gt_jax.data.config import Limits
from gt_jax.data.opening import format_suffix, missing_file
from gt_jax.data.readers import markup
from gt_jax.data.readers.json_lines import stream_json_lines
from gt_jax.data.readers.node_tables import is_table_folder, read_node_tables
from gt_jax.data.readers.ogb import is_ogb_folder, read_ogb
from gt_jax.data.readers.tu import is_tu_folder, read_tu
from gt_jax.data.records import Records
from gt_jax.errors import InputError

_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_FOLDERS: tuple[tuple[Callable[[Path], bool], Callable[[Path, Limits], Records]], ...] = (
    (is_ogb_folder, read_ogb),
    (is_tu_folder, read_tu),
    (is_table_folder, read_node_tables),
)


def is_graph_source(path: Path) -> bool:
    """Whether `path` is for these readers. Any folder is, since molecules come in single files."""
    return path.is_dir() or format_suffix(path) in (*_JSON_SUFFIXES, *markup.SUFFIXES)


def holds_graphs(folder: Path) -> bool:
    has_markup = any(format_suffix(path) in markup.SUFFIXES for path in folder.glob("[!.]*"))
    return has_markup or any(matches(folder) for matches, _ in _FOLDERS)


def read_graphs(path: Path, limits: Limits) -> Records:
    if not path.exists():
        raise missing_file(path)
    if path.is_dir():
        return _read_folder(path, limits)
    if format_suffix(path) in _JSON_SUFFIXES:
        return next(stream_json_lines(path, limits, None))
    return markup.read_markup(path, [path], limits)


def stream_graphs(path: Path, limits: Limits, chunk_size: int) -> Iterator[Records]:
    """Yields `chunk_size` rows at a time. Only JSON Lines is read without holding all of it."""
    if format_suffix(path) in _JSON_SUFFIXES and not path.is_dir():
        yield from stream_json_lines(path, limits, chunk_size)
    else:
        yield from read_graphs(path, limits).chunks(chunk_size)


def _read_folder(folder: Path, limits: Limits) -> Records:
    try:
        paths = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    except OSError as error:
        raise InputError(f"Cannot read {folder}: {error.strerror or error}.") from error
    for matches, read in _FOLDERS:
        if matches(folder):
            return read(folder, limits)
    if files := [path for path in paths if format_suffix(path) in markup.SUFFIXES]:
        return markup.read_markup(folder, files, limits)
    inside = [path for path in paths if is_ogb_folder(path) or is_tu_folder(path)]
    raise InputError(
        f"{folder} is not a folder of graphs: it has no raw/edge.csv.gz (OGB), no NAME_A.txt (TU), "
        "no nodes.csv with edges.csv, and no GraphML or GML files. "
        + (f"Did you mean {inside[0]}?" if inside else "Name the file that you want to read.")
    )
