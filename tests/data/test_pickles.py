import argparse
import collections
import fractions
import io
import os
import pickle
import sys
import zipfile

import numpy as np
import pytest

from gt_jax.data.config import Limits
from gt_jax.data.pickles import Placeholder, read_pickle
from gt_jax.errors import InputError


class MakesFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def saved(tmp_path, data):
    (tmp_path / "file").write_bytes(data)
    return tmp_path / "file"


def torch_zip(values, *, offset=0, length=4):
    """What `torch.save` writes for `length` floats of a storage of four, made without PyTorch."""
    storage = "(Vstorage\nctorch\nFloatStorage\nV0\nVcpu\nI4\ntQ"
    tensor = f"ctorch._utils\n_rebuild_tensor_v2\n({storage}I{offset}\n(I{length}\nt(I1\nttR."
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        archive.writestr("model/data.pkl", tensor)
        archive.writestr("model/data/0", np.array(values, "<f4").tobytes())
    return data.getvalue()


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_plain_pickles(tmp_path, protocol):
    arrays = [
        np.arange(6.0).reshape(2, 3).T,
        np.arange(24).reshape(2, 3, 4).transpose(1, 0, 2),
        np.array([1, 2], ">i4"),
        np.array(["a", "bc"]),
        np.zeros((0, 2), bool),
    ]
    others = {"scalar": np.float32(0.5), "set": {1}, "bytes": b"\xff", "pair": (1, None)}
    content = collections.OrderedDict(arrays=arrays, args=argparse.Namespace(**others))
    found = read_pickle(saved(tmp_path, pickle.dumps(content, protocol)))
    assert type(found) is dict and type(found["args"]) is dict and found["args"] == others
    for ours, array in zip(found["arrays"], arrays, strict=True):
        assert type(ours) is np.ndarray and ours.shape == array.shape
        np.testing.assert_array_equal(ours, array)


def test_code_is_neither_run_nor_imported(tmp_path):
    path = saved(tmp_path, pickle.dumps([MakesFolder(tmp_path / "ran"), fractions.Fraction(1, 2)]))
    with pytest.raises(InputError, match="mkdir, which is not loaded"):
        read_pickle(path)
    call, fraction = read_pickle(path, placeholders=True)
    assert isinstance(call, Placeholder) and call.arguments == (str(tmp_path / "ran"),)
    assert fraction.name == "fractions.Fraction"
    assert not (tmp_path / "ran").exists()
    read_pickle(saved(tmp_path, b"cthis\ns\n."), placeholders=True)
    assert "this" not in sys.modules


def test_placeholders_keep_their_content(tmp_path):
    mapping = collections.UserDict(weight=np.ones(2))
    mapping.itself = mapping
    path = saved(tmp_path, pickle.dumps([mapping, collections.deque([1, 2])]))
    found, queue = read_pickle(path, placeholders=True)
    assert found.state["data"]["weight"].tolist() == [1, 1] and found.state["itself"] is found
    assert queue.elements == [1, 2]


def test_arrays_of_objects_are_refused(tmp_path):
    with pytest.raises(InputError, match="arrays of type O"):
        read_pickle(saved(tmp_path, pickle.dumps(np.array([None]))))


def test_tensors_need_no_pytorch(tmp_path):
    path = saved(tmp_path, torch_zip([1, 2, 3, 4], offset=1, length=3))
    assert read_pickle(path).tolist() == [2, 3, 4]
    with pytest.raises(InputError, match="max_unpacked_bytes"):
        read_pickle(path, limits=Limits(max_unpacked_bytes=10))


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"smiles,y\n",
        pickle.dumps(np.ones(100))[:-50],
        torch_zip([1, 2, 3, 4])[:-30],
        torch_zip([1, 2]),
        torch_zip([1, 2, 3, 4], offset=1),
        torch_zip([1, 2, 3, 4], offset=-1),
    ],
    ids=[
        "empty",
        "text",
        "cut pickle",
        "cut zip",
        "cut values",
        "past the end",
        "before the start",
    ],
)
def test_damaged_files(tmp_path, data):
    with pytest.raises(InputError, match="cut short or damaged"):
        read_pickle(saved(tmp_path, data))


@pytest.mark.parametrize("layout", ["zip", "legacy", "pickle"])
def test_files_that_pytorch_wrote(tmp_path, layout):
    torch = pytest.importorskip("torch")
    base = torch.linspace(-3, 3, 12).reshape(3, 4)
    types = (torch.float16, torch.bfloat16, torch.float64, torch.int64, torch.int8, torch.bool)
    tensors = torch.nn.BatchNorm1d(2).state_dict()
    tensors |= {str(dtype): base.to(dtype) for dtype in types}
    tensors |= {"view": base.T[1:, ::2], "empty": base[:0], "weight": torch.nn.Parameter(base)}
    path = tmp_path / "model.pt"
    if layout == "pickle":
        path.write_bytes(pickle.dumps(tensors))
    else:
        torch.save(tensors, path, _use_new_zipfile_serialization=layout == "zip")
    found = read_pickle(path)
    assert list(found) == list(tensors)
    for name, tensor in tensors.items():
        expected = tensor.float() if tensor.dtype == torch.bfloat16 else tensor.detach()
        np.testing.assert_array_equal(found[name], expected.numpy(), strict=True)
    data = path.read_bytes()
    for length in range(1, len(data), 97):
        with pytest.raises(InputError):
            read_pickle(saved(tmp_path, data[:length]))
