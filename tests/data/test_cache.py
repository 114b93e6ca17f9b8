import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from gt_jax.data.cache import cached_arrays
from gt_jax.files import cache_folder


def counting(calls):
    def compute(done, _):
        for chunk in range(done, 4):
            calls.append(chunk)
            time.sleep(0.02)
            yield {"values": np.arange(3) + 3 * chunk}

    return compute


def test_runs_that_share_a_cache_build_an_entry_once():
    calls = []
    with ThreadPoolExecutor(3) as pool:
        results = list(
            pool.map(lambda _: cached_arrays("test", "shared", counting(calls)), range(3))
        )
    assert calls == [0, 1, 2, 3]
    assert [result["values"].tolist() for result in results] == [list(range(12))] * 3


def test_an_entry_that_was_cut_short_is_built_again():
    cached_arrays("test", "cut", counting([]))
    next(cache_folder().glob("test/*cut/0.bin")).write_bytes(b"\1" * 5)
    assert cached_arrays("test", "cut", counting([]))["values"].tolist() == list(range(12))
