import csv
import shutil

import numpy as np
import pytest

import gt_jax
from gt_jax import comparison
from gt_jax.config import load_config
from tests.toys import run_cli


def test_compare_shares_splits_writes_its_table_and_picks_up_where_it_stopped(
    inputs, tmp_path, capsys, monkeypatch
):
    arguments = [
        "compare",
        "--data",
        inputs / "clean.csv",
        "--model",
        "gcn",
        "--model",
        "gin",
        "--out",
        tmp_path,
    ]
    arguments += ["--seeds", 2, "--devices", 1, "--set", "model.width=8", "--set", "gcn.layers=1"]
    assert run_cli(*arguments, "--epochs", 2) == 0
    assert "±" in capsys.readouterr().out
    runs = sorted(tmp_path.glob("*/seed_*"))
    assert [load_config(run / "config.yaml").model.layers for run in runs] == [1, 1, 4, 4]
    tested = [
        [
            row
            for row in csv.DictReader((run / "predictions.csv").read_text().splitlines())
            if row["split"] == "test"
        ]
        for run in runs
    ]
    assert len({tuple(row["source"] for row in rows) for rows in tested}) == 1
    rmse = [
        np.mean([(float(r["logp"]) - float(r["logp_pred"])) ** 2 for r in rows]) ** 0.5
        for rows in tested
    ]
    gcn, _ = csv.DictReader((tmp_path / "comparison.csv").read_text().splitlines())
    assert float(gcn["test_mean"]) == pytest.approx(np.mean(rmse[:2]), rel=1e-4)
    assert float(gcn["test_std"]) == pytest.approx(np.std(rmse[:2], ddof=1), rel=1e-3)
    assert (tmp_path / "comparison.png").read_bytes().startswith(b"\x89PNG")

    shutil.rmtree(runs[1])
    trained = []
    monkeypatch.setattr(
        comparison, "train", lambda *a, **k: trained.append(k["out"]) or gt_jax.train(*a, **k)
    )
    assert run_cli(*arguments, "--epochs", 2) == 0
    assert trained == [runs[1]]
    assert run_cli(*arguments, "--epochs", 3) == 2
    assert "other settings" in capsys.readouterr().err


def test_a_comparison_in_a_folder_named_after_its_data_can_go_on(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = tmp_path / "dumbbell"
    comparison._claim(folder, {"gcn": {"data": {"source": "dumbbell"}}})
    before = (folder / "settings.json").read_text()
    (folder / "gcn" / "seed_0").mkdir(parents=True)
    (folder / "gcn" / "seed_0" / "config.yaml").touch()
    comparison._claim(folder, {"gcn": {"data": {"source": "dumbbell"}}})
    assert (folder / "settings.json").read_text() == before
