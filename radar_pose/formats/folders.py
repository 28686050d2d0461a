"""Where radar files lie: the parts of a capture, a scene's radar/ folder, and an environment's scenes."""

import os
from collections.abc import Iterable
from pathlib import Path

from mocap import InputError
from mocap.formats.scene.scene_folder import EMPTY_ROOM, RADAR_FOLDER
from mocap.util.files import visible_entries
from radar_pose.formats.capture import split_name
from radar_pose.formats.radar_toml import NAME

UNITS = ("azimuth", "elevation")

_SUFFIXES = (".bin", ".pcap", ".pcapng", ".npy", ".json", ".raw", ".dat")
_STUDIO_SETTINGS = ".mmwave.json"
_STUDIO_FILES = (_STUDIO_SETTINGS, ".setup.json")
_SPLIT_BYTES = 1_000_000_000  # TI's tools start a new file after 1,024 MB, unless told otherwise.


def radar_folder(path: Path) -> Path:
    """Of a capture, a scene, or itself."""
    return path.parent if not path.is_dir() else path / RADAR_FOLDER if (path / RADAR_FOLDER).is_dir() else path


def scene_of(path: Path) -> Path:
    """The scene that holds a capture or a radar/ folder, even if that is a link to elsewhere."""
    return Path(os.path.abspath(radar_folder(path))).parent.resolve()


def environment_of(path: Path) -> Path | None:
    """The folder above the scene that holds a capture or a radar/ folder."""
    folder = Path(os.path.abspath(radar_folder(path)))
    return Path(os.path.relpath(folder.parents[1])) if folder.name.lower() == RADAR_FOLDER else None


def find_settings(path: Path) -> Path | None:
    """The radar.toml or the one .cfg file nearest to a capture, up to its environment; else mmWave Studio's JSON."""
    own, environment = radar_folder(path), environment_of(path)
    for folder in [own, *([Path(os.path.normpath(own / "..")), environment] if environment else [])]:
        if found := folder / NAME if (folder / NAME).is_file() else _only(folder, ".cfg"):
            return found
    return _only(own, _STUDIO_SETTINGS)


def _only(folder: Path, ending: str) -> Path | None:
    found = [each for each in visible_entries(folder) if each.name.lower().endswith(ending)]
    if len(found) > 1:
        raise InputError(f"{folder}: holds both {found[0].name} and {found[1].name}. Choose one with --config.")
    return found[0] if found else None


def _series(folder: Path) -> dict[tuple[str, str], list[Path]]:
    """The captures in a folder by name and suffix, each with its numbered parts in order."""
    series: dict[tuple[str, str], list[Path]] = {}
    for path in visible_entries(folder):
        if path.suffix.lower() in _SUFFIXES and path.is_file() and not path.name.lower().endswith(_STUDIO_FILES):
            series.setdefault(_key(path), []).append(path)
    return {key: sorted(paths, key=lambda path: split_name(path)[1] or 0) for key, paths in series.items()}


def _key(path: Path) -> tuple[str, str]:
    """Numbered files form one capture only if all the rest of their names is equal."""
    numbered = split_name(path)[1] is not None
    return (path.stem.rstrip("0123456789") if numbered else path.stem).lower(), path.suffix.lower()


def _whole(parts: list[Path]) -> list[Path]:
    numbers = [split_name(path)[1] or 0 for path in parts]
    for expected, (number, path) in enumerate(zip(numbers, parts, strict=True), min(numbers[0], 1)):
        if number != expected and len(parts) > 1:
            raise InputError(f"{path}: part {expected} of its capture is missing. Put it beside the others.")
    return parts


def _parts(path: Path, frame_bytes: int) -> list[Path]:
    """take_0.bin and take_1.bin may be two recordings; they are one if the first does not end with a frame."""
    parts = _series(path.parent).get(_key(path), [])
    if len(parts) < 2 or path.suffix.lower() != ".bin" or split_name(parts[0])[1]:
        return [path]
    size = parts[0].stat().st_size
    equal = all(each.stat().st_size == size for each in parts[:-1]) and parts[-1].stat().st_size <= size
    if not (split_name(path)[0].lower() == "adc_data" or (equal and (size % frame_bytes or size > _SPLIT_BYTES))):
        return [path]
    if path.name != parts[0].name:
        raise InputError(f"{path}: continues {parts[0].name}. Give that file, which is read with all its parts.")
    return _whole(parts)


def find_captures(path: Path, frame_bytes: int) -> dict[str, list[Path]]:
    """Each radar's files, by the names in UNITS. azimuth.bin brings the elevation.bin beside it."""
    series = _series(folder := radar_folder(path))
    if not path.is_dir():
        if split_name(path)[0].lower() not in UNITS or _key(path) not in series:
            return {UNITS[0]: _parts(path, frame_bytes)}
        series = {key: parts for key, parts in series.items() if key[1] == path.suffix.lower()}
    named = {unit: [each for each in series.values() if split_name(each[0])[0].lower() == unit] for unit in UNITS}
    found = {unit: each for unit, each in named.items() if each} or {UNITS[0]: list(series.values())}
    if not series:
        raise InputError(f"{folder}: has no radar capture. Put one there as azimuth.bin, .pcap, .npy or .json.")
    if several := next((each for each in found.values() if len(each) > 1), None):
        raise InputError(f"{folder}: holds both {several[0][0].name} and {several[1][0].name}. Give or keep just one.")
    return {unit: _whole(each[0]) for unit, each in found.items()}


def has_scenes(path: Path) -> bool:
    """Whether it is a scene or an environment with radar captures."""
    return any((each / RADAR_FOLDER).is_dir() for each in (path, *visible_entries(path)))


def environments_among(paths: Iterable[Path]) -> list[list[Path]]:
    """The paths, or the environments in them, grouped by environment."""
    grouped: dict[Path, list[Path]] = {}
    for path in paths:
        for each in [path] if has_scenes(path) else list(filter(has_scenes, visible_entries(path))) or [path]:
            grouped.setdefault((environment_of(each) or each).resolve(), []).append(each)
    return list(grouped.values())


def find_scenes(path: Path) -> tuple[Path, list[Path]]:
    """An environment and its scenes that have radar captures, given it or one of them."""
    if (path / RADAR_FOLDER).is_dir():
        return environment_of(path) or path, [Path(os.path.relpath(path))]
    scenes = [each for each in visible_entries(path) if (each / RADAR_FOLDER).is_dir() and each.name != EMPTY_ROOM]
    if not scenes:
        raise InputError(
            f"{path}: has no scene with a {RADAR_FOLDER}/ folder. Give an environment or a scene, "
            "or make one with `radar-pose simulate`."
        )
    return path, scenes
