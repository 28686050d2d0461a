"""The files that a scene's 3D poses rest on, and whether those and the poses are up to date."""

from pathlib import Path

from mocap.errors import InputError
from mocap.formats.scene import scene_folder
from mocap.formats.scene.scene_folder import (
    CALIBRATION_NAME,
    CORRECTIONS_NAME,
    POSES_FOLDER,
    RESULT_NAME,
    SETTINGS_NAME,
)
from mocap.formats.scene.scene_toml import read_scene_settings
from mocap.util.digests import digest
from mocap.util.provenance import is_ours, located_from, read_record, require_current, through_link


def calibration_files(calibration: Path) -> list[Path]:
    if calibration.is_dir() or calibration.suffix.lower() in (".yml", ".yaml"):
        from mocap.formats.calibration.opencv_yaml import yaml_files

        return yaml_files(calibration)
    return [calibration]


def scene_inputs(folder: Path, calibration: Path | None, skeleton: str | None, fix: bool) -> list[Path]:
    """With those that are not there, and would count if they were."""
    found = calibration or scene_folder.find_calibration(folder)
    names = [SETTINGS_NAME, POSES_FOLDER, *scene_folder.VIDEO_FOLDERS]
    if not calibration:
        names.append(CALIBRATION_NAME)
    inputs = [*calibration_files(found), *(each / name for each in scene_folder.layers(folder) for name in names)]
    if fix:
        inputs.append(folder / CORRECTIONS_NAME)
    if fix and (environment := scene_folder.find_environment(folder, found)):
        inputs.append(environment.corrections)
    settings = scene_folder.find_settings(folder)
    stated = read_scene_settings(settings).skeleton
    if (skeleton or stated or "").lower().endswith(".toml"):
        inputs.append(Path(skeleton) if skeleton else settings.parent / str(stated))
    return inputs


def stale_inputs(folder: Path, calibration: Path | None) -> list[str]:
    """Warnings of a calibration or of 2D poses that are results themselves, and out of date."""
    calibration = calibration or scene_folder.find_calibration(folder)
    warnings = require_current(calibration, "Run `mocap calibrate` again.", refuse=False)
    for poses2d in scene_folder.list_poses2d(folder):
        warnings += require_current(poses2d, f"Run `mocap detect {folder}` again.", refuse=False)
    return warnings


def calibration_digest(folder: Path) -> str:
    """Of the calibration that a scene's 3D poses were made with, or else would be. Empty if there is none."""
    if (record := read_record(folder / RESULT_NAME)) and "calibration" in record.settings:
        return str(record.settings["calibration"])
    try:
        return digest(scene_folder.find_calibration(folder))
    except InputError:
        return ""


def require_current_poses(path: Path) -> list[str]:
    """Of 3D poses, or of a scene's. Returns the warnings that they were made with, and any that they are out of date.

    A scene's own poses are refused if they are. A file that the user named may be meant as a snapshot.
    """
    path = through_link(path / RESULT_NAME if path.is_dir() else path)
    if path.name == RESULT_NAME:
        warnings = require_current(path, f"Run `mocap triangulate {path.parent}` or `mocap run` again.")
    else:
        warnings = require_current(path, "Write it again.", refuse=False)
    record = read_record(path)
    earlier = record.report.get("warnings") if record and isinstance(record.report, dict) else None
    return [*warnings, *doubts_about(path), *map(str, earlier if isinstance(earlier, list) else [])]


def doubts_about(poses: Path) -> list[str]:
    """Why it cannot be told whether a scene's own poses are up to date."""
    if poses.name != RESULT_NAME or not poses.is_file() or not scene_folder.list_poses2d(poses.parent):
        return []
    if not (record := read_record(poses)):
        return [f"{poses}: has no record of its inputs, and may be out of date. `mocap triangulate` writes one."]
    if not is_ours(poses):
        return [f"{poses}: was edited or replaced after mocap wrote it. `mocap triangulate` makes it anew."]
    calibration = record.settings.get("calibration")
    paths = [located_from(name, poses) for name, each in record.inputs.items() if each == calibration]
    return [f"{poses}: may be out of date, as its calibration {path} is gone." for path in paths if not path.exists()]
