"""The three ways a function is compiled."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar

import numba
from numba.core import event
from numba.extending import register_jitable

from mocap.compiled.cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels work in arrays that Python hands them and allocate nothing. Without Numba's reference
# counting they compile and run faster.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
INLINE = {"forceinline": True, **_OPTIONS}


def inline(function: Function) -> Function:
    """A few lines of arithmetic that kernels inline. It stays a plain function for Python callers."""
    return register_jitable(**INLINE)(function)


def routine(function: Function) -> Function:
    """A step that only compiled code calls."""
    return numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function)


def kernel(function: Function) -> Function:
    """Compiled code that Python calls. It releases the GIL and is cached on disk."""
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    dispatcher._cache = KernelCache(function)  # In place of cache=True, which writes into the package.
    return dispatcher


class _CompileNotice(event.Listener):
    """Explains the pause of a first run."""

    told = False

    def on_start(self, started: event.Event) -> None:
        if not self.told and started.data["dispatcher"].py_func.__module__.startswith(("mocap.", "radar_pose.")):
            self.told = True
            logging.getLogger("mocap").warning("Compiling for this processor. Only the first run does this.")

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())
