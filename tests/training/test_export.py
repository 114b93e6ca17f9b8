"""What can be shown about accelerators without one: the steps lower for them, in bfloat16."""

import jax
import numpy as np
import pytest

import gt_jax
from gt_jax.comparison import FAMILY
from gt_jax.inference.initial import initial_variables, variable_shapes
from gt_jax.layers.execution import Execution
from gt_jax.schema import Targets
from gt_jax.tasks.task import Task
from gt_jax.training.config import TrainingConfig
from gt_jax.training.step import State, Step, Totals
from tests.toys import TINY, assert_trees_close, random_graphs, shaken

GRAPHS = random_graphs(3)


@pytest.mark.parametrize("name", FAMILY)
def test_the_training_step_lowers_for_cuda_and_tpu(name, monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "tpu")  # The choices made on accelerators.
    network = gt_jax.Network(
        gt_jax.model_config(name, layers=2, width=16), gt_jax.schema_of(GRAPHS)
    )
    step = Step(network, Task(Targets("regression", ("y",))), TrainingConfig(), 100)
    state = State.initial(
        jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), variable_shapes(network)), 0
    )

    def whole_step(state, batch, labels):
        return step.update(
            state, step.accumulate(state, Totals.empty(state), batch, labels), np.False_
        )[0]

    arguments = state, gt_jax.make_batch(network, GRAPHS), np.zeros((4, 1), "f")
    exported = jax.export.export(jax.jit(whole_step), platforms=["cuda", "tpu"])(*arguments)
    assert any(
        "dot_general" in line and "bf16" in line for line in exported.mlir_module().splitlines()
    )
    assert {str(output.dtype) for output in exported.out_avals} == {"float32", "int32"}


def test_the_accelerators_choices_compute_the_same_function(monkeypatch):
    network = gt_jax.Network(gt_jax.model_config(**TINY), gt_jax.schema_of(GRAPHS))
    batch, variables = gt_jax.make_batch(network, GRAPHS), shaken(initial_variables(network, 0))

    def result(precision):
        model = network.clone(execution=Execution(precision))
        return jax.jit(jax.value_and_grad(lambda v: model.apply(v, batch)[:-1].mean()))(variables)

    exact = result("float32")
    monkeypatch.setattr(jax, "default_backend", lambda: "tpu")
    assert_trees_close(result("float32"), exact)
    mixed = result("auto")
    assert_trees_close(mixed, exact, atol=0.03)
    assert mixed[0] != exact[0]
