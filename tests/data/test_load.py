import dataclasses
import gzip

import jraph
import numpy as np
import pytest
from rdkit import Chem

from gt_jax.data.config import DataConfig, Limits
from gt_jax.data.load import load_dataset, load_for_evaluation
from gt_jax.errors import InputError
from gt_jax.schema import Features


def load(path, **settings):
    return load_dataset(DataConfig(str(path), **settings))


def sizes(dataset):
    return [len(rows) for rows in dataset.splits.values()]


def rows_of(dataset):
    return {name: rows.tolist() for name, rows in dataset.splits.items()}


def assert_same(one, other):
    for mine, theirs in zip(one.graphs, other.graphs, strict=True):
        np.testing.assert_array_equal(mine, theirs)
    np.testing.assert_array_equal(one.labels, other.labels)
    assert rows_of(one) == rows_of(other)
    assert one.targets == other.targets


def chain(count, nodes=None):
    return jraph.GraphsTuple(
        nodes=nodes,
        edges=None,
        senders=np.arange(count - 1),
        receivers=np.arange(1, count),
        globals=None,
        n_node=np.array([count]),
        n_edge=np.array([count - 1]),
    )


@pytest.fixture
def table(tmp_path):
    def write(*lines, name="table.csv"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("\n".join(lines) + "\n")
        return tmp_path / name

    return write


def test_a_clean_table_needs_no_flags(inputs):
    dataset = load(inputs / "clean.csv")
    assert (dataset.name, dataset.targets.names) == ("clean", ("logp",))
    assert dataset.labels[0, 0] == np.float32(-0.31)
    assert dataset.graphs.nodes.dtype == np.uint8
    assert dataset.places[0].endswith("clean.csv, line 2")
    assert "Split (random, seed 0): 16 train, 2 valid, 2 test" in dataset.summary


@pytest.mark.parametrize("name", ["excel_european.csv", "excel_unicode.txt"])
def test_spreadsheet_exports_equal_the_clean_table(inputs, name):
    assert_same(load(inputs / name), load(inputs / "clean.csv"))


def test_bad_rows_are_listed_or_stop_a_strict_run(inputs):
    dataset = load(inputs / "bad_rows.csv")
    assert [refusal.place[-2:] for refusal in dataset.refused] == ["22", "23", "24", "25"]
    assert all(f"  {refusal}" in dataset.summary for refusal in dataset.refused)
    assert np.isnan(dataset.labels[:, 0]).tolist() == [False] * 20 + [True] * 2
    assert "In no split, for want of a label: 2 rows" in dataset.summary
    with pytest.raises(InputError, match=r"line 22 \('C1CC'\).*ring.*--strict"):
        load(inputs / "bad_rows.csv", strict=True)


def test_a_censored_value_stops_the_run(inputs):
    with pytest.raises(InputError, match="line 15: '>3' in column 'logp'"):
        load(inputs / "censored.csv")


def test_the_resolved_config_gives_the_same_data_from_another_folder(table, tmp_path, monkeypatch):
    table("smiles,IC50 [nM],IC50 n,T,y*", *(f"{'C' * i},{i}.5,0,{i},1.5" for i in range(1, 12)))
    monkeypatch.chdir(tmp_path)
    first = load("table.csv", targets=("ic50 [nm]",), features=("t",))
    monkeypatch.chdir(tmp_path.parent)
    again = load_dataset(first.config)
    assert first.config.targets == ("IC50 [nM]",)
    assert again.config == first.config
    assert_same(first, again)


def test_targets_are_chosen_by_name_or_pattern_and_never_among_ids(table):
    path = table("NR-a,NR-b,mol_id,smiles,split", "0,1,7,C,train", "1,0,9,CC,val")
    for pattern in ("NR-*", "*"):
        assert load(path, targets=(pattern,)).targets.names == ("NR-a", "NR-b")
    with pytest.raises(
        InputError, match=r"several columns .* 'NR-a', 'NR-b'\. Choose with --target"
    ):
        load(path)
    with pytest.raises(InputError, match=r"Did you mean 'NR-a'\? Name it with --target"):
        load(path, targets=("NR-aa",))
    with pytest.raises(InputError, match="both a --target and a --feature"):
        load(path, targets=("NR-a",), features=("NR-a",))


def test_a_column_of_lists_is_several_targets(table):
    path = table(",smiles,labels", '0,C,"[0, 1]"', '1,CC,"[1, nan]"', "2,CO,[1 0]", "3,CN,")
    dataset = load(path)
    assert dataset.targets.names == ("labels_0", "labels_1")
    np.testing.assert_array_equal(dataset.labels, [[0, 1], [1, np.nan], [1, 0], [np.nan] * 2])
    assert_same(dataset, load_dataset(dataset.config))
    with pytest.raises(InputError, match="no column 'labels_2'"):
        load(path, targets=("labels_2",))
    with pytest.raises(InputError, match=r"line 3: .* not a list of 2"):
        load(table("smiles,y", "C,[0 1]", "CC,[1]"))


def test_a_split_column_is_used_by_default(table):
    path = table("smiles,y,Split", "C,1.5,Train", "CC,2.5,val", "CO,,test", "CN,1,")
    dataset = load(path)
    assert dataset.config.split == "column:Split"
    assert rows_of(dataset) == {"train": [0], "valid": [1], "test": [2]}
    assert "The test split has no labels, so it cannot be scored." in dataset.summary
    with pytest.raises(InputError, match="line 3: 'holdout' in column 'fold'"):
        load(table("smiles,y,fold", "C,1.5,train", "CC,2.5,holdout"), split="column:fold")


@pytest.mark.parametrize(
    ("name", "folder"), [("a.csv", "split"), ("mapping/mol.csv", "split/scaffold")]
)
def test_an_official_split_stays_right_when_rows_are_refused(table, tmp_path, name, folder):
    path = table("smiles,y", "C,0.5", "", "bad,1.5", "CC,2.5", "CO,3.5", "CN,4.5", name=name)
    (tmp_path / folder).mkdir(parents=True)
    for split, rows in {"train": b"0\n1\n4\n", "valid": b"", "test": b"2\n3\n"}.items():
        (tmp_path / folder / f"{split}.csv.gz").write_bytes(gzip.compress(rows))
    dataset = load(path)
    labels = {name: dataset.labels[rows, 0].tolist() for name, rows in dataset.splits.items()}
    assert labels == {"train": [0.5, 4.5], "valid": [], "test": [2.5, 3.5]}
    other = load(table("smiles,y", "C,0.5", "CC,1.5", name="other.csv"))
    assert other.config.split == "random"
    assert "does not fit" in other.summary[-1]


def test_separate_files_and_molecules_that_occur_in_both(inputs, table):
    test = table("LogP,SMILES", "0.1,OCC", ",CCCCCCCCCN")
    dataset = load(inputs / "clean.csv", test_source=str(test), split_fractions=(0.9, 0, 0.1))
    assert sizes(dataset) == [20, 0, 2]
    assert dataset.smiles[20] == "OCC"
    assert "1 molecule, such as" in dataset.summary[-1]
    assert sizes(load(inputs / "clean.csv", test_source=str(test))) == [18, 2, 2]
    with pytest.raises(InputError, match=r"table\.csv has no column 'logp'"):
        load(inputs / "clean.csv", valid_source=str(table("smiles,z", "C,1")))


@pytest.mark.parametrize("split", ["scaffold", "scaffold-balanced"])
def test_a_scaffold_split_keeps_the_benzenes_together(inputs, split):
    dataset = load(inputs / "clean.csv", split=split)
    assert sum(bool({3, 4, 8, 9, 17} & set(rows)) for rows in rows_of(dataset).values()) == 1


def test_sdf_properties_are_columns(tmp_path):
    records = [
        Chem.MolToMolBlock(Chem.MolFromSmiles(smiles)) + f">  <pKa> (1)\n{value}\n\n$$$$\n"
        for smiles, value in (("OCC", "15,9"), ("OC(C)=O", "4,76"))
    ]
    path = tmp_path / "acids.sdf.gz"
    path.write_bytes(gzip.compress("".join([records[0], "junk\n$$$$\n", records[1]]).encode()))
    dataset = load(path)
    assert dataset.smiles == ["CCO", "CC(=O)O"]
    np.testing.assert_allclose(dataset.labels[:, 0], [15.9, 4.76])
    assert [(each.value, each.reason) for each in dataset.refused] == [
        ("junk", "it is not a molfile")
    ]


def test_globals_hold_columns_then_descriptors_then_the_fingerprint(table):
    path = table("smiles,T,y", "C,298,0.5", "bad,1,1", "CCO,,1.5")
    dataset = load(path, features=("T",), descriptors=True, fingerprint_bits=16)
    values, names = dataset.graphs.globals, dataset.inputs.descriptors
    assert values.shape == (2, dataset.inputs.schema.globals) == (2, 1 + len(names) + 16)
    np.testing.assert_array_equal(values[:, 0], [298, np.nan])
    assert values[:, 1 + names.index("HeavyAtomCount")].tolist() == [1, 3]
    assert values[:, -16:].sum(axis=1).tolist() == [1, 6]


def test_smiles_labels_and_splits_from_python_count_refused_rows():
    dataset = load_dataset(
        DataConfig(),
        np.array(["C", "bad", "CC", "CO"]),
        labels={"hit": ["yes", "no", None, "no"]},
        splits={"train": [0, 1, 3], "val": np.array([False, False, True, False])},
    )
    assert dataset.targets.classes == (("no", "yes"),)
    np.testing.assert_array_equal(dataset.labels[:, 0], [1, np.nan, 0])
    assert rows_of(dataset) == {"train": [0, 2], "valid": [1], "test": []}


def test_atom_labels_follow_their_atoms():
    dataset = load_dataset(DataConfig(), ["OCN", "ClC"], labels=[[8.5, 6.5, 7.5], [17.5, 6.5]])
    np.testing.assert_array_equal(dataset.labels[:, 0], dataset.graphs.nodes[:, 0] + 1.5)


def test_128_targets_with_most_labels_missing():
    rng = np.random.default_rng(0)
    labels = np.where(rng.random((10, 128)) < 0.9, np.nan, rng.integers(0, 2, (10, 128)))
    dataset = load_dataset(DataConfig(), [chain(3)] * 10, labels)
    assert (dataset.targets.kind, len(dataset.targets.names)) == ("binary", 128)
    np.testing.assert_array_equal(dataset.labels, labels)


def test_node_labels_are_split_by_graph_or_in_a_lone_graph_by_node():
    many = load_dataset(DataConfig(), [chain(4)] * 10, [np.array([0, 1, 0, 1])] * 10)
    assert (many.targets.level, sizes(many)) == ("node", [32, 4, 4])
    assert len(set(many.splits["test"] // 4)) == 1
    lone = load_dataset(DataConfig(), chain(20), np.arange(20) % 2)
    assert (lone.targets.level, sizes(lone)) == ("node", [16, 2, 2])
    assert lone.labels[lone.splits["test"]].sum() == 1


def test_labels_from_python_replace_the_graphs_own():
    graphs = [{"edge_index": [[0], [1]], "y": [y]} for y in (0.5, 1.5)]
    assert load_dataset(DataConfig(), graphs, [7.5, 8.5]).labels.ravel().tolist() == [7.5, 8.5]
    assert load_dataset(DataConfig(), graphs, [[0, 1], [1, 0]]).targets.level == "node"


def test_negative_features_are_floats():
    graphs = [chain(2, np.array([[-1], [2]]))] * 3
    dataset = load_dataset(DataConfig(), graphs, [0.5, 1.5, 2.5])
    assert dataset.inputs.schema.nodes == Features(floats=1)
    assert dataset.graphs.nodes.dtype == np.float32


@pytest.mark.parametrize(
    ("settings", "extra", "message"),
    [
        ({"split": "scafold"}, {}, "Did you mean 'scaffold'"),
        ({"split": "scaffold"}, {}, "needs the SMILES"),
        ({"split": "official"}, {}, "no official split"),
        ({"split": "stratified"}, {}, "is for classes"),
        ({"split_fractions": (0.8, 0.2, 0.2)}, {}, "add up to 1"),
        ({"descriptors": True}, {}, "need SMILES"),
        ({"limits": Limits(max_nodes=3)}, {}, r"4 nodes, over data\.limits\.max_nodes"),
        ({}, {"labels": None}, "has no labels"),
        ({}, {"labels": [np.nan] * 3}, "no labels to train on"),
        ({}, {"labels": [1, 2]}, "2 entries, which do not fit the 3 graphs"),
        ({}, {"labels": [[1], [1, 2], [3]]}, "differ in shape"),
        ({}, {"splits": {"train": [3]}}, "from 0 to 2"),
        ({}, {"splits": {"tran": [0]}}, "Did you mean 'train'"),
    ],
)
def test_mistakes_get_one_clear_message(settings, extra, message):
    with pytest.raises(InputError, match=message):
        load_dataset(DataConfig(**settings), [chain(4)] * 3, **{"labels": [0.5, 1, 2]} | extra)


def test_a_named_set_brings_its_defaults_and_keeps_its_name():
    dataset = load("quickstart")
    assert (dataset.config.source, len(dataset.labels)) == ("quickstart", 1017)
    assert load_dataset(dataset.config).metric == dataset.metric == "rmse"
    with pytest.raises(InputError, match="Did you mean 'quickstart'"):
        load("quikstart")


def test_evaluation_uses_the_models_classes_and_features(table):
    trained = load(
        table("smiles,T,y", "C,1,low", "CC,2,mid", "CO,3,top"), features=("T",), targets=("y",)
    )
    path = table("Y,t,smiles", "top,5,CN", ",6,CCN", name="new.csv")
    dataset = load_for_evaluation(path, trained.inputs, trained.targets)
    np.testing.assert_array_equal(dataset.labels[:, 0], [2, np.nan])
    assert dataset.graphs.globals.tolist() == [[5], [6]]
    assert rows_of(dataset) == {"train": [], "valid": [], "test": [0, 1]}
    plain = dataclasses.replace(trained.inputs, features=())
    assert load_for_evaluation(["C"], plain, trained.targets, labels=["mid"]).labels.item() == 1


def test_evaluation_refuses_an_unknown_category():
    trained = load_dataset(DataConfig(), [chain(2, np.array([0, 1]))] * 2, [0.5, 1.5])
    with pytest.raises(InputError, match="graph 0: node 1 has 5"):
        load_for_evaluation(
            [chain(2, np.array([0, 5]))], trained.inputs, trained.targets, labels=[1]
        )


@pytest.mark.parametrize(
    ("path", "targets", "kind", "shape"),
    [
        ("moleculenet/BBBP.csv", (), "binary", (2050, 1)),
        ("moleculenet/Lipophilicity.csv", (), "regression", (4200, 1)),
        ("moleculenet/SAMPL.csv", ("expt",), "regression", (642, 1)),
        ("moleculenet/bace.csv.gz", ("Class",), "binary", (1513, 1)),
        ("moleculenet/clintox.csv.gz", ("*",), "binary", (1484, 2)),
        ("moleculenet/delaney-processed.csv", ("measured*",), "regression", (1128, 1)),
        ("moleculenet/sider.csv.gz", ("*",), "binary", (1427, 27)),
        ("moleculenet/tox21.csv.gz", ("NR-*", "SR-*"), "binary", (7831, 12)),
        ("pcqm4mv2_sample/pcqm4mv2-2k.csv.gz", (), "regression", (1999, 1)),
        ("sdf/solubility.train.sdf", ("SOL_classification",), "multiclass", (1025, 1)),
        ("ogb/ogbg_molesol", (), "regression", (1128, 1)),
        ("tu/MUTAG", (), "binary", (188, 1)),
        ("cora", (), "multiclass", (2708, 1)),
    ],
)
def test_real_data_loads_by_flags_alone(real_data, path, targets, kind, shape):
    dataset = load(real_data / path, targets=targets)
    assert dataset.targets.kind == kind
    assert (len(dataset.labels) + len(dataset.refused), dataset.labels.shape[1]) == shape
    assert len(dataset.refused) <= 11


def test_an_ogb_table_agrees_with_its_folder(real_data):
    folder = load(real_data / "ogb/ogbg_molfreesolv")
    table = load(real_data / "ogb/ogbg_molfreesolv/mapping/mol.csv.gz")
    assert table.inputs.schema == folder.inputs.schema
    np.testing.assert_array_equal(table.labels, folder.labels)
    assert rows_of(table) == {name: sorted(rows) for name, rows in rows_of(folder).items()}


def test_an_output_folder_named_after_a_data_set_does_not_hide_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "dumbbell").mkdir()
    (tmp_path / "dumbbell" / "settings.json").write_text("{}")
    assert load_dataset(DataConfig(source="dumbbell")).config.source == "dumbbell"
