"""Which camera a file belongs to: one rule for 2D poses, videos, timestamps, pictures and board footage."""

import os
import re
import unicodedata
from collections.abc import Collection, Iterable
from pathlib import Path

from mocap.errors import InputError
from mocap.util.files import as_text

_MOST_LISTED = 5


def name_of(path: Path) -> str:
    """What a file or folder calls its camera. macOS decomposes accents."""
    return unicodedata.normalize("NFC", as_text(path.name if path.is_dir() else path.stem))


def camera_of(name: str, cameras: Collection[str]) -> str | None:
    """The camera whose name this is, or a whole word of it in any case: cam1_json, results_cam1, cam1DLC_resnet."""
    if name in cameras:
        return name
    name = name.partition("DLC")[0]
    named = [each for each in cameras if re.search(rf"(?<![^\W_]){re.escape(each)}(?![^\W_])", name, re.IGNORECASE)]
    longest = max(named, key=len, default=None)
    if not longest:
        return None
    others = (each.lower() for each in named if each != longest)
    return longest if all(each in longest.lower() and each != longest.lower() for each in others) else None


def by_camera(paths: Iterable[Path], cameras: Collection[str], extras: bool = False) -> dict[str, Path]:
    """Each camera's file, in the cameras' order. Those that fit no camera are left to the caller.

    With `extras`, a file that has just the camera's name wins over others, such as its overlay.
    """
    fitting: dict[str | None, list[Path]] = {}
    for path in paths:
        fitting.setdefault(camera_of(name_of(path), cameras), []).append(path)
    found = {}
    for camera in filter(fitting.__contains__, cameras):
        exact = [path for path in fitting[camera] if extras and name_of(path).casefold() == camera.casefold()]
        found[camera], *rivals = exact or fitting[camera]
        if rivals:
            raise InputError(f"{found[camera]} and {rivals[0]} both belong to camera {camera}. Move one away.")
    return found


def unused_notes(paths: Iterable[Path], folder: Path, advice: str) -> list[str]:
    """A note that names the files of a folder that were passed over, if there are any."""
    names = [as_text(Path(os.path.relpath(path, folder)).as_posix()) for path in paths]
    more = f" and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else ""
    return [f"Not used: {', '.join(names[:_MOST_LISTED])}{more}. {advice}"] if names else []
