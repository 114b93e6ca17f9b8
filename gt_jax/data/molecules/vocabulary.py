"""OGB's atom and bond features (Hu et al., Open Graph Benchmark, 2020), by RDKit's names.

Each column lists the values of its slots. `OTHER` is the slot of every value that is not listed.
"""

from gt_jax.schema import Features, Schema

OTHER = None

ATOM_COLUMNS = {
    "GetAtomicNum": (*range(1, 119), OTHER),
    "GetChiralTag": (
        "CHI_UNSPECIFIED",
        "CHI_TETRAHEDRAL_CW",
        "CHI_TETRAHEDRAL_CCW",
        "CHI_OTHER",
        OTHER,
    ),
    "GetTotalDegree": (*range(11), OTHER),
    "GetFormalCharge": (*range(-5, 6), OTHER),
    "GetTotalNumHs": (*range(9), OTHER),
    "GetNumRadicalElectrons": (*range(5), OTHER),
    "GetHybridization": ("SP", "SP2", "SP3", "SP3D", "SP3D2", OTHER),
    "GetIsAromatic": (False, True),
    "IsInRing": (False, True),
}

BOND_COLUMNS = {
    "GetBondType": ("SINGLE", "DOUBLE", "TRIPLE", "AROMATIC", OTHER),
    # OGB calls the last slot STEREOANY and has none for atropisomers, which join it here.
    "GetStereo": ("STEREONONE", "STEREOZ", "STEREOE", "STEREOCIS", "STEREOTRANS", OTHER),
    "GetIsConjugated": (False, True),
}

SCHEMA = Schema(
    nodes=Features(tuple(map(len, ATOM_COLUMNS.values()))),
    edges=Features(tuple(map(len, BOND_COLUMNS.values()))),
)
