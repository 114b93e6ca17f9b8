"""Properties of whole molecules: descriptors, fingerprints, scaffolds. This runs in workers."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from jaxtyping import Float, Int
from rdkit import Chem, rdBase
from rdkit.Chem import rdFingerprintGenerator

from gt_jax.data.molecules import parsing
from gt_jax.data.molecules.features import Featurised, featurise, text_hash
from gt_jax.errors import InputError, quoted

_MORGAN_RADIUS = 2
# Ipc grows exponentially with size, past what any scaling can tame. AvgIpc stands in for it.
_LEFT_OUT = ("Ipc",)


def descriptor_names() -> tuple[str, ...]:
    return tuple(name for name in _descriptor_functions() if name not in _LEFT_OUT)


def describe(
    structures: Sequence[str], *, names: Sequence[str], bits: int, max_nodes: int
) -> Float[np.ndarray, "row feature"]:
    """The descriptors in `names`, then Morgan counts. What cannot be computed is NaN."""
    known = _descriptor_functions() if names else {}
    if unknown := [name for name in names if name not in known]:
        raise InputError(
            f"RDKit {rdBase.rdkitVersion} lacks the descriptors {quoted(unknown)}, which the model "
            "was trained with. Install a newer RDKit."
        )
    morgan = rdFingerprintGenerator.GetMorganGenerator(radius=_MORGAN_RADIUS, fpSize=max(bits, 1))
    values = np.full((len(structures), len(names) + bits), np.nan)
    with rdBase.BlockLogs(), np.errstate(all="ignore"):
        for row, molecule in _molecules(structures, max_nodes):
            values[row, : len(names)] = [_or_nan(known[name], molecule) for name in names]
            if bits:
                values[row, len(names) :] = morgan.GetCountFingerprintAsNumPy(molecule)
    values[np.abs(values) > np.finfo(np.float32).max] = np.nan
    return values.astype(np.float32)


def featurise_and_describe(
    structures: Sequence[str], *, canonical: bool, names: Sequence[str], bits: int, max_nodes: int
) -> tuple[Featurised, Float[np.ndarray, "graph feature"] | None]:
    """All that prediction needs of a chunk, in one trip to a worker."""
    chunk = featurise(structures, canonical=canonical, max_nodes=max_nodes, keep_numbering=True)
    if not (names or bits):
        return chunk, None
    usable = [text for text, error in zip(structures, chunk.errors, strict=True) if not error]
    return chunk, describe(usable, names=names, bits=bits, max_nodes=max_nodes)


def scaffolds(structures: Sequence[str], *, max_nodes: int) -> Int[np.ndarray, "row"]:
    """A number for each Bemis-Murcko scaffold, whatever its stereochemistry.

    Molecules without a ring share one. A row that RDKit cannot read is a scaffold of its own.
    """
    keys = np.array([text_hash(f"unread {text}") for text in structures], np.int64)
    with rdBase.BlockLogs():
        for row, molecule in _molecules(structures, max_nodes):
            scaffold = Chem.MurckoDecompose(molecule)
            scaffold.UpdatePropertyCache(strict=False)
            Chem.FastFindRings(scaffold)
            keys[row] = text_hash(parsing.write_smiles(scaffold, isomericSmiles=False))
    return keys


def _molecules(structures: Sequence[str], max_nodes: int) -> Iterator[tuple[int, Chem.Mol]]:
    """In canonical form, since sums over atoms round differently in another order."""
    for row, structure in enumerate(structures):
        try:
            molecule = parsing.parse(structure, max_nodes)
            spelling = parsing.canonical_smiles(molecule, structure)
        except parsing.NotAMolecule:
            continue
        yield row, parsing.canonical_form(molecule, structure, spelling)[0]


def _descriptor_functions() -> dict[str, Callable[[Chem.Mol], float]]:
    from rdkit.Chem import Descriptors

    return dict(Descriptors.descList)


def _or_nan(descriptor: Callable[[Chem.Mol], float], molecule: Chem.Mol) -> float:
    try:
        return descriptor(molecule)
    except (ArithmeticError, LookupError, RuntimeError, ValueError):  # Metals, mostly.
        return math.nan
