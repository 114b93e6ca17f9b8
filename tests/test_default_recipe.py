import dataclasses

import numpy as np
import pytest

import gt_jax
from gt_jax.config import build_config
from gt_jax.data.config import DataConfig
from gt_jax.data.load import load_dataset
from gt_jax.data.molecules import descriptors
from gt_jax.settings import name_of
from tests.toys import random_graphs

SMILES = ["C" * length + end for length in range(1, 7) for end in "ON"]


@pytest.fixture(scope="module")
def molecules():
    return load_dataset(DataConfig(), SMILES, np.arange(12) / 7)


def with_rows(dataset, rows):
    graphs = dataset.graphs._replace(n_node=np.full(rows, 25))
    return dataclasses.replace(dataset, graphs=graphs, splits={"train": np.arange(rows)})


def test_more_data_get_fewer_epochs_larger_batches_and_at_last_no_descriptors(molecules):
    configs = [build_config({}, dataset=with_rows(molecules, n)) for n in (10, 1000, 30_000, 10**6)]
    epochs = [config.training.epochs for config in configs]
    assert epochs == sorted(epochs, reverse=True) and epochs[0] > epochs[-1]
    assert configs[0].training.batch_size < configs[-1].training.batch_size
    assert [config.data.descriptors for config in configs] == [True, True, False, False]
    assert [config.data.fingerprint_bits for config in configs] == [2048, 2048, 2048, 0]


def test_other_graphs_get_no_descriptors():
    dataset = load_dataset(DataConfig(), random_graphs(12), np.arange(12) / 7)
    assert build_config({}, dataset=dataset).data == DataConfig()


def test_the_users_settings_win_and_a_named_model_turns_the_recipe_off(molecules):
    own = {"model": {"layers": 6}, "training": {"batch_size": 5}, "data": {"descriptors": False}}
    config = build_config(own, options={"epochs": 2}, dataset=molecules)
    assert (name_of(config.model), config.model.layers) == ("gps", 6)
    assert (config.training.batch_size, config.training.epochs) == (5, 2)
    assert (
        not config.data.descriptors and config.data.fingerprint_bits and config.training.averaging
    )
    for named in ({"model": "gps"}, {"overrides": {"model.name": "gps"}}):
        assert build_config({}, **named, dataset=molecules) == build_config({"model": "gps"})


def test_a_default_run_resumes_and_predicts_from_smiles_alone(tmp_path, monkeypatch):
    def train(epochs):
        options = {"out": tmp_path, "resume": True, "devices": 1, "overrides": {"report": False}}
        return gt_jax.train(data=iter(SMILES), labels=np.arange(12) / 7, epochs=epochs, **options)

    with monkeypatch.context() as patch:  # As if RDKit had gained descriptors since.
        patch.setattr(descriptors, "descriptor_names", lambda: ("MolWt", "TPSA"))
        train(epochs=1)
    run = train(epochs=2)
    assert name_of(run.config.model) == "gps" and len(run.history) == 2
    assert gt_jax.evaluate(tmp_path, SMILES, labels=np.arange(12) / 7)["test"]["rmse"] > 0
    predictions = gt_jax.load(tmp_path).predict(["c1ccccc1C(=O)[O-].[Na+]", "[Pt]", "C1"])
    assert np.isfinite(predictions.values[:, 0]).tolist() == [True, True, False]
    assert run.model.embed(["C1"]).shape == run.model.embed(["C"]).shape
