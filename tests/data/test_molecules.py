import csv
import subprocess
import sys

import numpy as np
import pytest
from rdkit import Chem

from gt_jax.data.config import DataConfig, Limits
from gt_jax.data.molecules import records as records_module
from gt_jax.data.molecules.descriptors import describe, descriptor_names, scaffolds
from gt_jax.data.molecules.features import featurise
from gt_jax.data.molecules.files import open_molecules
from gt_jax.data.molecules.records import molecule_records
from gt_jax.data.molecules.vocabulary import SCHEMA
from gt_jax.errors import InputError


def smiles_of(path):
    with path.open(encoding="utf-8") as file:
        return [row["smiles"] for row in csv.DictReader(file)]


def graph_of(structure, canonical=True):
    found = featurise([structure], canonical=canonical, max_nodes=1000)
    assert found.errors == [""]
    return {name: array.tolist() for name, array in found.graphs.items()}


def test_features_of_a_worked_example():
    assert graph_of("C=[NH2+]", canonical=False) == {
        "nodes": [[5, 0, 3, 5, 2, 0, 1, 0, 0], [6, 0, 3, 6, 2, 0, 1, 0, 0]],
        "edges": [[1, 0, 0], [1, 0, 0]],
        "senders": [0, 1],
        "receivers": [1, 0],
        "n_node": [2],
        "n_edge": [2],
    }


def test_features_equal_ogbs_on_bbbp(real_data):
    ogb = pytest.importorskip("ogb.utils.mol")
    usable = list(filter(Chem.MolFromSmiles, smiles_of(real_data / "moleculenet/BBBP.csv")))
    assert len(usable) > 2000
    theirs = list(map(ogb.smiles2graph, usable))
    ours = featurise(usable, canonical=False, max_nodes=1000).graphs
    starts = np.cumsum([0] + [graph["num_nodes"] for graph in theirs])
    ends = np.hstack([graph["edge_index"] + starts[i] for i, graph in enumerate(theirs)])
    np.testing.assert_array_equal(ours["nodes"], np.vstack([g["node_feat"] for g in theirs]))
    np.testing.assert_array_equal(ours["edges"], np.vstack([g["edge_feat"] for g in theirs]))
    np.testing.assert_array_equal([ours["senders"], ours["receivers"]], ends)


def test_both_spellings_give_identical_graphs_and_descriptors(inputs):
    smiles = [*smiles_of(inputs / "spellings.csv"), "[CH3:7][CH2:1]O", "OCC"]
    assert list(map(graph_of, smiles[::2])) == list(map(graph_of, smiles[1::2]))
    values = describe(smiles, names=descriptor_names(), bits=64, max_nodes=100)
    np.testing.assert_array_equal(values[::2], values[1::2])


@pytest.mark.parametrize(
    "smiles",
    ["C[C@@H]1CC[C@H](/C=C/c2ccncc2)[C@@H](O)C1", "CN1CC[C@]23c4c5ccc(O)c4O[C@H]2CC[C@H]3C1C5"],
)
def test_random_spellings_and_the_molfile_give_one_graph(smiles):
    molecule = Chem.MolFromSmiles(smiles)
    for other in [*Chem.MolToRandomSmilesVect(molecule, 20, 1), Chem.MolToMolBlock(molecule)]:
        assert graph_of(other) == graph_of(smiles)


def test_node_order_leads_back_to_the_users_atoms():
    found = featurise(["OC(Cl)N"], canonical=True, max_nodes=10)
    numbers = np.array([8, 6, 17, 7])
    assert found.node_order.tolist() != [0, 1, 2, 3]
    np.testing.assert_array_equal(found.graphs["nodes"][:, 0] + 1, numbers[found.node_order])


def test_the_smiles_of_a_molfile_keeps_its_numbering():
    molecule = Chem.MolFromSmiles("Oc1cc[nH]c1C(=O)[O-]")
    shuffled = Chem.RenumberAtoms(molecule, [4, 8, 0, 2, 6, 1, 7, 3, 5])
    molfile = Chem.MolToMolBlock(shuffled)
    (smiles,) = featurise([molfile], canonical=True, max_nodes=10, keep_numbering=True).smiles
    again = Chem.MolFromSmiles(smiles)
    assert Chem.MolToSmiles(again) == Chem.MolToSmiles(molecule)
    np.testing.assert_array_equal(Chem.GetAdjacencyMatrix(again), Chem.GetAdjacencyMatrix(shuffled))


def test_odd_molecules_stay_inside_the_vocabulary(inputs):
    found = featurise(smiles_of(inputs / "odd_molecules.csv"), canonical=True, max_nodes=1000)
    assert not any(found.errors)
    assert (found.graphs["nodes"] < SCHEMA.nodes.vocabulary).all()
    assert (found.graphs["edges"] < SCHEMA.edges.vocabulary).all()
    assert graph_of("*")["nodes"][0][0] == 118
    assert graph_of("[U+6]")["nodes"][0][3] == 11


@pytest.mark.parametrize(
    ("smiles", "reason"),
    [
        ("C1CC", "ring that is not closed"),
        ("", "no SMILES"),
        ("CC O", "space inside"),
        ("c1cccc1", "Kekulé"),
        ("CC(C", "bracket"),
        ("CC(C)(C)(C)C", "too many bonds on atom 2 (C)"),
        ("CCé", "character"),
        ("aspirin", "not a valid SMILES"),
        ("[CH2]" * 101, "101 atoms, over data.limits.max_nodes (20)"),
        ("C" * 21, "21 atoms, over data.limits.max_nodes (20)"),
    ],
)
def test_what_is_no_molecule_gets_a_reason_and_no_log(smiles, reason, capfd):
    found = featurise(["C", smiles, "CC"], canonical=True, max_nodes=20)
    assert reason in found.errors[1]
    assert found.graphs["n_node"].tolist() == [1, 2]
    assert capfd.readouterr().err == ""


def test_scaffolds_ignore_side_chains():
    keys = scaffolds(["Cc1ccccc1", "OCc1ccccc1N", "c1ccncc1", "CCO", "CCCN", "?"], max_nodes=99)
    assert keys[0] == keys[1] and keys[3] == keys[4]
    assert len(set(keys.tolist())) == 4


def test_an_interrupted_build_resumes_and_equals_one_chunk(monkeypatch):
    smiles = ["CCO", "bad", "c1ccccc1", "CN", "C", "?", "OCCO"]
    chunks = []

    def dying_map(function, items, processes):
        for item in items:
            chunks.append(item)
            if len(chunks) == 3:
                raise KeyboardInterrupt
            yield function(item)

    monkeypatch.setattr(records_module, "_CHUNK_ROWS", 2)
    monkeypatch.setattr(records_module, "ordered_map", dying_map)
    with pytest.raises(KeyboardInterrupt):
        molecule_records("list", smiles, {}, DataConfig())
    for _ in range(2):
        records = molecule_records("list", smiles, {"row": list("0123456")}, DataConfig())
    assert chunks[3:] == [smiles[4:6], smiles[6:]]
    assert records.refused_rows == [1, 5]
    assert records.graph_columns["row"] == list("02346")
    for name, array in featurise(smiles, canonical=True, max_nodes=99).graphs.items():
        np.testing.assert_array_equal(getattr(records.graphs, name), array)


def test_the_cache_is_not_reused_after_a_change():
    def elements(smiles, **settings):
        records = molecule_records("list", [smiles], {}, DataConfig(**settings))
        return (records.graphs.nodes[:, 0] + 1).tolist()

    assert elements("OC") == [6, 8]
    assert elements("NC") == [6, 7]
    assert elements("OC", canonical=False) == [8, 6]
    assert elements("OC", limits=Limits(max_nodes=1)) == []


def test_a_long_chain_does_not_overflow_a_small_stack():
    code = """
import threading
from gt_jax.data.molecules.features import featurise
threading.stack_size(2**18)
work = lambda: print(featurise(["C" * 2000], canonical=True, max_nodes=2000).graphs["n_node"])
(thread := threading.Thread(target=work)).start()
thread.join()
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[2000]"


def test_workers_do_not_import_jax():
    code = "import sys, gt_jax.data.molecules.descriptors; sys.exit('jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize(
    ("name", "text", "header"),
    [
        ("a.smi", "CCO\n\nCN |$;R$|\n", ["smiles"]),
        ("a.smi", "CCO ethyl alcohol\nCN |$;R$| amine\n", ["smiles", "name"]),
        ("a.smi", "SMILES y z\nCCO 1 2\nCN |$;R$| 3 4\n", ["SMILES", "y", "z"]),
        ("a.smi", "CCO\ta\t1\nCN |$;R$|\tb\t2\n", ["smiles", "column_2", "column_3"]),
        ("a.txt", "CCO\nCN |$;R$|\n", ["smiles"]),
        ("a.csv", "1.5,CCO\n2.5,CN |$;R$|\n", ["column_1", "smiles"]),
        ("a.csv", "id,structure\n1,CCO\n2,CN |$;R$|\n", ["id", "structure"]),
        (
            "a.csv",
            "Made by,me\nid,Canonical SMILES\n1,CCO\n2,CN |$;R$|\n",
            ["id", "Canonical SMILES"],
        ),
    ],
)
def test_the_molecules_of_a_file_are_found(tmp_path, name, text, header):
    (tmp_path / name).write_text(text)
    stream, column, _ = open_molecules(tmp_path / name, Limits())
    assert stream.header == header
    assert stream.gather().columns[column] == ["CCO", "CN |$;R$|"]


@pytest.mark.parametrize(
    ("text", "column", "message"),
    [
        ("solute,solvent\nCCO,CCN\n", None, "several columns of SMILES"),
        ("a,b\nx,1\n", None, "no column of SMILES"),
        ("structure,b\nCC,1\n", "structur", "Did you mean 'structure'"),
    ],
)
def test_an_unclear_smiles_column_names_the_flag(tmp_path, text, column, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=f"{message}.*--smiles-column"):
        open_molecules(tmp_path / "a.csv", Limits(), column)
