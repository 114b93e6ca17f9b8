"""Says what was understood of a data set, for the user to check before training."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Int

from gt_jax.data.dataset import SPLITS, Dataset
from gt_jax.data.records import Records
from gt_jax.errors import quoted
from gt_jax.graphs import owners
from gt_jax.schema import Features

_MOST_REFUSALS = 10
_MOST_CLASSES = 10
_SEEDED = ("random", "stratified", "scaffold-balanced")


def summarise(dataset: Dataset, records: Records) -> list[str]:
    return [
        *_rows(dataset, records.origin),
        _features(dataset),
        *_task(dataset),
        *_split(dataset),
        *_repeats(dataset, records.identities),
        *records.notes,
    ]


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _rows(dataset: Dataset, origin: str) -> Iterator[str]:
    sizes, refused, inputs = dataset.graphs.n_node, dataset.refused, dataset.inputs
    graph, node = ("molecule", "atom") if inputs.molecules else ("graph", "node")
    size = _count(sizes.max(), node)
    if sizes.min() != sizes.max():
        size = f"{sizes.min():,} to {size} (mean {sizes.mean():,.1f})"
    column = f", column {inputs.smiles_column!r}" if inputs.smiles_column else ""
    yield f"Data: {_count(len(sizes), graph)} of {size} from {origin}{column}"
    if refused:
        yield f"Refused: {_count(len(refused), 'row')}"
        yield from (f"  {refusal}" for refusal in refused[:_MOST_REFUSALS])
        if len(refused) > _MOST_REFUSALS:
            yield f"  and {len(refused) - _MOST_REFUSALS:,} more"


def _features(dataset: Dataset) -> str:
    def described(features: Features) -> str:
        kind = "numeric" if features.floats else "categorical"
        return _count(features.columns, f"{kind} column") if features.columns else "no columns"

    inputs, schema = dataset.inputs, dataset.inputs.schema
    parts = [f"{described(schema.nodes)} for nodes", f"{described(schema.edges)} for edges"]
    if inputs.molecules:
        parts = ["OGB's atom and bond features"]
    sources = [
        quoted(inputs.features, most=5),
        _count(len(inputs.descriptors), "descriptor") if inputs.descriptors else "",
        _count(inputs.fingerprint_bits, "fingerprint count") if inputs.fingerprint_bits else "",
    ]
    if schema.globals:
        parts.append(f"and for the whole graph {', '.join(filter(None, sources))}")
    return f"Features: {', '.join(parts)}"


def _task(dataset: Dataset) -> Iterator[str]:
    targets, labels = dataset.targets, dataset.labels
    kind = targets.kind if targets.kind == "regression" else f"{targets.kind} classification"
    names = quoted(targets.names, most=5)
    yield f"Task: {kind} of {names}{' for each node' if targets.level == 'node' else ''}"
    missing = int(np.isnan(labels).sum())
    present = labels[~np.isnan(labels)]
    if not len(present):
        found = "none"
    elif targets.kind == "regression":
        found = f"{present.min():.4g} to {present.max():.4g}"
    elif len(targets.names) > 1:
        found = f"{len(present):,} for {len(targets.names)} targets, {present.mean():.1%} positive"
    else:
        classes = targets.classes[0]
        counts = np.bincount(present.astype(int), minlength=len(classes))
        shown = [f"{name!r} ({count:,})" for name, count in zip(classes, counts, strict=True)]
        more = len(classes) - _MOST_CLASSES
        found = ", ".join(shown[:_MOST_CLASSES]) + (f" and {more} more" if more > 0 else "")
        if targets.kind == "binary":
            found += f"; {classes[1]!r} is positive"
        elif all(name.lstrip("-").isdecimal() for name in classes):
            found += "; if these are amounts, use --task regression"
    yield f"Labels: {found}{f'; {missing:,} missing' if missing else ''}"


def _split(dataset: Dataset) -> Iterator[str]:
    config, splits, level = dataset.config, dataset.splits, dataset.targets.level
    files = {"valid": config.valid_source, "test": config.test_source}
    method = (
        f"{config.split}, seed {config.split_seed}" if config.split in _SEEDED else config.split
    )
    if all(files.values()):
        method = "by file"
    sizes = [
        f"{len(splits[name]):,} {name}{f' from {files[name]}' if files.get(name) else ''}"
        for name in SPLITS
    ]
    how = f" ({method})" if method else ""
    yield f"Split{how}: {', '.join(sizes)}{' nodes' if level == 'node' else ''}"
    unused = np.ones(len(dataset.labels), bool)
    for name, rows in splits.items():
        unused[rows] = False
        if len(rows) and np.isnan(dataset.labels[rows]).all():
            yield f"The {name} split has no labels, so it cannot be scored."
    if unused.any():
        why = ", for want of a label" if np.isnan(dataset.labels[unused]).all() else ""
        yield f"In no split{why}: {_count(unused.sum(), 'node' if level == 'node' else 'row')}"


def _repeats(dataset: Dataset, identities: Int[np.ndarray, "graph"] | None) -> Iterator[str]:
    if identities is None or len(identities) == 1:
        return
    if dataset.targets.level == "node":
        graph_of = owners(dataset.graphs.n_node)
        members = [graph_of[rows] for rows in dataset.splits.values()]
    else:
        members = list(dataset.splits.values())
    distinct = np.concatenate([np.unique(identities[graphs]) for graphs in members])
    values, counts = np.unique(distinct, return_counts=True)
    if len(shared := values[counts > 1]):
        first = identities[np.isin(identities, shared)][0]
        places = [
            dataset.places[int(graphs[identities[graphs] == first][0])]
            for graphs in members
            if first in identities[graphs]
        ]
        yield (
            f"In more than one split, which flatters scores: {_count(len(shared), 'molecule')}, "
            f"such as {' and '.join(places)}"
        )
