"""Reads the cases in `golden/`, which hold what the authors' own PyTorch code computed."""

import json
from pathlib import Path

import jax.numpy as jnp
import jraph
import numpy as np
import optax
from safetensors.numpy import load_file

GOLDEN = Path(__file__).parent / "golden"


class Case:
    def __init__(self, name):
        self.folder = folder = GOLDEN / name
        self.options = json.loads((folder / "config.json").read_text())
        self.facts = json.loads((folder / "case.json").read_text())
        self.rows = json.loads((folder / "graphs.json").read_text())
        self.expected = load_file(folder / "expected.safetensors")
        (weights,) = set(folder.glob("*.safetensors")) - {folder / "expected.safetensors"}
        self.weights = {k: v for k, v in load_file(weights).items() if "num_batches" not in k}
        self.graphs = [_graph(row) for row in self.rows]
        self.labels = np.array([row["y"] for row in self.rows], float).reshape(len(self.rows), -1)

    def loss(self, outputs):
        """The loss that the case names, on the outputs of its real graphs."""
        name, known = self.facts["loss"], ~np.isnan(self.labels)
        labels = np.nan_to_num(self.labels)
        if "binary" in name:
            terms = optax.sigmoid_binary_cross_entropy(outputs, labels)
        elif "cross-entropy" in name:
            classes = labels[:, 0].astype(int)
            terms = optax.softmax_cross_entropy_with_integer_labels(outputs, classes)[:, None]
        else:
            terms = jnp.abs(outputs - labels) ** (2 if "squared" in name else 1)
        return jnp.where(known, terms, 0).sum() / (1 if name.startswith("sum") else known.sum())

    def assert_gradients(self, gradients, prefix="grad/", tolerance=1e-4):
        """The tolerance is a fraction of the largest gradient entry in the case."""
        expected = {
            k.removeprefix(prefix): v for k, v in self.expected.items() if k.startswith(prefix)
        }
        largest = max(np.abs(value).max() for value in expected.values())
        for name, value in expected.items():
            np.testing.assert_allclose(
                gradients[name], value, atol=tolerance * largest, rtol=0, err_msg=name
            )


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, atol=2e-5, rtol=1e-4)


def _graph(row):
    senders, receivers = np.array(row["edge_index"], np.int32).reshape(2, -1)
    edges = row.get("edge_feat")
    return jraph.GraphsTuple(
        nodes=np.array(row["node_feat"]),
        edges=None if edges is None else np.array(edges),
        senders=senders,
        receivers=receivers,
        globals=None,
        n_node=np.array([row["num_nodes"]]),
        n_edge=np.array([len(senders)]),
    )
