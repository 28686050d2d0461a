"""An environment's corrections.toml: camera poses that differ from those in its calibration.toml."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from mocap.errors import located
from mocap.formats.scene.corrections_toml import VERSION, Row, convert
from mocap.model.camera import Rig
from mocap.util.files import read_versioned_toml, reading, write_toml


class SharedPose(msgspec.Struct, omit_defaults=True):
    """camera_from_world. Without `calibration` it is a user's own, and holds in every scene.

    calibration: the digest of the camera as it was calibrated.
    scenes: those that it holds in, each with the digest of the camera's recording there.
    other_scenes: it held in all that there were, so it also does in those that come later.
    """

    camera: str
    rotation: Row
    translation_m: Row
    calibration: str | None = None
    other_scenes: bool = False
    scenes: dict[str, str] = {}


class _EnvironmentFile(msgspec.Struct):
    version: int = VERSION
    poses: list[dict[str, object]] = []
    cameras: object = None  # A scene's, which `check --fix --output` put there. They mean nothing here.


def read_shared_poses(path: Path, rig: Rig) -> list[SharedPose]:
    if not path.exists():
        return []
    with reading(path):
        tables = convert(read_versioned_toml(path, VERSION), _EnvironmentFile).poses
        with located("[[poses]]"):
            poses = [convert(each, SharedPose) for each in tables]
            rig.select({each.camera for each in poses if not each.calibration})
        return poses


def write_shared_poses(path: Path, poses: Sequence[SharedPose]) -> None:
    write_toml(path, {"version": VERSION, "poses": msgspec.to_builtins(poses)}, follow_link=False)
