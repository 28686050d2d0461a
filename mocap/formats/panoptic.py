"""CMU Panoptic's calibrations and truth. Its centimetres with y down become metres with z up."""

import re
import tarfile
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import Annotated

import msgspec
import numpy as np

from mocap.errors import InputError, located
from mocap.formats.frame_names import frame_number
from mocap.formats.scene.skeleton_toml import load_skeleton
from mocap.model.camera import Camera, Rig
from mocap.model.lens import LARGEST, Lens
from mocap.model.poses import Poses
from mocap.util.files import decode_json, read_bytes, reading, visible_entries

HD_FPS = 30000 / 1001
TRUTH_NAME = "hdPose3d_stage1_coco19"

_WORLD_FROM_PANOPTIC = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])
_METRES_PER_CM = 0.01
_MIN_CONFIDENCE = 0.1  # As in the dataset's own toolbox.
_MAX_FRAME_BYTES = 1 << 20

_Number = Annotated[float, msgspec.Meta(gt=-LARGEST, lt=LARGEST)]
_Row = tuple[_Number, _Number, _Number]


class _PanopticCamera(msgspec.Struct):
    name: str
    type: str
    resolution: tuple[int, int]
    K: tuple[_Row, _Row, _Row]
    distCoef: list[float]
    R: tuple[_Row, _Row, _Row]
    t: tuple[tuple[float], tuple[float], tuple[float]]


class _Calibration(msgspec.Struct):
    cameras: list[_PanopticCamera]


class _Body(msgspec.Struct):
    id: Annotated[int, msgspec.Meta(gt=-(10**18), lt=10**18)]
    joints19: Annotated[list[_Number], msgspec.Meta(min_length=76, max_length=76)]


class _TruthFrame(msgspec.Struct):
    bodies: list[_Body]


def find_panoptic_truth(folder: Path) -> Path | None:
    """The unpacked truth of a sequence, else its archive."""
    unpacked, archive = folder / TRUTH_NAME, folder / f"{TRUTH_NAME}.tar"
    return unpacked if visible_entries(unpacked) else archive if archive.is_file() else None


def read_panoptic_calibration(path: Path) -> Rig:
    """The HD cameras, which are the ones that share the truth's frames."""
    cameras = []
    for found in decode_json(read_bytes(path), msgspec.json.Decoder(_Calibration)).cameras:
        if found.type.strip().lower() == "hd":
            with located(f"camera {found.name}"):
                lens = Lens(found.resolution, np.array(found.K), np.array(found.distCoef))
                rotation = np.array(found.R) @ _WORLD_FROM_PANOPTIC.T
                cameras.append(Camera(found.name, lens, rotation, np.array(found.t) * _METRES_PER_CM))
    if not cameras:
        raise InputError('has no camera of type "hd". Use the calibration file of a Panoptic sequence.')
    return Rig(tuple(sorted(cameras, key=lambda camera: camera.name)))


def read_panoptic_truth(path: Path) -> Poses:
    """From the folder of body3DScene files, or from its archive, which is never unpacked."""
    decoder = msgspec.json.Decoder(_TruthFrame)
    frames, people, joints = [], [], []
    with reading(path):
        for name, data in _truth_files(path):
            with reading(name):
                for body in decode_json(data, decoder).bodies:
                    frames.append(frame_number(name))
                    people.append(body.id)
                    joints.append(np.array(body.joints19))
    found = np.array(joints).reshape(-1, 19, 4)  # x, y, z and confidence.
    frame = np.array(frames, np.int64)
    points_m = found[..., :3] @ _WORLD_FROM_PANOPTIC.T * _METRES_PER_CM
    points_m[~(found[..., 3] > _MIN_CONFIDENCE)] = np.nan
    truth = Poses.from_points(load_skeleton("panoptic19"), frame, frame / HD_FPS, np.array(people), points_m)
    if not truth.present.any():
        raise InputError(
            f"{path}: holds no confident joint in any body3DScene file. Download it again with `mocap fetch-panoptic`."
        )
    return truth[truth.present.sum(1) > 0]


def _truth_files(path: Path) -> Iterator[tuple[str, bytes]]:
    pattern = "body3DScene_*.json"
    if path.is_dir():
        yield from ((file.name, read_bytes(file, _MAX_FRAME_BYTES)) for file in sorted(path.rglob(pattern)))
        return
    try:
        with tarfile.open(path) as archive:
            for member in archive:
                name = PurePosixPath(member.name)
                if member.isfile() and name.match(pattern) and (file := archive.extractfile(member)):
                    yield name.name, file.read(_MAX_FRAME_BYTES)
    except (tarfile.TarError, EOFError):
        raise InputError("is cut off, or no tar archive. Delete it and run `mocap fetch-panoptic` again.") from None


def sequence_files(sequence: str) -> dict[str, str]:
    """The calibration and the truth: each one's path in a sequence's folder, and on the server."""
    if not re.fullmatch(r"\w[\w-]*", sequence, re.ASCII):
        raise InputError(f"{sequence!r} is no Panoptic sequence. Their names are like 160422_haggling1.")
    return {name: f"{sequence}/{name}" for name in (f"calibration_{sequence}.json", f"{TRUTH_NAME}.tar")}


def video_files(sequence: str, cameras: Iterable[str]) -> dict[str, str]:
    names = [f"hd_{camera}.mp4" for camera in cameras if re.fullmatch(r"\d+_\d+", camera)]
    return {f"hdVideos/{name}": f"{sequence}/videos/hd_shared_crf20/{name}" for name in names}
