"""For `run --output`: a scene in another folder, which reads the first one's inputs and holds all that is written."""

import shutil
from pathlib import Path

from mocap.capture.journal import require_collected
from mocap.errors import InputError
from mocap.formats.scene import scene_folder
from mocap.formats.scene.scene_folder import CORRECTIONS_NAME, SOURCE_NAME
from mocap.formats.scene.scene_toml import write_source
from mocap.formats.scene.undone import list_path
from mocap.util.files import replacing, visible_entries
from mocap.util.provenance import Provenance, is_ours, relative, remove_result, write_record


def mirrored(folder: Path, into: Path, calibration: Path | None) -> Path:
    mirror = into / folder.resolve().name
    if not folder.is_dir() or mirror.resolve() == folder.resolve():
        return folder
    require_collected(folder)
    calibration = calibration or scene_folder.find_calibration(folder)
    if _is_of_another_scene(mirror, folder):
        raise InputError(f"{mirror}: belongs to another scene. Choose another --output.")
    write_source(mirror / SOURCE_NAME, relative(folder.resolve(), mirror.resolve() / SOURCE_NAME))
    _copy_repairs(folder / CORRECTIONS_NAME, mirror / CORRECTIONS_NAME)
    ours, theirs = (scene_folder.find_environment(each, calibration) for each in (folder, mirror))
    if ours and theirs:
        _copy_repairs(ours.corrections, theirs.corrections)
    return mirror


def _is_of_another_scene(mirror: Path, folder: Path) -> bool:
    """Release 0.1.0 made mirrors of symbolic links, which lead into their scene."""
    if source := scene_folder.source_of(mirror):
        return source.exists() and source.resolve() != folder.resolve()
    entries = [*visible_entries(mirror), *visible_entries(mirror / scene_folder.POSES_FOLDER)]
    return bool(entries) and not any(each.resolve().is_relative_to(folder.resolve()) for each in entries)


def _copy_repairs(original: Path, copy: Path) -> None:
    """The mirror follows the scene's repairs until its own check, or the user, has changed them."""
    for source, target in ((original, copy), (list_path(original), list_path(copy))):
        if target.exists() and not target.is_symlink() and not is_ours(target):
            continue
        if source.is_file():
            with replacing(target, follow_link=False) as temporary:
                shutil.copyfile(source, temporary)
            write_record(target, Provenance())
        else:
            remove_result(target)
