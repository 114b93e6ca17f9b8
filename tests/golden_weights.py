"""Configs and variables for the golden cases of every model but Graphormer.

The conversion only moves numbers about, so it serves for gradients and running statistics too.
"""

import jax
import numpy as np
from flax import traverse_util

from gt_jax.models.dwivedi_bresson import DwivediBressonConfig
from gt_jax.models.gat import GATConfig
from gt_jax.models.gcn import GCNConfig
from gt_jax.models.gps import GPSConfig
from gt_jax.models.graphtrans import GraphTransConfig
from gt_jax.models.grit import GRITConfig
from gt_jax.models.lap_transformer import LapTransformerConfig
from gt_jax.schema import Features, Schema


class Weights:
    """The reference's weights under one prefix."""

    def __init__(self, arrays, prefix=""):
        self.arrays, self.prefix = arrays, prefix

    def __getitem__(self, name):
        return self.arrays[self.prefix + name]

    def under(self, name):
        return Weights(self.arrays, f"{self.prefix}{name}.")

    def present(self, name, **keys):
        return {k: self[name + v] for k, v in keys.items() if self.prefix + name + v in self.arrays}

    def linear(self, name, joint="."):
        return {"kernel": self[f"{name}{joint}weight"].T} | self.present(name, bias=f"{joint}bias")

    def norm(self, name):
        return self.present(
            name, scale=".weight", bias=".bias", mean=".running_mean", variance=".running_var"
        )

    def table(self, *names):
        return {"table": np.concatenate([self[f"{name}.weight"] for name in names])}

    def mlp(self, expand, contract):
        return {"expand": self.linear(expand), "contract": self.linear(contract)}

    def attention(self):
        return {"qkv": self.linear("in_proj", "_"), "output": self.linear("out_proj")}

    def head(self):
        names = ("hidden_0", "hidden_1", "output")
        return {name: self.linear(f"FC_layers.{i}") for i, name in enumerate(names)}

    def update(self, kind, feed_forward=True):
        update = {
            "output": self.linear(f"O_{kind}"),
            "attention_norm": self.norm(f"batch_norm1_{kind}"),
        }
        if feed_forward:
            update["ffn"] = self.mlp(f"FFN_{kind}_layer1", f"FFN_{kind}_layer2")
            update["ffn_norm"] = self.norm(f"batch_norm2_{kind}")
        return update


def stacked(layer, indices):
    return jax.tree.map(lambda *parts: np.stack(parts), *map(layer, indices))


def fused(*trees):
    return jax.tree.map(lambda *parts: np.concatenate(parts, axis=-1), *trees)


def tutorial_baseline(w, config):
    def convolution(i):
        parts = {"linear": w.linear(f"lins.{i}")} if i else {}
        if isinstance(config, GATConfig):
            parts["score"] = w[f"attn.{i}.weight"].reshape(2, 1, -1)
            parts["score_bias"] = w[f"attn.{i}.bias"]
        return {"convolution": parts}

    model = {
        "nodes": {"linear": w.linear("lins.0")},
        "first_layer": stacked(convolution, [0]),
        "layers": stacked(convolution, range(1, config.layers)),
    }
    return model, {"output": w.linear("classifier")}


def lap_transformer(w, config):
    def layer(i):
        own = w.under(f"layers.{i}")
        transformer = {
            "attention": {"qkv": own.linear("qkv"), "output": own.linear("out")},
            "attention_norm": w.norm(f"norms1.{i}"),
            "ffn": w.mlp(f"ffns.{i}.0", f"ffns.{i}.2"),
            "ffn_norm": w.norm(f"norms2.{i}"),
        }
        return {"distance": own.table("dist_bias"), "transformer": transformer}

    model = {
        "nodes": {"linear": w.linear("embed")},
        "positions": {"linear": w.linear("pe_embed")},
        "layers": stacked(layer, range(config.layers)),
    }
    return model, {"output": w.linear("classifier")}


def graphtrans(w, config):
    gnn, encoder = w.under("gnn_node"), w.under("transformer_encoder")

    def convolution(i):
        own, layer = gnn.under(f"convs.{i}"), {"norm": gnn.norm(f"batch_norms.{i}")}
        if config.gnn == "gcn":
            parts = {"linear": own.linear("linear"), "root": own["root_emb.weight"][0]}
            return layer | {"convolution": parts}
        parts = own.mlp("mlp.0", "mlp.3") | {"norm": own.norm("mlp.1"), "epsilon": own["eps"]}
        edges = own.under("edge_encoder.bond_embedding_list").table(*range(3))
        return layer | {"convolution": parts, "edges": edges}

    def gnn_layer(i):
        layer, mlp = {"local": convolution(i)}, gnn.under(f"mlp_virtualnode_list.{i}")
        if config.virtual_node:
            for name, position in (("virtual_expand", 0), ("virtual_contract", 3)):
                layer |= {
                    name: mlp.linear(str(position)),
                    f"{name}_norm": mlp.norm(str(position + 1)),
                }
        return layer

    def layer(i):
        own = encoder.under(f"transformer.layers.{i}")
        return {
            "attention": own.under("self_attn").attention(),
            "attention_norm": own.norm("norm1"),
            "ffn": own.mlp("linear1", "linear2"),
            "ffn_norm": own.norm("norm2"),
        }

    last = config.gnn_layers - 1
    model = {
        "gnn": {"layers": stacked(gnn_layer, range(last)), "last_layer": convolution(last)},
        "projection": w.linear("gnn2transformer"),
        "token": encoder["cls_embedding"][0, 0],
        "input_norm": encoder.norm("norm_input"),
        "layers": stacked(layer, range(config.layers)),
        "final_norm": encoder.norm("transformer.norm"),
    }
    if config.virtual_node:
        model["gnn"]["virtual_node"] = gnn["virtualnode_embedding.weight"][0]
    if config.gnn == "gcn":
        model["nodes"] = {"linear": gnn.linear("node_encoder")}
    else:
        model["nodes"] = gnn.under("node_encoder.atom_embedding_list").table(*range(9))
    return model, {"output": w.linear("graph_pred_linear")}


def dwivedi_bresson(w, config):
    def layer(i):
        own = w.under(f"layers.{i}")
        return {
            "qkv": fused(*(own.linear(f"attention.{name}") for name in "QKV")),
            "edge_scale": own.linear("attention.proj_e"),
            "nodes": own.update("h"),
            "edges": own.update("e"),
        }

    model = {
        "nodes": w.table("embedding_h"),
        "edges": w.table("embedding_e"),
        "positions": {"linear": w.linear("embedding_lap_pos_enc")},
        "layers": stacked(layer, range(config.layers)),
    }
    return model, w.under("MLP_layer").head()


def gps(w, config):
    def local(own):
        if config.local == "gine":
            return own.mlp("nn.0", "nn.2")
        return {
            "nodes": fused(*map(own.linear, "ADBE")),
            "edges": own.linear("C"),
            "node_norm": own.norm("bn_node_x"),
            "edge_norm": own.norm("bn_edge_e"),
        }

    def layer(i):
        own = w.under(f"layers.{i}")
        return {
            "local": local(own.under("local_model")),
            "attention": own.under("self_attn").attention(),
            "branch_norm": fused(own.norm("norm1_local"), own.norm("norm1_attn")),
            "ffn": own.mlp("ff_linear1", "ff_linear2"),
            "ffn_norm": own.norm("norm2"),
        }

    walks = w.under("encoder.node_encoder.encoder2")
    model = {
        "nodes": w.table("encoder.node_encoder.encoder1.encoder"),
        "edges": w.table("encoder.edge_encoder.encoder"),
        "walks": {"norm": walks.norm("raw_norm"), "linear": walks.linear("pe_encoder")},
        "layers": stacked(layer, range(config.layers)),
    }
    return model, w.under("post_mp").head()


def grit(w, config):
    def layer(i):
        own = w.under(f"layers.{i}")
        linears = {"query": "Q", "key": "K", "value": "V", "pair_film": "E"}
        return {name: own.linear(f"attention.{letter}") for name, letter in linears.items()} | {
            "score": own["attention.Aw"][..., 0].T,
            "pair_value": own["attention.VeRow"].swapaxes(0, 1),
            "degree_scale": own["deg_coef"][0].T,
            "nodes": own.update("h"),
            "pairs": own.update("e", feed_forward=False),
        }

    model = {
        "nodes": w.table("encoder.node_encoder.encoder"),
        "edges": w.table("encoder.edge_encoder.encoder"),
        "node_walks": w.linear("rrwp_abs_encoder.fc"),
        "pair_walks": w.linear("rrwp_rel_encoder.fc"),
        "layers": stacked(layer, range(config.layers)),
    }
    return model, w.under("post_mp").head()


OGB = Schema(Features((119, 5, 12, 12, 10, 6, 6, 2, 2)), Features((5, 6, 2)))
ZINC = Schema(Features((28,)), Features((4,)))
DEGREE = Schema(Features(floats=1))

_TUTORIAL = dict(layers=2, width=32, dropout=0.0)
_PLAIN = dict(_TUTORIAL, norm="none", residual=False, input_projection=False)
_SMALL = dict(layers=3, width=24, heads=4, dropout=0.0, attention_dropout=0.0)
_GRAPHTRANS = dict(
    _SMALL, layers=2, ffn_ratio=40 / 24, gnn_layers=3, gnn_width=14, gnn_dropout=0.0
) | {"gnn_residual": False}
_GPS = dict(_SMALL, walk_width=10, readout="sum")

CASES = {
    "gcn": (GCNConfig(**_PLAIN), DEGREE, tutorial_baseline),
    "gat": (GATConfig(**_PLAIN, heads=1, negative_slope=0.01), DEGREE, tutorial_baseline),
    "lap_transformer": (
        LapTransformerConfig(**_TUTORIAL, eigenvectors=4, max_distance=5),
        DEGREE,
        lap_transformer,
    ),
    "graphtrans": (GraphTransConfig(**_GRAPHTRANS, virtual_node=True), OGB, graphtrans),
    "graphtrans_gcn": (
        GraphTransConfig(**_GRAPHTRANS, gnn="gcn", jumping_knowledge="last"),
        Schema(Features(floats=21)),
        graphtrans,
    ),
    "graph_transformer_db": (
        DwivediBressonConfig(**_SMALL, flip_signs=False),
        ZINC,
        dwivedi_bresson,
    ),
    "gps": (GPSConfig(**_GPS), ZINC, gps),
    "gps_gatedgcn": (GPSConfig(**_GPS, local="gatedgcn"), ZINC, gps),
    "grit": (
        GRITConfig(**_SMALL, walk_steps=9, readout="sum"),
        Schema(Features((21,)), Features((4,))),
        grit,
    ),
}


def variables_of(name, weights):
    """The `params` and `batch_stats` of the case's `Network`."""
    config, _, convert = CASES[name]
    model, head = convert(Weights(weights), config)
    leaves = traverse_util.flatten_dict({"model": model, "head": head})
    return traverse_util.unflatten_dict(
        {
            ("batch_stats" if path[-1] in ("mean", "variance") else "params", *path): leaf
            for path, leaf in leaves.items()
        }
    )
