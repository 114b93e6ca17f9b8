"""The examples run, and the manual shows them as they are."""

import importlib
import re
import runpy
from pathlib import Path

import numpy as np
import pytest

import gt_jax
from tests.toys import TINY, start_cli

ROOT = Path(__file__).parents[1]


def python_blocks(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


def test_the_manual_quotes_the_examples():
    assert (ROOT / "examples/resistance_bias.py").read_text() in python_blocks("docs/extending.md")
    assert (ROOT / "examples/own_model.py").read_text() in python_blocks("docs/extending.md")
    assert (ROOT / "examples/own_loop.py").read_text() in python_blocks("docs/python.md")


def test_every_public_name_exists_and_is_in_the_manual():
    manual = "".join(page.read_text(encoding="utf-8") for page in (ROOT / "docs").glob("*.md"))
    for name in gt_jax.__all__:
        assert getattr(gt_jax, name)
        assert re.search(rf"(`|gt_jax\.){name}\b", manual), name


def test_the_readme_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (example,) = python_blocks("README.md")
    found = {}
    exec(example.replace("epochs=30", "epochs=1, overrides={'report': False}"), found)
    assert np.isfinite(found["predictions"].values).all()
    assert found["vectors"].shape == (2, 64)


def test_a_loop_of_your_own():
    assert runpy.run_path(str(ROOT / "examples/own_loop.py"))["accuracy"] == 1


def test_a_users_bias_trains_saves_and_reloads_but_is_never_imported_unasked(inputs, tmp_path):
    importlib.import_module("examples.resistance_bias")
    config = {
        "model": TINY | {"pair_biases": [{"name": "resistance", "hidden": 3}]},
        "report": False,
    }
    run = gt_jax.train(config, data=inputs / "clean.csv", out=tmp_path / "run", epochs=2, devices=1)
    assert (
        np.abs(run.model.members[0]["params"]["model"]["pair_bias_0"]["Dense_0"]["bias"]).max() > 0
    )
    predict = ["predict", run.folder, inputs / "clean.csv", "--out", tmp_path / "out.csv"]
    refused, served = (
        start_cli(*predict),
        start_cli(*predict, "--plugin", ROOT / "examples/resistance_bias.py"),
    )
    assert "--plugin" in refused.communicate()[0]
    assert "Wrote 20 rows" in served.communicate()[0]
    written = np.loadtxt(tmp_path / "out.csv", delimiter=",", skiprows=1, usecols=3, comments=None)
    np.testing.assert_allclose(
        written, run.model.predict(inputs / "clean.csv").values[:, 0], atol=1e-5
    )


def test_a_users_model_with_a_users_node_encoder(inputs, tmp_path):
    importlib.import_module("examples.own_model")
    exec(
        next(block for block in python_blocks("docs/extending.md") if "NodeEncoder" in block),
        {"__name__": __name__},
    )
    model = gt_jax.model_config("sage", layers=1, width=8, node_encoders=["triangles"])
    run = gt_jax.train(
        {"report": False}, data=inputs / "clean.csv", model=model, out=tmp_path, epochs=2, devices=1
    )
    assert "node_encoder_0" in run.model.members[0]["params"]["model"]
    assert gt_jax.evaluate(tmp_path)["test"]["rmse"] == pytest.approx(
        run.metrics["test"]["rmse"], rel=1e-5
    )


def test_a_deep_gcn_oversmooths_far_more_than_a_transformer(tmp_path):
    curves = importlib.import_module("examples.oversmoothing").main(tmp_path / "plot.png")
    assert curves["plain GCN"][-1] < curves["plain GCN"][0] / 20
    assert curves["Graphormer"][-1] > 10 * curves["plain GCN"][-1]
    assert (tmp_path / "plot.png").stat().st_size > 0
