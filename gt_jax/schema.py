"""What the features and labels of a data set are: all that a model must know to size itself."""

from dataclasses import dataclass
from typing import Literal

TaskKind = Literal["regression", "binary", "multiclass"]
Level = Literal["graph", "node"]


@dataclass(frozen=True)
class Features:
    """The columns of a node or edge array: categories, floats or, by default, none at all.

    Attributes:
        vocabulary: The number of categories in each column of an integer array.
        floats: The number of columns of a float array.
    """

    vocabulary: tuple[int, ...] = ()
    floats: int = 0

    @property
    def columns(self) -> int:
        return len(self.vocabulary) + self.floats


@dataclass(frozen=True)
class Schema:
    """The features of a set of graphs. `globals` counts the float columns of a whole graph."""

    nodes: Features = Features()
    edges: Features = Features()
    globals: int = 0


@dataclass(frozen=True)
class Targets:
    """What is predicted.

    Labels are a float array with a column for each of `names`. A class is stored as its position
    in `classes`, and a missing label as NaN.

    Attributes:
        classes: For each target, its classes in the user's words; empty for regression. A binary
            target lists the negative class first. A multi-class task has one target.
    """

    kind: TaskKind
    names: tuple[str, ...]
    level: Level = "graph"
    classes: tuple[tuple[str, ...], ...] = ()
