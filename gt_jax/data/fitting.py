"""Checks that new graphs have the features that a model was trained on."""

import dataclasses

from gt_jax.data.dataset import InputFormat
from gt_jax.data.readers.features import conform
from gt_jax.data.records import Records
from gt_jax.errors import InputError
from gt_jax.graphs import Graphs


def check_reads_molecules(inputs: InputFormat, origin: str) -> None:
    if not inputs.molecules:
        raise InputError(
            f"The model was trained on graphs with features of their own, so it cannot read the "
            f"molecules of {origin}. Give it graphs in the form that it was trained on."
        )


def fitted_records(records: Records, inputs: InputFormat) -> Records:
    """`records` in the model's types. A graph that does not fit is an error."""
    graphs, errors = fitted_graphs(records, inputs)
    for graph, error in enumerate(errors):
        if error:
            raise InputError(f"{records.places[graph]}: {error}. Correct or remove that graph.")
    return dataclasses.replace(records, graphs=graphs)


def fitted_graphs(records: Records, inputs: InputFormat) -> tuple[Graphs, list[str]]:
    """The graphs in the model's types, and for each of them what does not fit, or ""."""
    if records.identities is not None:  # Made from SMILES, so they fit any model of molecules.
        check_reads_molecules(inputs, records.origin)
        return records.graphs, [""] * len(records.places)
    return conform(records.graphs, inputs.schema, records.places)
