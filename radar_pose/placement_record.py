"""A placement is in the world of the calibration that it was found with, and holds for no other."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from mocap import InputError
from mocap.kit.provenance import Provenance, calibration_digest, digest_of_value, read_record, write_record
from radar_pose.formats.folders import find_scenes
from radar_pose.formats.radar_toml import load_placement
from radar_pose.placement import Placement


def record_placement(path: Path, scenes: Iterable[Path]) -> None:
    """That the placement in this radar.toml goes with these scenes' calibrations."""
    calibrations = sorted(set(map(calibration_digest, scenes)))
    write_record(path, Provenance.of(path, pose=_pose_digest(load_placement(path)), calibrations=calibrations))


def current_placement(path: Path, scene: Path) -> Placement | None:
    """One that the user entered is taken to go with the calibrations that it is first used with."""
    if not (placement := load_placement(path)):
        return None
    record = read_record(path)
    if not record or record.settings.get("pose") != _pose_digest(placement):
        with suppress(InputError):  # The folder may be read-only.
            record_placement(path, find_scenes(path.parent)[1])
    elif (now := calibration_digest(scene)) and now not in record.settings.get("calibrations", ()):
        raise InputError(
            f"{path}: places the radar for another calibration than that of {scene}. "
            f"Run: radar-pose align {path.parent}"
        )
    return placement


def _pose_digest(placement: Placement | None) -> str:
    """Rounded, as the rotation's last bits depend on the processor."""
    values = [*placement.position_m, *placement.radar_from_world.ravel()] if placement else []
    return digest_of_value([round(float(each), 7) + 0.0 for each in values])
