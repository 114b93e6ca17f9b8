import os
import sys
from pathlib import Path

import jax
import pytest

# The tests run tiny models a few times each, so compiling is most of their time. The environment
# carries these settings to the processes that they start.
os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = "1"
if jax.__version_info__ < (0, 11):  # Later versions no longer have the older, quicker emitters.
    os.environ["XLA_FLAGS"] = (
        os.environ.get("XLA_FLAGS", "") + " --xla_cpu_use_fusion_emitters=false"
    )
jax.config.update("jax_disable_most_optimizations", True)
jax.config.update("jax_num_cpu_devices", 4)
jax.config.update("jax_default_matmul_precision", "highest")

sys.modules["outdated"] = None  # With it, importing `ogb` would look online for a newer release.


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keeps the tests out of the user's cache folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GT_JAX_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def inputs():
    """The folder of small, awkward input files."""
    return Path(__file__).parent / "inputs"


@pytest.fixture(scope="session")
def real_data():
    """The folder of real data sets, which are not part of the repository."""
    if not os.environ.get("GT_JAX_DATA"):
        pytest.skip("set GT_JAX_DATA to the folder of real data sets")
    return Path(os.environ["GT_JAX_DATA"])
