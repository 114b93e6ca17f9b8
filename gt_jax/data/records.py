"""What a reader of graphs found, before targets, task and split are chosen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from jaxtyping import Int

from gt_jax.data.dataset import Refusal
from gt_jax.graphs import Graphs
from gt_jax.schema import Schema

# Cells as the user typed them, or numbers with NaN for a missing one.
Column = Sequence[str] | np.ndarray


@dataclass(frozen=True)
class Records:
    """Graphs with their candidate label columns.

    Attributes:
        origin: The file or folder, as messages name it.
        graphs: Laid out as in `Dataset.graphs`.
        schema: The vocabulary where the format states one. Otherwise the data decide.
        molecules: The features are OGB's atom and bond features.
        graph_columns, node_columns: Named values of each graph and of each node.
        targets: The columns that the format itself marks as labels.
        splits: The official split, as rows at the level of `targets`.
        refused_rows: For each of `refused`, its position among all the rows, usable or not.
    """

    origin: str
    graphs: Graphs
    places: Sequence[str]
    schema: Schema | None = None
    molecules: bool = False
    smiles: Sequence[str] | None = None
    node_names: Sequence[str] | None = None
    graph_columns: Mapping[str, Column] = field(default_factory=dict)
    node_columns: Mapping[str, Column] = field(default_factory=dict)
    targets: tuple[str, ...] = ()
    splits: Mapping[str, Int[np.ndarray, "_"]] | None = None
    refused: Sequence[Refusal] = ()
    notes: Sequence[str] = ()
    refused_rows: Sequence[int] = ()
