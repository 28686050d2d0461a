"""MARS (An and Ogras, 2021): a radar's point clouds with a Kinect's joints, as in its repository's synced_data."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from mocap import InputError, Skeleton
from mocap.formats.hdf5_reading import NUMBERS, checked_dataset, open_hdf5
from mocap.formats.tables import open_table
from mocap.util.arrays import run_starts
from mocap.util.files import reading

BUILT_NAME = "mars.h5"
PERIOD_S = 0.1
PARTS = ("train", "validate", "test")

_POINTS = 64  # Kept of a frame.
_NEW_MOVEMENT = 20  # Frames skipped.
_RADAR_COLUMNS = ("frame", "x", "y", "z", "doppler", "intensity")
_MATLAB_COLUMNS = [0, 2, 3, 4, 5, 6]  # The same.
_LARGEST = 1e9  # Frame numbers and intensities stay far below.
_FARTHEST = 1e3  # In m or m/s.
_LIMB = ("shoulder", "elbow", "wrist"), ("hip", "knee", "ankle", "foot")
# The paper's 19 joints: our names, and the Kinect's.
KINECT_JOINTS = {
    "mid_hip": "spinebase",
    "spine": "spinemid",
    "upper_neck": "neck",
    "head": "head",
    **{f"{side}_{joint}": joint + side for limb in _LIMB for side in ("left", "right") for joint in limb},
    "neck": "spineshoulder",
}
_CHAINS = (
    ("mid_hip", "spine", "neck", "upper_neck", "head"),
    *(
        (root, *(f"{side}_{joint}" for joint in limb))
        for root, limb in zip(("neck", "mid_hip"), _LIMB, strict=True)
        for side in ("left", "right")
    ),
)
SKELETON = Skeleton("mars19", tuple(KINECT_JOINTS), tuple(bone for chain in _CHAINS for bone in pairwise(chain)))


@dataclass(frozen=True, eq=False)
class Movement:
    """One exercise within one of PARTS. `points` is (frame, point, 5), padded with NaN, with intensity in dB."""

    subject: str
    part: str
    frame: np.ndarray
    points: np.ndarray
    labels_m: np.ndarray


def find_subjects(folder: Path) -> list[Path]:
    """Given the repository, or any folder down to a subject's. Nothing if it is not MARS."""
    for within in ("synced_data/woutlier/*/", "woutlier/*/", "*/", ""):
        if found := sorted({path.parents[1] for path in folder.glob(f"{within}timesplit/kinect_data_*.csv")}):
            return found
    return []


def read_subject(folder: Path) -> Iterator[Movement]:
    for part in PARTS:
        kinect, radar = (folder / "timesplit" / f"{kind}_data_{part}.csv" for kind in ("kinect", "radar"))
        if not kinect.exists():
            continue
        labels_m = _columns(kinect, [f"{joint}_{axis}" for joint in KINECT_JOINTS.values() for axis in "xyz"])
        matlab = sorted(folder.glob("radar_data*.mat"), key=lambda path: (len(path.name), path.name))
        pieces = [_matlab_part(path, part) for path in matlab] if matlab and not radar.exists() else None
        table = np.concatenate(pieces) if pieces else _columns(radar, list(_RADAR_COLUMNS))
        firsts = run_starts(table[:, 0])
        if len(firsts) != len(labels_m):
            raise InputError(f"{kinect}: has {len(labels_m)} rows for {len(firsts)} radar frames. Copy both again.")
        if np.abs(table[:, 1:5]).max(initial=0) > _FARTHEST:
            raise InputError(f"{folder}: its {part} part has a point at over {_FARTHEST:g} m or m/s. Copy it again.")
        frame, points = table[firsts, 0].astype(np.int64), _by_frame(table, firsts)
        breaks = np.flatnonzero((np.diff(frame) > _NEW_MOVEMENT) | (np.diff(frame) < 0)) + 1
        if pieces:
            breaks = np.union1d(breaks, np.searchsorted(firsts, np.cumsum(list(map(len, pieces)))[:-1]))
        for rows in np.split(np.arange(len(frame)), breaks):
            yield Movement(
                folder.resolve().name, part, frame[rows], points[rows], labels_m[rows].reshape(len(rows), -1, 3)
            )


def _columns(path: Path, names: list[str]) -> np.ndarray:
    with reading(path), open_table(path, set(names).issubset, f"the columns {', '.join(names[:6])}") as table:
        places, parts = list(map(table.header.index, names)), []
        for block in table.blocks():
            parts.append(np.column_stack(list(map(block.numbers, places))))
            for place, values in zip(places, parts[-1].T, strict=True):
                block.require(np.abs(values) < _LARGEST, place, f"a number under {_LARGEST:g}")
        if not parts:
            raise InputError("has a header but no rows. Copy it again.")
        return np.concatenate(parts)


def _matlab_part(path: Path, part: str) -> np.ndarray:
    """Of a movement's frames, the first 60 % are for training, and the next 20 % for validating."""
    with reading(path), open_hdf5(path, "Copy it again.") as file:
        table = checked_dataset(file, "radar_data_cropped", NUMBERS, None, None)[()].T.astype(float)
        if not len(table) or table.shape[1] <= max(_MATLAB_COLUMNS):
            raise InputError(f"its radar_data_cropped has the shape {table.shape}. Copy it again.")
        table = table[:, _MATLAB_COLUMNS]
        if not (sound := (np.abs(table) < _LARGEST).all(1)).all():
            raise InputError(f"row {sound.argmin() + 1} of radar_data_cropped holds no point. Copy it again.")
    edges = np.append(run_starts(table[:, 0]), len(table))
    count = len(edges) - 1
    cuts = np.minimum(np.cumsum([0, math.ceil(0.6 * count), math.ceil(0.2 * count), count]), count)
    return table[slice(*edges[cuts[PARTS.index(part) :][:2]])]


def _by_frame(table: np.ndarray, firsts: np.ndarray) -> np.ndarray:
    row = np.repeat(np.arange(len(firsts)), np.diff(firsts, append=len(table)))
    rank, points = np.arange(len(table)) - firsts[row], np.full((len(firsts), _POINTS, 5), np.nan)
    values = np.column_stack([table[:, 1:5], 10 * np.log10(table[:, 5].clip(1))])
    points[row[rank < _POINTS], rank[rank < _POINTS]] = values[rank < _POINTS]
    return points
