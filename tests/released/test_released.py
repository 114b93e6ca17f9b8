"""What a release has stored must open in every later one.

Each folder here was written by the release that it is named after, and is never edited: a short
run, and a model of each architecture with random weights. A new format adds a folder.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import gt_jax

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/expected.json"))
MODELS = [path.parent for release in RELEASES for path in sorted(release.glob("**/model.json"))]


def name(path):
    return path.relative_to(Path(__file__).parent).as_posix()


@pytest.mark.parametrize("folder", MODELS, ids=name)
def test_a_stored_model_predicts_as_it_did(folder):
    release = folder.parents[1]
    expected = json.loads((release / "expected.json").read_text())
    key = folder.relative_to(release).as_posix().removesuffix("/model")
    found = gt_jax.load(folder).predict(expected["smiles"]).values[:, 0]
    np.testing.assert_allclose(found, expected["predictions"][key], rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("release", RELEASES, ids=name)
def test_a_stored_run_resumes_and_its_config_trains(release, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(release, tmp_path / "copy"))
    stored = [json.loads(line) for line in Path("run/history.jsonl").read_text().splitlines()]
    resumed = gt_jax.train(out="run", resume=True, epochs=len(stored) + 1, quiet=True)
    assert resumed.history[:-1] == stored
    assert resumed.history[-1]["train_loss"] < stored[0]["train_loss"]
    repeated = gt_jax.train(release / "run" / "config.yaml", out="again", quiet=True)
    assert repeated.config.model == resumed.config.model
    assert len(repeated.history) == len(stored)
