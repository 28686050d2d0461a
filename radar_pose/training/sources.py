"""The training set that a path stands for, built if need be."""

from pathlib import Path

from mocap import InputError
from mocap.errors import warn
from mocap.formats.scene.scene_folder import SETTINGS_NAME
from mocap.formats.scene.scene_toml import read_scene_settings
from mocap.util.progress import Progress, unreported
from mocap.util.provenance import require_current
from radar_pose.dataset.build import build_dataset, simulate_dataset
from radar_pose.dataset.file import NAME, Dataset, open_dataset
from radar_pose.formats import mars
from radar_pose.formats.folders import find_scenes, has_scenes

RUNS = Path("runs")

_SIMULATED_SCENES = 8  # The size of the demonstration's set; chosen.
_SIMULATED_S = 30


def holds_data(folder: Path) -> bool:
    built = any((folder / name).is_file() for name in (NAME, mars.BUILT_NAME))
    return has_scenes(folder) or built or bool(mars.find_subjects(folder))


def open_current_dataset(path: Path, refuse: bool = True) -> Dataset:
    """An environment's own set is refused if it is out of date. One that the user named may be meant as a snapshot."""
    remedy = f"Run `radar-pose dataset {path.parent}` again." if path.name == NAME else "Build it again."
    for warning in require_current(path, remedy, refuse=refuse and path.name == NAME):
        warn(warning)
    dataset = open_dataset(path)
    for take in dataset.contents.takes if refuse and path.name == NAME else ():
        settings = path.parent / take.scene / SETTINGS_NAME
        if settings.is_file() and (read_scene_settings(settings).subject or "") != take.subject:
            raise InputError(f"{path}: is out of date, as {settings} names another subject now. {remedy}")
    return dataset


def dataset_at(source: Path | None, cache: Path = RUNS, progress: Progress = unreported) -> Dataset:
    """Sets of MARS and of the simulator are kept in `cache`; an environment's is its own dataset.h5, kept fresh."""
    if source is None:
        if (path := cache / "simulated.h5").exists():
            return open_dataset(path)
        return simulate_dataset(path, _SIMULATED_SCENES, _SIMULATED_S, progress=progress)
    if not source.is_dir():
        return open_current_dataset(source)
    if mars.find_subjects(source):
        return build_dataset(source, cache / mars.BUILT_NAME).dataset
    if not has_scenes(source):
        return open_dataset(source / (mars.BUILT_NAME if (source / mars.BUILT_NAME).exists() else NAME))
    if not (path := find_scenes(source)[0] / NAME).exists():
        return build_dataset(source, progress=progress).dataset
    with (old := open_dataset(path)).file:
        clutter = processing.clutter if (processing := old.contents.sensing.processing) else None
    built = build_dataset(source, None, *old.contents.held_out, clutter, progress)
    for warning in built.warnings:
        warn(warning)
    return built.dataset
