"""A placement holds for the calibration that it was found with, and a scene's clock offset for that scene's clock."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from mocap import InputError
from mocap.errors import warn
from mocap.formats.scene.scene_folder import RESULT_NAME, SETTINGS_NAME
from mocap.formats.scene.scene_inputs import calibration_digest
from mocap.util.digests import digest, digest_of_value
from mocap.util.provenance import Provenance, read_record, write_record
from radar_pose.formats.folders import find_scenes
from radar_pose.formats.radar_toml import load_placement
from radar_pose.model.placement import Placement


def record_placement(path: Path, scenes: Iterable[Path], aligned: bool = True) -> None:
    """That the placement in this radar.toml goes with these scenes as they are. Other scenes keep their clocks."""
    placement, scenes, old = load_placement(path), list(scenes), read_record(path)
    assert placement
    clocks = dict(old.settings.get("clocks", {})) if old else {}
    clocks |= {_offsets_key(placement, scene): _clock_digest(scene) for scene in scenes}
    calibrations = sorted(set(map(calibration_digest, scenes)))
    pose = _pose_digest(placement)
    write_record(path, Provenance.of(path, pose=pose, calibrations=calibrations, clocks=clocks, aligned=aligned))


def current_placement(path: Path, scene: Path) -> Placement | None:
    """One without a record is taken to go with the calibrations that it is first used with, and keeps a warning."""
    if not (placement := load_placement(path)):
        return None
    record = read_record(path)
    if not record or record.settings.get("pose") != _pose_digest(placement):
        with suppress(InputError):  # The folder may be read-only.
            record_placement(path, find_scenes(path.parent)[1], aligned=False)
        _warn_of_unknown_origin(path)
        return placement
    remedy = f"Run: radar-pose align {path.parent}"
    if (now := calibration_digest(scene)) and now not in record.settings.get("calibrations", ()):
        raise InputError(f"{path}: places the radar for another calibration than that of {scene}. {remedy}")
    if record.settings.get("clocks", {}).get(_offsets_key(placement, scene)) not in (None, _clock_digest(scene)):
        raise InputError(f"{path}: has the clock offset of {scene} from before its settings changed. {remedy}")
    if not record.settings.get("aligned"):
        _warn_of_unknown_origin(path)
    return placement


@cache  # Once, not for every scene.
def _warn_of_unknown_origin(path: Path) -> None:
    warn(
        f"{path}: has no record of the calibration that its placement is for. If the cameras were calibrated since, "
        f"every label is off. `radar-pose align {path.parent}` settles it."
    )


def _offsets_key(placement: Placement, scene: Path) -> str:
    """With the offsets themselves, so that those which the user enters are not held to the record."""
    name = scene.resolve().name
    return digest_of_value([name, dict(placement.offsets_s.get(name, {}))])


def _clock_digest(scene: Path) -> str:
    """Of the settings that can shift the cameras' time."""
    record = read_record(scene / RESULT_NAME)
    return digest_of_value([digest(scene / SETTINGS_NAME), record.settings.get("fps") if record else None])


def _pose_digest(placement: Placement) -> str:
    """Rounded, as the rotation's last bits depend on the processor."""
    values = [*placement.position_m, *placement.radar_from_world.ravel()]
    return digest_of_value([round(float(each), 7) + 0.0 for each in values])
