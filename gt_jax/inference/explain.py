"""Why a model predicts what it does: its attention, and integrated gradients for each node.

Integrated gradients (Sundararajan et al., 2017) run from a reference, in which every node has the
mean embedding of its graph, to the real embeddings. The usual reference of zeros would not do:
LayerNorm ignores scale, so the whole change would happen at the first point of the path.
"""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import traverse_util
from jaxtyping import Array, Bool, Float, Int

from gt_jax.batch import Batch
from gt_jax.data.assembly import assemble
from gt_jax.data.dataset import InputChunk
from gt_jax.data.layouts import Layout
from gt_jax.data.store import build_store
from gt_jax.errors import InputError, did_you_mean, quoted
from gt_jax.graphs import Graphs, Spans, select
from gt_jax.inference.saved import ModelSpec, Variables
from gt_jax.layers.execution import Execution
from gt_jax.models.network import Network, node_embeddings
from gt_jax.schema import Targets
from gt_jax.tasks.scaling import with_scaled_features

MOST_NODES_WITH_ATTENTION = 512

_TOLERANCE = 0.01
_MOST_INTERVALS = 8  # Of the adaptive integration; each costs 30 gradients.


@dataclass(frozen=True)
class Explanation:
    """One row of the input. Nodes are numbered from 0, in the input's own order.

    Attributes:
        columns: The row's own cells, as typed.
        error: Why the row has no explanation, or "". With an error, the arrays are empty.
        target, label, node: What is explained: the target, its class (the positive one, or of
            several the predicted one) and, in a node-level task, the node.
        prediction: The number in its original units, or the probability of `label`.
        attributions: Each node's share of `output - reference`.
        output, reference: The prediction, or for a class its log-odds, and the same with the mean
            embedding at every node. An ensemble gives the mean over its members.
        attention: Rows are queries. A graph token has the last row and column. It is that of an
            ensemble's first member, and `None` for a model without attention or above 512 nodes.
    """

    columns: Mapping[str, str]
    error: str = ""
    smiles: str | None = None
    node_names: Sequence[str] = ()
    edges: Int[np.ndarray, "edge 2"] = field(default_factory=lambda: np.empty((0, 2), int))
    target: str = ""
    label: str | None = None
    node: int | None = None
    prediction: float = np.nan
    attributions: Float[np.ndarray, "node"] = field(default_factory=lambda: np.empty(0))
    output: float = np.nan
    reference: float = np.nan
    attention: Float[np.ndarray, "layer head slot slot"] | None = None

    @property
    def adjacency(self) -> Bool[np.ndarray, "node node"]:
        """True where an edge goes from the row's node to the column's."""
        matrix = np.zeros((len(self.attributions),) * 2, bool)
        matrix[tuple(self.edges.T)] = True
        return matrix


class Explainer:
    """Explains one graph at a time, so that no result depends on the other rows."""

    def __init__(
        self,
        spec: ModelSpec,
        members: Sequence[Variables],
        network: Network,
        target: str | None,
        node: int | str | None,
    ) -> None:
        self._spec, self._targets = spec, spec.task.targets
        self._column, self._node = _target_column(self._targets, target), node
        if self._targets.level == "node" and node is None:
            raise InputError("This model predicts for each node. Say which to explain with --node.")
        if self._targets.level == "graph" and node is not None:
            raise InputError("This model predicts for whole graphs. Leave out --node.")
        # The integration would chase the rounding errors of 16 bits, which cuDNN needs.
        execution = network.execution
        attention = "auto" if execution.attention == "cudnn" else execution.attention
        self._network = spec.network(Execution("float32", attention, execution.rematerialise))
        self._members = jax.device_put(list(members))

    def rows(self, chunks: Iterable[InputChunk]) -> Iterator[Explanation]:
        for chunk in chunks:
            yield from self._chunk_rows(chunk)

    def _chunk_rows(self, chunk: InputChunk) -> Iterator[Explanation]:
        spans, graph = Spans.of(chunk.graphs.n_node), -1
        for cells, error in zip(chunk.cells, chunk.errors, strict=True):
            columns = dict(zip(chunk.header, cells, strict=False))
            if error:
                yield Explanation(columns, error)
                continue
            graph += 1
            nodes = spans.rows(np.array([graph]))
            order = np.arange(len(nodes)) if chunk.node_order is None else chunk.node_order[nodes]
            names = [chunk.node_names[i] for i in nodes] if chunk.node_names else map(str, order)
            named = [name for _, name in sorted(zip(order, names, strict=True))]
            if self._node is not None and str(self._node) not in named:
                hint = f"its nodes are {quoted(named, most=5)}"
                yield Explanation(columns, f"it has no node {str(self._node)!r}; {hint}")
                continue
            smiles = None if chunk.smiles is None else chunk.smiles[graph]
            node = None if self._node is None else named.index(str(self._node))
            known = Explanation(columns, smiles=smiles, node_names=named, node=node)
            yield self._explained(known, select(chunk.graphs, np.array([graph])), order)

    def _explained(
        self, known: Explanation, graph: Graphs, order: Int[np.ndarray, "node"]
    ) -> Explanation:
        """`order` holds the user's number of each of the model's nodes."""
        task, batch, own = self._spec.task, self._batch(graph), np.argsort(order)
        row = 0 if known.node is None else int(own[known.node])
        with_maps = len(order) <= MOST_NODES_WITH_ATTENTION
        outputs, offsets, maps = zip(
            *(_inspect(self._network, member, batch, with_maps) for member in self._members),
            strict=True,
        )
        predicted = task.decode(np.asarray(outputs)[:, row]).mean(axis=0)
        several = self._targets.kind == "multiclass"
        column = int(predicted.argmax()) if several else self._column

        def at(position: float) -> tuple[float, Float[np.ndarray, "node"]]:
            found = [
                _slopes(self._network, several, member, batch, offset, row, column, position)
                for member, offset in zip(self._members, offsets, strict=True)
            ]
            values, slopes = (np.mean(x, axis=0, dtype=float) for x in zip(*found, strict=True))
            return float(values), slopes[own]

        from scipy.integrate import quad_vec  # Slow to import.

        attributions, _ = quad_vec(
            lambda position: at(float(position))[1],
            0,
            1,
            epsabs=1e-5,
            epsrel=_TOLERANCE,
            limit=_MOST_INTERVALS,
            quadrature="gk15",
        )
        mean, scale = 0.0, 1.0
        if task.scaling:
            mean, scale = task.scaling.mean[column], task.scaling.deviation[column]
        classes = self._targets.classes
        return dataclasses.replace(
            known,
            edges=order[np.stack([graph.senders, graph.receivers], axis=1)],
            target=self._targets.names[self._column],
            label=classes[self._column][column if several else 1] if classes else None,
            prediction=float(predicted[column]),
            attributions=attributions * scale,
            output=at(1.0)[0] * scale + mean,
            reference=at(0.0)[0] * scale + mean,
            attention=None if maps[0] is None else _renumbered(np.asarray(maps[0]), batch, own),
        )

    def _batch(self, graph: Graphs) -> Batch:
        config, schema = self._network.config, self._network.schema
        graph = with_scaled_features(graph, self._spec.feature_scaling)
        store = build_store(graph, schema, config.encodings(), cache=False)
        width = _padded(int(graph.n_node[0]))
        edges = max(4 * width, 2 ** int(graph.n_edge[0]).bit_length())
        layout = Layout(1, width + 1, edges, ((1, width),) if config.dense else ())
        return jax.device_put(assemble(store, np.zeros(1, int), layout))


def _target_column(targets: Targets, target: str | None) -> int:
    if target is None and len(targets.names) > 1:
        raise InputError(
            f"The model predicts {quoted(targets.names)}. Say which to explain with --target."
        )
    if target is not None and target not in targets.names:
        hint = did_you_mean(target, targets.names)
        raise InputError(f"The model has no target {target!r}. {hint}")
    return 0 if target is None else targets.names.index(target)


def _padded(nodes: int) -> int:
    """Each width is compiled once: 64, 128, 256, 512, and from there four to each doubling."""
    power = max(64, 2 ** (nodes - 1).bit_length())
    unit = power if power <= 512 else power // 8
    return max(1, -(-nodes // unit)) * unit


def _renumbered(
    maps: Float[np.ndarray, "layer head padded padded"], batch: Batch, own: Int[np.ndarray, "node"]
) -> Float[np.ndarray, "layer head slot slot"]:
    """Without padding, in the user's order, and with the token moved from first to last."""
    has_token = maps.shape[-1] > batch.groups[0].mask.shape[1]
    slots = np.append(own + 1, 0) if has_token else own
    return maps[..., slots[:, None], slots]


@jax.jit(static_argnums=(0, 3))
def _inspect(
    network: Network, variables: Variables, batch: Batch, with_maps: bool
) -> tuple[Float[Array, "row output"], Float[Array, "node dim"], Float[Array, "l h q k"] | None]:
    """The outputs, each embedding's offset from the mean one, and the attention maps."""
    outputs, found = network.apply(variables, batch, mutable=["intermediates"])
    sown: dict[Any, Any] = traverse_util.flatten_dict(found["intermediates"])
    # A scanned stack of layers has a first axis that a single layer lacks.
    maps = [
        groups[0].reshape(-1, *groups[0].shape[-3:])
        for path, calls in sown.items()
        if path[-1] == "attention" and with_maps
        for groups in calls
    ]
    embeddings, real = node_embeddings(network, variables, batch), batch.node_mask[:, None]
    offsets = jnp.where(real, embeddings - embeddings.mean(axis=0, where=real), 0)
    return outputs, offsets, jnp.concatenate(maps) if maps else None


@jax.jit(static_argnums=(0, 1))
def _slopes(
    network: Network,
    against_the_rest: bool,
    variables: Variables,
    batch: Batch,
    offsets: Float[Array, "node dim"],
    row: int,
    column: int,
    position: float,
) -> tuple[Float[Array, ""], Float[Array, "node"]]:
    """The output at a point of the path, and its slope as each node alone moves along."""

    def output(positions: Float[Array, "node"]) -> Float[Array, ""]:
        moved = dataclasses.replace(batch, perturbation=(positions[:, None] - 1) * offsets)
        outputs = jnp.asarray(network.apply(variables, moved))[row]
        if not against_the_rest:
            return outputs[column]
        return outputs[column] - jax.nn.logsumexp(outputs, where=jnp.arange(len(outputs)) != column)

    return jax.value_and_grad(output)(jnp.full(len(offsets), position, jnp.float32))
