from pathlib import Path

import pytest

from gt_jax.config import load_config
from gt_jax.data.molecules.vocabulary import SCHEMA as MOLECULES
from gt_jax.inference.initial import variable_shapes
from gt_jax.inference.weights import count_parameters
from gt_jax.models.network import Network
from gt_jax.schema import Features, Schema

# The features and the number of outputs of each data set.
DATA = {
    "dumbbell": (Schema(Features(floats=1)), 1),
    "NCI1": (Schema(Features((38,))), 1),
    "NCI109": (Schema(Features((39,))), 1),
    "zinc-12k": (Schema(Features((28,)), Features((4,))), 1),
    "ogbg-molpcba": (MOLECULES, 128),
    "ogbg-molhiv": (MOLECULES, 1),
    "pcqm4mv2": (MOLECULES, 1),
}


def spare_rows(width, heads, atoms=174, bonds=13):
    """The weights in the rows of Graphormer's reference tables that ours do without."""
    wide, narrow = (4609 - atoms) + 2 * (512 - 64), (1537 - bonds) + (512 - 22)
    return wide * width + narrow * heads + (128 - 5) * heads**2


# The reference's count, and the difference that docs/models.md explains.
COUNTS = {
    "graphormer-zinc": (489_481, -(64 - 28) * 80 - (64 - 4) * 8 - (40 - 20) * 8**2),
    "graphormer-pcqm4m": (47_085_377, -spare_rows(768, 32)),
    "graphormer-molhiv": (47_085_377, -spare_rows(768, 32)),
    "graphormer-molpcba": (119_529_664, -spare_rows(1024, 32)),
    "graphormer-zinc-v2": (959_073, -spare_rows(80, 8, atoms=28, bonds=4) - 81 * 80),
    "graphormer-pcqm4mv2": (48_268_097, -spare_rows(768, 32) - 769 * 768),
    "graphormer-molhiv-v2": (48_269_633, -spare_rows(768, 32) - 769 * 768 - 2 * 768),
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
