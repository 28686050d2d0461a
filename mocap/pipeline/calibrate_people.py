"""From a scene's 2D poses to its rig."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from mocap.calib.calibration import Calibration
from mocap.calib.people.extrinsics import Distance, calibrate_from_people
from mocap.errors import InputError, located
from mocap.formats.calibration.intrinsics_toml import read_lenses
from mocap.formats.scene.scene_folder import INTRINSICS_NAME, find_calibration
from mocap.load.folder import read_scene, read_with_rig
from mocap.model.camera import Camera, Rig
from mocap.model.corrections import without_moves
from mocap.pipeline.calibrate import find_intrinsics

_HEIGHTS_M = 0.4, 2.6  # The range that is accepted; outside it, the unit is probably wrong.
_DISTANCES_M = 0.01, 500.0  # The same.


def calibrate_people(
    folder: Path | str,
    intrinsics: Path | str | None = None,
    height_m: float | None = None,
    distance: tuple[str, str, float] | None = None,
    calibration: Path | str | None = None,
    cameras: Iterable[str] | None = None,
    tick: Callable[[], None] = lambda: None,
) -> Calibration:
    """The rig from the people in a scene. The scale is the tallest one's height, or two cameras' distance in metres.

    The lenses are those of `intrinsics`, by default the scene's or its environment's, or else those of its
    earlier calibration. A rough `calibration` is sharpened instead, and needs neither lenses nor a scale.
    """
    folder, scale = Path(folder), _scale(height_m, distance, needed=not calibration)
    if calibration and intrinsics:
        raise InputError("the calibration has lenses of its own. Give --calibration or --intrinsics, not both.")
    if calibration:
        files = read_scene(folder, calibration, cameras=cameras)
    elif source := Path(intrinsics) if intrinsics else find_intrinsics(folder) or _earlier_calibration(folder):
        unplaced = (Camera(name, each.lens, np.eye(3), np.zeros(3)) for name, each in read_lenses(source).items())
        files = read_with_rig(folder, Rig(tuple(unplaced)), source, cameras)
    else:
        raise InputError(
            f"{folder}: has no {INTRINSICS_NAME}, nor has its parent. Run `mocap intrinsics`, or give --intrinsics."
        )
    files.require_video_sizes()
    with located(folder):
        if isinstance(scale, Distance):
            files.scene.rig.select([scale.a, scale.b])
        scene = without_moves(files.scene, files.corrections)
        left_out = [f"Camera {camera.name} is left out." for camera in scene.spare if cameras is not None]
        return calibrate_from_people(replace(scene, notes=(*scene.notes, *left_out)), scale, bool(calibration), tick)


def _earlier_calibration(folder: Path) -> Path | None:
    with suppress(InputError):
        return find_calibration(folder)
    return None


def _scale(height_m: float | None, distance: tuple[str, str, float] | None, needed: bool) -> float | Distance | None:
    given = (height_m is not None) + (distance is not None)
    if given > 1 or (needed and not given):
        raise InputError("give one scale: the tallest person's --height 1.75m, or --distance cam0,cam1,3.2m.")
    if height_m is not None and not _HEIGHTS_M[0] <= height_m <= _HEIGHTS_M[1]:
        raise InputError(f"nobody is {height_m:g} m tall. Check the height's unit.")
    if distance and (distance[0] == distance[1] or not _DISTANCES_M[0] <= distance[2] <= _DISTANCES_M[1]):
        raise InputError("the distance must be between two different cameras, from 1 cm to 500 m. Check its unit.")
    return Distance(*distance) if distance else height_m
