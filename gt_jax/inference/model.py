"""A trained model that takes files, SMILES or graphs and answers in the user's terms."""

import dataclasses
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float, PyTree

from gt_jax.console import progress_bar
from gt_jax.data.config import Limits
from gt_jax.data.dataset import InputChunk
from gt_jax.data.store import Store, build_store
from gt_jax.data.stream import count_rows, stream_inputs
from gt_jax.errors import InputError
from gt_jax.graphs import Graphs, owners
from gt_jax.inference.explain import Explainer, Explanation
from gt_jax.inference.forward import Forward, Result
from gt_jax.inference.initial import variable_shapes
from gt_jax.inference.output import write_embeddings, write_predictions
from gt_jax.inference.predictions import Predictions, half_widths
from gt_jax.inference.saved import ModelSpec, Variables, read_members, read_spec, save_model
from gt_jax.inference.weights import count_parameters, shape_differences
from gt_jax.layers.execution import Execution
from gt_jax.parallel import Devices, setup
from gt_jax.schema import Targets
from gt_jax.settings import from_plain
from gt_jax.tasks.scaling import with_scaled_features

PathLike = str | os.PathLike[str]


class TrainedModel:
    """One model or an ensemble, as `train` and `load` give it.

    Wherever a method takes `inputs`, that is a path, the name of a data set, a list of SMILES, or
    jraph, NetworkX or PyTorch Geometric graphs. Results come in the order of the input.

    Attributes:
        network, members: The bare Flax module, and the variables of each model of the ensemble.
    """

    def __init__(
        self,
        spec: ModelSpec,
        members: Sequence[Variables],
        *,
        execution: Execution = Execution(),
        limits: Limits = Limits(),
        devices: int | None = None,
    ) -> None:
        self.spec, self.members, self.limits = spec, list(members), limits
        self.network = spec.network(execution)
        self._device_count = devices
        self._running: dict[int, tuple[Forward, list[PyTree]]] = {}

    @property
    def targets(self) -> Targets:
        return self.spec.task.targets

    @property
    def parameter_count(self) -> int:
        """Of one member."""
        return count_parameters(self.members[0]["params"])

    def save(self, folder: PathLike) -> None:
        save_model(Path(folder), self.spec, self.members)

    def predict(
        self, inputs: Any, *, smiles_column: str | None = None, coverage: float = 0.9
    ) -> Predictions:
        """All predictions, in memory. `coverage` is that of a regression's intervals."""
        half_widths((), coverage)
        parts = list(self._stream(inputs, smiles_column, "outputs"))
        outputs = np.concatenate([values for _, values, _ in parts], axis=1)
        return self._predictions(outputs, [e for *_, errors in parts for e in errors], coverage)

    def predict_to(
        self, out: PathLike, inputs: Any, *, smiles_column: str | None = None, coverage: float = 0.9
    ) -> tuple[int, int]:
        """Streams predictions to a CSV file. Returns the number of rows, and of failed rows."""
        half_widths((), coverage)
        refuse_to_overwrite(inputs, Path(out))
        stream = self._stream(inputs, smiles_column, "outputs")
        parts = ((chunk, self._predictions(x, errors, coverage)) for chunk, x, errors in stream)
        return write_predictions(Path(out), parts)

    def embed(
        self, inputs: Any, *, smiles_column: str | None = None
    ) -> Float[np.ndarray, "row dim"]:
        """The states that the head reads, an ensemble's side by side. Failed rows hold NaN."""
        stream = self._stream(inputs, smiles_column, "states")
        return np.concatenate([np.hstack(list(states)) for _, states, _ in stream])

    def embed_to(
        self, out: PathLike, inputs: Any, *, smiles_column: str | None = None
    ) -> tuple[int, int]:
        """Streams `embed` to a `.npy` file. Returns the number of rows, and of failed rows."""
        refuse_to_overwrite(inputs, Path(out))
        stream = self._stream(inputs, smiles_column, "states")
        return write_embeddings(Path(out), (np.hstack(list(states)) for _, states, _ in stream))

    def explain(
        self,
        inputs: Any,
        *,
        target: str | None = None,
        node: int | str | None = None,
        smiles_column: str | None = None,
    ) -> list[Explanation]:
        """Attention and node attributions for each row.

        Args:
            target: Which to explain, where the model has several.
            node: In a node-level task, the name or number of the node to explain in each graph.
        """
        explainer, found = Explainer(self.spec, self.members, self.network, target, node), []
        with progress_bar("Explaining", count_rows(inputs), unit="rows") as advance:
            for explanation in explainer.rows(self._chunks(inputs, smiles_column)):
                found.append(explanation)
                advance(1)
        return found

    def _chunks(self, inputs: Any, smiles_column: str | None) -> Iterator[InputChunk]:
        return stream_inputs(
            inputs, self.spec.inputs, smiles_column=smiles_column, limits=self.limits
        )

    def _store(self, graphs: Graphs) -> Store:
        graphs = with_scaled_features(graphs, self.spec.feature_scaling)
        return build_store(
            graphs, self.network.schema, self.network.config.encodings(), cache=False
        )

    def _stream(
        self, inputs: Any, smiles_column: str | None, result: Result
    ) -> Iterator[tuple[InputChunk, Float[np.ndarray, "member row dim"], list[str]]]:
        total, rows = count_rows(inputs), 0
        with progress_bar("Predicting", total, unit="rows") as advance:
            for chunk in self._chunks(inputs, smiles_column):
                still_to_come = max(1, (total or 0) - rows, rows) / len(chunk.errors)
                values = self._run(chunk.graphs, result, max(1, round(still_to_come)))
                yield chunk, *self._with_failed_rows(chunk, values)
                rows += len(chunk.errors)
                advance(len(chunk.errors))

    def _run(
        self, graphs: Graphs, result: Result, repeats: int = 1
    ) -> Float[np.ndarray, "member row dim"]:
        ids = np.arange(len(graphs.n_node))
        if not len(ids):
            width = self.network.outputs if result == "outputs" else self._state_width()
            return np.empty((len(self.members), 0, width), np.float32)
        count = self._device_count or Devices.suited(len(ids), self.parameter_count)
        if count not in self._running:
            devices = Devices(count)
            replicas = [devices.replicate(member) for member in self.members]
            self._running[count] = Forward(self.network, devices), replicas
        (forward, members), store = self._running[count], self._store(graphs)
        (pieces,) = forward.plan.pieces(store, [ids], repeats)
        return forward(members, store, ids, pieces, result)

    def _state_width(self) -> int:
        head = self.members[0]["params"]["head"]
        first = next(head[name] for name in ("transform", "hidden_0", "output") if name in head)
        features = self.network.config.feature_width if self.network.schema.globals else 0
        return len(first["kernel"]) - features

    def _with_failed_rows(
        self, chunk: InputChunk, values: Float[np.ndarray, "member good dim"]
    ) -> tuple[Float[np.ndarray, "member row dim"], list[str]]:
        """Puts a row of NaN where an input row gave no graph."""
        good = np.array([not error for error in chunk.errors])
        counts = np.ones(len(good), int)
        if self.targets.level == "node":
            counts[good] = chunk.graphs.n_node
            if chunk.node_order is not None:
                graph = np.repeat(np.arange(good.sum()), counts[good])
                values = values[:, np.lexsort((chunk.node_order, graph))]
        rows = np.full((len(values), counts.sum(), values.shape[-1]), np.nan, np.float32)
        rows[:, np.repeat(good, counts)] = values
        return rows, [chunk.errors[row] for row in owners(counts).tolist()]

    def _predictions(
        self,
        outputs: Float[np.ndarray, "member row output"],
        errors: Sequence[str],
        coverage: float,
    ) -> Predictions:
        decoded = self.spec.task.decode(outputs)
        spread = decoded.std(axis=0, ddof=1) if len(decoded) > 1 else None
        found = Predictions(self.targets, decoded.mean(axis=0), errors, spread)
        widths = half_widths(self.spec.residuals, coverage)
        if np.isnan(widths).all():
            return found
        return dataclasses.replace(found, lower=found.values - widths, upper=found.values + widths)


def load(
    path: PathLike,
    *,
    devices: int | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> TrainedModel:
    """Opens the model of a run, or a model folder. It runs no code that the files name.

    Args:
        overrides: Config keys under `execution` and `data.limits`, and their values.
    """
    execution, limits = _settings(overrides or {})
    spec, members = read_spec(Path(path)), read_members(Path(path))
    setup(devices)
    expected = variable_shapes(spec.network(execution))
    for member in members:
        if differences := shape_differences(member, expected):
            raise InputError(
                f"The weights in {path} do not fit its model.json: {differences}. Copy the model "
                "again or, if it is your own architecture, use the code that it was trained with."
            )
    return TrainedModel(spec, members, execution=execution, limits=limits, devices=devices)


def _settings(overrides: Mapping[str, Any]) -> tuple[Execution, Limits]:
    sections: dict[str, dict[str, Any]] = {"execution": {}, "data.limits": {}}
    for key, value in overrides.items():
        section, _, name = key.rpartition(".")
        if section not in sections:
            raise InputError(f"A saved model takes only execution.* and data.limits.*, not {key}.")
        sections[section][name] = value
    execution = from_plain(Execution, sections["execution"], "execution")
    return execution, from_plain(Limits, sections["data.limits"], "data.limits")


def refuse_to_overwrite(inputs: Any, out: Path) -> None:
    if isinstance(inputs, str | os.PathLike) and out.resolve() == Path(inputs).resolve():
        raise InputError(f"--out {out} is the input itself. Choose another file.")
