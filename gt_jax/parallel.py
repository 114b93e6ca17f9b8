"""Devices and hosts. Every use of `pmap` is here."""

import contextlib
import os
import re
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import jax
import loky
import numpy as np
import psutil
from flax import serialization
from jax.experimental import multihost_utils
from jaxtyping import PyTree

from gt_jax.errors import InputError, TrainingError
from gt_jax.files import cache_folder

T = TypeVar("T")

_AXIS = "devices"
_SECONDS_OF_SILENCE = 30  # After these, a host counts as dead and JAX ends the others.
_LOST_HOST = re.compile(r"gloo|nccl|coordination service", re.IGNORECASE)
_GRAPHS_A_DEVICE = 4  # With fewer, a CPU device costs more than it saves.
_BYTES_A_PARAMETER = 24  # Weights, gradients, two moments and working copies.


def setup(
    devices: int | None = None,
    *,
    distributed: bool = False,
    coordinator: str | None = None,
    hosts: int | None = None,
    host_index: int | None = None,
) -> None:
    """Gives JAX one CPU device a core, or `devices` of them, and a cache of compiled programs.

    Call it before any other use of JAX. The high-level functions call it themselves. Settings that
    you have made, and the devices of a JAX that has already started, are left alone.

    Args:
        distributed: Join the other hosts of a TPU pod or a Slurm job, which JAX detects.
        coordinator, hosts, host_index: Elsewhere, the first host's `address:port`, the number of
            hosts, and this one's number from 0.
    """
    if not jax.config.values["jax_compilation_cache_dir"]:
        jax.config.update("jax_compilation_cache_dir", str(cache_folder() / "compiled"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
    chosen = jax.config.values["jax_num_cpu_devices"] > 0
    if not chosen and "host_platform_device_count" not in os.environ.get("XLA_FLAGS", ""):
        with contextlib.suppress(RuntimeError):  # JAX has started.
            jax.config.update("jax_num_cpu_devices", devices or loky.cpu_count())
    if distributed or (coordinator, hosts, host_index) != (None, None, None):
        try:
            jax.distributed.initialize(
                coordinator, hosts, host_index, heartbeat_timeout_seconds=_SECONDS_OF_SILENCE
            )
        except (ValueError, RuntimeError) as error:
            raise InputError(
                f"The hosts could not be joined: {error} Outside a TPU pod or a Slurm job, give "
                "every host --coordinator ADDRESS:PORT, --hosts N and its own --host-index."
            ) from error


def is_first_host() -> bool:
    """The first host alone reads and writes the run folder."""
    return jax.process_index() == 0


def from_first_host(produce: Callable[[], T]) -> T:
    """Calls `produce` on the first host, and gives every host its result or its `InputError`.

    The result is made of dicts, lists, scalars and NumPy arrays.
    """
    if jax.process_count() == 1:
        return produce()
    message = b""
    if is_first_host():
        try:
            message = serialization.msgpack_serialize({"result": {"value": produce()}})
        except InputError as error:
            message = serialization.msgpack_serialize({"error": str(error)})
    length = multihost_utils.broadcast_one_to_all(np.array(divmod(len(message), 2**30), np.int32))
    size = int(length[0]) * 2**30 + int(length[1])
    words = np.frombuffer(message.ljust(size + -size % 4, b"\0"), np.int32)
    received = np.asarray(multihost_utils.broadcast_one_to_all(words)).tobytes()[:size]
    outcome: Any = serialization.msgpack_restore(received)
    if "error" in outcome:
        raise InputError(outcome["error"])
    return outcome["result"]["value"]


@contextlib.contextmanager
def noticing_lost_hosts() -> Iterator[None]:
    """Turns the error of an exchange that another host never finished into advice."""
    try:
        yield
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        if jax.process_count() == 1 or not _LOST_HOST.search(str(error)):
            raise
        raise TrainingError(
            f"Another host has stopped answering ({str(error).partition(chr(10))[0]}). The last "
            "checkpoint is kept. Start all the hosts again with --resume."
        ) from error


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
        if jax.process_count() > 1 and self.count < len(available):
            raise InputError("A run on several hosts uses all their devices. Leave out --devices.")

    @staticmethod
    def suited(graphs: int, parameters: int) -> int:
        """How many devices to use for `graphs` at a time. CPU devices share one memory."""
        if jax.process_count() > 1:
            return jax.device_count()
        if on_accelerator():
            return min(jax.device_count(), graphs)
        room = psutil.virtual_memory().total // (2 * _BYTES_A_PARAMETER * parameters)
        return max(1, min(jax.device_count(), graphs // _GRAPHS_A_DEVICE, room))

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
