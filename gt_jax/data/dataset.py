"""What the data package hands to training and to prediction."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from gt_jax.data.cache import fingerprint
from gt_jax.data.config import DataConfig
from gt_jax.data.tables.cells import shortened
from gt_jax.graphs import Graphs, owners
from gt_jax.schema import Level, Schema, Targets

SPLITS = ("train", "valid", "test")


@dataclass(frozen=True)
class InputFormat:
    """How to turn new input into the features that a model was trained on. Saved with the model.

    Attributes:
        molecules: The features are OGB's atom and bond features, so SMILES and SDF can be read.
        smiles_column: The column used in training, which is looked for first.
        features: The user's graph-level columns. In `globals`, descriptors follow them, then the
            fingerprint.
        descriptors: The names of RDKit's descriptors, since their list grows with its releases.
    """

    schema: Schema
    molecules: bool = False
    canonical: bool = True
    smiles_column: str | None = None
    features: tuple[str, ...] = ()
    descriptors: tuple[str, ...] = ()
    fingerprint_bits: int = 0


class Refusal(NamedTuple):
    """A row that gave no graph."""

    place: str  # "assay.csv, line 22"
    value: str
    reason: str  # "it has a ring that is not closed"

    def __str__(self) -> str:
        value = f" ({shortened(self.value)!r})" if self.value else ""
        return f"{self.place}{value}: {self.reason}"


@dataclass(frozen=True)
class Dataset:
    """Graphs with labels and splits.

    A "row" is a graph or, in a node-level task, a node, counted through all the graphs.

    Attributes:
        graphs: All graphs in one `jraph.GraphsTuple` of NumPy arrays, which may be memory-mapped.
            `nodes` and `edges` are `[row, column]` arrays that fit `inputs.schema`, or `None`.
            `globals` is unscaled float32, with NaN where a value is missing, or `None`. An
            undirected edge is listed in both directions.
        splits: The rows of `train`, `valid` and `test`. The last two may be empty.
        config: The config with everything that was worked out filled in, and absolute paths.
        places: Where each graph came from, for messages and reports.
        smiles: Each graph's SMILES, where the graphs are molecules.
        metric: The usual metric of a named data set.
        summary: What was understood, as lines for the user to read before training.
    """

    name: str
    graphs: Graphs
    inputs: InputFormat
    targets: Targets
    labels: Float[np.ndarray, "row target"]
    splits: Mapping[str, Int[np.ndarray, "_"]]
    config: DataConfig
    places: Sequence[str]
    smiles: Sequence[str] | None = None
    metric: str | None = None
    refused: Sequence[Refusal] = ()
    summary: Sequence[str] = ()

    def key(self) -> str:
        """Tells whether the data have changed. It is the same on every machine and release."""
        parts = (self.graphs.n_node, self.graphs.n_edge, *(self.splits[name] for name in SPLITS))
        labels = np.nan_to_num(self.labels.astype("<f4"), nan=np.inf)
        return fingerprint(labels, *(np.asarray(part, "<i8") for part in parts))

    def training_graphs(self) -> Int[np.ndarray, "graph"]:
        return graphs_of(self.graphs.n_node, self.splits["train"], self.targets.level)


def graphs_of(
    sizes: Int[np.ndarray, "graph"], rows: Int[np.ndarray, "row"], level: Level
) -> Int[np.ndarray, "held"]:
    """The graphs that hold the rows of a split, in rising order."""
    return np.unique(owners(sizes)[rows] if level == "node" else rows)


@dataclass(frozen=True)
class InputChunk:
    """Consecutive rows of an input to predict on. Here a row is always a graph.

    Attributes:
        header, cells: The input's own columns, as typed, to be written back beside the results.
        errors: For each row, why it gave no graph, or "".
        graphs: One graph for each row without an error, laid out as in `Dataset.graphs`.
        smiles: For each graph that is a molecule, a SMILES whose atoms RDKit numbers as the user's
            input does.
        node_order: For each node, its position within its graph in the user's input.
        node_names: For each node, its name in the user's input, where nodes have names.
    """

    header: Sequence[str]
    cells: Sequence[Sequence[str]]
    errors: Sequence[str]
    graphs: Graphs
    smiles: Sequence[str] | None = None
    node_order: Int[np.ndarray, "node"] | None = None
    node_names: Sequence[str] | None = None
