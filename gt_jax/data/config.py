"""The `data` section of a config."""

from dataclasses import dataclass

from gt_jax.schema import Level, TaskKind


@dataclass(frozen=True)
class Limits:
    """Sizes above which input is refused by name, before it can exhaust the memory."""

    max_nodes: int = 20_000
    max_line_bytes: int = 64 * 2**20
    max_unpacked_bytes: int = 32 * 2**30


@dataclass(frozen=True)
class DataConfig:
    """Where the graphs come from, what to predict and how to split. `None` means: work it out.

    Attributes:
        source: A file, a folder or the name of a data set. `None` when graphs come from Python.
        valid_source, test_source: Separate files for those splits.
        targets, features: Column names or patterns. Features join the graph state at the readout.
        descriptors, fingerprint_bits: RDKit's descriptors and Morgan counts, as further features.
        canonical: Number the atoms canonically, so that every spelling gets one answer.
        split: `official`, `random`, `stratified`, `scaffold`, `scaffold-balanced` or `column:NAME`.
        split_seed: Separate from the training seed, so that repeated runs share their splits.
        strict: Stop at the first row that cannot be used, instead of listing it and going on.
    """

    source: str | None = None
    valid_source: str | None = None
    test_source: str | None = None
    smiles_column: str | None = None
    targets: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    descriptors: bool = False
    fingerprint_bits: int = 0
    canonical: bool = True
    task: TaskKind | None = None
    level: Level | None = None
    split: str | None = None
    split_fractions: tuple[float, float, float] = (0.8, 0.1, 0.1)
    split_seed: int = 0
    strict: bool = False
    limits: Limits = Limits()
