"""What a reader of graphs found, before targets, task and split are chosen."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from jaxtyping import Int

from gt_jax.data.dataset import Refusal
from gt_jax.graphs import Graphs, Spans, select
from gt_jax.schema import Level, Schema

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
        identities: Equal for two graphs that are the same molecule.
        node_order: As in `InputChunk`, where the nodes were renumbered.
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
    identities: Int[np.ndarray, "graph"] | None = None
    node_order: Int[np.ndarray, "node"] | None = None

    def columns(self, level: Level) -> Mapping[str, Column]:
        return self.graph_columns if level == "graph" else self.node_columns

    def place(self, level: Level, row: int) -> str:
        """Where a graph or a node came from."""
        if level == "graph":
            return self.places[row]
        starts = Spans.of(self.graphs.n_node).starts
        graph = int(np.searchsorted(starts, row, side="right")) - 1
        name = row - starts[graph] if self.node_names is None else self.node_names[row]
        return f"{self.places[graph]}, node {name}"

    def split_level(self) -> Level:
        """Whether `splits` lists graphs or nodes."""
        if not self.targets:
            is_lone_graph = len(self.graphs.n_node) == 1 and not self.graph_columns
            return "node" if self.node_columns or is_lone_graph else "graph"
        return "graph" if self.targets[0] in self.graph_columns else "node"

    def chunks(self, size: int) -> Iterator["Records"]:
        """The graphs and their columns, `size` at a time, without splits and refusals."""

        def part(values: Any, rows: slice) -> Any:
            return None if values is None else values[rows]

        count = len(self.places)
        node_starts = np.concatenate([[0], np.cumsum(self.graphs.n_node)])
        for start in range(0, count, size):
            stop = min(start + size, count)
            graphs, nodes = slice(start, stop), slice(node_starts[start], node_starts[stop])
            yield replace(
                self,
                graphs=select(self.graphs, np.arange(start, stop)),
                places=self.places[graphs],
                smiles=part(self.smiles, graphs),
                identities=part(self.identities, graphs),
                node_names=part(self.node_names, nodes),
                node_order=part(self.node_order, nodes),
                graph_columns={name: cells[graphs] for name, cells in self.graph_columns.items()},
                node_columns={name: cells[nodes] for name, cells in self.node_columns.items()},
                splits=None,
                refused=(),
                refused_rows=(),
            )

    def kept_rows(self) -> Int[np.ndarray, "graph"]:
        """For each graph, its position among all the rows, usable or not."""
        rows = np.arange(len(self.graphs.n_node) + len(self.refused_rows))
        return np.delete(rows, list(self.refused_rows))
