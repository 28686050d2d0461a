"""Qualisys's .qca.txt: millimetres, sixty-fourths of a pixel, and cameras that look down -z with y up."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from mocap.errors import InputError, located
from mocap.model.camera import Camera, Rig
from mocap.model.lens import Lens
from mocap.util.files import read_bytes

_SUBPIXELS = 64
_RADIAL = ("radialDistortion1", "radialDistortion2", "radialDistortion3")
_TANGENTIAL = ("tangentalDistortion1", "tangentalDistortion2")  # QTM's spelling.


def read_qualisys(path: Path) -> Rig:
    data = read_bytes(path, 16 << 20)
    try:
        root = ElementTree.fromstring(data)
    except (ElementTree.ParseError, LookupError, ValueError) as error:  # The last two: of its encoding.
        raise InputError(f"is not valid XML ({error}). Export the calibration again.") from None
    cameras = []
    for element in root.iterfind("cameras/camera"):
        if element.get("active") != "0":
            with located(f"camera {element.get('serial')}"):
                cameras.append(_camera(element))
    if not cameras:
        raise InputError("holds no active camera. Export the calibration from QTM as .qca.txt.")
    return Rig(tuple(cameras))


def _camera(element: ElementTree.Element) -> Camera:
    def numbers(tag: str, *names: str) -> np.ndarray:
        child = element.find(tag)
        try:
            return np.array([(child.attrib if child is not None else {})[name] for name in names], float)
        except (KeyError, ValueError):
            raise InputError(f"<{tag}> needs numbers for {', '.join(names)}. Export the calibration again.") from None

    left, top, right, bottom = numbers("fov_video", "left", "top", "right", "bottom")
    fx, fy, cx, cy = numbers("intrinsic", "focalLengthU", "focalLengthV", "centerPointU", "centerPointV") / _SUBPIXELS
    matrix = np.array([[fx, 0, cx - left], [0, fy, cy - top], [0, 0, 1]])
    lens = Lens(
        (right - left + 1, bottom - top + 1), matrix, numbers("intrinsic", *_RADIAL[:2], *_TANGENTIAL, _RADIAL[2])
    )
    rotation = np.diag([1, -1, -1]) @ numbers("transform", *(f"r{i}{j}" for i in "123" for j in "123")).reshape(3, 3)
    return Camera(element.get("serial", ""), lens, rotation, -rotation @ numbers("transform", *"xyz") / 1000)
