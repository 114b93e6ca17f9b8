"""Graph transformers in JAX and Flax. `docs/python.md` describes the names exported here.

They are the public API; the modules behind them are not. Each is imported when it is first used,
so `import gt_jax` itself loads nothing and changes nothing.
"""

import importlib
from typing import Any

__version__ = "0.1.0"

_EXPORTS = {
    "errors": ("InputError", "TrainingError"),
    "parallel": ("setup",),
    "experiment": ("train", "Run"),
    "scoring": ("evaluate",),
    "comparison": ("compare", "Comparison"),
    "interop.convert": ("convert",),
    "diagnosis": ("doctor",),
    "inference.model": ("load", "TrainedModel"),
    "inference.predictions": ("Predictions",),
    "inference.explain": ("Explanation",),
    "report.explanations": ("write_explanations",),
    # The bare module.
    "schema": ("Features", "Schema"),
    "batch": ("Batch",),
    "models.network": ("Network",),
    "inference.batches": ("make_batch", "make_batches", "schema_of"),
    "config": ("model_config",),
    # Your own ideas.
    "settings": ("register",),
    "encodings.base": ("Encoding", "GraphBlock"),
    "layers.biases": ("PairBias", "Tile"),
    "layers.embeddings": ("NodeEncoder", "FeatureEmbedding", "finish_embedding"),
    "layers.readout": ("pool",),
    "models.base": ("ModelConfig", "States"),
}
_MODULE_OF = {name: module for module, names in _EXPORTS.items() for name in names}

__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'gt_jax' has no attribute {name!r}")
    return getattr(importlib.import_module(f"gt_jax.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
