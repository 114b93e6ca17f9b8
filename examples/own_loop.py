"""The bare Flax module in a training loop of your own: it learns whether a graph is a ring."""

import jax
import networkx as nx
import numpy as np
import optax

import gt_jax

graphs = [make(size) for size in range(4, 12) for make in (nx.path_graph, nx.cycle_graph)]
labels = np.tile([0.0, 1.0], 8)

config = gt_jax.model_config("graphormer", layers=2, width=16, heads=2)
network = gt_jax.Network(config, gt_jax.schema_of(graphs), outputs=1)
everything = gt_jax.make_batch(network, graphs)
params = jax.jit(network.init)(jax.random.key(0), everything)["params"]
optimizer = optax.adam(3e-3)
state = optimizer.init(params)


@jax.jit
def step(params, state, batch, labels, key):
    def loss(params):
        logits = network.apply({"params": params}, batch, train=True, rngs={"dropout": key})
        losses = optax.sigmoid_binary_cross_entropy(logits[:, 0], labels)
        return losses.mean(where=batch.graph_mask)

    updates, state = optimizer.update(jax.grad(loss)(params), state)
    return optax.apply_updates(params, updates), state


for number, (batch, ids) in enumerate(gt_jax.make_batches(network, graphs, 8, epochs=60)):
    params, state = step(params, state, batch, labels[ids], jax.random.key(number))

logits = jax.jit(network.apply)({"params": params}, everything)[:-1, 0]  # The last row is padding.
accuracy = float(np.mean((logits > 0) == labels))
print(f"accuracy {accuracy:.2f}")
