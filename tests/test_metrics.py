import numpy as np
import pytest

from gt_jax.schema import Targets
from gt_jax.tasks.metrics import score
from gt_jax.tasks.scaling import Scaling


def test_regression_by_hand():
    labels = np.array([[1.0], [3.0], [np.nan]])
    scores = score(Targets("regression", ("y",)), np.array([[1.0], [5.0], [9.0]]), labels)
    assert (scores["rmse"], scores["mae"], scores["r2"]) == pytest.approx((2**0.5, 1, -1))


def test_a_target_with_one_class_is_left_out_of_the_mean_and_named():
    labels, predictions = (
        np.array([[0, 1], [1, 1], [1, 1.0]]),
        np.array([[0.4, 0.9], [0.3, 0.9], [0.8, 0.1]]),
    )
    scores = score(Targets("binary", ("a", "b")), predictions, labels)
    assert (scores["roc_auc"], scores["per_target"]["b"]["roc_auc"]) == (0.5, None)
    assert "undefined for 'b': the split has one class" in scores["notes"][0]


def test_several_classes():
    predictions = np.array([[0.7, 0.2, 0.1], [0.2, 0.3, 0.5], [0.1, 0.1, 0.8]])
    scores = score(Targets("multiclass", ("y",)), predictions, np.array([[0.0], [1], [2]]))
    assert (scores["accuracy"], scores["roc_auc"]) == pytest.approx((2 / 3, 1))


@pytest.mark.parametrize(
    ("name", "kind", "ours", "theirs", "tasks"),
    [
        ("ogbg-moltox21", "binary", "roc_auc", "rocauc", 12),
        ("ogbg-molpcba", "binary", "average_precision", "ap", 128),
        ("ogbg-molesol", "regression", "rmse", "rmse", 1),
    ],
)
def test_metrics_equal_ogbs_with_missing_labels(name, kind, ours, theirs, tasks):
    ogb = pytest.importorskip("ogb.graphproppred", reason="needs the bench extra")
    random = np.random.default_rng(0)
    predictions = random.random((60, tasks)).round(1)
    labels = np.where(random.random((60, tasks)) < 0.6, np.nan, random.random((60, tasks)) < 0.1)
    expected = ogb.Evaluator(name).eval({"y_true": labels, "y_pred": predictions})
    found = score(Targets(kind, tuple(map(str, range(tasks)))), predictions, labels)
    assert found[ours] == pytest.approx(expected[theirs], abs=1e-12)


def test_scaling_survives_constant_and_empty_columns():
    values = np.array([[1.0, 0.1, np.nan], [3.0, 0.1, np.nan], [np.nan, 0.1, np.nan]])
    scaling = Scaling.fit(values)
    assert scaling.deviation == (1, 1, 1)
    np.testing.assert_allclose(scaling.invert(scaling.apply(values)), values)
