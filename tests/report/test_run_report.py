import csv
import itertools
import sys

import jax
import networkx
import numpy as np
import pytest

import gt_jax
from gt_jax.config import build_config
from gt_jax.data.load import load_dataset
from gt_jax.inference.initial import variable_shapes
from gt_jax.inference.model import TrainedModel
from gt_jax.preparation import resolve
from gt_jax.report import baselines
from gt_jax.report.mistakes import worst_predictions
from gt_jax.report.run import write_report
from gt_jax.tasks.metrics import score

SMILES = [f"{'C' * n}{end}" for n, end in itertools.product(range(1, 11), ("O", "N", "Cl", "F"))]
SIZES = np.repeat(np.arange(1.0, 11), 4)
SPLITS = {
    "train": [row for row in range(40) if row % 4 < 2],
    "valid": range(2, 40, 4),
    "test": range(3, 40, 4),
}
TINY = {"model.layers": 1, "model.width": 8}


@pytest.fixture(autouse=True)
def small_forests(monkeypatch):
    monkeypatch.setattr(baselines, "_MOST_TREES", 10)


def prepared(data, labels, splits=SPLITS, model="graphormer", **options):
    config = build_config({}, model=model, options=options, overrides=TINY)
    return resolve(config, load_dataset(config.data, data, labels, splits))


def perfect(dataset):
    def outputs(labels):
        labels = np.nan_to_num(labels).astype(float)
        if dataset.targets.kind != "multiclass":
            return labels
        return np.eye(len(dataset.targets.classes[0]))[labels[:, 0].astype(int)]

    held_out = {name: dataset.splits[name] for name in ("valid", "test")}
    return {name: outputs(dataset.labels[rows]) for name, rows in held_out.items() if len(rows)}


@pytest.fixture
def report(tmp_path, read_page):
    """The page for a made-up run that predicts every label."""

    def make(*arguments, members=1, **options):
        config, dataset, spec = prepared(*arguments, **options)
        shapes = variable_shapes(spec.network(config.execution))
        model = TrainedModel(spec, [jax.tree.map(lambda x: np.ones(x.shape), shapes)] * members)
        predictions = perfect(dataset)
        metrics = {
            name: score(dataset.targets, values, dataset.labels[dataset.splits[name]])
            for name, values in predictions.items()
        }
        valid = metrics["valid"] | {"loss": 0.1} if "valid" in metrics else None
        line = {"train_loss": 0.2, "valid": valid, "best": True, "seconds": 1.0}
        history = [line | {"member": m, "epoch": e} for m in range(members) for e in (1, 2)]
        write_report(tmp_path / "r.html", config, dataset, model, predictions, metrics, history)
        return read_page(tmp_path / "r.html")

    return make


def test_a_run_writes_its_report_and_logs_and_survives_a_failure_in_it(
    tmp_path, read_page, hostile, monkeypatch
):
    pytest.importorskip("tensorboardX")
    table, out = tmp_path / "<marquee>.csv", tmp_path / "run"
    with table.open("w", encoding="utf-8", newline="") as file:
        rows = [("smiles", hostile), *zip(SMILES, SIZES + 0.5, strict=True), ("<marquee>", 1)]
        csv.writer(file).writerows(rows)
    settings = TINY | {"tensorboard": True}
    run = gt_jax.train(data=table, model="gcn", out=out, epochs=1, devices=1, overrides=settings)
    page = read_page(out / "report.html")
    assert f"{hostile}: predicted against measured" in page.text
    assert f"RMSE {run.metrics['test']['rmse']:#.3g} against" in page.text
    assert "Refused: 1 row" in page.text
    assert "Learned bias" not in page.text
    assert len([image for image in page.images if image["alt"] in SMILES]) == 4

    monkeypatch.setattr("gt_jax.report.run.compare", lambda *_: 1 / 0)
    with pytest.warns(UserWarning, match="are saved, but .*ZeroDivisionError"):
        again = gt_jax.train(out=out, resume=True)
    assert again.metrics == run.metrics
    assert not (out / "report.html").exists()
    (events,) = (out / "tensorboard" / "member_0").iterdir()
    assert events.read_bytes().count(b"valid/rmse") == 1


def test_missing_tensorboard_is_refused_before_anything_is_written(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorboardX", None)
    with pytest.raises(gt_jax.InputError, match="pip install tensorboardX"):
        gt_jax.train(out=tmp_path / "run", overrides={"tensorboard": True})
    assert not (tmp_path / "run").exists()


def test_binary_targets_of_an_ensemble_with_one_class_and_no_label(report):
    labels = {"large": SIZES > 5, "amine": np.arange(40) % 4 == 1, "rare": np.full(40, np.nan)}
    labels["rare"][:2] = 0, 1
    page = report(SMILES, {name: x.astype(float) for name, x in labels.items()}, members=2)
    assert "large = 1: ROC" in page.text and "large = 1: precision and recall" in page.text
    assert "amine = 1: ROC" not in page.text
    assert "undefined for 'amine': the split has one class" in page.text
    assert "An ensemble of 2" in page.text and "Learned bias against distance" in page.text


def test_node_classes_get_a_confusion_matrix_in_the_users_words(report, hostile):
    graphs = [networkx.path_graph(5)] * 8
    labels = [np.array([hostile, "b", "c", "b", hostile])] * 8
    page = report(graphs, labels, {"train": range(6), "test": [6, 7]}, model="gcn")
    assert "Scores on 10 test nodes" in page.text
    assert f"{hostile} b c {hostile} 4 0 0 b 0 4 0 c 0 0 2" in page.text


def test_without_test_rows_the_validation_rows_are_shown(report):
    page = report(SMILES, SIZES + 0.5, {"train": range(30), "valid": range(30, 40)}, model="gcn")
    assert "Scores on 10 validation rows" in page.text and "flatters the model" in page.text
    assert "The model beats the random forest: RMSE 0.00 against" in page.text


def test_without_held_out_rows_there_is_still_a_page(report):
    page = report(SMILES, SIZES + 0.5, {"train": range(40)}, model="gcn")
    assert "nothing to score" in page.text
    assert [image["alt"] for image in page.images] == ["Loss"]


@pytest.mark.parametrize("data", [SMILES, [networkx.path_graph(int(n) + 1) for n in SIZES]])
def test_baselines_learn_from_the_training_rows_alone(data):
    labels = SIZES + 0.5 + 3 * (np.arange(40) % 4 == 3)
    _, dataset, _ = prepared(data, labels)
    found = baselines.compare(dataset, "test", perfect(dataset)["test"], "rmse")
    assert found.constant["rmse"] == pytest.approx(np.hypot(3, SIZES.std()))
    assert 2 < found.forest["rmse"] < 3.7
    assert len(found.notes) == 1


def test_what_the_baselines_leave_out_is_said(monkeypatch):
    monkeypatch.setattr(baselines, "_MOST_ROWS", 8)
    _, dataset, _ = prepared(SMILES, SIZES[:, None] + np.arange(13) + 0.5)
    found = baselines.compare(dataset, "test", perfect(dataset)["test"], "rmse")
    for part in ("8 of the 20 labelled training", "8 of the 10 labelled test", "12 of 13 targets"):
        assert part in " ".join(found.notes)
    assert found.model["rmse"] == 0


def test_worst_predictions_weigh_each_target_by_its_spread():
    _, dataset, _ = prepared(SMILES, {"small": SIZES + 0.5, "large": 1000 * SIZES + 0.5})
    predictions = perfect(dataset)["test"]
    predictions[2, 0] += 2
    predictions[5, 1] += 500
    first, second, *_ = worst_predictions(dataset, "test", predictions)
    assert (first.smiles, first.target, first.predicted) == ("CCCF", "small", "5.50")
    assert (second.smiles, second.target) == ("CCCCCCF", "large")


def test_a_wrong_atom_is_named_by_its_number_in_the_input():
    labels = [np.array([7.5, 0.5, 0.5])] * 4
    _, dataset, _ = prepared(["OCC"] * 4, labels, {"train": range(3), "test": [3]})
    worst, *_ = worst_predictions(dataset, "test", np.zeros((3, 1)))
    assert worst.measured == "7.50" and worst.place.endswith("node 0")
