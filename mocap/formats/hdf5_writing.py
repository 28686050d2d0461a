"""Creating HDF5 files so that a full disk is an ordinary error.

The library cannot recover from a write that fails while it closes a dataset or a file, and crashes (h5py issue 914).
So it writes through a file object that keeps the failure from it.
"""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py


class _ErrorKeepingFile(io.FileIO):
    """Keeps the first error, and drops what is written after it."""

    error: OSError | None = None

    def write(self, data: Any) -> int:
        rest = whole = memoryview(data).cast("B")
        try:
            while rest and not self.error:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.error = error
        return len(whole)

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.error = self.error or error
            return 0


class NewH5File(h5py.File):
    def __init__(self, disk: _ErrorKeepingFile) -> None:
        super().__init__(disk, "w")
        self._disk = disk

    def check_written(self) -> None:
        """Call it after each block of rows, so that long work stops when the disk is full."""
        if self._disk.error:
            raise self._disk.error


@contextmanager
def creating_h5(path: Path) -> Iterator[NewH5File]:
    """Raises OSError if any of the file could not be written."""
    with _ErrorKeepingFile(path, "w+") as disk:
        file = NewH5File(disk)
        try:
            with file:
                yield file
        finally:
            file.check_written()
