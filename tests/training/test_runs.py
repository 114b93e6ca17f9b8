"""Whole runs: their folder, their stops, and going on after them."""

import json
import re
import shutil
import signal
import socket
import time

import jax
import numpy as np
import pytest
import yaml

import gt_jax
from gt_jax.inference import weights
from gt_jax.inference.saved import read_members
from gt_jax.training.feeds import StreamingFeed
from gt_jax.training.loop import Loop
from tests.toys import TINY, assert_trees_close, run_cli, start_cli

EPOCHS = 40


def write_config(path, inputs, dropout):
    config = {
        "data": {"source": str(inputs / "clean.csv")},
        "model": TINY | {"dropout": dropout, "attention_dropout": dropout},
        "training": {"epochs": EPOCHS, "batch_size": 6, "checkpoint_minutes": 1e-4},
        "report": False,
    }
    path.write_text(yaml.safe_dump(config))
    return path


@pytest.fixture(scope="module")
def config(tmp_path_factory, inputs):
    return write_config(tmp_path_factory.mktemp("config") / "noisy.yaml", inputs, 0.2)


@pytest.fixture(scope="module")
def left_alone(config):
    process = start_cli("train", config, "--devices", 2, "--out", config.parent / "run")
    output = process.communicate()[0]
    assert process.returncode == 0, output
    return config.parent / "run"


def wait_for_checkpoint(run, *processes):
    while not any(run.glob("checkpoints/*.safetensors")):
        for process in processes:
            assert process.poll() is None, process.communicate()[0]
        time.sleep(0.005)


def last_state(run):
    return weights.read_arrays(max(run.glob("checkpoints/*.safetensors")))[0]["state"]


def history(run):
    lines = map(json.loads, (run / "history.jsonl").read_text().splitlines())
    return [{key: value for key, value in line.items() if key != "seconds"} for line in lines]


def test_a_run_that_is_killed_or_told_to_stop_resumes_to_the_same_weights(
    config, left_alone, tmp_path
):
    run = tmp_path / "run"
    process = start_cli("train", config, "--devices", 2, "--out", run)
    wait_for_checkpoint(run, process)
    process.send_signal(signal.SIGKILL)
    process.communicate()
    killed_at = last_state(run)["step"]
    assert not (run / "metrics.json").exists()

    process = start_cli("train", "--resume", "--out", run, "--devices", 2)
    next(line for line in process.stdout if line.startswith("Epoch"))
    process.send_signal(signal.SIGTERM)
    assert "Go on with --resume" in process.communicate()[0]
    assert process.returncode == 143
    assert killed_at < last_state(run)["step"] < 3 * EPOCHS

    process = start_cli("train", "--resume", "--out", run, "--devices", 2)
    assert "Resuming from step" in process.communicate()[0]
    assert_trees_close(last_state(run), last_state(left_alone), atol=0)
    assert_trees_close(read_members(run), read_members(left_alone), atol=0)
    assert history(run) == history(left_alone)


def test_two_hosts_train_like_one_and_resume_on_other_devices_after_one_dies(inputs, tmp_path):
    config, run = write_config(tmp_path / "exact.yaml", inputs, 0), tmp_path / "run"
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        joining = ["--coordinator", f"127.0.0.1:{probe.getsockname()[1]}", "--hosts", 2]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JAX_NUM_CPU_DEVICES", "2")
        hosts = [
            start_cli("train", config, "--out", run, *joining, "--host-index", i) for i in (0, 1)
        ]
    try:
        assert "on 4 x cpu" in next(line for line in hosts[0].stdout if line.startswith("Model"))
        next(line for line in hosts[0].stdout if line.startswith("Epoch 10/"))
        hosts[1].kill()
        # An exchange either fails at once, or waits until JAX misses the host's heartbeat.
        message = hosts[0].communicate(timeout=200)[0]
        assert re.search("host has stopped answering|another task died", message), message
        assert hosts[0].returncode != 0
    finally:
        for host in hosts:
            host.kill()
            host.communicate()
    assert 20 < last_state(run)["step"] < 3 * EPOCHS
    resumed = gt_jax.train(out=run, resume=True, devices=1, quiet=True)
    alone = gt_jax.train(config, out=tmp_path / "alone", devices=1, quiet=True)
    np.testing.assert_allclose(
        *([line["train_loss"] for line in r.history] for r in (resumed, alone)), rtol=1e-3
    )
    for state in (states := [last_state(run)["params"], last_state(alone.folder)["params"]]):
        # The keys' bias has no effect, so Adam moves it by rounding noise alone.
        state["model"]["layers"]["attention"]["qkv"]["bias"][:, 8:16] = 0
    assert_trees_close(*states, atol=1e-4)


def test_the_model_is_that_of_the_best_epoch_and_evaluate_agrees(left_alone):
    metrics = json.loads((left_alone / "metrics.json").read_text())
    assert metrics["valid"]["rmse"] == pytest.approx(
        min(line["valid"]["rmse"] for line in history(left_alone))
    )
    scores = gt_jax.evaluate(left_alone)
    for split in ("valid", "test"):
        assert scores[split]["rmse"] == pytest.approx(metrics[split]["rmse"], rel=1e-5)


def test_a_run_is_not_overwritten_or_resumed_with_other_settings(config, left_alone, capsys):
    before = (left_alone / "config.yaml").read_text()
    assert run_cli("train", config, "--out", left_alone) == 2
    assert "already holds a run" in capsys.readouterr().err
    assert run_cli("train", config, "--out", config.parent) == 2
    assert "not empty" in capsys.readouterr().err
    assert run_cli("train", "--resume", "--out", left_alone, "--seed", 1) == 2
    assert "seed was 0" in capsys.readouterr().err
    assert (left_alone / "config.yaml").read_text() == before


def test_changed_data_are_neither_resumed_nor_evaluated_as_the_runs_own(
    left_alone, inputs, tmp_path
):
    run, table = shutil.copytree(left_alone, tmp_path / "run"), tmp_path / "edited.csv"
    table.write_text((inputs / "clean.csv").read_text().replace("2.13", "2.31"))
    config = (run / "config.yaml").read_text()
    with pytest.raises(gt_jax.InputError, match="data have changed"):
        gt_jax.train(out=run, data=table, resume=True, quiet=True)
    assert (run / "config.yaml").read_text() == config
    (run / "config.yaml").write_text(config.replace(str(inputs / "clean.csv"), str(table)))
    with pytest.raises(gt_jax.InputError, match="data have changed"):
        gt_jax.evaluate(run)
    with pytest.raises(gt_jax.InputError, match="is the input itself"):
        gt_jax.evaluate(run, table, out=table)


def test_resume_finds_the_latest_run_and_its_settings_on_a_smaller_machine(
    left_alone, inputs, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    stored = shutil.copytree(left_alone, tmp_path / "runs" / "clean-graphormer") / "config.yaml"
    stored.write_text(stored.read_text().replace("devices: 2", "devices: 64"))
    run = gt_jax.train(data=inputs / "clean.csv", model="graphormer", resume=True, quiet=True)
    assert (run.config.training.epochs, run.config.model.width) == (EPOCHS, 8)


def test_a_cut_checkpoint_or_a_full_disk_leaves_the_one_before_usable(
    left_alone, tmp_path, capsys, monkeypatch
):
    run = shutil.copytree(left_alone, tmp_path / "run")
    previous, newest = sorted(run.glob("checkpoints/*"))
    newest.write_bytes(newest.read_bytes()[:-100])

    def fill_the_disk(arrays, path, metadata):
        path.write_bytes(b"half")
        raise weights.SafetensorError("No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(weights, "save_file", fill_the_disk)
        assert run_cli("train", "--resume", "--out", run) == 2
    message = capsys.readouterr().err
    assert f"{newest} is missing, cut short or damaged" in message
    assert "No space left on device" in message
    assert sorted(run.glob("checkpoints/*")) == [previous, newest]
    assert run_cli("train", "--resume", "--out", run) == 0
    assert history(run)[-1]["train_loss"] == pytest.approx(
        history(left_alone)[-1]["train_loss"], rel=1e-4
    )


def test_a_loss_that_is_not_finite_stops_the_run_and_keeps_the_checkpoint(
    left_alone, tmp_path, capsys
):
    run = shutil.copytree(left_alone, tmp_path / "run")
    settings = ["--set", "training.learning_rate=1e30", "--epochs", 99]
    settings += ["--set", "training.checkpoint_minutes=10"]
    assert run_cli("train", "--resume", "--out", run, *settings) == 1
    assert f"The checkpoint of step {3 * EPOCHS} is kept" in capsys.readouterr().err
    assert_trees_close(last_state(run), last_state(left_alone), atol=0)


def test_nothing_compiles_after_the_first_epoch_and_patience_stops_early(
    config, tmp_path, monkeypatch
):
    monkeypatch.setattr("gt_jax.data.batching._TRAINING_COMPILE_COST", 0)
    epochs, late, run, train_epoch = [], [], StreamingFeed.prepare, Loop._train_epoch
    layouts = []
    monkeypatch.setattr(
        StreamingFeed, "prepare", lambda *args: layouts.extend(args[1]) or run(*args)
    )
    monkeypatch.setattr(Loop, "_train_epoch", lambda *args: epochs.append(1) or train_epoch(*args))

    def listen(event, seconds, **details):
        if "backend_compile" in event and len(epochs) > 1:
            late.append(details)

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        overrides = {"training.patience": 3, "training.learning_rate": 0.05}
        found = gt_jax.train(config, out=tmp_path, devices=1, quiet=True, overrides=overrides)
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)
    assert len(layouts) > 1
    assert late == []
    assert [line["best"] for line in found.history[-4:]] == [True, False, False, False]
    assert len(found.history) < EPOCHS


def test_init_starts_from_a_saved_model_with_a_new_head_and_frozen_layers(
    left_alone, tmp_path, capsys
):
    smiles = ["C" * length + end for length in range(1, 7) for end in "ON"]
    overrides = {"training.frozen_layers": 2, "training.flag.passes": 2, "report": False}
    run = gt_jax.train(
        data=smiles,
        labels=list("abc" * 4),
        init=left_alone,
        out=tmp_path,
        epochs=2,
        devices=1,
        overrides=overrides,
    )
    before, after = read_members(left_alone)[0]["params"], run.model.members[0]["params"]
    assert_trees_close(after["model"], before["model"], atol=0)
    assert after["head"]["output"]["kernel"].shape == (8, 3)
    assert np.abs(after["head"]["output"]["bias"]).min() > 0
    with pytest.raises(gt_jax.InputError, match="do not fit the model"):
        gt_jax.train(
            data=smiles,
            labels=range(12),
            init=left_alone,
            out=tmp_path / "b",
            overrides={"model.layers": 3, "model.norm": "post"},
        )
    assert "Warning: model.norm is post" in capsys.readouterr().err
