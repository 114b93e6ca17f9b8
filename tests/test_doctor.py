import jax
import pytest

import gt_jax
from gt_jax import diagnosis


def test_doctor_checks_and_times_and_warns_of_a_gpu_that_jax_cannot_see(tmp_path, monkeypatch):
    if jax.default_backend() != "cpu":
        pytest.skip("JAX sees an accelerator here")
    tool = tmp_path / "nvidia-smi"
    tool.write_text("#!/bin/sh\necho 'GPU 0: Make-believe (UUID: GPU-0)'\n")
    tool.chmod(0o755)
    monkeypatch.setattr(diagnosis.shutil, "which", lambda name: str(tool))
    lines = []
    assert not gt_jax.doctor(lines.append)
    (warning,) = (line for line in lines if line.startswith("WARNING"))
    assert "GPU 0: Make-believe, but JAX does not see it" in warning
    assert any(line.startswith("Blockwise attention differs from plain by") for line in lines)
    assert "graphs/s in float32" in lines[-1]
