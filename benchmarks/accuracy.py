"""Trains the rows of the accuracy table in docs/results.md, and writes that table.

    GT_JAX_DATA=… python benchmarks/accuracy.py [ROW]... [--out FOLDER]

Each run is one `gt-jax train` command. Stop it at any time; the same command goes on from there.
The rows of the default recipe read the SMILES of `GT_JAX_DATA/ogb/ogbg_mol*/mapping`.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

from machine import describe_machine

from gt_jax.files import write_json, write_text
from gt_jax.tasks.metrics import TITLES, lower_is_better


class Row(NamedTuple):
    """`{data}` and `{seed}` in `arguments` stand for `GT_JAX_DATA` and the run's seed."""

    arguments: tuple[str, ...]
    metric: str
    seeds: int
    target: float
    reference: str


def smiles_of(name: str) -> tuple[str, ...]:
    return ("--data", f"{{data}}/ogb/ogbg_mol{name}/mapping/mol.csv.gz", "--split", "official")


ROWS = {
    "esol": Row(smiles_of("esol"), "rmse", 3, 0.80, "Chemprop 0.826, forest 0.975"),
    "freesolv": Row(smiles_of("freesolv"), "rmse", 3, 2.1, "Chemprop 2.42, forest 2.53"),
    "bbbp": Row(smiles_of("bbbp"), "roc_auc", 3, 0.72, "Chemprop 0.631, forest 0.716"),
    "bace": Row(smiles_of("bace"), "roc_auc", 3, 0.81, "Chemprop 0.713, forest 0.803"),
    "nci1": Row(
        ("graphtrans-nci1-small", "--set", "data.split_seed={seed}"),
        *("accuracy", 3, 0.794, "published 0.813 ± 0.019"),
    ),
    "zinc-gps": Row(("gps-zinc-hour",), "mae", 1, 0.13, "published 0.070 after 2,000 epochs"),
    "zinc-graphormer": Row(
        ("graphormer-zinc-hour",), "mae", 1, 0.25, "published 0.122 after 10,000 epochs"
    ),
    "molhiv-gps": Row(("gps-molhiv-hour",), "roc_auc", 1, 0.77, "GIN 0.756, GPS 0.788"),
    "molhiv-default": Row(smiles_of("hiv"), "roc_auc", 1, 0.77, "the same"),
}


def train(row: Row, seed: int, run: Path) -> None:
    """Adds the time of this attempt, from the command's start to its end, to `SEED.json`."""
    arguments = [
        part.format(data=os.environ.get("GT_JAX_DATA"), seed=seed) for part in row.arguments
    ]
    arguments += ["--seed", str(seed), "--out", str(run), "--resume", "--set", "report=false"]
    timing, started = run.with_suffix(".json"), time.monotonic()
    before = read_json(timing)["seconds"] if timing.is_file() else 0
    try:
        subprocess.run([sys.executable, "-m", "gt_jax", "train", *arguments], check=True)
    finally:
        seconds = before + time.monotonic() - started
        write_json(timing, {"seconds": seconds, "machine": describe_machine()})


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def is_done(run: Path) -> bool:
    return (run / "metrics.json").is_file() and run.with_suffix(".json").is_file()


def summarise(row: Row, runs: list[Path]) -> dict[str, Any]:
    metrics = [read_json(run / "metrics.json") for run in runs]
    timings = [read_json(run.with_suffix(".json")) for run in runs]
    scores = {split: [each[split][row.metric] for each in metrics] for split in ("valid", "test")}
    excess = statistics.mean(scores["test"]) - row.target
    return {
        **row._asdict(),
        **scores,
        "met": excess <= 0 if lower_is_better(row.metric) else excess >= 0,
        "seconds": [timing["seconds"] for timing in timings],
        "machines": sorted({timing["machine"] for timing in timings}),
    }


def as_table(results: dict[str, dict[str, Any]]) -> str:
    def spread(values: list[float]) -> str:
        deviation = f" ± {statistics.stdev(values):.3f}" if len(values) > 1 else ""
        return f"{statistics.mean(values):.3f}{deviation}"

    header = ["Row", "Metric", "Seeds", "Valid", "Test", "Target", "Reference", "Longest run"]
    lines = [header, ["---"] * len(header)]
    for name, result in results.items():
        target = f"{result['target']:g}, " + ("met" if result["met"] else "**missed**")
        scores = spread(result["valid"]), spread(result["test"]), target, result["reference"]
        minutes = f"{max(result['seconds']) / 60:.1f} min"
        lines.append([name, TITLES[result["metric"]], str(result["seeds"]), *scores, minutes])
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"by default all: {', '.join(ROWS)}")
    parser.add_argument("--out", type=Path, default=Path("runs/accuracy"), metavar="FOLDER")
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(ROWS):
        parser.error(f"there is no row {unknown.pop()}; choose from {', '.join(ROWS)}")
    if not os.environ.get("GT_JAX_DATA"):
        parser.error("set GT_JAX_DATA to the folder of data sets")
    runs = {
        name: [arguments.out / name / f"seed_{seed}" for seed in range(row.seeds)]
        for name, row in ROWS.items()
    }
    for name in arguments.rows or ROWS:
        for seed, run in enumerate(runs[name]):
            if not is_done(run):
                train(ROWS[name], seed, run)
    done = [name for name in ROWS if all(map(is_done, runs[name]))]
    results = {name: summarise(ROWS[name], runs[name]) for name in done}
    write_json(arguments.out / "results.json", results)
    write_text(arguments.out / "results.md", as_table(results))
    print(as_table(results), end="")


if __name__ == "__main__":
    main()
