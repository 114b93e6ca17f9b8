"""The few fixed shapes that batches are padded to, chosen from the sizes that they must hold.

Every shape costs a compilation and every padded slot costs time. Costs here are counted in nodes:
the work of carrying one node through the model.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

_PAIR_COST = 1 / 50
_EDGE_COST = 1 / 10
_GROUP_COST = 20
_LEAST_GAIN = 0.03  # A smaller one is not worth a slower start, however long the run.
_MOST_GROUPS = 3
_QUANTILES = (0.1, 0.25, 0.4, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.93, 0.96, 0.98, 0.99, 0.997, 1)


class Needs(NamedTuple):
    """What each piece of work needs on its fullest device. Sizes fall along the `graph` axis."""

    sizes: Int[np.ndarray, "piece graph"]
    nodes: Int[np.ndarray, "piece"]
    edges: Int[np.ndarray, "piece"]

    @classmethod
    def join(cls, parts: Sequence["Needs"]) -> "Needs":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True)
class Layout:
    """The shape of one device's batch.

    Attributes:
        graphs: The slots for real graphs. The padding graph comes after them.
        nodes, edges: The rows, at least one node of which is padding.
        groups: The number of graphs in each size group and their width, in the order of the slots.
    """

    graphs: int
    nodes: int
    edges: int
    groups: tuple[tuple[int, int], ...] = ()

    @property
    def cost(self) -> float:
        attention = sum(_GROUP_COST + n * width**2 * _PAIR_COST for n, width in self.groups)
        return self.nodes + self.edges * _EDGE_COST + attention

    def holds(self, needs: Needs) -> Bool[np.ndarray, "piece"]:
        if needs.sizes.shape[1] != self.graphs:
            return np.zeros(len(needs.nodes), bool)
        fits = (needs.nodes < self.nodes) & (needs.edges <= self.edges)
        if self.groups:
            counts, widths = zip(*self.groups, strict=True)
            fits &= (needs.sizes <= np.repeat(widths, counts)).all(axis=1)
        return fits


def costs(layouts: Sequence[Layout], needs: Needs) -> Float[np.ndarray, "layout piece"]:
    """The cost of each piece in each layout; infinite where it does not fit."""
    rows = [np.where(layout.holds(needs), layout.cost, np.inf) for layout in layouts]
    return np.reshape(rows, (len(layouts), len(needs.nodes)))


def choose_layouts(
    needs: Needs, *, dense: bool, compile_cost: float, most: int, known: Sequence[Layout] = ()
) -> list[Layout]:
    """Up to `most` layouts to add to `known`, so that every piece fits and the total cost is least.

    Args:
        dense: Whether the model needs size groups.
        compile_cost: The saving over all pieces that justifies one more layout.
    """
    envelopes = zip(
        *(np.quantile(need, _QUANTILES, axis=0, method="higher") for need in needs), strict=True
    )
    candidates = list(dict.fromkeys(_layout(*envelope, dense=dense) for envelope in envelopes))
    # Pieces that cost the same in every layout need to be looked at only once.
    table = costs([*candidates, *known], needs)
    kinds = np.isfinite(table).T @ np.exp2(np.arange(len(table)) % 50)
    _, examples, repeats = np.unique(kinds, return_index=True, return_counts=True)
    table = table[:, examples]
    already = list(range(len(candidates), len(table)))
    compile_cost = max(compile_cost, _LEAST_GAIN * table.min(axis=0) @ repeats)

    def total(added: tuple[int, ...]) -> float:
        cheapest = table[[*added, *already]].min(axis=0, initial=np.inf)
        return cheapest @ repeats + compile_cost * len(added)

    options = (itertools.combinations(range(len(candidates)), n) for n in range(most + 1))
    return [candidates[index] for index in min(itertools.chain(*options), key=total)]


def _layout(sizes: Int[np.ndarray, "graph"], nodes: int, edges: int, *, dense: bool) -> Layout:
    groups = _size_groups(np.maximum(sizes, 1)) if dense else ()
    return Layout(len(sizes), _round_up(nodes + 1), _round_up(edges), groups)


def _round_up(rows: int) -> int:
    """To a multiple of about 3% of itself, so that similar data reuse a compiled program."""
    unit = max(8, 2 ** (int(rows).bit_length() - 6))
    return max(1, -(-int(rows) // unit)) * unit


def _size_groups(sizes: Int[np.ndarray, "graph"]) -> tuple[tuple[int, int], ...]:
    """Cuts falling sizes into the runs that pad the fewest pairs, given the cost of a group."""
    count, squares = len(sizes), sizes.astype(float) ** 2
    starts, ends = np.arange(count)[:, None], np.arange(1, count + 1)
    run = (ends - starts) * squares[:, None] * _PAIR_COST + _GROUP_COST
    run = np.where(ends > starts, run, np.inf)  # [start, end - 1]
    best, cuts = run[0], [[0] for _ in ends]
    for _ in range(_MOST_GROUPS - 1):
        extended = np.append(0, best[:-1])[:, None] + run
        start = extended.argmin(axis=0)
        best, cuts = extended.min(axis=0), [[*cuts[s - 1], s] if s else [0] for s in start]
    bounds = itertools.pairwise([*cuts[-1], count])
    return tuple((int(end - start), int(sizes[start])) for start, end in bounds)
