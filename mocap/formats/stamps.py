"""What a result was made from, so that it is made again only when that changes."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

import msgspec

from mocap import __version__
from mocap.formats import scene_folder, video
from mocap.formats.files import fingerprint, visible_entries
from mocap.formats.scene_folder import SETTINGS_NAME
from mocap.formats.scene_toml import read_scene_settings


def prints(inputs: Iterable[Path], whole: bool = True) -> set[str]:
    """By content, so that a copied scene is still up to date. Videos are only sampled, and so is all unless `whole`."""
    return {
        f"{each.name} {fingerprint(each, whole and each.suffix.lower() not in video.SUFFIXES)}{_names_in(each)}"
        for each in inputs
        if each.exists()
    }


def _names_in(path: Path) -> str:
    """In a folder of one file a frame, they are the frames' numbers."""
    return ascii([each.name for each in visible_entries(path)]) if path.is_dir() else ""


def state(found: set[str], settings: object, release: str = __version__) -> str:
    text = msgspec.json.encode([release, settings, sorted(found)], enc_hook=_plain)
    return hashlib.blake2b(text, digest_size=16).hexdigest()


def _plain(value: object) -> object:
    """Of a path, a complex number or an array."""
    return hashlib.blake2b(value.tobytes()).hexdigest() if hasattr(value, "tobytes") else str(value)


def scene_inputs(folder: Path, calibration: Path) -> set[Path]:
    folders, skeleton = (
        (scene_folder.POSES_FOLDER, *scene_folder.VIDEO_FOLDERS),
        read_scene_settings(folder / SETTINGS_NAME).skeleton,
    )
    found = {
        calibration,
        *folder.glob("*.toml"),
        *(each for name in folders for each in visible_entries(folder / name)),
    }
    if environment := scene_folder.find_environment(folder, calibration):
        found.add(environment.corrections)
    if calibration.suffix.lower() in (".yml", ".yaml"):
        from mocap.formats.opencv_yaml import yaml_files

        found.update(yaml_files(calibration))
    return found | ({folder / skeleton} if skeleton and skeleton.lower().endswith(".toml") else set())
