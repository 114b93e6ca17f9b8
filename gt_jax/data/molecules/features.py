"""Featurises a chunk of molecules. This runs in worker processes."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int, UInt8
from rdkit import Chem, rdBase

from gt_jax.data.molecules import parsing
from gt_jax.data.molecules.vocabulary import ATOM_COLUMNS, BOND_COLUMNS, OTHER

_ENUMS = {
    **Chem.ChiralType.names,
    **Chem.HybridizationType.names,
    **Chem.BondType.names,
    **Chem.BondStereo.names,
}


class Featurised(NamedTuple):
    """The usable molecules of a chunk.

    Attributes:
        graphs: The fields of a `jraph.GraphsTuple`, but for `globals`.
        errors: For each row, usable or not, why it is no molecule, or "".
        smiles: The SMILES as given, or one made from the molfile.
        identities: Equal for two spellings of one molecule.
    """

    graphs: dict[str, np.ndarray]
    errors: list[str]
    smiles: list[str]
    identities: Int[np.ndarray, "graph"]
    node_order: Int[np.ndarray, "node"]


class _Columns:
    """Collects RDKit's raw values with no Python code per atom, then finds their slots."""

    def __init__(self, kind: type, columns: Mapping[str, Sequence[Any]]) -> None:
        self._slots = list(columns.values())
        self._values: list[tuple[Any, list[int]]] = [(getattr(kind, name), []) for name in columns]

    def add(self, items: Sequence[Any]) -> None:
        for getter, values in self._values:
            values.extend(map(getter, items))

    def array(self) -> UInt8[np.ndarray, "row column"]:
        columns = []
        for slots, (_, values) in zip(self._slots, self._values, strict=True):
            slot_of = {int(_ENUMS.get(v, v)): i for i, v in enumerate(slots) if v is not OTHER}
            distinct, which = np.unique(np.fromiter(values, np.int64), return_inverse=True)
            found = [slot_of.get(value, len(slots) - 1) for value in distinct.tolist()]
            columns.append(np.array(found, np.uint8)[which])
        return np.stack(columns, axis=1)


def featurise(
    structures: Sequence[str], *, canonical: bool, max_nodes: int, keep_numbering: bool = False
) -> Featurised:
    """With `keep_numbering`, the SMILES of a molfile lists the atoms in the file's order."""
    atoms, bonds = _Columns(Chem.Atom, ATOM_COLUMNS), _Columns(Chem.Bond, BOND_COLUMNS)
    begins: list[int] = []
    ends: list[int] = []
    node_order: list[int] = []
    errors, smiles, identities, atom_counts, bond_counts = [], [], [], [], []
    with rdBase.BlockLogs():
        for structure in structures:
            try:
                given = parsing.parse(structure, max_nodes)
                spelling = parsing.canonical_smiles(given, structure)
            except parsing.NotAMolecule as reason:
                errors.append(str(reason))
                continue
            molecule, order = given, list(range(given.GetNumAtoms()))
            if canonical:
                molecule, order = parsing.canonical_form(given, structure, spelling)
            if not parsing.is_molfile(structure):
                smiles.append(structure)
            else:
                smiles.append(parsing.smiles_in_order(given) if keep_numbering else spelling)
            # Indexing is about twice as fast as RDKit's own iterators.
            atoms.add(list(map(molecule.GetAtomWithIdx, range(len(order)))))
            its_bonds = list(map(molecule.GetBondWithIdx, range(molecule.GetNumBonds())))
            bonds.add(its_bonds)
            begins.extend(map(Chem.Bond.GetBeginAtomIdx, its_bonds))
            ends.extend(map(Chem.Bond.GetEndAtomIdx, its_bonds))
            node_order.extend(order)
            errors.append("")
            identities.append(text_hash(spelling))
            atom_counts.append(len(order))
            bond_counts.append(len(its_bonds))
    n_node, n_bond = np.array(atom_counts, np.int32), np.array(bond_counts, np.int32)
    first_atoms = np.repeat(np.cumsum(n_node, dtype=np.int32) - n_node, n_bond)
    pairs = np.array([begins, ends], np.int32).T + first_atoms[:, None]
    graphs = {
        "nodes": atoms.array(),
        "edges": np.repeat(bonds.array(), 2, axis=0),
        "senders": pairs.ravel(),
        "receivers": pairs[:, ::-1].ravel(),
        "n_node": n_node,
        "n_edge": 2 * n_bond,
    }
    return Featurised(
        graphs, errors, smiles, np.array(identities, np.int64), np.array(node_order, np.int32)
    )


def text_hash(text: str) -> int:
    """64 bits that are the same in every process."""
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), signed=True)
