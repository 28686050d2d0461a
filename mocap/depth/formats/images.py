"""Frames as 16-bit PNG or NumPy files, with a lens, times and labels from the files round them."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tokenize import TokenError
from typing import Any

import cv2
import numpy as np

from mocap.depth.body import our_joints_m
from mocap.depth.footage import PERIOD_S, DepthFootage, Labels, at_origin, usual_unit_m
from mocap.depth.pinhole import Pinhole
from mocap.errors import InputError, located
from mocap.formats.calibration.footage import decode_image
from mocap.formats.calibration.read import load_rig, read_calibration
from mocap.formats.camera_names import by_camera, camera_of, name_of
from mocap.formats.frame_names import NamedFrames, name_frames
from mocap.formats.poses3d.files import load_current_poses
from mocap.formats.scene import timestamps
from mocap.formats.scene.scene_folder import CALIBRATION_NAME, INTRINSICS_NAME, RESULT_NAME, SETTINGS_NAME, TRUTH_CSV
from mocap.formats.scene.scene_toml import read_scene_settings
from mocap.model.camera import Camera
from mocap.model.lens import Lens
from mocap.util.arrays import nearest
from mocap.util.files import as_text, read_bytes, reading, visible_entries

SUFFIXES = (".png", ".npy")
FOLDER = "depth"
_LABEL_FILES = (TRUTH_CSV, RESULT_NAME)
_LENS_FILES = (CALIBRATION_NAME, INTRINSICS_NAME)
_MOST_PIXELS = 4096 * 4096


@dataclass(frozen=True)
class Hints:
    """What the files may not say."""

    unit_m: float | None = None
    intrinsics: Path | None = None
    camera: str | None = None
    focal_px: float | None = None


def scene_of(folder: Path) -> Path:
    """The scene of <scene>/depth/<camera> or <scene>/depth, else the folder itself."""
    folder = folder.absolute()
    return next((each.parent for each in (folder.parent, folder) if each.name.lower() == FOLDER), folder)


def cameras_beside(folder: Path) -> list[str]:
    """The names of the cameras in the depth/ that a camera's folder lies in."""
    above = folder.absolute().parent
    return [each.name for each in visible_entries(above) if each.is_dir()] if above.name.lower() == FOLDER else []


def open_images(paths: list[Path], hints: Hints) -> DepthFootage:
    """Of one folder."""
    folder = paths[0].parent
    scene, first = scene_of(folder), _read(paths[0])
    numbered = len(paths) > 1 or any(map(str.isdecimal, paths[0].stem))
    with located(folder):
        named = name_frames([path.name for path in paths]) if numbered else NamedFrames([0])
    by_number = dict(zip(named.numbers, paths, strict=True))
    frame, settings = np.array(sorted(by_number)), read_scene_settings(scene / SETTINGS_NAME)
    lens, camera = _lens(paths[0], first, hints)
    fps = settings.fps.get(folder.absolute().name) if isinstance(settings.fps, dict) else settings.fps
    time_s, timed = (
        (named.times_s, True) if named.times_s is not None else _times_s(folder, frame, 1 / fps if fps else PERIOD_S)
    )

    def read(indices: np.ndarray) -> Iterator[np.ndarray]:
        return (_read(by_number[number]) for number in frame[indices])

    def labels() -> Labels:
        return _labels(scene, frame, time_s if timed else None, camera or at_origin(lens))

    unit_m, place = hints.unit_m or usual_unit_m(first), folder if len(paths) > 1 else paths[0]
    names, labelled = (as_text(scene.name), settings.subject or ""), tuple(_label_files(scene))
    return DepthFootage(
        place, *names, lens, frame, time_s, read, unit_m, labels, camera, labelled, as_text(scene.parent.name)
    )


def _read(path: Path) -> np.ndarray:
    image: Any
    with reading(path):
        if path.suffix.lower() == ".npy":
            try:
                image = np.lib.format.open_memmap(path, "r")
            except (ValueError, SyntaxError, TypeError, TokenError):  # Its header is Python's own syntax.
                raise InputError("is damaged, or no array of numbers. Save it again with numpy.save.") from None
        else:
            data = read_bytes(path, 256 << 20)
            if data[:4] != b"\x89PNG" or int.from_bytes(data[16:20]) * int.from_bytes(data[20:24]) > _MOST_PIXELS:
                raise InputError("is no PNG of up to 4096x4096 pixels. Copy it again, or remove it.")
            image = decode_image(data, cv2.IMREAD_UNCHANGED)
        image = image[..., 0] if image.shape[2:] == (1,) else image
        if image.ndim != 2 or image.itemsize < 2 or image.dtype.kind not in "uif" or not 0 < image.size <= _MOST_PIXELS:
            raise InputError("is no depth frame. Save the depths themselves, in one channel of 16 bits, not a picture.")
        return np.asarray(image)


def _lens(path: Path, image: np.ndarray, hints: Hints) -> tuple[Lens, Camera | None]:
    folder, size_px = path.absolute().parent, (image.shape[1], image.shape[0])
    if hints.focal_px:
        return Lens.ideal(size_px, hints.focal_px), None
    scene, name = scene_of(folder), hints.camera or name_of(folder)
    near = [each / file for each in dict.fromkeys((folder, scene, scene.parent)) for file in _LENS_FILES]
    remedy = "Put its lens in an intrinsics.toml there, or give --intrinsics or --focal."
    for source in [hints.intrinsics] if hints.intrinsics else filter(Path.is_file, near):
        file = read_calibration(source, size_px)
        names = [each for each in file.lenses if each == camera_of(name, file.lenses)]
        if not hints.camera and len(file.lenses) == 1 and (hints.intrinsics or len(cameras_beside(folder)) < 2):
            names = list(file.lenses)
        if names:
            placed = names[0] not in file.unplaced
            return file.lenses[names[0]], load_rig(source)[names[0]] if placed else None
        remedy = f"{source} has {', '.join(file.lenses)}: choose with --camera, or give --intrinsics or --focal."
    if image.dtype == np.float16 and size_px == Pinhole().size_px and not (hints.intrinsics or hints.camera):
        return Pinhole().lens, None  # A frame as ITOP stores it.
    raise InputError(f"{path.parent}: there are no intrinsics for camera {name!r}. {remedy}")


def _times_s(folder: Path, frame: np.ndarray, period_s: float) -> tuple[np.ndarray, bool]:
    """And whether they were recorded."""
    folder = folder.absolute()
    files = [each for each in visible_entries(folder.parent) if each.name.lower().endswith(timestamps.SUFFIX)]
    path = by_camera(files, {name_of(folder), *cameras_beside(folder)}).get(name_of(folder))
    if len(frame) < 2 or not path:
        return frame * period_s, False
    clock = timestamps.read_timestamps(path)
    if len(absent := frame[~np.isin(frame, clock.frames)]):
        raise InputError(f"{path}: has no row for frame {absent[0]}. Give each image's number its time.")
    return clock.times_s[np.searchsorted(clock.frames, frame)], True


def _label_files(scene: Path) -> list[Path]:
    return [scene / name for name in _LABEL_FILES if (scene / name).is_file()]


def _labels(scene: Path, frame: np.ndarray, time_s: np.ndarray | None, camera: Camera) -> Labels:
    """Joined by time if the frames have their own, and otherwise by number."""
    if not (files := _label_files(scene)):
        raise InputError(f"{scene}: has no labels. Put 3D poses there, as truth.csv or {RESULT_NAME}.")
    poses = load_current_poses(files[0])
    with located(files[0]):
        joints_m = camera.from_world(our_joints_m(poses))
    ours, theirs = (frame, poses.frame) if time_s is None else (time_s, poses.time_s)
    moments = np.unique(theirs)
    paired = moments[nearest(moments, ours)] if len(moments) else ours + np.inf
    first, end = (np.searchsorted(theirs, paired, side) for side in ("left", "right"))
    counts = (end - first) * (np.abs(paired - ours) <= 0.6 * PERIOD_S)
    index = np.arange(len(frame)).repeat(counts)
    return Labels(index, joints_m[first[index] + np.arange(len(index)) - (counts.cumsum() - counts)[index]])
