"""A scene from wherever it stands to its exports. Each step is done only if what it rests on has changed."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from mocap.capture.journal import require_collected
from mocap.errors import InputError, located
from mocap.formats import scene_folder
from mocap.formats.files import keeping_old, replacing, visible_entries
from mocap.formats.keypoint_json import Poses2D
from mocap.formats.poses2d import read_poses2d
from mocap.formats.scene_folder import CORRECTIONS_NAME
from mocap.formats.stamps import prints, scene_inputs, state
from mocap.memory import return_freed_memory
from mocap.methods import Format, Method
from mocap.progress import Progress, unreported

if TYPE_CHECKING:
    from mocap.detect.choice import ModelChoice

STAMPS_NAME = ".mocap-run.json"

_Reader = Callable[[Path], Poses2D]


@dataclass(frozen=True)
class Step:
    """`result` is the step's own, where it was done: outcomes, a diagnosis, a report, or files."""

    name: str
    result: Any = None


class _Done(msgspec.Struct):
    inputs: str
    outputs: list[str]


class _Stamps(msgspec.Struct):
    version: int = 1
    steps: dict[str, _Done] = {}


@dataclass(frozen=True)
class Workflow:
    """With `fix`, what the check finds is stored and used."""

    model: "ModelChoice | None" = None
    method: Method = Method.REFINED
    formats: Sequence[Format] = ()
    calibration: Path | None = None
    unit: str | None = None
    fix: bool = True
    force: bool = False

    def run(self, folder: Path, progress: Callable[[str], Progress] = lambda step: unreported) -> Iterator[Step]:
        """Each step as it ends. `progress` is asked for a step's own as that begins."""
        if not folder.is_dir():
            raise InputError(f"{folder}: is no folder. Give the folder of a scene, which holds videos/ or poses2d/.")
        require_collected(folder)
        calibration = self.calibration or scene_folder.find_calibration(folder)  # Before an hour of detecting.
        if scene_folder.has_videos(folder):
            yield self._detect(folder, calibration, progress("detect"))
        stamps = _Stamps()
        with suppress(OSError, msgspec.DecodeError):
            stamps = stamps if self.force else msgspec.json.decode((folder / STAMPS_NAME).read_bytes(), type=_Stamps)
        result, corrections = folder / scene_folder.RESULT_NAME, folder / CORRECTIONS_NAME
        sources, read = scene_inputs(folder, calibration), cache(read_poses2d)
        given = cache(lambda: prints(sources - {corrections}))  # No step writes these, and they may be gigabytes.

        def of_scene() -> set[str]:
            return given() | prints([corrections])

        steps: dict[str, tuple[Callable[[Progress], tuple[Any, Iterable[Path]]], Callable[[], set[str]], object]] = {
            "check": (lambda show: self._check(folder, read, show), of_scene, (self.unit, self.fix)),
            "triangulate": (lambda show: self._triangulate(folder, read, show), of_scene, (self.unit, self.method)),
            "export": (lambda show: self._export(folder), lambda: prints([result]), self.formats),
        }
        for name, (do, inputs, settings) in steps.items():
            done = stamps.steps.get(name)
            if (
                done
                and done.inputs == state(inputs(), settings)
                and all((folder / each).exists() for each in done.outputs)
            ):
                yield Step(name)
                continue
            outcome, outputs = do(progress(name))
            if name == "triangulate":  # The export needs the room.
                read.cache_clear()
                return_freed_memory()
            stamps.steps[name] = _Done(state(inputs(), settings), [os.path.relpath(each, folder) for each in outputs])
            with replacing(folder / STAMPS_NAME) as temporary:
                temporary.write_bytes(msgspec.json.encode(stamps))
            yield Step(name, outcome)

    def _detect(self, folder: Path, calibration: Path, progress: Progress) -> Step:
        from mocap.detect.scene import detect_scene, require_unbroken
        from mocap.formats.calibration import read_rig

        names = read_rig(calibration, self.unit)[0].names
        cameras = list(scene_folder.find_videos(folder, names))
        if not cameras and not scene_folder.list_poses2d(folder):
            raise InputError(
                f"{folder}: no video is named after a camera of {calibration}, which has {', '.join(names)}."
            )
        outcomes = detect_scene(folder, self.model, cameras=cameras, progress=progress)
        require_unbroken(outcomes)
        return Step("detect", outcomes if any(each.status == "detected" for each in outcomes) else None)

    def _check(self, folder: Path, read: _Reader, progress: Progress) -> tuple[Any, list[Path]]:
        from mocap.check.diagnosis import check_scene
        from mocap.check.findings import Diagnosis
        from mocap.scene import read_scene

        files = read_scene(folder, self.calibration, unit=self.unit, read=read)
        checkup = check_scene(files.scene, files.corrections, lambda: progress(0, None))
        if self.fix:
            with keeping_old(folder / CORRECTIONS_NAME):
                files.store(checkup, folder / CORRECTIONS_NAME)
        return Diagnosis(checkup.findings, checkup.cameras, checkup.notes, checkup.misfit), []

    def _triangulate(self, folder: Path, read: _Reader, progress: Progress) -> tuple[Any, list[Path]]:
        from mocap.triangulation import Triangulation

        output = folder / scene_folder.RESULT_NAME
        return Triangulation(self.method, self.calibration, self.unit).run(folder, output, progress, read), [output]

    def _export(self, folder: Path) -> tuple[Any, list[Path]]:
        from mocap.export.files import export_poses, remove_others
        from mocap.formats.poses3d import load_poses

        poses, name, output = load_poses(folder), folder.resolve().name, folder / scene_folder.EXPORT_FOLDER
        with located(folder):
            written = [file for each in self.formats for file in export_poses(poses, output, each, name)]
        remove_others(output, name, written)
        return written, [each.path for each in written]


def mirrored(folder: Path, into: Path, calibration: Path | None) -> Path:
    """A scene in another folder that links to this one's inputs, so that all it writes lands there."""
    mirror = into / folder.resolve().name
    if not folder.is_dir() or mirror.resolve() == folder.resolve():
        return folder
    require_collected(folder)
    found, poses2d = calibration or scene_folder.find_calibration(folder), folder / scene_folder.POSES_FOLDER
    inputs = [*(folder / name for name in scene_folder.VIDEO_FOLDERS), *set(folder.glob("*.toml")) - {found}]
    inputs += [*visible_entries(poses2d), *poses2d.glob(".*.stamp")]  # By those, stale poses are known as ours.
    links = {mirror / each.relative_to(folder): each.resolve() for each in inputs if each.exists()}
    if other := next((link for link, target in links.items() if link.is_symlink() and link.resolve() != target), None):
        raise InputError(f"{mirror}: belongs to another scene, as {other.name} shows. Choose another --output.")
    if not calibration:
        links[mirror / found.name] = found.resolve()
        if (mirror / found.name).is_symlink():  # The scene may have got its own since.
            (mirror / found.name).unlink()
    for link, target in links.items():
        if not os.path.lexists(link):
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(target)
    return mirror
