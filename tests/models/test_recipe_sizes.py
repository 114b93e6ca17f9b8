from pathlib import Path

import pytest

from gt_jax.config import load_config
from gt_jax.data.molecules.vocabulary import SCHEMA as MOLECULES
from gt_jax.inference.weights import count_parameters
from gt_jax.models.initial import variable_shapes
from gt_jax.models.network import Network
from gt_jax.schema import Features, Schema

# The features and the number of outputs of each data set.
DATA = {
    "dumbbell": (Schema(Features(floats=1)), 1),
    "NCI1": (Schema(Features((38,))), 1),
    "NCI109": (Schema(Features((39,))), 1),
    "zinc-12k": (Schema(Features((28,)), Features((4,))), 1),
    "ogbg-molpcba": (MOLECULES, 128),
    "pcqm4mv2": (MOLECULES, 1),
}

# The reference's count, and the difference that docs/models.md explains.
COUNTS = {
    "lap-transformer-dumbbell": (17_426, -33),
    "gcn-dumbbell": (1_186, -33),
    "gat-dumbbell": (1_316, -33),
    "graphtrans-nci1-small": (504_194, -129),
    "graphtrans-nci1-large": (885_639, -129),
    "graphtrans-nci109-small": (504_194 + 128, -129),
    "graphtrans-nci109-large": (885_639 + 128, -129),
    "graphtrans-molpcba": (2_772_373, 0),
    "graphtrans-molpcba-virtual": (4_223_473, 0),
    "dwivedi-bresson-zinc": (588_929, 0),
    "gps-zinc": (423_717, 0),
    "gps-pcqm4mv2-small": (6_152_001, 304 - 20),
    "gps-pcqm4mv2-medium": (19_414_641, 384 - 20),
    "grit-zinc": (473_473, (28 - 21) * 64),
}


@pytest.mark.parametrize("recipe", COUNTS)
def test_parameter_count(recipe):
    config, (published, difference) = load_config(recipe), COUNTS[recipe]
    shapes = variable_shapes(Network(config.model, *DATA[config.data.source]))
    count = count_parameters(shapes["params"])
    assert count == published + difference
    page = (Path(__file__).parents[2] / "docs" / "models.md").read_text(encoding="utf-8")
    assert f"| `{recipe}` | {count:,} | {published:,} |" in page
