"""Facts about the machine and the process, for the figures that benchmarks report."""

import os
import platform
import re
import resource
import sys
from pathlib import Path


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def describe_machine() -> str:
    info = Path("/proc/cpuinfo")
    found = info.exists() and re.search(r"model name\s*: (.*)", info.read_text())
    cores = f"{core_count()} core" + "s" * (core_count() > 1)
    return f"{cores} of {found[1] if found else platform.processor()}"


def peak_memory_mb() -> float:
    """The largest resident size that this process has had."""
    status = Path("/proc/self/status")
    if status.exists():  # Linux's `ru_maxrss` would include the parent's.
        return int(re.findall(r"VmHWM:\s*(\d+)", status.read_text())[0]) / 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
