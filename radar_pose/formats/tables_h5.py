"""HDF5 files whose datasets have a row for each frame, written as the frames come."""

from collections.abc import Mapping

import h5py
import numpy as np

from mocap.formats.hdf5_writing import NewH5File

_CHUNK_BYTES = 1 << 19  # Half of HDF5's default chunk cache.
_MOST_CHUNK_ROWS = 256


class _Column:
    """Writes whole chunks, past HDF5's cache and selections, which would take longer than the disk."""

    def __init__(self, file: h5py.File, name: str, like: np.ndarray) -> None:
        row, count = like.shape[1:], min(max(_CHUNK_BYTES // max(like[:1].nbytes, 1), 1), _MOST_CHUNK_ROWS)
        self._chunk, self.rows = np.zeros((count, *row), like.dtype), 0
        self._id = file.create_dataset(name, (0, *row), like.dtype, maxshape=(None, *row), chunks=(count, *row)).id

    def append(self, values: np.ndarray) -> None:
        while len(values):
            free = self._chunk[self.rows % len(self._chunk) :][: len(values)]
            free[:], values, self.rows = values[: len(free)], values[len(free) :], self.rows + len(free)
            if not self.rows % len(self._chunk):
                self.flush()

    def flush(self) -> None:
        count, *row = self._chunk.shape
        self._id.set_extent((self.rows, *row))
        self._id.write_direct_chunk(((self.rows - 1) // count * count, *(0 for _ in row)), self._chunk.data.cast("B"))


class Rows:
    """The file holds all that was appended only after `flush`."""

    def __init__(self, file: NewH5File) -> None:
        self._file, self._columns = file, dict[str, _Column]()

    def __len__(self) -> int:
        return next((column.rows for column in self._columns.values()), 0)

    def append(self, rows: Mapping[str, np.ndarray]) -> None:
        for name, values in rows.items():
            if name not in self._columns:
                self._columns[name] = _Column(self._file, name, values)
            self._columns[name].append(values)
        self._file.check_written()

    def flush(self) -> None:
        for column in self._columns.values():
            column.flush()
