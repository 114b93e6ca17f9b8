"""What `gt-jax train --data FILE` does when no model is named.

The settings follow from the number of training graphs, and from whether they are molecules. They
were chosen on validation scores; docs/results.md has those and the method.
"""

from typing import Any

from gt_jax.data.dataset import Dataset

# Descriptors take time with the square of a molecule's size: this is over a minute on one core.
_MOST_ATOM_PAIRS_TO_DESCRIBE = 10_000_000
_MOST_FINGERPRINTS = 50_000  # They are held in memory, at 16 KB a molecule.
_LARGE = 10_000  # Training graphs.
_STEPS_FOR_FEW = 700
_MOST_EPOCHS = 150


def default_recipe(dataset: Dataset | None) -> dict[str, dict[str, Any]]:
    """The sections of a config. Before the data are read, only the model is known."""
    model = {
        "name": "gps",
        "layers": 3,
        "width": 64,
        "norm": "layer",
        "attention_dropout": 0.2,
        "head": "linear",
    }
    if dataset is None:
        return {"model": model}
    graphs = len(dataset.training_graphs())
    batch_size, epochs = (32, 30) if graphs < _LARGE else (128, 20)
    epochs = min(max(epochs, round(_STEPS_FOR_FEW * batch_size / graphs)), _MOST_EPOCHS)
    training = {"epochs": epochs, "batch_size": batch_size, "weight_decay": 0.01, "averaging": 0.1}
    recipe: dict[str, dict[str, Any]] = {"model": model, "training": training}
    if dataset.smiles is not None and dataset.targets.level == "graph":
        sizes = dataset.graphs.n_node.astype(float)
        recipe["data"] = {
            "descriptors": bool(sizes @ sizes <= _MOST_ATOM_PAIRS_TO_DESCRIBE),
            "fingerprint_bits": 2048 if len(sizes) <= _MOST_FINGERPRINTS else 0,
        }
    return recipe
