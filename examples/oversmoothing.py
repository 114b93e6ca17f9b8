"""Plots how distinct node states stay against depth, for a plain GCN and for a transformer.

    python examples/oversmoothing.py oversmoothing.png

Each layer of a plain GCN averages over neighbours, so its states end up pointing the same way. The
measure is the mean cosine distance between two nodes of Zachary's karate club, at initialisation.
"""

import sys

import jax
import networkx as nx
import numpy as np
from matplotlib.figure import Figure

import gt_jax

DEPTH = 32
MODELS = {
    "plain GCN": gt_jax.model_config("gcn", layers=DEPTH, width=64, norm="none", residual=False),
    "Graphormer": gt_jax.model_config("graphormer", layers=DEPTH, width=64, heads=4),
}


def distinctness(config: gt_jax.ModelConfig, graph: nx.Graph, seeds: int = 5) -> np.ndarray:
    """`[seed, layer]`: 0 where all nodes are alike, and about 1 where they are unrelated."""
    network = gt_jax.Network(config, gt_jax.schema_of([graph]))
    batch, count = gt_jax.make_batch(network, [graph]), len(graph)

    @jax.jit
    def states_of_each_layer(key: jax.Array) -> jax.Array:
        _, found = network.apply(network.init(key, batch), batch, mutable="intermediates")
        return found["intermediates"]["model"]["layers"]["state"][0][:, :count]

    states = np.stack([states_of_each_layer(jax.random.key(seed)) for seed in range(seeds)])
    units = states.astype(float) / np.linalg.norm(states.astype(float), axis=-1, keepdims=True)
    return (1 - units @ units.swapaxes(-1, -2)).sum(axis=(-1, -2)) / (count * (count - 1))


def main(out: str) -> dict[str, np.ndarray]:
    graph = nx.Graph(nx.karate_club_graph().edges)
    nx.set_node_attributes(graph, dict(enumerate(np.eye(len(graph)))), "x")
    curves = {name: distinctness(config, graph).mean(axis=0) for name, config in MODELS.items()}
    figure = Figure(figsize=(5.5, 3.4), layout="constrained")
    axes = figure.subplots()
    for name, curve in curves.items():
        axes.semilogy(range(1, DEPTH + 1), curve, label=name)
    axes.set(xlabel="layer", ylabel="mean cosine distance between nodes")
    axes.legend(frameon=False)
    figure.savefig(out, dpi=110)
    return curves


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "oversmoothing.png")
