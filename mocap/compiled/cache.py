"""Where compiled kernels are kept: in the user's cache, a folder for each state of their sources.

Numba would keep them inside the package. pip leaves them there when it uninstalls, and that folder
then shadows an editable install. Numba also misses edits to any file but the kernel's own.
"""

import functools
import logging
import os
import pickle
import shutil
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core.caching import CompileResultCacheImpl, FunctionCache, IndexDataCacheFile

KEPT_FOLDERS = 8  # The most recently used: room for a few installs side by side, at some megabytes each.
_CHECKSUM_BYTES = 4  # CRC-32.


class _Locator:
    """Names a kernel's files by the content of its sources alone, so that equal installs share them."""

    def __init__(self, source: str) -> None:
        self._py_file = source

    @classmethod
    def from_function(cls, function: Callable[..., Any], source: str) -> "_Locator":
        return cls(source)

    def get_cache_path(self) -> str:
        return str(_folder())

    def ensure_cache_path(self) -> None:
        if not _folder().is_dir():
            _folder().mkdir(parents=True, exist_ok=True)
            _remove_old_folders()

    def get_source_stamp(self) -> str:
        return _checksum(Path(self._py_file))

    get_disambiguator = get_source_stamp


class _Storage(CompileResultCacheImpl):
    _locator_classes = (_Locator,)


class _CheckedFiles(IndexDataCacheFile):
    """Numba's files, each with a checksum. A damaged one counts as absent, so it is compiled and written again.

    Catching errors would not do: damaged machine code unpickles, and then crashes or computes something else.
    """

    def _load_index(self) -> dict[Any, str]:
        return self._load_data(self._index_name) or {}

    def _save_index(self, overloads: dict[Any, str]) -> None:
        self._save_data(self._index_name, overloads)

    def _load_data(self, name: str) -> Any:
        with suppress(FileNotFoundError):
            stored = Path(self._data_path(name)).read_bytes()
            if (data := stored[_CHECKSUM_BYTES:]) and stored == _with_checksum(data):
                return pickle.loads(data)
        return None

    def _dump(self, value: Any) -> bytes:
        return _with_checksum(super()._dump(value))

    def load(self, key: Any) -> Any:
        """An index that was begun anew may name the file of another signature."""
        stored = super().load(key)
        return stored[1] if stored and stored[0] == key else None

    def save(self, key: Any, data: Any) -> None:
        super().save(key, (key, data))


def _with_checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(_CHECKSUM_BYTES) + data


class KernelCache(FunctionCache):
    _impl_class = _Storage

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _CheckedFiles(self._cache_path, self._impl.filename_base, None)  # Its name has the stamp.

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Loads machine code without first readying the compiler.

        That imports every implementation Numba has, SciPy's BLAS included, and takes as long as
        triangulating minutes of video. Kernels that allocate nothing need none of it to run.
        """
        with suppress(OSError):
            return super().load_overload(signature, _Unrefreshed(context))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            super().save_overload(signature, compiled)
        except OSError as error:
            _warn_unsaved(error.strerror)


class _Unrefreshed:
    def __init__(self, context: Any) -> None:
        self._context = context

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def refresh(self) -> None:
        pass


def _root() -> Path:
    if numba.config.CACHE_DIR:
        return Path(numba.config.CACHE_DIR, "mocap").absolute()
    try:
        return platformdirs.user_cache_path("mocap")
    except RuntimeError:  # A user without a home, as in some containers. Saving fails, and says the remedy.
        return Path(os.devnull)


@functools.cache
def _folder() -> Path:
    package = Path(__file__).parents[1]
    sources = [package / "model/lens.py", *package.glob("compiled/*.py"), *package.glob("triangulate/**/*.py")]
    folder = _root() / "kernels" / f"numba{numba.__version__}_{_checksum(*sorted(sources))}"
    with suppress(OSError):
        os.utime(folder)  # Marks it as used.
    return folder


@functools.cache
def _checksum(*sources: Path) -> str:
    return f"{zlib.crc32(b''.join(path.read_bytes() for path in sources)):08x}"


def _remove_old_folders() -> None:
    with suppress(OSError):  # Another process may be removing them too.
        for folder in sorted(_folder().parent.glob("numba*_*"), key=os.path.getmtime)[:-KEPT_FOLDERS]:
            shutil.rmtree(folder, ignore_errors=True)


@functools.cache  # Once, not for every kernel.
def _warn_unsaved(reason: str | None) -> None:
    logging.getLogger("mocap").warning(
        "Kernels cannot be written to %s (%s), so every run compiles anew. Set NUMBA_CACHE_DIR to a writable folder.",
        _folder().parent,
        reason,
    )
