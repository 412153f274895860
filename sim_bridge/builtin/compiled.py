"""How the simulator's inner loops are compiled, and the records that they work on."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event

from vehicle.activity import under_way

_Function = TypeVar("_Function", bound=Callable[..., Any])
# Kernels allocate nothing, so they do without Numba's reference counting, which would keep loops from becoming SIMD.
_OPTIONS: dict[str, Any] = {"fastmath": True, "error_model": "numpy", "_nrt": False}
_INNER: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}


class _Compiling(event.Listener):
    _WORDS = "Compiling the simulator, for this and every later run"

    def on_start(self, _: event.Event) -> None:
        under_way.append(self._WORDS)

    def on_end(self, _: event.Event) -> None:
        under_way.remove(self._WORDS)


event.register("numba:compile", _Compiling())


def kernel(function: _Function) -> _Function:
    """Called from Python. It releases the GIL, so a learner's thread can run meanwhile."""
    return cast(_Function, numba.njit(cache=True, nogil=True, **_OPTIONS)(function))


def helper(function: _Function) -> _Function:
    """Called from a kernel, and inlined there, so that a loop round it can become SIMD.

    A call would also round differently on a first run, which takes the function's own code and not the cached kernel's.
    """
    return cast(_Function, numba.njit(forceinline=True, **_INNER, **_OPTIONS)(function))


def record(floats: str, integers: str = "") -> np.dtype:
    """A record type from field names separated by spaces."""
    return np.dtype([(name, "f8") for name in floats.split()] + [(name, "i8") for name in integers.split()])
