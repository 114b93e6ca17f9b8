import csv
import json
import shutil

import numpy as np
import pytest

import gt_jax
from gt_jax.inference.output import as_text
from gt_jax.inference.predictions import calibrate, half_widths
from tests.toys import TINY, graph_of, random_graphs, run_cli, start_cli

QUICK = {"model": TINY, "report": False, "training": {"epochs": 3, "batch_size": 8}}


def rows_of(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


@pytest.fixture(scope="module")
def run(inputs, tmp_path_factory):
    """An ensemble with scaled targets, descriptors, and enough validation rows for intervals."""
    overrides = {"data.descriptors": True, "data.split_fractions": [0.4, 0.5, 0.1]}
    out = tmp_path_factory.mktemp("ensemble")
    return gt_jax.train(
        QUICK, data=inputs / "bad_rows.csv", out=out, ensemble=2, devices=2, overrides=overrides
    )


def test_the_run_folder(run):
    names = {path.name for path in run.folder.iterdir() if not path.name.startswith(".")}
    assert names == {
        "config.yaml",
        "data.json",
        "metrics.json",
        "history.jsonl",
        "model",
        "checkpoints",
        "predictions.csv",
        "refused.csv",
    }
    assert [row["place"][-7:] for row in rows_of(run.folder / "refused.csv")] == [
        f"line {n}" for n in range(22, 26)
    ]
    assert [(line["member"], line["epoch"]) for line in run.history] == [
        (m, e) for m in (0, 1) for e in (1, 2, 3)
    ]
    tested = [row for row in rows_of(run.folder / "predictions.csv") if row["split"] == "test"]
    errors = [float(row["logp"]) - float(row["logp_pred"]) for row in tested]
    metrics = json.loads((run.folder / "metrics.json").read_text())
    assert metrics["test"]["per_target"]["logp"]["mae"] == pytest.approx(
        np.abs(errors).mean(), abs=1e-5
    )


def test_the_stored_config_repeats_the_run(run, tmp_path):
    again = gt_jax.train(run.folder / "config.yaml", out=tmp_path, quiet=True)
    assert again.metrics == run.metrics
    assert (tmp_path / "config.yaml").read_text() == (run.folder / "config.yaml").read_text()


def test_every_row_comes_back_in_order_from_a_new_process_on_other_devices(run, inputs, tmp_path):
    shutil.copytree(run.folder / "model", tmp_path / "moved")
    process = start_cli(
        "predict",
        "moved",
        inputs / "bad_rows.csv",
        "--out",
        "out.csv",
        "--devices",
        3,
        cwd=tmp_path,
    )
    assert "Wrote 26 rows" in process.communicate()[0]
    rows = rows_of(tmp_path / "out.csv")
    assert list(rows[0]) == [
        "id",
        "smiles",
        "logp",
        "logp_pred",
        "logp_std",
        "logp_lower",
        "logp_upper",
        "error",
    ]
    assert [row["id"] for row in rows] == [f"{number:03}" for number in range(1, 27)]
    assert [row["id"] for row in rows if row["error"]] == ["021", "022", "023", "024"]
    assert all(bool(row["error"]) != bool(row["logp_pred"]) for row in rows)
    expected = run.model.predict(inputs / "bad_rows.csv")
    for name, column in expected.columns().items():
        np.testing.assert_allclose([float(row[name] or "nan") for row in rows], column, atol=1e-5)
    assert np.nanmin(expected.spread) > 0
    in_training = {
        row["smiles"]: float(row["logp_pred"]) for row in rows_of(run.folder / "predictions.csv")
    }
    np.testing.assert_allclose(
        run.model.predict(list(in_training)).values[:, 0], list(in_training.values()), atol=1e-5
    )


def test_odd_molecules_get_numbers_and_their_names_stay_text(run, inputs, tmp_path):
    assert run.model.predict_to(tmp_path / "out.csv", inputs / "odd_molecules.csv") == (11, 0)
    rows = rows_of(tmp_path / "out.csv")
    assert np.isfinite([float(row["logp_pred"]) for row in rows]).all()
    assert [row["name"] for row in rows[-2:]] == ["'=1+1", "<b>bold</b>"]


def test_spellings_share_a_prediction_and_an_embedding(run, inputs, tmp_path):
    assert run.model.embed_to(tmp_path / "out.npy", inputs / "spellings.csv") == (10, 0)
    embeddings, values = (
        np.load(tmp_path / "out.npy"),
        run.model.predict(inputs / "spellings.csv").values,
    )
    assert embeddings.shape == (10, 16)
    np.testing.assert_allclose(embeddings[::2], embeddings[1::2], atol=1e-6)
    np.testing.assert_allclose(values[::2], values[1::2], atol=1e-6)
    assert len(np.unique(values.round(5))) == 5


def test_an_input_of_nothing_but_bad_rows_still_comes_back(run):
    assert np.isnan(run.model.embed(["C1CC", "?"])).all()
    assert run.model.embed(["C1CC"]).shape == (1, 16)
    assert all(run.model.predict(["C1CC", "?"]).errors)


def test_the_input_is_not_overwritten(run, inputs, tmp_path):
    table = shutil.copy(inputs / "clean.csv", tmp_path)
    with pytest.raises(gt_jax.InputError, match="is the input itself"):
        run.model.predict_to(table, table)


def test_hidden_labels_are_said_to_be_undefined_and_still_predicted(run, tmp_path, capsys):
    (tmp_path / "hidden.csv").write_text("smiles,logp\nCCO,\nCCN,\n")
    assert (
        run_cli(
            "evaluate",
            run.folder / "model",
            "--data",
            tmp_path / "hidden.csv",
            "--out",
            tmp_path / "out.csv",
        )
        == 0
    )
    assert "the split has no known label" in capsys.readouterr().out
    assert [bool(row["logp_pred"]) for row in rows_of(tmp_path / "out.csv")] == [True, True]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2}, "Upgrade gt_jax"),
        ({"architecture": {"name": "os.system"}}, "--plugin"),
        ({"architecture": TINY | {"layers": 3}}, "do not fit its model.json"),
    ],
)
def test_a_model_that_cannot_be_opened_says_why(run, tmp_path, change, message):
    file = shutil.copytree(run.folder / "model", tmp_path / "model") / "model.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | change))
    with pytest.raises(gt_jax.InputError, match=message):
        gt_jax.load(file.parent)


def test_node_classes_come_back_in_the_users_words_and_order(tmp_path):
    graphs = random_graphs(12, sizes=(3, 7))
    labels = [np.array(["low", "mid", "high", "high"])[graph.nodes[:, 0]] for graph in graphs]
    overrides = {"training.learning_rate": 0.03}
    run = gt_jax.train(
        QUICK,
        data=graphs,
        labels=labels,
        level="node",
        out=tmp_path,
        epochs=30,
        devices=1,
        overrides=overrides,
    )
    unseen = graph_of([(0, 1)], 2, nodes=np.array([[0, 0], [0, 9]]), features=np.zeros((1, 2), int))
    assert run.model.predict_to(tmp_path / "out.csv", [graphs[0], unseen, graphs[1]])[1] == 1
    rows = rows_of(tmp_path / "out.csv")
    assert [row["y_pred"] for row in rows] == [*labels[0], "", *labels[1]]
    assert "9" in rows[len(labels[0])]["error"]


def test_conformal_intervals_cover_as_stated():
    errors = np.random.default_rng(0).standard_t(3, size=(5099, 400))
    for count in (99, 3000):
        widths = half_widths(calibrate(errors[:count], np.zeros((count, 400))), 0.9)
        assert (np.abs(errors[count:]) <= widths).mean() == pytest.approx(0.9, abs=0.005)
    assert np.isnan(half_widths([(1.0,) * 8], 0.9)).all()


def test_formulas_stay_text_and_numbers_stay_numbers():
    assert [as_text(cell) for cell in ("-0.31", "-1e-3", "+5", "-", "a=b")] == [
        "-0.31",
        "-1e-3",
        "+5",
        "-",
        "a=b",
    ]
    assert all(as_text(cell) == f"'{cell}" for cell in ("=1+1", "-2+3", "@SUM(A1)", "+cmd", "\t=1"))
