"""Devices and hosts. Every use of `pmap` is here."""

import contextlib
import os
from collections.abc import Callable
from typing import Any

import jax
import loky
import numpy as np
from jaxtyping import PyTree

from gt_jax.errors import InputError
from gt_jax.files import cache_folder

_AXIS = "devices"


def setup(devices: int | None = None) -> None:
    """Gives JAX one CPU device a core, or `devices` of them, and a cache of compiled programs.

    Call it before any other use of JAX. The high-level functions call it themselves. Settings that
    you have made, and the devices of a JAX that has already started, are left alone.
    """
    if not jax.config.values["jax_compilation_cache_dir"]:
        jax.config.update("jax_compilation_cache_dir", str(cache_folder() / "compiled"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
    chosen = jax.config.values["jax_num_cpu_devices"] > 0
    if not chosen and "host_platform_device_count" not in os.environ.get("XLA_FLAGS", ""):
        with contextlib.suppress(RuntimeError):  # JAX has started.
            jax.config.update("jax_num_cpu_devices", devices or loky.cpu_count())


def on_accelerator() -> bool:
    return jax.default_backend() != "cpu"


def sum_across_devices(values: PyTree) -> PyTree:
    """Sums over the devices of the enclosing `Devices.map`. Outside one it changes nothing."""
    return jax.lax.psum(values, _AXIS) if _is_mapped() else values


def stack_across_devices(values: PyTree) -> PyTree:
    """Every device's values along a new first axis, which has length 1 outside `Devices.map`."""
    if _is_mapped():
        return jax.lax.all_gather(values, _AXIS)
    return jax.tree.map(lambda value: value[None], values)


def device_index() -> jax.Array | int:
    return jax.lax.axis_index(_AXIS) if _is_mapped() else 0


def _is_mapped() -> bool:
    try:
        jax.lax.axis_size(_AXIS)
    except NameError:
        return False
    return True


class Devices:
    """The devices that share each batch: `count` of them, or all, over all hosts.

    Arrays that go in and out of a mapped function have a first axis over this host's devices.
    """

    def __init__(self, count: int | None = None) -> None:
        available = jax.devices()
        if count is not None and not 1 <= count <= len(available):
            raise InputError(
                f"{count} devices were asked for, but JAX has {len(available)} "
                f"({available[0].device_kind}). Lower --devices or, for more CPU devices, call "
                f"gt_jax.setup({count}) before anything else uses JAX."
            )
        self._all = available[:count]
        self.count = len(self._all)
        here = jax.process_index()
        self.local = [i for i, device in enumerate(self._all) if device.process_index == here]
        self.spans_hosts = len(self.local) < self.count
        self._place = self.map(lambda tree: tree)

    def __str__(self) -> str:
        return f"{self.count} x {self._all[0].device_kind}"

    def map(self, function: Callable[..., Any], donate: tuple[int, ...] = ()) -> Any:
        """`function`, compiled to run on every device at once."""
        return jax.pmap(function, _AXIS, devices=self._all, donate_argnums=donate)

    def replicate(self, tree: PyTree) -> PyTree:
        """A copy of `tree` on each device."""
        copies = len(self.local)
        return self._place(jax.tree.map(lambda x: np.broadcast_to(x, (copies, *np.shape(x))), tree))

    @staticmethod
    def first(tree: PyTree) -> PyTree:
        """The first device's values, copied to NumPy. It waits until they have been computed."""

        def fetch(array: jax.Array) -> np.ndarray:
            return np.array(array.addressable_shards[0].data).reshape(array.shape[1:])

        return jax.tree.map(fetch, tree)
