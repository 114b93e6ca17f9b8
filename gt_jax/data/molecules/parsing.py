"""Turns a SMILES or a molfile into an RDKit molecule, or says why it is none."""

import collections
import re
import threading
from concurrent.futures import ThreadPoolExecutor

from rdkit import Chem

from gt_jax.data.tables.cells import is_missing

_SMILES_AND_EXTENSION = re.compile(r"\S+(\s+\|[^|]*\|)?")
_ATOM = re.compile(r"\[[^\[\]]*\]|[BCNOPSFIbcnops*]")
_MOST_ATOMS_PER_NODE = 5  # Methane, with its hydrogens written out.
_MOST_ATOMS_ON_ANY_STACK = 500
_STACK_BYTES_PER_ATOM = 2**14


class NotAMolecule(Exception):
    """Its text is the reason."""


def is_molfile(structure: str) -> bool:
    return "\nM  END" in structure


def parse(structure: str, max_atoms: int) -> Chem.Mol:
    """The molecule without its hydrogen atoms, numbered as in `structure`."""
    read = Chem.MolFromMolBlock if is_molfile(structure) else _read_smiles
    if len(structure) > max_atoms:  # Counted first, since sanitising a giant takes minutes.
        if not is_molfile(structure):
            written = _ATOM.subn("", structure.partition(" ")[0])[1]
            if written > _MOST_ATOMS_PER_NODE * max_atoms:
                raise _too_large(written, max_atoms)
        _check_size(read(structure, sanitize=False), max_atoms)
    molecule = read(structure)
    if molecule is None:
        raise NotAMolecule(_diagnose(structure, read(structure, sanitize=False)))
    if molecule.GetNumAtoms() == 0:
        raise NotAMolecule("it has no atoms")
    return molecule


def write_smiles(molecule: Chem.Mol, **options: bool) -> str:
    """RDKit recurses along a chain, so a long one gets a thread with the stack that it needs."""
    if molecule.GetNumAtoms() <= _MOST_ATOMS_ON_ANY_STACK:
        return Chem.MolToSmiles(molecule, **options)
    with ThreadPoolExecutor(1) as pool:
        usual = threading.stack_size(molecule.GetNumAtoms() * _STACK_BYTES_PER_ATOM)
        try:
            smiles = pool.submit(Chem.MolToSmiles, molecule, **options)
        finally:
            threading.stack_size(usual)
        return smiles.result()


def canonical_smiles(molecule: Chem.Mol, structure: str) -> str:
    """One spelling for each molecule. Atom map numbers are no part of it, and are removed."""
    if ":" in structure or is_molfile(structure):
        for atom in molecule.GetAtoms():
            atom.SetAtomMapNum(0)
    try:
        return write_smiles(molecule)
    except (ValueError, RuntimeError) as error:
        raise NotAMolecule(f"it cannot be written as a SMILES ({error})") from error


def canonical_form(molecule: Chem.Mol, structure: str, smiles: str) -> tuple[Chem.Mol, list[int]]:
    """The molecule as its canonical `smiles` gives it, and each atom's former number.

    Renumbering would not do: the order of the bonds, and with it the chiral tags, would still
    follow the user's spelling.
    """
    order = _written_order(molecule)
    if smiles == structure:
        return molecule, order
    again = Chem.MolFromSmiles(smiles)
    if again is None or again.GetNumAtoms() != len(order):  # RDKit cannot read all that it writes.
        return Chem.RenumberAtoms(molecule, order), order
    return again, order


def smiles_in_order(molecule: Chem.Mol) -> str:
    """A SMILES for drawing, whose atoms have the molecule's own numbers."""
    smiles = write_smiles(molecule, canonical=False)
    if _written_order(molecule) == list(range(molecule.GetNumAtoms())):
        return smiles
    # No walk visits the atoms in order, so each stands alone and every bond closes a "ring".
    flat = Chem.Mol(molecule)
    Chem.RemoveStereochemistry(flat)

    def closure(bond: Chem.Bond, atom: Chem.Atom) -> str:
        opens = bond.GetBeginAtomIdx() == atom.GetIdx()
        return f"{bond.GetSmarts(allBondsExplicit=True) if opens else ''}%({bond.GetIdx() + 1})"

    return ".".join(
        atom.GetSmarts(allHsExplicit=True) + "".join(closure(b, atom) for b in atom.GetBonds())
        for atom in flat.GetAtoms()
    )


def _written_order(molecule: Chem.Mol) -> list[int]:
    return list(map(int, molecule.GetProp("_smilesAtomOutputOrder").strip("[,]").split(",")))


def _read_smiles(smiles: str, sanitize: bool = True) -> Chem.Mol | None:
    if is_missing(smiles):
        raise NotAMolecule("it has no SMILES")
    # RDKit would read the start of either of these and say nothing about the rest.
    if not _SMILES_AND_EXTENSION.fullmatch(smiles):
        raise NotAMolecule("it is not a molfile" if "\n" in smiles else "it has a space inside")
    if not (smiles.isascii() and smiles.replace("\t", " ").isprintable()):
        raise NotAMolecule("it has a character that no SMILES has")
    return Chem.MolFromSmiles(smiles, sanitize=sanitize)


def _check_size(molecule: Chem.Mol | None, max_atoms: int) -> None:
    if molecule is None or molecule.GetNumAtoms() <= max_atoms:
        return
    count = molecule.GetNumHeavyAtoms() or molecule.GetNumAtoms()
    if count > max_atoms:
        raise _too_large(count, max_atoms)


def _too_large(count: int, max_atoms: int) -> NotAMolecule:
    return NotAMolecule(f"it has {count:,} atoms, over data.limits.max_nodes ({max_atoms:,})")


def _diagnose(structure: str, unsanitised: Chem.Mol | None) -> str:
    if unsanitised is not None:
        for problem in Chem.DetectChemistryProblems(unsanitised):
            if problem.GetType() == "AtomValenceException":
                atom = unsanitised.GetAtomWithIdx(problem.GetAtomIdx())
                return f"it has too many bonds on atom {atom.GetIdx() + 1} ({atom.GetSymbol()})"
            if "Kekulize" in problem.GetType():
                return "it has aromatic atoms with no Kekulé form"
        return "it is not a molecule that RDKit accepts"
    if is_molfile(structure):
        return "it is not a valid molfile"
    if structure.count("(") != structure.count(")") or structure.count("[") != structure.count("]"):
        return "it has a bracket that is not matched"
    skeleton = re.sub(r"\[[^\]]*\]", "*", structure.split()[0])
    closures = collections.Counter(re.findall(r"%\d\d|\d", skeleton))
    looks_like_smiles = re.fullmatch(
        r"(Cl|Br|[BCNOPSFIbcnops*])(Cl|Br|[BCNOPSFIbcnops\W\d])*", skeleton
    )
    if looks_like_smiles and any(count % 2 for count in closures.values()):
        return "it has a ring that is not closed"
    return "it is not a valid SMILES"
