"""Small graphs, configs and commands that several test files use."""

import os
import subprocess
import sys
from pathlib import Path

import jax
import jraph
import numpy as np

from gt_jax.cli.main import main

TINY = {
    "name": "graphormer",
    "layers": 2,  # With one, no pair bias would reach the graph token.
    "width": 8,
    "heads": 2,
    "dropout": 0,
    "attention_dropout": 0,
}


def graph_of(edges, size, *, directed=False, nodes=None, features=None):
    edges = np.array(edges, np.int32).reshape(-1, 2)
    if not directed:
        edges = np.concatenate([edges, edges[:, ::-1]])
        features = None if features is None else np.concatenate([features, features])
    counts = np.array([size]), np.array([len(edges)])
    return jraph.GraphsTuple(nodes, features, edges[:, 1], edges[:, 0], None, *counts)


def random_graph(random, size, *, directed=False, density=0.3, floats=False):
    linked = random.random((size, size)) < density
    edges = np.argwhere(linked & ~np.eye(size, dtype=bool) if directed else np.triu(linked, 1))
    if floats:
        nodes, features = random.normal(size=(size, 3)), random.normal(size=(len(edges), 2))
    else:
        nodes, features = (
            random.integers(4, size=(size, 2)),
            random.integers(3, size=(len(edges), 2)),
        )
    return graph_of(edges, size, directed=directed, nodes=nodes, features=features)


def random_graphs(count, seed=0, sizes=(1, 10), **options):
    random = np.random.default_rng(seed)
    return [random_graph(random, random.integers(*sizes), **options) for _ in range(count)]


def shaken(variables, scale=0.3):
    """Weights far from their small start, so that every part of a model matters."""
    random = np.random.default_rng(0)
    return jax.tree.map(
        lambda x: (x + scale * random.normal(size=x.shape)).astype(x.dtype), variables
    )


def assert_trees_close(actual, expected, atol=1e-5):
    assert jax.tree.structure(actual) == jax.tree.structure(expected)
    for (path, x), y in zip(
        jax.tree.leaves_with_path(actual), jax.tree.leaves(expected), strict=True
    ):
        np.testing.assert_allclose(x, y, atol=atol, rtol=0, err_msg=jax.tree_util.keystr(path))


def run_cli(*arguments):
    """The exit status of `gt-jax`, run in this process."""
    try:
        main([str(argument) for argument in arguments])
    except SystemExit as exit:
        return exit.code
    return 0


def start_cli(*arguments, **options):
    """`gt-jax` in a process of its own."""
    command = [sys.executable, "-m", "gt_jax", *map(str, arguments)]
    root = str(Path(__file__).parents[1])
    environment = os.environ | {"PYTHONPATH": root}
    return subprocess.Popen(
        command,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        **options,
    )
