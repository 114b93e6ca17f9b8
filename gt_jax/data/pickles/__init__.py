"""The one reader of other people's pickles. It runs none of their code and needs no PyTorch."""

from gt_jax.data.pickles.reader import read_pickle
from gt_jax.data.pickles.stand_ins import Placeholder

__all__ = ["Placeholder", "read_pickle"]
