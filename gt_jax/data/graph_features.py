"""Graph-level features: the user's columns, then descriptors, then a fingerprint."""

from collections.abc import Mapping, Sequence

import numpy as np
from jaxtyping import Float

from gt_jax.data.columns import Place, checked_numbers, pick
from gt_jax.data.config import Limits
from gt_jax.data.dataset import InputFormat
from gt_jax.data.molecules.records import molecule_descriptors
from gt_jax.data.records import Column, Records
from gt_jax.errors import InputError
from gt_jax.graphs import Graphs


def feature_columns(
    columns: Mapping[str, Column], inputs: InputFormat, origin: str, place: Place
) -> dict[str, Column]:
    advice = "The model takes it as a feature."
    return pick(columns, inputs.features, origin=origin, place=place, advice=advice)


def with_features(graphs: Graphs, records: Records, inputs: InputFormat, limits: Limits) -> Graphs:
    """`graphs`, which are those of `records`, with all that `inputs` asks for in `globals`."""
    place = records.places.__getitem__
    columns = feature_columns(records.graph_columns, inputs, records.origin, place)
    values = [checked_numbers(name, column, place) for name, column in columns.items()]
    return with_globals(graphs, values, descriptors_of(records, inputs, limits))


def descriptors_of(
    records: Records, inputs: InputFormat, limits: Limits
) -> Float[np.ndarray, "graph feature"] | None:
    if not (inputs.descriptors or inputs.fingerprint_bits):
        return None
    if records.smiles is None:
        raise InputError(
            f"data.descriptors and data.fingerprint_bits need SMILES. {records.origin} has none."
        )
    return molecule_descriptors(records.smiles, inputs.descriptors, inputs.fingerprint_bits, limits)


def with_globals(
    graphs: Graphs,
    columns: Sequence[Float[np.ndarray, "graph"]],
    descriptors: Float[np.ndarray, "graph feature"] | None,
) -> Graphs:
    parts = [*(column[:, None] for column in columns), descriptors]
    blocks = [np.asarray(part, np.float32) for part in parts if part is not None]
    if not blocks:
        return graphs
    return graphs._replace(globals=blocks[0] if len(blocks) == 1 else np.hstack(blocks))
