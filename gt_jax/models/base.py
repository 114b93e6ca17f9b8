"""What the trainer knows about a model."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import flax.linen as nn
from jax.nn.initializers import Initializer
from jaxtyping import Array, Float

from gt_jax.encodings.base import Encoding
from gt_jax.graphs import Graphs
from gt_jax.layers.biases import PairBias
from gt_jax.layers.embeddings import NodeEncoder
from gt_jax.layers.readout import HeadKind
from gt_jax.schema import Schema
from gt_jax.settings import family, require, require_fraction, require_positive


class States(NamedTuple):
    """What a model returns. Rows of padding hold arbitrary finite values."""

    nodes: Float[Array, "node dim"]
    graph: Float[Array, "graph dim"]


@family
@dataclass(frozen=True, kw_only=True)
class ModelConfig:
    """The `model` section of a config. Each architecture derives its own from this.

    Attributes:
        head: The layers between the last state and the outputs; see `Head`.
        node_encoders: Further encodings to add to the node embeddings.
        feature_width, feature_dropout: The hidden layer of the graph-level features.
    """

    layers: int = 4
    width: int = 64
    dropout: float = 0.0
    head: HeadKind = "linear"
    node_encoders: tuple[NodeEncoder, ...] = ()
    feature_width: int = 128
    feature_dropout: float = 0.1

    def __post_init__(self) -> None:
        require_positive(self, "layers", "width", "feature_width")
        require_fraction(self, *(name for name in vars(self) if name.endswith("dropout")))

    def build(self, schema: Schema) -> nn.Module:
        """The module, whose `__call__(batch, *, train)` returns `States`."""
        raise NotImplementedError

    def encodings(self) -> tuple[Encoding, ...]:
        """What the pipeline must compute. A subclass adds its own to these."""
        return tuple(needed for encoder in self.node_encoders for needed in encoder.encodings())

    def fitted(self, training_graphs: Graphs) -> Self:
        """This config with the settings that depend on the training data filled in."""
        return self

    @property
    def dense(self) -> bool:
        """Whether batches need size groups, as attention over all pairs does."""
        return False

    @property
    def head_init(self) -> Initializer | None:
        return None


@dataclass(frozen=True, kw_only=True)
class TransformerConfig(ModelConfig):
    """The settings that models with dot-product attention over all pairs share.

    Attributes:
        pair_biases: Further biases to add to the attention logits of every layer.
    """

    heads: int = 4
    attention_dropout: float = 0.0
    pair_biases: tuple[PairBias, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        require_whole_heads(self.width, self.heads)

    def encodings(self) -> tuple[Encoding, ...]:
        return super().encodings() + tuple(e for bias in self.pair_biases for e in bias.encodings())

    @property
    def dense(self) -> bool:
        return True


def require_whole_heads(width: int, heads: int) -> None:
    require(
        heads > 0 and width % heads == 0,
        f"width is {width}; make it a multiple of heads ({heads}).",
    )
