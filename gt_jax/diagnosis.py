"""Checks this machine: its devices, each attention back end, and a short training run."""

import functools
import importlib.metadata
import platform
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import jax
import numpy as np

from gt_jax import __version__
from gt_jax.config import build_config, read_plain
from gt_jax.console import silenced
from gt_jax.data.load import load_dataset
from gt_jax.inference.initial import initial_variables
from gt_jax.layers import kernels
from gt_jax.parallel import setup
from gt_jax.preparation import make_trainer, resolve
from gt_jax.training.step import State, Totals

_PACKAGES = ("jax", "jaxlib", "flax", "optax", "jraph", "numpy", "rdkit")
_BLOCKWISE_TOLERANCE = 1e-4


def doctor(show: Callable[[str], None] = print) -> bool:
    """Shows a line for each finding, and returns whether none of them is a warning."""
    setup()
    healthy = True
    for check in (_versions, _devices, _back_ends, _training):
        try:
            for line in check():
                show(line)
                healthy &= not line.startswith("WARNING")
        except RuntimeError as error:  # What JAX raises for a broken driver or a full device.
            show(f"WARNING: {error}")
            healthy = False
    return healthy


def _versions() -> Iterator[str]:
    def version(package: str) -> str:
        try:
            return importlib.metadata.version(package)
        except importlib.metadata.PackageNotFoundError:
            return "not installed"

    system = f"{platform.system()} {platform.machine()}"
    yield f"gt_jax {__version__}, Python {platform.python_version()}, {system}"
    yield ", ".join(f"{package} {version(package)}" for package in _PACKAGES)


def _devices() -> Iterator[str]:
    first = jax.local_devices()[0]
    limit = (first.memory_stats() or {}).get("bytes_limit")
    memory = f", {limit / 2**30:.0f} GiB each" if limit else ""
    yield f"Devices: {jax.device_count()} x {first.device_kind}{memory}"
    if jax.default_backend() == "cpu" and (gpu := _nvidia_gpu()):
        yield (
            f"WARNING: this machine has {gpu}, but JAX does not see it. Install gt_jax's `cuda` "
            "extra, and check JAX_PLATFORMS, CUDA_VISIBLE_DEVICES and the driver."
        )


def _nvidia_gpu() -> str | None:
    if tool := shutil.which("nvidia-smi"):
        listing = subprocess.run([tool, "-L"], capture_output=True, text=True, check=False).stdout
        if listing.startswith("GPU"):
            return listing.partition(" (UUID")[0].strip()
    return "an NVIDIA GPU" if Path("/dev/nvidia0").exists() else None


def _back_ends() -> Iterator[str]:
    def blockwise(*arrays: jax.Array) -> jax.Array:
        query, key, value, bias = arrays
        return kernels.blockwise(query, key, value, lambda rows: bias[:, :, rows], 0, None)

    gap = kernels.disagreement(blockwise, slots=601)
    verdict = "" if gap < _BLOCKWISE_TOLERANCE else "WARNING: "
    yield f"{verdict}Blockwise attention differs from plain by {gap:.0e} in values and gradients"
    problem = kernels.cudnn_problem()
    yield f"cuDNN attention is not used: {problem}" if problem else "cuDNN attention matches plain"


def _training() -> Iterator[str]:
    config = build_config(
        read_plain("quickstart"), overrides={"data.source": "long-range", "training.epochs": 1}
    )
    with silenced():
        config, dataset, spec = resolve(config, load_dataset(config.data))
        trainer = make_trainer(config, dataset, spec)
    devices, steps = trainer.devices, list(trainer.plan(seed=0).steps(0))
    variables = initial_variables(spec.network(config.execution), 0)
    state = devices.replicate(State.initial(variables, 0))
    totals, seconds = devices.map(Totals.empty)(state), []
    run = functools.partial(trainer.feed.run, steps=steps, stop=False)
    for _ in range(2):
        started = time.perf_counter()
        state, totals, status = jax.block_until_ready(run(state, totals))
        seconds.append(time.perf_counter() - started)
    yield (
        f"A small Graphormer trains on {len(trainer.graphs) / seconds[1]:,.0f} graphs/s in "
        f"{np.dtype(config.execution.dtype).name}, "
        f"after {max(0, seconds[0] - seconds[1]):.0f} s of compiling"
    )
    if not devices.first(status)[0]:
        yield "WARNING: its loss is not finite. Try --set execution.precision=float32."
