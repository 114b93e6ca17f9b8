"""Compiles a function two to three times faster, for tests that run it on a single shape."""

import functools

import jax

_OLDER_EMITTERS = {"xla_cpu_use_fusion_emitters": False}


@functools.cache
def _options():
    try:
        jax.jit(lambda: 0).lower().compile(_OLDER_EMITTERS)
    except jax.errors.JaxRuntimeError:  # This XLA no longer has the option.
        return None
    return _OLDER_EMITTERS


def quick(function):
    """Takes the result of `jit` or `pmap`. Later calls must have the shapes of the first."""
    compiled = []

    def call(*arguments):
        if not compiled:
            compiled.append(function.lower(*arguments).compile(_options()))
        return compiled[0](*arguments)

    return call
