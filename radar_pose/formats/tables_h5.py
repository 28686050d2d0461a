"""HDF5 files whose datasets have a row for each frame, written as the frames come."""

from collections.abc import Mapping

import h5py
import numpy as np

_CHUNK_BYTES = 1 << 18
_MOST_CHUNK_ROWS = 256


def append_rows(file: h5py.File, columns: dict[str, h5py.Dataset], rows: Mapping[str, np.ndarray]) -> None:
    """`columns` starts empty and keeps the datasets open between calls."""
    for name, values in rows.items():
        if name not in columns:
            row, count = values.shape[1:], min(max(_CHUNK_BYTES // max(values[:1].nbytes, 1), 1), _MOST_CHUNK_ROWS)
            columns[name] = file.create_dataset(
                name, (0, *row), values.dtype, maxshape=(None, *row), chunks=(count, *row)
            )
        first = len(columns[name])
        columns[name].resize(first + len(values), axis=0)
        columns[name][first:] = values
