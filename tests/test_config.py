import pytest
import yaml

import gt_jax
from gt_jax.config import build_config, dump_config, load_config, read_plain, recipes
from gt_jax.inference.initial import variable_shapes
from tests.toys import run_cli


@pytest.mark.parametrize("name", recipes())
def test_a_recipe_survives_being_written_and_read(name, tmp_path):
    config = load_config(name)
    (tmp_path / "config.yaml").write_text(dump_config(config))
    assert load_config(tmp_path / "config.yaml") == config


@pytest.mark.parametrize(
    "name", ["quickstart", "gcn-cora", "gps-zinc-hour", "graphormer-zinc-hour"]
)
def test_the_recipes_without_a_published_count_build(name):
    shapes = variable_shapes(gt_jax.Network(load_config(name).model, gt_jax.Schema(), 7))
    assert shapes["params"]["head"]["output"]["bias"].shape == (7,)


def test_options_override_the_recipe_and_set_overrides_both():
    overrides = yaml.safe_load(
        "{seed: 2, training.learning_rate: 1e-3, model.node_encoders: [laplacian]}"
    )
    config = build_config(
        read_plain("graphormer-zinc"), options={"seed": 1, "epochs": 3}, overrides=overrides
    )
    training = config.training
    assert (config.seed, training.learning_rate) == (2, 0.001)
    assert (training.epochs, training.steps) == (3, None)
    assert (config.model.hops, config.model.node_encoders[0].vectors) == (20, 8)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            ["--set", "training.learning_rte=1"],
            "no key 'training.learning_rte'. Did you mean 'learning_rate'?",
        ),
        (["--set", "model.width=30"], "model.width is 30; make it a multiple of heads (4)"),
        (["--set", "model.layers=two"], "model.layers must be a whole number, not 'two'"),
        (["--set", "model.dropout=1"], "model.dropout is 1.0"),
        (["--set", "model.layers"], "is not KEY=VALUE"),
        (["--set", "training.metric=roc_auc"], "a regression task has 'rmse', 'mae', 'r2'"),
        (["--model", "graphomer"], "Did you mean 'graphormer'?"),
        (["--epochs", "0"], "training.epochs is 0"),
        (["--target", "logP7"], "Did you mean 'logp'?"),
        (["--devices", "9"], "9 devices were asked for"),
        (["--init", "nowhere"], "nowhere holds no model.json"),
        (["graphormer-zink"], "Did you mean 'graphormer-zinc'?"),
    ],
)
def test_a_mistake_gives_status_2_one_message_and_no_folder(
    arguments, message, inputs, tmp_path, capsys
):
    assert (
        run_cli("train", *arguments, "--data", inputs / "clean.csv", "--out", tmp_path / "run") == 2
    )
    assert message in capsys.readouterr().err.splitlines()[-1]
    assert not (tmp_path / "run").exists()


def test_a_config_from_a_later_release_is_refused(tmp_path):
    (tmp_path / "new.yaml").write_text("format_version: 2")
    with pytest.raises(gt_jax.InputError, match="Upgrade gt_jax"):
        load_config(tmp_path / "new.yaml")
