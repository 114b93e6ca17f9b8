"""Graphormer weights from the paper's code (`v1`), from fairseq (`v2`) and from `transformers`.

The references index their tables with offsets, keep a padding row and leave some weights unused.
All of that is folded in here, so the model knows none of it. The conversion is written in JAX, so
the gradient of `loss ∘ convert` is the gradient with respect to the reference's own weights.
"""

from collections.abc import Mapping
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PyTree

from gt_jax.errors import InputError
from gt_jax.models.graphormer import GraphormerConfig
from gt_jax.schema import Features, Schema

Flavour = Literal["v1", "v2", "hf"]
Weights = Mapping[str, Any]

_COLUMN_STRIDE = 512
_UNREACHABLE_DISTANCE = 510
_HF_COLLATOR_LIMIT = 20
_ENCODER = "encoder.graph_encoder."

# Each role's name in v1, and in the other two.
_LAYER_NAMES = {
    "projection": ("self_attention.linear_{}", "self_attn.{}_proj"),
    "output": ("self_attention.output_layer", "self_attn.out_proj"),
    "attention_norm": ("self_attention_norm", "self_attn_layer_norm"),
    "expand": ("ffn.layer1", "fc1"),
    "contract": ("ffn.layer2", "fc2"),
    "ffn_norm": ("ffn_norm", "final_layer_norm"),
}


def flavour_of(weights: Weights) -> Flavour:
    if "atom_encoder.weight" in weights:
        return "v1"
    if f"{_ENCODER}graph_node_feature.atom_encoder.weight" not in weights:
        raise InputError("These are not a Graphormer's weights: there is no atom_encoder.")
    return "hf" if "classifier.classifier.weight" in weights else "v2"


def _short_names(weights: Weights) -> dict[str, Any]:
    """The weights without the prefixes that fairseq and `transformers` add."""

    def short(name: str) -> str:
        name = name.removeprefix(_ENCODER)
        return name.removeprefix("graph_node_feature.").removeprefix("graph_attn_bias.")

    return {short(name): value for name, value in weights.items()}


def graphormer_config(weights: Weights, options: Mapping[str, Any]) -> GraphormerConfig:
    """The config that computes what the reference does. `options` has the reference's names."""
    flavour, table = flavour_of(weights), _short_names(weights)
    v1 = flavour == "v1"

    def option(*names: str, default: Any) -> Any:
        return next((options[name] for name in names if options.get(name) is not None), default)

    unsupported = {"activation_fn": "gelu", "embed_scale": None, "sandwich_ln": False}
    for name, usual in unsupported.items():
        if option(name, default=usual) != usual:
            raise InputError(f"{name}={options[name]!r} cannot be converted; only {usual!r} can.")
    width = table["graph_token.weight"].shape[1]
    # `transformers` ignores its own spatial_pos_max, and its collator compares D + 1 with 20.
    limit = _HF_COLLATOR_LIMIT - 1 if flavour == "hf" else option("spatial_pos_max", default=1024)
    dropout = option("dropout", "dropout_rate", default=0.1)
    return GraphormerConfig(
        layers=len({name.split(".")[1] for name in table if name.startswith("layers.")}),
        width=width,
        heads=table["spatial_pos_encoder.weight"].shape[1],
        ffn_ratio=len(table["layers.0.ffn.layer1.bias" if v1 else "layers.0.fc1.bias"]) / width,
        norm="pre" if v1 or option("pre_layernorm", default=False) else "post",
        embedding_norm="emb_layer_norm.weight" in table,
        head="linear" if v1 else "transform",
        input_dropout=option("intput_dropout_rate", default=dropout),
        dropout=dropout,
        attention_dropout=option("attention_dropout", "attention_dropout_rate", default=0.1),
        activation_dropout=option("act_dropout", "activation_dropout", default=0.0),
        degrees=("out", "out"),
        max_degree=min(len(table[f"{way}_degree_encoder.weight"]) for way in ("in", "out")) - 2,
        max_distance=min(len(table["spatial_pos_encoder.weight"]) - 2, _UNREACHABLE_DISTANCE - 1),
        mask_distance=limit if limit <= _UNREACHABLE_DISTANCE else None,
        edges="path" if "edge_dis_encoder.weight" in table else "single-hop",
        hops=option("multi_hop_max_dist", default=5),
        legacy_paths=option("legacy_paths", default=v1),
    )


def graphormer_schema(weights: Weights, node_columns: int, edge_columns: int) -> Schema:
    """All the categories that the tables have rows for, given the number of feature columns."""
    table = _short_names(weights)

    def features(name: str, columns: int) -> Features:
        room = [len(table[name]) - _COLUMN_STRIDE * column - 3 for column in range(columns)]
        return Features(tuple(max(1, min(rows, _COLUMN_STRIDE)) for rows in room))

    return Schema(
        features("atom_encoder.weight", node_columns), features("edge_encoder.weight", edge_columns)
    )


def graphormer_params(weights: Weights, config: GraphormerConfig, schema: Schema) -> PyTree:
    """The `params` of `Network(config, schema)`."""
    flavour = flavour_of(weights)
    table = {name: jnp.asarray(value, jnp.float32) for name, value in _short_names(weights).items()}
    degrees = [table[f"{way}_degree_encoder.weight"][1:] for way in ("in", "out")]
    atoms = _columns(table["atom_encoder.weight"], schema.nodes, 3 if flavour == "hf" else 2)
    layers = [_layer(table, index, flavour) for index in range(config.layers)]
    model = {
        "nodes": {"table": atoms},
        "centrality": {"tables": jnp.stack([rows[: config.max_degree + 1] for rows in degrees])},
        "token": table["graph_token.weight"][0],
        "token_bias": table["graph_token_virtual_distance.weight"][0],
        "layers": jax.tree.map(lambda *parts: jnp.stack(parts), *layers),
        **_biases(table, config, schema),
    }
    if config.embedding_norm:
        model["embedding_norm"] = _norm(table, "emb_layer_norm")
    if flavour == "v1":
        model["final_norm"] = _norm(table, "final_ln")
        output = "out_proj" if "out_proj.weight" in table else "downstream_out_proj"
        return {"model": model, "head": {"output": _linear(table, output)}}
    owner, output = ("classifier", "classifier") if flavour == "hf" else ("encoder", "embed_out")
    kernel = table[f"{owner}.{output}.weight"].T
    bias = jnp.broadcast_to(table[f"{owner}.lm_output_learned_bias"], kernel.shape[1:])
    head = {
        "transform": _linear(table, "encoder.lm_head_transform_weight"),
        "norm": _norm(table, "encoder.layer_norm"),
        "output": {"kernel": kernel, "bias": bias},
    }
    return {"model": model, "head": head}


def _columns(
    table: Float[Array, "row dim"], features: Features, offset: int
) -> Float[Array, "id dim"]:
    """The rows that the vocabulary can reach, column after column."""
    sizes = features.vocabulary
    rows = np.concatenate([np.arange(n) + _COLUMN_STRIDE * i + offset for i, n in enumerate(sizes)])
    if rows.max() >= len(table):
        raise InputError(
            f"A table of {len(table)} rows cannot hold features with {list(sizes)} categories. "
            "The checkpoint was trained on other features."
        )
    return table[rows]


def _biases(table: Weights, config: GraphormerConfig, schema: Schema) -> PyTree:
    distances, edges = table["spatial_pos_encoder.weight"][1:], table["edge_encoder.weight"]
    indexable = len(distances) > _UNREACHABLE_DISTANCE
    unreachable = distances[_UNREACHABLE_DISTANCE] if indexable else jnp.zeros(config.heads)
    spatial = jnp.concatenate([distances[: config.max_distance + 1], unreachable[None]])
    # In v1 the padding row is not zero, and every empty slot of a path adds it. Counting it in all
    # slots, and taking it off each real edge, leaves a term that depends on the distance alone.
    padding = jax.lax.stop_gradient(edges[0])
    if config.edges != "path":
        edge: dict[str, Any] = {"edges": {"table": _columns(edges, schema.edges, 2) - padding}}
        return {"spatial": {"table": spatial + padding}, "edge": edge}
    matrices = table["edge_dis_encoder.weight"].reshape(-1, config.heads, config.heads)
    matrices = matrices[: config.hops]
    steps = np.append(np.clip(np.arange(len(spatial) - 1), 1, config.hops), config.hops)
    spatial += jnp.matmul(padding, matrices.sum(axis=0), precision="highest") / steps[:, None]
    edge = {
        "edges": {"table": _columns(edges, schema.edges, 3) - padding},
        "hop_matrices": matrices,
    }
    if config.legacy_paths:
        edge["skipped_node"] = edges[1] - padding
    return {"spatial": {"table": spatial}, "edge": edge}


def _layer(table: Weights, index: int, flavour: Flavour) -> PyTree:
    names = [f"layers.{index}.{pair[flavour != 'v1']}" for pair in _LAYER_NAMES.values()]
    projection, output, attention_norm, expand, contract, ffn_norm = names
    parts = [_linear(table, projection.format(part)) for part in "qkv"]
    packed = jax.tree.map(lambda *arrays: jnp.concatenate(arrays, axis=-1), *parts)
    return {
        "attention": {"qkv": packed, "output": _linear(table, output)},
        "attention_norm": _norm(table, attention_norm),
        "ffn": {"expand": _linear(table, expand), "contract": _linear(table, contract)},
        "ffn_norm": _norm(table, ffn_norm),
    }


def _linear(table: Weights, name: str) -> PyTree:
    return {"kernel": table[f"{name}.weight"].T, "bias": table[f"{name}.bias"]}


def _norm(table: Weights, name: str) -> PyTree:
    return {"scale": table[f"{name}.weight"], "bias": table[f"{name}.bias"]}
