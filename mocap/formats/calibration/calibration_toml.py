"""calibration.toml: the layout that Anipose and Pose2Sim read and write, with our [metadata]."""

import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from mocap.errors import InputError, located
from mocap.model.camera import Camera, Rig
from mocap.model.lens import LARGEST, Lens
from mocap.util.files import check_version, lower_keys, read_toml, write_toml
from mocap.util.rotations import matrix_from_rodrigues, rodrigues_from_matrix

VERSION = 1

_Row = tuple[float, float, float]


class _CameraTable(msgspec.Struct):
    size: tuple[float, float]
    matrix: tuple[_Row, _Row, _Row]
    distortions: list[float]
    rotation: list[float | _Row] | None = None  # A matrix in Caliscope's older files.
    translation: _Row | None = None
    name: str | int = ""
    fisheye: bool = False


@dataclass(frozen=True)
class CalibrationFile:
    """Every camera's lens, and the cameras that have a pose, with lengths as the file has them."""

    lenses: dict[str, Lens]
    cameras: tuple[Camera, ...]
    metadata: dict[str, Any]

    @property
    def rig(self) -> Rig:
        """The cameras that have a pose."""
        if not self.cameras:
            raise InputError(has_no_pose(min(self.lenses)))
        return Rig(self.cameras)

    @property
    def unplaced(self) -> list[str]:
        placed = {camera.name for camera in self.cameras}
        return [name for name in self.lenses if name not in placed]


def has_no_pose(camera: str) -> str:
    return f"camera {camera} has a lens but no rotation and translation. Place it with `mocap calibrate`."


def read_calibration_toml(path: Path) -> CalibrationFile:
    """Ours, Anipose's and Pose2Sim's, and Caliscope's own, whose camera 0 is named as its video is: cam_0."""
    tables = {key: lower_keys(value) for key, value in read_toml(path).items() if isinstance(value, dict)}
    metadata = lower_keys(tables).get("metadata", {})
    check_version(metadata.get("version", VERSION), VERSION)
    if numbered := {f"cam_{key}": each for key, each in tables.get("cameras", {}).items() if isinstance(each, dict)}:
        tables, metadata = numbered, {"unit": "m"}
    lenses, cameras = {}, []
    for key, table in tables.items():
        if key.lower() != "metadata" and table.keys() & {"matrix", "distortions", "rotation", "translation"}:
            with located(f"[{key}]"):
                name, lens, camera = _camera(key, table)
            if name in lenses:
                raise InputError(f"two cameras are named {name!r}. Give each its own name.")
            lenses[name] = lens
            if camera:
                cameras.append(camera)
    if not lenses:
        raise InputError(
            "holds no camera. Each needs a table with name, size, matrix, distortions, rotation and translation, "
            "as Anipose and Pose2Sim write."
        )
    return CalibrationFile(lenses, tuple(cameras), metadata)


def _camera(key: str, table: dict[str, Any]) -> tuple[str, Lens, Camera | None]:
    try:
        found = msgspec.convert(table, _CameraTable, strict=False)
        rotation = np.array(found.rotation or [0, 0, 0], float)
    except (msgspec.ValidationError, ValueError) as error:
        raise InputError(f"{error}. Correct that entry.") from None
    if not (np.abs([*found.size, *rotation.flat]) < LARGEST).all():
        raise InputError("size and rotation must be finite numbers. Calibrate this camera again.")
    width, height = found.size
    lens = Lens((round(width), round(height)), np.array(found.matrix), np.array(found.distortions), found.fisheye)
    name = unicodedata.normalize("NFC", str(found.name).strip() or key)
    if found.rotation is None and found.translation is None:
        return name, lens, None
    if not found.rotation or found.translation is None:
        raise InputError("needs both rotation and translation, or neither. Add the one that is missing.")
    rotation = matrix_from_rodrigues(rotation) if rotation.shape == (3,) else rotation
    return name, lens, Camera(name, lens, rotation, np.array(found.translation))


def camera_table(name: str, lens: Lens, camera: Camera | None) -> dict[str, Any]:
    table = {
        "name": name,
        "size": list(lens.size_px),
        "matrix": lens.matrix.tolist(),
        "distortions": lens.distortions.tolist(),
    }
    if camera:
        table["rotation"] = rodrigues_from_matrix(camera.rotation).tolist()
        table["translation"] = camera.translation_m.tolist()
    return table | {"fisheye": lens.fisheye}


def save_rig(rig: Rig, path: Path | str, figures: Mapping[str, Any] | None = None, state_unit: bool = True) -> None:
    """Write a calibration.toml, in metres. `figures` go under [metadata].

    A unit that was only assumed is better not stated, so that a scene's people can still correct it.
    """
    unit = {"unit": "m"} if state_unit else {}
    _save(Path(path), [camera_table(camera.name, camera.lens, camera) for camera in rig], unit | dict(figures or {}))


def save_lenses(lenses: Mapping[str, Lens], path: Path, figures: Mapping[str, Any] | None = None) -> None:
    """Write an intrinsics.toml: the same, without poses."""
    _save(path, [camera_table(name, lens, None) for name, lens in lenses.items()], figures or {})


def _save(path: Path, cameras: list[dict[str, Any]], metadata: Mapping[str, Any]) -> None:
    digits = max(2, len(str(len(cameras) - 1)))  # Anipose sorts the tables as text.
    tables = {f"cam_{index:0{digits}}": camera for index, camera in enumerate(cameras)}
    write_toml(path, tables | {"metadata": {"version": VERSION, **metadata}})
