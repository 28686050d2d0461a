"""Where the files of a scene are, and which camera each belongs to."""

import os
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from mocap.errors import InputError
from mocap.formats import poses2d, timestamps, video
from mocap.formats.files import visible_entries

POSES_FOLDER = "poses2d"
EXPORT_FOLDER = "export"
RADAR_FOLDER = "radar"
EMPTY_ROOM = "empty_room"
JOURNAL_NAME = "recording.json"
CALIBRATION_NAME = "calibration.toml"
INTRINSICS_NAME = "intrinsics.toml"
SETTINGS_NAME = "scene.toml"
TRUTH_CSV = "truth.csv"
RESULT_NAME = "poses3d.h5"
CORRECTIONS_NAME = "corrections.toml"

VIDEO_FOLDERS = ("videos", "hdVideos")


def find_panoptic_calibration(folder: Path) -> Path | None:
    found = sorted(folder.glob("calibration_*.json"))
    if len(found) > 1:
        raise InputError(f"{folder}: holds both {found[0].name} and {found[1].name}. Choose one with --calibration.")
    return found[0] if found else None


def find_calibration(folder: Path) -> Path:
    """The scene's own, else that of the environment it lies in."""
    own, shared = folder / CALIBRATION_NAME, Path(os.path.normpath(folder / ".." / CALIBRATION_NAME))
    found = own if own.is_file() else find_panoptic_calibration(folder) or shared
    if not found.is_file():
        raise InputError(
            f"{folder}: has no calibration.toml, nor has its parent. Put one there, or give --calibration."
        )
    return found


@dataclass(frozen=True)
class Environment:
    """The folder whose calibration.toml its scenes share, and the file for corrections of that."""

    folder: Path
    corrections: Path


def find_environment(folder: Path, calibration: Path) -> Environment | None:
    """The scene's, if it uses that one's calibration. For mirrors by `run --output`, the file is beside those."""
    parent, link = Path(os.path.normpath(folder / "..")), folder / CALIBRATION_NAME
    if (parent / CALIBRATION_NAME).resolve() == calibration.resolve():
        found = Environment(parent, parent / CORRECTIONS_NAME)
    elif link.is_symlink() and link.resolve() == calibration.resolve():
        source = (folder / link.readlink()).parent.resolve()
        found = Environment(source, parent / f"{source.name}.{CORRECTIONS_NAME}")
    else:
        return None
    holds_it = (found.folder / folder.resolve().name).is_dir() or found.folder == parent
    is_scene = (found.folder / POSES_FOLDER).is_dir()
    return found if holds_it and not is_scene and (found.folder / CALIBRATION_NAME).is_file() else None


def scenes_among(paths: Iterable[Path]) -> list[Path]:
    """Each path's scenes, if it is an environment or holds some, and otherwise the path itself. None comes twice."""

    def within(folder: Path, levels: int) -> list[Path]:
        if (folder / POSES_FOLDER).is_dir():
            return [folder]
        inner = [each for entry in visible_entries(folder) if levels for each in within(entry, levels - 1)]
        return inner or [folder] * any((folder / name).is_dir() for name in VIDEO_FOLDERS)

    found: dict[Path, Path] = {}
    for scene in (each for path in paths for each in within(path, 2) or [path]):
        found.setdefault(scene.resolve(), scene)
    return list(found.values())


def list_poses2d(folder: Path) -> list[Path]:
    """The files and folders of a scene that should each hold one camera's 2D poses."""
    return _poses2d_in(folder / POSES_FOLDER)


def poses2d_of(poses_folder: Path, camera: str) -> list[Path]:
    return [entry for entry in _poses2d_in(poses_folder) if _camera_of(entry, [camera])]


def _poses2d_in(poses_folder: Path) -> list[Path]:
    entries = [
        entry
        for entry in visible_entries(poses_folder)
        if entry.is_dir() or (entry.suffix.lower() in poses2d.SUFFIXES and not _is_timestamps(entry))
    ]
    # DeepLabCut writes each table twice; its HDF5 copy is a pickle.
    return [entry for entry in entries if not (entry.suffix == ".h5" and entry.with_suffix(".csv") in entries)]


def find_poses2d(folder: Path, cameras: Sequence[str], calibration: Path) -> dict[str, Path]:
    """Each camera's file or folder of 2D poses. Anything that fits no camera is an error."""
    entries = list_poses2d(folder)
    if not entries:
        raise InputError(
            f"{folder}: has no 2D poses. Run `mocap detect` on its videos, or put another detector's output in "
            f"{folder / POSES_FOLDER} as <camera>.json, .csv or .h5, or as a folder <camera>/ of one file a frame."
        )
    return _by_camera(entries, cameras, calibration)


def find_timestamps(folder: Path, cameras: Sequence[str], calibration: Path) -> dict[str, Path]:
    entries = [entry for name in (*VIDEO_FOLDERS, POSES_FOLDER) for entry in visible_entries(folder / name)]
    return _by_camera(filter(_is_timestamps, entries), cameras, calibration)


def _videos(folder: Path) -> list[tuple[str, Path]]:
    """Each with the name of its camera. Panoptic puts hd_ in front of that."""
    return [
        (unicodedata.normalize("NFC", entry.stem).removeprefix("hd_" if name == "hdVideos" else ""), entry)
        for name in VIDEO_FOLDERS
        for entry in visible_entries(folder / name)
        if entry.suffix.lower() in video.SUFFIXES
    ]


def has_videos(folder: Path) -> bool:
    return bool(_videos(folder))


def find_videos(folder: Path, cameras: Sequence[str]) -> dict[str, Path]:
    """Each camera's video. Others, such as overlays, are passed over."""
    videos = {name.casefold(): path for name, path in _videos(folder)}
    found = {name: videos.get(name.casefold()) or videos.get(f"hd_{name}") for name in cameras}
    return {name: path for name, path in found.items() if path}


def list_videos(folder: Path, cameras: Iterable[str] | None = None) -> dict[str, Path]:
    """The videos of these cameras, or all, by camera."""
    videos: dict[str, Path] = {}
    for name, path in _videos(folder):
        if name in videos:
            raise InputError(f"{videos[name]} and {path} both belong to camera {name}. Move one away.")
        videos[name] = path
    if not videos:
        raise InputError(f"{folder}: has no videos. Put each camera's in {folder / VIDEO_FOLDERS[0]}, as <camera>.mp4.")
    if cameras is None:
        return videos
    names = list(cameras)
    found = find_videos(folder, names)
    if absent := [name for name in names if name not in found]:
        raise InputError(f"{folder}: has no video of camera {absent[0]!r}. Choose from {', '.join(videos)}.")
    return found


def _is_timestamps(path: Path) -> bool:
    return path.name.lower().endswith(timestamps.SUFFIX)


def _by_camera(paths: Iterable[Path], cameras: Sequence[str], calibration: Path) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for path in paths:
        camera = _camera_of(path, cameras)
        if camera is None:
            raise InputError(
                f"{path}: its name fits no single camera of {calibration}, which has {', '.join(cameras)}. "
                "Name it after its camera, or move it out of the scene."
            )
        if camera in found:
            raise InputError(f"{found[camera]} and {path} both belong to camera {camera}. Remove one.")
        found[camera] = path
    return found


def _camera_of(path: Path, cameras: Sequence[str]) -> str | None:
    """The camera whose name is the file's, or a whole word of it: cam1_json, results_cam1, cam1DLC_resnet."""
    stem = unicodedata.normalize("NFC", path.name if path.is_dir() else path.stem)  # macOS decomposes accents.
    if stem in cameras:
        return stem
    stem = stem.partition("DLC")[0]
    named = [name for name in cameras if re.search(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", stem, re.IGNORECASE)]
    longest = max(named, key=len, default=None)
    return longest if longest and all(name.lower() in longest.lower() for name in named) else None
