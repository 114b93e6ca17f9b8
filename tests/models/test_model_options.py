"""The options and kinds of input that no golden case covers."""

import jax
import jraph
import networkx as nx
import numpy as np
import pytest
from flax import traverse_util

import gt_jax.models  # noqa: F401
from gt_jax.data.assembly import assemble
from gt_jax.data.layouts import Layout
from gt_jax.data.store import build_store
from gt_jax.errors import InputError
from gt_jax.graphs import concatenate
from gt_jax.layers.convolutions import GATConvolution
from gt_jax.layers.execution import Execution
from gt_jax.layers.links import Edges
from gt_jax.layers.positions import LaplacianEncoder
from gt_jax.layers.random import fast_key
from gt_jax.models.base import ModelConfig
from gt_jax.models.network import Network
from gt_jax.schema import Features, Schema
from gt_jax.settings import from_plain

FLOATS = Schema(Features(floats=3), Features(floats=2))
ATTENDING = {
    "lap-transformer": {"readout": "virtual-node"},
    "graphtrans": {"gnn": "gcn", "gnn_layers": 2, "jumping_knowledge": "sum"},
    "dwivedi-bresson": {"full_graph": True, "norm": "layer"},
    "gps": {"local": "gatedgcn"},
    "grit": {"walk_steps": 3},
}
LOCAL = {"gcn": {}, "gat": {"attention_dropout": 0.1}, "gin": {"norm": "layer"}, "gatedgcn": {}}
SHAPES = [
    nx.path_graph(5),
    nx.disjoint_union(nx.path_graph(2), nx.empty_graph(1)),
    nx.path_graph(2),
]


def configured(name, **options):
    return from_plain(ModelConfig, {"name": name, "layers": 1, "width": 16} | options)


def batch_for(config, schema=FLOATS, shapes=SHAPES):
    """The first graph has a size group to itself."""
    random = np.random.default_rng(0)

    def graph(shape):
        ends = np.array(shape.to_directed().edges, np.int32).reshape(-1, 2).T
        sizes = np.array([[len(shape)], [ends.shape[1]]])
        nodes, edges = (
            random.normal(size=(n, f.floats)).astype(np.float32) if f.floats else None
            for (n,), f in zip(sizes, (schema.nodes, schema.edges), strict=True)
        )
        return jraph.GraphsTuple(nodes, edges, ends[1], ends[0], None, *sizes)

    graphs = concatenate([graph(shape) for shape in shapes])
    store = build_store(graphs, schema, config.encodings(), cache=False)
    groups = ((1, len(shapes[0]) + 1), (len(shapes) - 1, len(shapes[1])))
    layout = Layout(len(shapes), graphs.n_node.sum() + 2, graphs.n_edge.sum() + 2, groups)
    return assemble(store, np.arange(len(shapes)), layout)


def random_variables(network, batch):
    """Drawn in NumPy, which spares compiling `init`."""
    random = np.random.default_rng(0)
    shapes = jax.eval_shape(lambda: network.init(fast_key(0), batch))

    def draw(path, leaf):
        low = 0.3 if path[-1].key == "variance" else -0.5
        return random.uniform(low, 0.5, leaf.shape).astype(np.float32)

    return jax.tree.map_with_path(draw, shapes)


def outputs_and_maps(network, batch, variables=None):
    """The maps are the first layer's, one array a size group."""
    apply = jax.jit(lambda *arguments: network.apply(*arguments, mutable=["intermediates"]))
    outputs, found = jax.device_get(apply(variables or random_variables(network, batch), batch))
    sown = traverse_util.flatten_dict(found["intermediates"])
    (groups,) = (values[0] for path, values in sown.items() if path[-1] == "attention")
    return outputs, [maps[0] for maps in groups]


@pytest.mark.parametrize("name", ATTENDING | LOCAL)
@pytest.mark.parametrize("schema", [FLOATS, Schema()], ids=["floats", "no features"])
def test_node_tasks_with_any_features_and_encoders_in_low_precision(name, schema):
    encoders = ["laplacian", "random-walk", "degree"] if schema.nodes.floats else []
    config = configured(name, node_encoders=encoders, **(ATTENDING | LOCAL)[name])
    network = Network(config, schema, 3, "node", Execution(precision="bfloat16"))
    batch, keys = batch_for(config, schema), {"params": fast_key(0), "dropout": fast_key(1)}
    outputs, variables = jax.eval_shape(lambda: network.init_with_output(keys, batch, train=True))
    assert (outputs.shape, outputs.dtype) == ((len(batch.node_mask), 3), np.float32)
    assert {leaf.dtype for leaf in jax.tree.leaves(variables)} == {np.dtype(np.float32)}
    assert sum("node_encoder" in part for part in variables["params"]["model"]) == len(encoders)


@pytest.mark.parametrize("name", ATTENDING)
def test_a_pair_bias_reaches_the_attention(name):
    nearby = {"name": "distance", "mask_distance": 3}
    config = configured(name, pair_biases=[nearby], **ATTENDING[name])
    outputs, (maps, _) = outputs_and_maps(Network(config, FLOATS), batch_for(config))
    token = maps.shape[-1] - 6
    distance = np.abs(np.arange(5)[:, None] - np.arange(5))
    allowed = (distance < 3) & ((distance > 0) | (name != "dwivedi-bresson"))
    assert ((maps[0, :, token : token + 5, token : token + 5] > 0) == allowed).all()
    np.testing.assert_allclose(maps[0, :, : token + 5, : token + 5].sum(axis=-1), 1, atol=1e-3)
    assert np.isfinite(outputs).all()


def test_components_can_be_kept_from_attending_to_each_other():
    config = configured("lap-transformer", mask_components=True)
    _, (_, maps) = outputs_and_maps(Network(config, FLOATS), batch_for(config))
    assert ((maps[0] > 0) == np.array([[1, 1, 0], [1, 1, 0], [0, 0, 1]])).all()


def test_full_graph_attention_is_sparse_attention_on_complete_graphs():
    sparse, full = (
        Network(
            configured("dwivedi-bresson", full_graph=mode, pair_biases=["direct-edges"]), FLOATS
        )
        for mode in (False, True)
    )
    batch = batch_for(full.config, shapes=[nx.complete_graph(n) for n in (4, 3, 1)])
    variables = random_variables(full, batch)
    variables["params"]["model"]["pair"][:] = 0
    results = [outputs_and_maps(network, batch, variables) for network in (sparse, full)]
    jax.tree.map(lambda x, y: np.testing.assert_allclose(x, y, atol=1e-5), *results)


def test_each_head_of_gat_weighs_neighbours_and_their_edges():
    batch, random = batch_for(configured("gat")), np.random.default_rng(1)
    nodes, states = (random.normal(size=(len(m), 6)) for m in (batch.node_mask, batch.edge_mask))
    score, bias = random.normal(size=(2, 2, 3)), random.normal(size=2)

    @jax.jit
    def convolve(params):
        layer = GATConvolution(heads=2, negative_slope=0.2, linear=False)
        return layer.apply({"params": params}, nodes, states, Edges(batch, Features()), train=False)

    actual = np.asarray(convolve({"score": score, "score_bias": bias}))
    for node in np.flatnonzero(batch.node_mask):
        incoming = (nodes[batch.graph.senders] + states)[batch.graph.receivers == node]
        messages = np.vstack([nodes[node], incoming]).reshape(-1, 2, 3)
        logits = (messages[0] * score[0] + messages * score[1]).sum(axis=-1) + bias
        weights = np.exp(np.maximum(logits, 0.2 * logits))[..., None]
        expected = (weights * messages).sum(axis=0) / weights.sum(axis=0)
        np.testing.assert_allclose(actual[node], expected.ravel(), atol=1e-5)


def test_training_flips_each_vector_of_each_graph_at_every_step():
    encoder = LaplacianEncoder(vectors=2)
    batch = batch_for(encoder, shapes=[nx.path_graph(3)] * 2)
    variables = {"params": {"linear": {"kernel": np.eye(2), "bias": np.zeros(2)}}}

    def signs(seed, train):
        vectors = encoder.apply(variables, batch, 2, train=train, rngs={"dropout": fast_key(seed)})
        products = vectors * batch.encoding(encoder.encodings()[0])
        return products[:6].reshape(2, 3, 2).sum(axis=1).ravel()

    run = jax.jit(jax.vmap(signs, (0, None)), static_argnums=1)
    flipped = np.asarray(run(np.arange(200), True))
    np.testing.assert_allclose(np.abs(flipped), 1, atol=1e-5)
    assert len(np.unique(flipped > 0, axis=0)) == 16
    np.testing.assert_allclose(run(np.arange(2), False), 1, atol=1e-5)


def test_a_graph_with_too_many_pairs_is_refused_before_it_is_compiled():
    config = configured("grit", width=4096)
    batch = batch_for(config, shapes=[nx.path_graph(799), nx.path_graph(2)])
    with pytest.raises(InputError, match=r"640,004 pairs.*limit is 524,288"):
        random_variables(Network(config, FLOATS), batch)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("gps", {"walk_width": 16}, "less than width"),
        ("gat", {"heads": 5}, "multiple of heads"),
        ("graphtrans", {"gnn_layers": 0}, "gnn_layers is 0"),
        ("gcn", {"node_encoders": [{"name": "laplacian", "vectors": 0}]}, "vectors is 0"),
    ],
)
def test_impossible_settings_are_refused(name, options, message):
    with pytest.raises(InputError, match=message):
        configured(name, **options)
