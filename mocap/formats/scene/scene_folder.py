"""Where the files of a scene are, and which camera each belongs to."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from mocap.errors import InputError, warn
from mocap.formats.camera_names import by_camera, camera_of, name_of, unused_notes
from mocap.formats.poses2d import read
from mocap.formats.scene import timestamps
from mocap.formats.scene.scene_toml import read_source
from mocap.util.files import VIDEO_SUFFIXES, visible_entries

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
SOURCE_NAME = "source.toml"

VIDEO_FOLDERS = ("videos", "hdVideos")


def source_of(folder: Path) -> Path | None:
    """The scene whose inputs this one reads, if `run --output` made it as a mirror."""
    path = folder / SOURCE_NAME
    return Path(os.path.normpath(folder.resolve() / read_source(path))) if path.is_file() else None


def layers(folder: Path) -> list[Path]:
    """The folders that hold a scene's inputs. A mirror's own go before its source's."""
    return [folder, source] if (source := source_of(folder)) else [folder]


def _entries(folder: Path, name: str) -> list[Path]:
    """Of one of a scene's folders, in all its layers."""
    own, *below = (visible_entries(each / name) for each in layers(folder))
    names = set(map(name_of, own))
    return own + [entry for entries in below for entry in entries if name_of(entry) not in names]


def find_settings(folder: Path) -> Path:
    """Its scene.toml, which may not be there."""
    return next(filter(Path.exists, (each / SETTINGS_NAME for each in layers(folder))), folder / SETTINGS_NAME)


def find_panoptic_calibration(folder: Path) -> Path | None:
    found = sorted(folder.glob("calibration_*.json"))
    if len(found) > 1:
        raise InputError(f"{folder}: holds both {found[0].name} and {found[1].name}. Choose one with --calibration.")
    return found[0] if found else None


def find_calibration(folder: Path) -> Path:
    """The scene's own, else that of the environment it lies in."""
    if not (folder / CALIBRATION_NAME).is_file():
        folder = source_of(folder) or folder
    own = folder / CALIBRATION_NAME
    shared = Path(os.path.normpath(folder / ".." / CALIBRATION_NAME))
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
    source, parent = source_of(folder), Path(os.path.normpath(folder / ".."))
    home = source.parent if source else parent
    shared = home / CALIBRATION_NAME
    if not shared.is_file() or shared.resolve() != calibration.resolve() or (home / POSES_FOLDER).is_dir():
        return None
    return Environment(home, parent / (f"{home.name}.{CORRECTIONS_NAME}" if source else CORRECTIONS_NAME))


def scenes_among(paths: Iterable[Path]) -> list[Path]:
    """Each path's scenes, if it is an environment or holds some, and otherwise the path itself. None comes twice."""

    def within(folder: Path, levels: int) -> list[Path]:
        if (folder / POSES_FOLDER).is_dir() or (folder / SOURCE_NAME).is_file():
            return [folder]
        inner = [each for entry in visible_entries(folder) for each in within(entry, levels - 1)] if levels else []
        return [folder] if not inner and any((folder / name).is_dir() for name in VIDEO_FOLDERS) else inner

    found: dict[Path, Path] = {}
    for scene in (each for path in paths for each in within(path, 2) or [path]):
        found.setdefault(scene.resolve(), scene)
    return list(found.values())


def list_poses2d(folder: Path) -> list[Path]:
    """The files and folders of a scene that should each hold one camera's 2D poses."""
    return _poses2d_among(_entries(folder, POSES_FOLDER))


def poses2d_of(poses_folder: Path, camera: str) -> list[Path]:
    """A file that fits another camera better, as cam1_top.json does beside cam1, is not this one's."""
    cameras = {camera, *_all_videos(poses_folder.parent, [camera])}
    entries = _poses2d_among(_entries(poses_folder.parent, poses_folder.name))
    return [entry for entry in entries if camera_of(name_of(entry), cameras) == camera]


def _poses2d_among(paths: list[Path]) -> list[Path]:
    entries = [p for p in paths if p.is_dir() or (p.suffix.lower() in read.SUFFIXES and not _is_timestamps(p))]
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
    return _all_by_camera(entries, cameras, calibration)


def find_timestamps(folder: Path, cameras: Sequence[str], calibration: Path) -> dict[str, Path]:
    entries = [entry for name in (*VIDEO_FOLDERS, POSES_FOLDER) for entry in _entries(folder, name)]
    return _all_by_camera(list(filter(_is_timestamps, entries)), cameras, calibration)


def _videos(folder: Path) -> list[Path]:
    entries = (entry for name in VIDEO_FOLDERS for entry in _entries(folder, name))
    return [entry for entry in entries if entry.suffix.lower() in VIDEO_SUFFIXES]


def has_videos(folder: Path) -> bool:
    return bool(_videos(folder))


def find_videos(folder: Path, cameras: Sequence[str]) -> dict[str, Path]:
    """Each camera's video. `unused_files` names the others, such as overlays."""
    return by_camera(_videos(folder), cameras, extras=True)


def list_videos(folder: Path, cameras: Iterable[str] | None = None) -> dict[str, Path]:
    """The videos of these cameras, or all, by camera."""
    names = list(cameras or ())
    if not (videos := _all_videos(folder, names)):
        raise InputError(f"{folder}: has no videos. Put each camera's in {folder / VIDEO_FOLDERS[0]}, as <camera>.mp4.")
    if cameras is None:
        for note in unused_files(folder, videos.values(), VIDEO_FOLDERS):
            warn(note)
        return videos
    if absent := [name for name in names if name not in videos]:
        raise InputError(f"{folder}: has no video of camera {absent[0]!r}. Choose from {', '.join(videos)}.")
    return {name: videos[name] for name in names}


def _all_videos(folder: Path, cameras: Sequence[str]) -> dict[str, Path]:
    """A video that fits no known camera is taken for another, of its own name. Panoptic puts hd_ in front of that."""
    calibrated = _calibrated_cameras(folder)
    spellings = {name.casefold() for name in cameras}
    found = find_videos(folder, [*cameras, *(name for name in calibrated if name.casefold() not in spellings)])
    unmatched = [each for each in _videos(folder) if each not in found.values()]
    others = [each for each in unmatched if not camera_of(name_of(each), calibrated)]
    names = [name_of(path).removeprefix("hd_" if path.parent.name == "hdVideos" else "") for path in others]
    return dict(sorted((by_camera(others, names, extras=True) | found).items()))


def _calibrated_cameras(folder: Path) -> list[str]:
    """None where there is no calibration yet, or a bad one, which the commands that need it report."""
    from mocap.formats.calibration.read import read_calibration  # It brings Numba.

    try:
        return list(read_calibration(find_calibration(folder)).lenses) if has_videos(folder) else []
    except InputError:
        return []


def unused_files(folder: Path, used: Iterable[Path], within: Iterable[str]) -> list[str]:
    """A note on what else these folders of a scene hold, besides timestamps and our backups."""
    entries = [each for name in within for each in _entries(folder, name)]
    unused = (each for each in set(entries) - set(used) if not _is_timestamps(each) and ".bak" not in each.suffix)
    return unused_notes(sorted(unused), folder, "A camera has one file of 2D poses and one video, named after it.")


def _is_timestamps(path: Path) -> bool:
    return path.name.lower().endswith(timestamps.SUFFIX)


def _all_by_camera(paths: list[Path], cameras: Sequence[str], calibration: Path) -> dict[str, Path]:
    found = by_camera(paths, cameras)
    if strays := [path for path in paths if path not in found.values()]:
        raise InputError(
            f"{strays[0]}: its name fits no single camera of {calibration}, which has {', '.join(cameras)}. "
            "Name it after its camera, or move it out of the scene."
        )
    return found
