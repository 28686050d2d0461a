"""The three ways a function is compiled, and the cache of the results."""

import functools
import logging
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels work in arrays that Python hands them and allocate nothing. Without Numba's reference
# counting they compile and run faster.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def inline(function: Function) -> Function:
    """A few lines of arithmetic that kernels inline. It stays a plain function for Python callers."""
    return register_jitable(forceinline=True, **_OPTIONS)(function)


def routine(function: Function) -> Function:
    """A step that only compiled code calls."""
    return numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function)


def kernel(function: Function) -> Function:
    """Compiled code that Python calls. It releases the GIL and is cached on disk."""
    # Numba's cache sees edits to the kernel's own file only, and files it under this name.
    function.__qualname__ += f"_{_checksum_of_sources():08x}"
    dispatcher = numba.njit(cache=True, nogil=True, **_OPTIONS)(function)
    dispatcher._cache = _QuickCache(function)
    return dispatcher


class _QuickCache(FunctionCache):
    """Loads machine code without first readying the compiler.

    That imports every implementation Numba has, SciPy's BLAS included, and takes as long as
    triangulating minutes of video. Kernels that allocate nothing need none of it to run.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        return super().load_overload(signature, _Unrefreshed(context))


class _Unrefreshed:
    def __init__(self, context: Any) -> None:
        self._context = context

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def refresh(self) -> None:
        pass


@functools.cache
def _checksum_of_sources() -> int:
    package = Path(__file__).parents[1]
    sources = [package / "lens.py", *package.glob("compiled/*.py"), *package.glob("triangulate/**/*.py")]
    return zlib.crc32(b"".join(path.read_bytes() for path in sorted(sources)))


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
