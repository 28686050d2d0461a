"""What a result was made from, so that it is made again only when that changes."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

import msgspec

from mocap import __version__
from mocap.formats import scene_folder, video
from mocap.formats.files import fingerprint, visible_entries


def prints(inputs: Iterable[Path], whole: bool = True) -> set[str]:
    """By content, so that a copied scene is still up to date. Videos are only sampled, and so is all unless `whole`."""
    return {
        f"{each.name} {fingerprint(each, whole and each.suffix not in video.SUFFIXES)}"
        for each in inputs
        if each.exists()
    }


def state(found: set[str], settings: object) -> str:
    text = msgspec.json.encode([__version__, settings, sorted(found)], enc_hook=_plain)
    return hashlib.blake2b(text, digest_size=16).hexdigest()


def _plain(value: object) -> object:
    """Of a path, a complex number or an array."""
    return hashlib.blake2b(value.tobytes()).hexdigest() if hasattr(value, "tobytes") else str(value)


def scene_inputs(folder: Path, calibration: Path) -> set[Path]:
    folders = (scene_folder.POSES_FOLDER, *scene_folder.VIDEO_FOLDERS)
    return {calibration, *folder.glob("*.toml"), *(each for name in folders for each in visible_entries(folder / name))}
