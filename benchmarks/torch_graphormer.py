"""The PyTorch Graphormer of `transformers` 4.40.2, with its own preprocessing and collator."""

import importlib
from typing import Any

import numpy as np
import pyximport

# Its path code is Cython 2, which it compiles on import.
pyximport.install(language_level=2, setup_args={"include_dirs": np.get_include()})
collating = importlib.import_module("transformers.models.graphormer.collating_graphormer")
transformers = importlib.import_module("transformers")


def build_model(model: dict[str, Any], schema: dict[str, Any]) -> Any:
    """The twin of a gt_jax config, with tables no larger than the features need."""

    def rows(features: dict[str, Any]) -> int:
        return 512 * (len(features["vocabulary"]) - 1) + features["vocabulary"][-1] + 3

    config = transformers.GraphormerConfig(
        num_classes=1,
        num_hidden_layers=model["layers"],
        embedding_dim=model["width"],
        ffn_embedding_dim=round(model["width"] * model["ffn_ratio"]),
        num_attention_heads=model["heads"],
        multi_hop_max_dist=model["hops"],
        num_edge_dis=model["hops"],
        num_atoms=rows(schema["nodes"]),
        num_edges=rows(schema["edges"]),
        num_in_degree=model["max_degree"] + 2,
        num_out_degree=model["max_degree"] + 2,
        dropout=model["dropout"],
        attention_dropout=model["attention_dropout"],
        activation_dropout=model["activation_dropout"],
        encoder_normalize_before=model["embedding_norm"],
        pre_layernorm=model["norm"] == "pre",
        apply_graphormer_init=True,
    )
    return transformers.GraphormerForGraphClassification(config)


def preprocess(row: dict[str, Any], hops: int = 5) -> dict[str, Any]:
    """Keeps only the hops that the model reads, which spares the collator most of its work."""
    item = collating.preprocess_item(dict(row))
    return item | {"input_edges": item["input_edges"][:, :, :hops].copy()}


def collate(items: list[dict[str, Any]]) -> dict[str, Any]:
    return collating.GraphormerDataCollator()([dict(item) for item in items])
