"""Turns any source into a `Dataset`, for training or for evaluating a saved model."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any, get_args

import numpy as np

from gt_jax.data.attaching import given_split, with_labels
from gt_jax.data.columns import matches, pick
from gt_jax.data.config import DataConfig, Limits
from gt_jax.data.dataset import SPLITS, Dataset, InputFormat
from gt_jax.data.fitting import fitted_records
from gt_jax.data.graph_features import with_features
from gt_jax.data.joining import join_columns, join_records
from gt_jax.data.labels import encode_labels, read_labels
from gt_jax.data.readers.features import infer_schema
from gt_jax.data.records import Column, Records
from gt_jax.data.sources import Source, find_source, read_source
from gt_jax.data.splitting import check_split_settings, official_rows, split_records
from gt_jax.data.summary import summarise
from gt_jax.data.targets import bookkeeping, choose_targets, never_targets
from gt_jax.errors import InputError, did_you_mean
from gt_jax.schema import Level, Targets, TaskKind


def load_dataset(
    config: DataConfig,
    graphs: Any = None,
    labels: Any = None,
    splits: Mapping[str, Any] | None = None,
    *,
    descriptors: Sequence[str] = (),
) -> Dataset:
    """Reads `config.source`, or else `graphs`, and works out what the config leaves open.

    Args:
        graphs: SMILES, or jraph, NetworkX or PyTorch Geometric graphs.
        labels: An array `[row]` or `[row, target]`, an array of node labels for each graph, or a
            mapping from names to those. Classes may be words. NaN and `None` are missing.
        splits: For `train`, `valid` and `test`, positions or a mask: of graphs or, where there is
            only one graph, of its nodes.
        descriptors: Those that a run began with. By default, all that this RDKit has.
    """
    _check_settings(config, graphs)
    source = find_source(config.source if graphs is None else graphs, config)
    config = _with_defaults(config, source.defaults)
    main, smiles_column = read_source(source, config)
    if labels is not None:
        main = with_labels(main, labels, config.level, config.targets)
        others = never_targets(main.graph_columns, config)
        chosen = tuple(name for name in main.targets if name not in others) or main.targets
        config = dataclasses.replace(config, targets=config.targets or chosen)
    level, patterns = choose_targets(main, config)
    given = None if splits is None else given_split(main, splits, level)

    files = {"valid": config.valid_source, "test": config.test_source}
    held_out = {name: find_source(file, config) for name, file in files.items() if file}
    plain = dataclasses.replace(config, smiles_column=None)
    parts = [main, *(read_source(each, plain, smiles_column)[0] for each in held_out.values())]
    records = join_records(parts)

    unmatched = never_targets(main.columns(level), config)
    columns = _pick_in_all(parts, level, patterns, "--target", unmatched)
    place = functools.partial(records.place, level)
    targets, values = read_labels(columns, level, config.task, place, main.origin)
    unmatched = bookkeeping(main.graph_columns) | set(columns)
    features = _pick_in_all(parts, "graph", config.features, "--feature", unmatched)
    if level == "graph" and (both := [name for name in features if name in columns]):
        raise InputError(f"{both[0]!r} cannot be both a --target and a --feature.")

    ends = np.cumsum([_row_count(part, level) for part in parts])
    method, rows = split_records(main, targets, values[: ends[0]], config, held_out, given)
    rows |= {name: np.arange(ends[i], ends[i + 1]) for i, name in enumerate(held_out)}
    if np.isnan(values[rows["train"]]).all():
        raise InputError(f"{main.origin} has no labels to train on. Check --target and --split.")

    inputs = _input_format(records, config, smiles_column, tuple(features), tuple(descriptors))
    records = fitted_records(dataclasses.replace(records, graph_columns=features), inputs)
    resolved = dataclasses.replace(
        config,
        source=source.address,
        valid_source=held_out["valid"].address if "valid" in held_out else None,
        test_source=held_out["test"].address if "test" in held_out else None,
        smiles_column=smiles_column,
        targets=targets.names,
        features=inputs.features,
        task=targets.kind,
        level=level,
        split=method,
    )
    return _dataset(source, main, records, inputs, targets, values, rows, resolved)


def load_for_evaluation(
    source_or_objects: Any,
    inputs: InputFormat,
    targets: Targets,
    *,
    labels: Any = None,
    smiles_column: str | None = None,
    limits: Limits = Limits(),
) -> Dataset:
    """Reads labelled data with a saved model's features and classes.

    Every row is in the test split, unless the source has an official split.
    """
    config = DataConfig(
        smiles_column=smiles_column,
        targets=targets.names,
        features=inputs.features,
        descriptors=bool(inputs.descriptors),
        fingerprint_bits=inputs.fingerprint_bits,
        canonical=inputs.canonical,
        task=targets.kind,
        level=targets.level,
        limits=limits,
    )
    source = find_source(source_or_objects, config)
    usual_column = source.defaults.get("smiles_column", inputs.smiles_column)
    records, found_column = read_source(source, config, usual_column)
    records = fitted_records(records, inputs)
    if labels is not None:
        records = with_labels(records, labels, targets.level, targets.names)
    place = functools.partial(records.place, targets.level)
    columns = pick(
        records.columns(targets.level),
        targets.names,
        origin=records.origin,
        place=place,
        advice="Evaluation needs what the model predicts. For data without labels, use predict.",
    )
    values = encode_labels(list(columns.values()), targets, place)
    if records.splits is None:
        rows = {name: np.arange(len(values) if name == "test" else 0) for name in SPLITS}
    else:
        rows = official_rows(records, targets.level)
    split = None if records.splits is None else "official"
    config = dataclasses.replace(
        config, source=source.address, smiles_column=found_column, split=split
    )
    return _dataset(source, records, records, inputs, targets, values, rows, config)


def _dataset(
    source: Source,
    main: Records,
    records: Records,
    inputs: InputFormat,
    targets: Targets,
    labels: np.ndarray,
    splits: Mapping[str, np.ndarray],
    config: DataConfig,
) -> Dataset:
    dataset = Dataset(
        name=source.name,
        graphs=with_features(records.graphs, records, inputs, config.limits),
        inputs=inputs,
        targets=targets,
        labels=labels,
        splits=splits,
        config=config,
        places=records.places,
        smiles=records.smiles,
        metric=source.metric if _is_usual_task(source, main, targets) else None,
        refused=records.refused,
    )
    return dataclasses.replace(dataset, summary=summarise(dataset, records))


def _check_settings(config: DataConfig, graphs: Any) -> None:
    if (config.source is None) == (graphs is None):
        raise InputError("Give either --data, as a path or a name, or graphs from Python.")
    for flag, value, kind in (("--task", config.task, TaskKind), ("--level", config.level, Level)):
        if value is not None and value not in get_args(kind):
            raise InputError(f"{flag} {value} is not known. {did_you_mean(value, get_args(kind))}")
    if config.fingerprint_bits < 0:
        raise InputError("data.fingerprint_bits cannot be negative. Try 2048, or 0 for none.")
    check_split_settings(config)


def _with_defaults(config: DataConfig, defaults: Mapping[str, Any]) -> DataConfig:
    """Fills in a named set's settings. Its task goes with its own targets only."""
    untouched = DataConfig()
    chosen = {
        name: value
        for name, value in defaults.items()
        if getattr(config, name) == getattr(untouched, name)
        and not (config.targets and name in ("task", "level"))
    }
    return dataclasses.replace(config, **chosen)


def _is_usual_task(source: Source, records: Records, targets: Targets) -> bool:
    columns = records.columns(targets.level)
    patterns = source.defaults.get("targets") or records.targets or targets.names
    usual = {name for pattern in patterns for name in matches(pattern, columns)}
    chosen = {name for target in targets.names for name in matches(target, columns)}
    return chosen <= usual and source.defaults.get("task", targets.kind) == targets.kind


def _pick_in_all(
    parts: Sequence[Records], level: Level, patterns: Sequence[str], flag: str, unmatched: set[str]
) -> dict[str, Column]:
    """What `patterns` select in the first part, continued through the others."""

    def picked(part: Records, names: Sequence[str], advice: str) -> dict[str, Column]:
        place = functools.partial(part.place, level)
        return pick(
            part.columns(level),
            names,
            origin=part.origin,
            place=place,
            advice=advice,
            unmatched=unmatched,
        )

    first = picked(parts[0], patterns, f"Name it with {flag}.")
    advice = "Every file needs it, though its cells may be empty."
    rest = [picked(part, list(first), advice).values() for part in parts[1:]]
    return dict(zip(first, map(join_columns, zip(first.values(), *rest, strict=True)), strict=True))


def _row_count(records: Records, level: Level) -> int:
    return len(records.graphs.n_node) if level == "graph" else int(records.graphs.n_node.sum())


def _input_format(
    records: Records,
    config: DataConfig,
    smiles_column: str | None,
    features: tuple[str, ...],
    descriptors: tuple[str, ...],
) -> InputFormat:
    if config.descriptors and not descriptors:
        from gt_jax.data.molecules.descriptors import descriptor_names

        descriptors = descriptor_names()
    width = len(features) + len(descriptors) + config.fingerprint_bits
    return InputFormat(
        schema=dataclasses.replace(records.schema or infer_schema(records.graphs), globals=width),
        molecules=records.molecules,
        canonical=config.canonical,
        smiles_column=smiles_column,
        features=features,
        descriptors=descriptors,
        fingerprint_bits=config.fingerprint_bits,
    )
