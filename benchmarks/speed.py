"""Times gt_jax beside PyTorch on the same graphs, model size, batches, dropout and precision.

    GT_JAX_DATA=… python benchmarks/speed.py [--data ogbg-molhiv] [--model gps] [--json FILE]

It needs the `bench` extra and an idle machine, and uses a GPU where both libraries see one. Each
library lives in a process of its own, so that its peak memory can be told apart, and the two take
turns. Graphormer is set beside the one in `transformers`; other models beside twins built from
`torch.nn` and PyTorch Geometric, for the training step alone.
"""

import argparse
import importlib
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from machine import describe_machine

BATCH_SIZE = 64
MODELS = ("graphormer", "graphtrans", "lap-transformer", "gps", "gin")
SAMPLED_BATCHES = {"zinc-12k": None, "ogbg-molhiv": 16}

_side: Any = None


def _start(name: str, *arguments: Any) -> None:
    global _side
    module, cls = name.split(".")
    _side = getattr(importlib.import_module(module), cls)(*arguments)


def _call(method: str, *arguments: Any) -> Any:
    return getattr(_side, method)(*arguments)


class Remote:
    """An object in another process, whose methods are called one at a time."""

    def __init__(self, name: str, *arguments: Any) -> None:
        self.pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        self.pool.submit(_start, name, *arguments).result()

    def __getattr__(self, method: str) -> Any:
        return lambda *arguments: self.pool.submit(_call, method, *arguments).result()


def take_turns(sides: dict[str, Remote], method: str, rounds: list[Any]) -> dict[str, list[float]]:
    """The seconds that each side reports for each round."""
    seconds: dict[str, list[float]] = {name: [] for name in sides}
    for argument in rounds:
        for name, side in sides.items():
            time.sleep(0.2)  # Lets the other side's threads stop spinning.
            seconds[name].append(getattr(side, method)(argument))
    return seconds


def time_to_first_step(data: str, cache: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, str(Path(__file__).with_name("first_step.py")), "train"]
        command += ["graphormer-zinc-v2", "--data", data, "--out", f"{folder}/run"]
        started = time.perf_counter()
        subprocess.run(
            command, env=os.environ | {"GT_JAX_CACHE": cache}, check=True, capture_output=True
        )
        return time.perf_counter() - started


def measure(data: str, model: str, rounds: int, epoch_batches: int | None) -> dict[str, Any]:
    whole = model == "graphormer"
    ours = Remote("jax_side.JaxSide", data, model, BATCH_SIZE)
    work = ours.workload(epoch_batches if whole else 4 * rounds)
    theirs = Remote("torch_side.GraphormerSide" if whole else "torch_twins.TwinSide", work)
    sides = {"gt_jax": ours, "pytorch": theirs}
    results: dict[str, dict[str, Any]] = {name: side.describe() for name, side in sides.items()}

    def record(
        key: str, method: str, arguments: list[Any], reduce: Any = statistics.median
    ) -> None:
        for name, seconds in take_turns(sides, method, arguments).items():
            results[name][key] = reduce(seconds)

    if whole:
        record("encoding", "encode", [None])
    results["gt_jax"]["compile"] = ours.warm_up()
    theirs.warm_up()
    count = len(work["batches"])
    record(
        "train_step", "train_step", [[(4 * r + i) % count for i in range(4)] for r in range(rounds)]
    )
    if whole:
        quarters = [range(count)[q * count // 4 : (q + 1) * count // 4] for q in range(4)]
        scale = work["batches_in_an_epoch"] / count
        record("epoch", "train_with_batching", quarters, lambda seconds: sum(seconds) * scale)
        record("inference", "infer", [None] * 3)
    for name, side in sides.items():
        results[name]["peak_memory_mb"] = side.peak_memory()
        side.pool.shutdown()
    timed = ("train_step", "epoch", "inference", "encoding") if whole else ("train_step",)
    return {
        "data": data,
        "model": model,
        "batch_size": BATCH_SIZE,
        "batches_timed": count,
        "machine": describe_machine(),
        **results,
        "speedup": {key: results["pytorch"][key] / results["gt_jax"][key] for key in timed},
    }


def show(result: dict[str, Any]) -> None:
    ours, theirs = result["gt_jax"], result["pytorch"]
    print(f"{result['model']} on {result['data']}, batch {BATCH_SIZE}, {result['machine']}")
    print(f"{'':30}{'gt_jax':>12}{'PyTorch':>12}{'speed-up':>10}")
    for key in ("device", "parameters"):
        print(f"{key:30}{ours[key]:>12}{theirs[key]:>12}")
    units = {
        "train_step": "ms a batch",
        "epoch": "s",
        "inference": "ms a graph",
        "encoding": "ms a graph",
    }
    for key, speedup in result["speedup"].items():
        scale, title = 1000 if units[key].startswith("ms") else 1, f"{key}, {units[key]}"
        print(f"{title:30}{ours[key] * scale:12.4g}{theirs[key] * scale:12.4g}{speedup:9.2f}x")
    print(f"{'peak memory, MB':30}{ours['peak_memory_mb']:12.0f}{theirs['peak_memory_mb']:12.0f}")
    for key in ("compile", "cold_start", "warm_start"):
        if key in ours:
            print(f"{key + ', s':30}{ours[key]:12.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", default="zinc-12k", help="a data set's name, or an OGB folder")
    parser.add_argument("--model", default="graphormer", choices=MODELS)
    parser.add_argument("--rounds", type=int, default=5, help="turns of four training steps each")
    parser.add_argument("--epoch-batches", type=int, help="time a random sample of an epoch")
    parser.add_argument(
        "--json", type=Path, metavar="FILE", help="write the measurements, in seconds"
    )
    arguments = parser.parse_args()
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # The two sides share a GPU.
    sample = arguments.epoch_batches or SAMPLED_BATCHES.get(arguments.data)
    with tempfile.TemporaryDirectory() as cache:
        os.environ["JAX_COMPILATION_CACHE_DIR"] = f"{cache}/steps"  # Empty, so compiling is timed.
        result = measure(arguments.data, arguments.model, arguments.rounds, sample)
        del os.environ["JAX_COMPILATION_CACHE_DIR"]
        if arguments.model == "graphormer":
            for key in ("cold_start", "warm_start"):
                result["gt_jax"][key] = time_to_first_step(arguments.data, cache)
    show(result)
    if arguments.json:
        from gt_jax.files import write_json

        write_json(arguments.json, result)


if __name__ == "__main__":
    main()
