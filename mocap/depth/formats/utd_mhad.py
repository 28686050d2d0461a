"""UTD-MHAD: a*_s*_t*_depth.mat with a Kinect's frames less their background, and _skeleton.mat with its joints.

A Kinect mirrors its image. That is undone, so that a left hand is a left hand to any other camera too.
"""

import re
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import scipy.io

from mocap.depth.footage import PERIOD_S, DepthFootage, Labels
from mocap.errors import InputError
from mocap.model.lens import Lens
from mocap.util.files import as_text, reading

_LENS = Lens((320, 240), np.array([[285.63, 0, 159], [0, 285.63, 120], [0, 0, 1]]), np.zeros(5))
_JOINTS = [0, 1, 8, 4, 9, 5, 11, 7, 2, 16, 12, 17, 13, 18, 14]  # The Kinect's, in the order of ours.
_LAG = 2  # Skeleton t belongs to frame t + 2.
_MOST_FRAMES = 10_000  # A guard against damaged files.


def is_utd_mhad(path: Path) -> bool:
    return path.name.lower().endswith("_depth.mat")


def open_utd_mhad(path: Path, unit_m: float | None) -> DepthFootage:
    scene = path.name[: -len("_depth.mat")]
    count = _shape(path, "d_depth", (240, 320))[2]

    def read(indices: np.ndarray) -> Iterator[np.ndarray]:
        frames = _array(path, "d_depth")
        return (np.ascontiguousarray(frames[:, ::-1, index]) for index in indices)

    def labels() -> Labels:
        name = f"{scene}_skeleton.mat".lower()
        near = (each for pattern in ("*", "../*/*") for each in path.parent.glob(pattern))
        if not (found := next((each for each in near if each.name.lower() == name), None)):
            raise InputError(f"{path}: has no {scene}_skeleton.mat beside it, nor in ../Skeleton. Put it there.")
        _shape(found, "d_skel", (20, 3))
        joints_m = _array(found, "d_skel").transpose(2, 0, 1)[: max(count - _LAG, 0), _JOINTS] * (-1, -1, 1)
        return Labels(np.arange(len(joints_m)) + _LAG, joints_m)

    subject = named[0] if (named := re.search(r"(?<=_)s\d+(?=_)", scene.lower())) else ""
    frame = np.arange(count)
    return DepthFootage(path, as_text(scene), subject, _LENS, frame, frame * PERIOD_S, read, unit_m or 1e-3, labels)


def _shape(path: Path, name: str, sides: tuple[int, int]) -> tuple[int, ...]:
    shape = {key: each for key, each, _ in _matlab(path, scipy.io.whosmat)}.get(name, ())
    if len(shape) != 3 or shape[:2] != sides or shape[2] > _MOST_FRAMES:
        raise InputError(
            f"{path}: has no {name} of {sides[0]} x {sides[1]} x frames, up to {_MOST_FRAMES:,}. Give UTD-MHAD's file."
        )
    return shape


def _array(path: Path, name: str) -> np.ndarray:
    return _matlab(path, lambda file: scipy.io.loadmat(file)[name])


def _matlab(path: Path, function: Callable[[BinaryIO], Any]) -> Any:
    with reading(path), path.open("rb") as file:
        try:
            return function(file)
        except (ValueError, TypeError, LookupError, NotImplementedError, zlib.error, scipy.io.matlab.MatReadError):
            raise InputError("is damaged, or no MATLAB file of version 7 or before. Copy it again.") from None
