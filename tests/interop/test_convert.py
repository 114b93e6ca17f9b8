import argparse
import csv
import json
import pickle

import numpy as np
import pytest

import gt_jax
from tests.golden_cases import Case, assert_close
from tests.toys import run_cli


def save(path, checkpoint, weights_key):
    """As PyTorch saves it, where PyTorch is installed, and as a plain pickle elsewhere."""
    try:
        import torch
    except ImportError:
        path.write_bytes(pickle.dumps(checkpoint))
    else:
        tensors = {name: torch.tensor(array) for name, array in checkpoint[weights_key].items()}
        torch.save(checkpoint | {weights_key: tensors}, path)
    return path


def fairseq_file(case, path, **options):
    options = argparse.Namespace(**case.options, **options)
    return save(path, {"args": None, "cfg": {"model": options}, "model": case.weights}, "model")


def test_a_hugging_face_folder_gives_its_stored_predictions(tmp_path):
    case, graphs, out = Case("graphormer_hf"), tmp_path / "graphs.jsonl", tmp_path / "out.csv"
    rows = (
        {key: row[key] for key in ("num_nodes", "node_feat", "edge_index")}
        | {"edge_attr": row["edge_feat"]}
        for row in case.rows
    )
    graphs.write_text("\n".join(map(json.dumps, rows)))
    assert run_cli("convert", case.folder, "--out", tmp_path / "model") == 0
    assert run_cli("predict", tmp_path / "model", graphs, "--out", out) == 0
    predicted = [float(row["y_pred"]) for row in csv.DictReader(out.read_text().splitlines())]
    assert_close(predicted, case.expected["pred"][:, 0])
    molecules = [index for index, row in enumerate(case.rows) if row["smiles"]]
    from_smiles = gt_jax.load(tmp_path / "model").predict(
        [case.rows[i]["smiles"] for i in molecules]
    )
    assert_close(from_smiles.values, case.expected["pred"][molecules])


def test_a_fairseq_checkpoint(tmp_path):
    case = Case("graphormer_v2_preln")
    with pytest.raises(gt_jax.InputError, match=r"what its 3 outputs mean.*--task"):
        gt_jax.convert(fairseq_file(case, tmp_path / "silent.pt"), tmp_path / "model")
    model = gt_jax.convert(
        fairseq_file(case, tmp_path / "last.pt", criterion="binary_logloss"), tmp_path / "model"
    )
    assert_close(model.predict(case.graphs).values, 1 / (1 + np.exp(-case.expected["pred"])))


def test_a_lightning_checkpoint_keeps_its_legacy_paths_and_runs_none_of_its_code(tmp_path):
    class Intruder:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    case = Case("graphormer_v1_zinc")
    checkpoint = {
        "state_dict": case.weights,
        "hyper_parameters": case.options,
        "callbacks": Intruder(),
    }
    model = gt_jax.convert(
        save(tmp_path / "last.ckpt", checkpoint, "state_dict"), tmp_path / "model"
    )
    assert_close(model.predict(case.graphs).values, case.expected["pred"])
    assert not (tmp_path / "ran").exists()


def test_a_checkpoint_that_is_cut_short_or_lacks_a_weight_is_refused(tmp_path, capsys):
    case = Case("graphormer_v2_postln")
    path = fairseq_file(case, tmp_path / "cut.pt")
    path.write_bytes(path.read_bytes()[:5000])
    assert run_cli("convert", path, "--out", tmp_path / "model") == 2
    assert "cut.pt" in capsys.readouterr().err
    del case.weights["encoder.embed_out.weight"]
    assert run_cli("convert", fairseq_file(case, path), "--out", tmp_path / "model") == 2
    assert "lacks the weight 'encoder.embed_out.weight'" in capsys.readouterr().err
    assert not (tmp_path / "model").exists()
