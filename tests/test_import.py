import subprocess
import sys


def test_importing_the_package_loads_nothing_heavy():
    heavy = "{'jax', 'matplotlib', 'rdkit', 'torch'} & set(sys.modules)"
    command = [sys.executable, "-c", f"import sys, gt_jax; print(sorted({heavy}))"]
    assert subprocess.check_output(command, text=True).strip() == "[]"
