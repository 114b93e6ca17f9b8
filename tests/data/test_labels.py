import math

import numpy as np
import pytest

from gt_jax.data.labels import encode_labels, read_labels
from gt_jax.errors import InputError
from gt_jax.schema import Targets

NAN = math.nan


def read(task=None, **columns):
    cells = {name: text.split(",") for name, text in columns.items()}
    return read_labels(cells, "graph", task, "row {}".format, "file")


@pytest.mark.parametrize(
    ("cells", "kind", "classes", "labels"),
    [
        ("0,1.0,,1", "binary", ("0", "1"), [0, 1, NAN, 1]),
        ("1,-1", "binary", ("-1", "1"), [1, 0]),
        ("1,2,2,1", "binary", ("1", "2"), [0, 1, 1, 0]),
        ("Active,inactive,ACTIVE,Active,None", "binary", ("inactive", "Active"), [1, 0, 1, 1, NAN]),
        ("True,False,yes,True", "binary", ("False", "True"), [1, 0, 1, 1]),
        ("+,-,NA", "binary", ("-", "+"), [1, 0, NAN]),
        ("soluble,insoluble", "binary", ("insoluble", "soluble"), [1, 0]),
        ("binder,non-binder", "binary", ("non-binder", "binder"), [1, 0]),
        ("BBB+,BBB-", "binary", ("BBB-", "BBB+"), [1, 0]),
        ("weak,none,strong,n/a", "multiclass", ("none", "strong", "weak"), [2, 0, 1, NAN]),
        ("1,2,3,3,2,1", "multiclass", ("1", "2", "3"), [0, 1, 2, 2, 1, 0]),
        ("3,7,12,7,3,12", "regression", None, [3, 7, 12, 7, 3, 12]),
        ("0.5,1.5,0.5,1.5", "regression", None, [0.5, 1.5, 0.5, 1.5]),
    ],
)
def test_the_values_decide_the_task(cells, kind, classes, labels):
    targets, values = read(y=cells)
    assert targets == Targets(kind, ("y",), classes=(classes,) if classes else ())
    np.testing.assert_array_equal(values[:, 0], labels)
    again = encode_labels([cells.split(",")], targets, str)
    np.testing.assert_array_equal(again, values)
    assert read(kind, y=cells)[0] == targets


def test_the_task_can_be_chosen():
    assert read("regression", y="0,1")[0].kind == "regression"
    assert read("multiclass", y="10,2,10")[0].classes == (("2", "10"),)
    assert read("binary", y="<5,>=5")[0].classes == (("<5", ">=5"),)


def test_many_binary_targets_may_lack_a_class_or_any_label():
    targets, values = read(a="0,1", b="0,", c="1,1", d=",")
    assert targets.classes == (("0", "1"),) * 4
    np.testing.assert_array_equal(values, [[0, 0, 1, NAN], [1, NAN, 1, NAN]])


@pytest.mark.parametrize(
    ("task", "columns", "message"),
    [
        (None, {"y": ">3,>3,>3,1"}, "row 0: '>3' in column 'y' is a bound"),
        (None, {"y": "1.5,2.5,failed"}, "row 2: 'failed' in column 'y' is not a number"),
        (None, {"y": "5 nM,7 nM,12 nM"}, "row 0: '5 nM'"),
        (None, {"y": "(0.31),(0.27),2.1"}, "row 0: .* is not a number"),
        (None, {"y": "1,1,1"}, "only the value '1'"),
        (None, {"a": "0,1", "b": "0.3,2.5"}, "different kinds.*--task regression"),
        ("binary", {"y": "a,b,c"}, "3 values, not two"),
        ("regression", {"y": "low,high"}, "'low' in column 'y' is not a number"),
        ("multiclass", {"a": "x,y", "b": "x,y"}, "has one target"),
        ("multiclass", {"y": ",".join(f"{i}.5" for i in range(30))}, "too many for classes"),
    ],
)
def test_doubtful_labels_stop_with_their_cause(task, columns, message):
    with pytest.raises(InputError, match=message):
        read(task, **columns)


def test_new_labels_are_numbered_as_the_model_knows_them():
    targets = Targets("binary", ("y",), classes=(("inactive", "active"),))
    values = encode_labels([["ACTIVE", "1", "0.0", ""]], targets, str)
    np.testing.assert_array_equal(values[:, 0], [1, 1, 0, NAN])
    with pytest.raises(InputError, match="'weak' in column 'y' is none of the model's classes"):
        encode_labels([["weak"]], targets, str)
