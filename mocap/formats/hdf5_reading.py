"""Reading HDF5 files, in which anything may be absent, or of another shape or type."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py

from mocap.errors import InputError

NUMBERS = "biuf"  # NumPy's kinds of values.
TEXT = "SO"
_MOST_COMPRESSION = 10_000  # Deflate reaches 1,032 to 1. The rest is for chunks that were never written.


@contextmanager
def open_hdf5(path: Path, remedy: str, **options: Any) -> Iterator[h5py.File]:
    """h5py reports damage as any of several built-in errors, and only when the damaged part is used."""
    path.stat()  # h5py's own words for a missing file are obscure.
    try:
        with h5py.File(path, "r", **options) as file:
            yield file
    except InputError:
        raise
    except (KeyError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"is damaged ({error}). {remedy}") from None


def checked_dataset(file: h5py.File, name: str, kinds: str, *shape: int | None) -> h5py.Dataset:
    """For use inside `open_hdf5`. An axis that is None may have any length."""
    found = file.get(name)
    if not isinstance(found, h5py.Dataset) or found.shape is None:
        raise ValueError(f"it has no dataset {name}")
    if len(found.shape) != len(shape) or any(b not in (a, None) for a, b in zip(found.shape, shape, strict=True)):
        wanted = ", ".join("any" if each is None else str(each) for each in shape)
        raise ValueError(f"{name} has the shape {found.shape}, not ({wanted})")
    if found.dtype.kind not in kinds:
        raise ValueError(f"{name} holds values of the type {found.dtype}")
    if found.nbytes > _MOST_COMPRESSION * file.id.get_filesize():
        raise ValueError(f"{name} has the shape {found.shape}, which the file is too small for")
    return found
