"""ITOP: ITOP_<view>_<part>_depth_map.h5 with frames in metres, and _labels.h5 with joints whose y is up."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path

import h5py
import numpy as np

from mocap.depth.footage import PERIOD_S, DepthFootage, Labels
from mocap.depth.pinhole import Pinhole
from mocap.errors import InputError
from mocap.formats.hdf5_reading import NUMBERS, TEXT, checked_dataset, open_hdf5
from mocap.util.files import as_text, reading

_DEPTH = "_depth_map.h5"
_LABELS = "_labels.h5"
_MOST_FRAMES = 1_000_000  # A guard against damaged files.


def is_itop(path: Path) -> bool:
    return path.name.lower().endswith(_DEPTH)


def open_itop(path: Path, unit_m: float | None) -> list[DepthFootage]:
    """One for each person. The scene is the file's part, train or test, and frames are numbered by their rows."""
    stem, lens = path.name[: -len(_DEPTH)], Pinhole().lens
    named = (each for each in path.parent.iterdir() if each.name.lower() == stem.lower() + _LABELS)
    labels = next(named, path.with_name(stem + _LABELS))
    with _opened(path) as file:
        count = len(_table(file, "data", None, 240, 320))
    subjects = [""] * count
    if labels.is_file():
        with _opened(labels) as file:
            subjects = [each.partition("_")[0] for each in _table(file, "id", count)[:].astype(bytes).astype(str)]
    footage, scene = [], as_text(stem.rpartition("_")[2].lower())
    for subject, own in groupby(range(count), subjects.__getitem__):
        rows = np.array(list(own))
        read, labelled = partial(_frames, path, rows[0]), partial(_labels, labels, rows, count)
        whole = DepthFootage(path, scene, subject, lens, rows, rows * PERIOD_S, read, unit_m or 1.0, labelled)
        footage.append(replace(whole, label_files=(labels,)))
    return footage


def _frames(path: Path, first: int, indices: np.ndarray) -> Iterator[np.ndarray]:
    with _opened(path) as file:
        data = file["data"]
        yield from (data[first + index] for index in indices)


def _labels(path: Path, rows: np.ndarray, count: int) -> Labels:
    own = slice(rows[0], rows[-1] + 1)
    with _opened(path) as file:
        valid = np.flatnonzero(_table(file, "is_valid", count)[own])
        return Labels(valid, _table(file, "real_world_coordinates", count, 15, 3)[own][valid] * np.array([1.0, -1, 1]))


@contextmanager
def _opened(path: Path) -> Iterator[h5py.File]:
    # A compressed chunk may span many frames.
    with reading(path), open_hdf5(path, "Copy it again.", rdcc_nbytes=256 << 20) as file:
        yield file


def _table(file: h5py.File, name: str, count: int | None, *sides: int) -> h5py.Dataset:
    table = file.get(name)
    shape = table.shape if isinstance(table, h5py.Dataset) else ()
    if not shape or shape != (count or shape[0], *sides) or not 0 < shape[0] <= _MOST_FRAMES:
        wanted = " x ".join(map(str, (count or f"1 to {_MOST_FRAMES:,} frames", *sides)))
        raise InputError(f"has no table {name!r} of {wanted}. Give ITOP's depth map, with its own labels beside it.")
    return checked_dataset(file, name, TEXT + NUMBERS if name == "id" else NUMBERS, *shape)
