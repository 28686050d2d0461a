"""A scene from wherever it stands to its exports. Each step is done only if what it rests on has changed."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from mocap.capture.journal import require_collected
from mocap.errors import InputError, located
from mocap.formats import scene_folder
from mocap.formats.files import replacing, visible_entries
from mocap.formats.keypoint_json import Poses2D
from mocap.formats.poses2d import read_poses2d
from mocap.formats.scene_folder import CALIBRATION_NAME, CORRECTIONS_NAME, Environment
from mocap.formats.stamps import prints, scene_inputs, state
from mocap.formats.undone import list_path
from mocap.memory import return_freed_memory
from mocap.methods import Format, Method
from mocap.progress import Progress, unreported

if TYPE_CHECKING:
    from mocap.detect.choice import ModelChoice
    from mocap.scene import SceneFiles
    from mocap.study import Lead, Placed

STAMPS_NAME = ".mocap-run.json"

_Reader = Callable[[Path], Poses2D]


@dataclass(frozen=True)
class Step:
    """`result` is the step's own, where it was done: outcomes, a diagnosis, a report, or files.

    warnings, misfit: what it found wrong, now or when it was last done. written: the corrections that it stored.
    lead: the check has stopped, for `place_cameras` of the environment.
    """

    name: str
    result: Any = None
    warnings: list[str] = field(default_factory=list)
    misfit: str | None = None
    written: Sequence[Path] = ()
    lead: "Lead | None" = None


class _Done(msgspec.Struct):
    inputs: str
    outputs: list[str]
    warnings: list[str] = []
    misfit: str | None = None


class _Stamps(msgspec.Struct):
    version: int = 1
    steps: dict[str, _Done] = {}


@dataclass(frozen=True)
class Workflow:
    """With `fix`, what the check finds is stored and used. Without it no repair is used, stored or not."""

    model: "ModelChoice | None" = None
    method: Method = Method.REFINED
    formats: Sequence[Format] = ()
    calibration: Path | None = None
    unit: str | None = None
    fix: bool = True
    force: bool = False
    cameras: list[str] | None = None

    def run(
        self,
        folder: Path,
        progress: Callable[[str], Progress] = lambda step: unreported,
        placed: "Placed | None" = None,
    ) -> Iterator[Step]:
        """Each step as it ends. `progress` is asked for a step's own as that begins.

        After a step with a `lead`, run it again with what `place_cameras` gives.
        """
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
            return given() | prints([corrections, list_path(corrections)])

        reading = self.unit, self.fix, self.cameras and sorted(self.cameras)
        steps: dict[str, tuple[Callable[[Progress], tuple[Step, Iterable[Path]]], Callable[[], set[str]], object]] = {
            "check": (lambda show: self._check(folder, read, show, placed), of_scene, reading),
            "triangulate": (lambda show: self._triangulate(folder, read, show), of_scene, (reading, self.method)),
            "export": (lambda show: self._export(folder), lambda: prints([result]), self.formats),
        }
        for name, (do, inputs, settings) in steps.items():
            done = stamps.steps.get(name)
            if (
                done
                and done.inputs == state(inputs(), settings)
                and all((folder / each).exists() for each in done.outputs)
            ):
                step = Step(name, None, done.warnings, done.misfit)
            else:
                step, outputs = do(progress(name))
                if step.lead:
                    yield step
                    return
                if name == "triangulate":  # The export needs the room.
                    read.cache_clear()
                    return_freed_memory()
                made = [os.path.relpath(each, folder) for each in outputs]
                stamps.steps[name] = _Done(state(inputs(), settings), made, step.warnings, step.misfit)
                with replacing(folder / STAMPS_NAME) as temporary:
                    temporary.write_bytes(msgspec.json.encode(stamps))
            yield step
            if step.misfit:
                raise InputError(f"{folder}: {step.misfit}")

    def environment(self, folder: Path) -> Environment | None:
        return scene_folder.find_environment(folder, self.calibration or scene_folder.find_calibration(folder))

    def place_cameras(self, job: "tuple[Environment, dict[str, Lead]]") -> "Placed":
        """For an environment, with the leads of its checked scenes by name."""
        from mocap.study import place_cameras

        return place_cameras(job[0], partial(self._read, read=read_poses2d), job[1])

    def _read(self, folder: Path, read: _Reader) -> "SceneFiles":
        from mocap.scene import read_scene

        return read_scene(folder, self.calibration, cameras=self.cameras, unit=self.unit, read=read, fix=self.fix)

    def _detect(self, folder: Path, calibration: Path, progress: Progress) -> Step:
        from mocap.detect.scene import detect_scene, require_unbroken
        from mocap.formats.calibration import read_rig

        names = read_rig(calibration, self.unit)[0].names
        cameras = list(scene_folder.find_videos(folder, names))
        cameras = [name for name in cameras if name in (self.cameras or names)] or cameras
        if not cameras and not scene_folder.list_poses2d(folder):
            raise InputError(
                f"{folder}: no video is named after a camera of {calibration}, which has {', '.join(names)}."
            )
        outcomes = detect_scene(folder, self.model, cameras=cameras, progress=progress)
        require_unbroken(outcomes)
        return Step("detect", outcomes if any(each.status == "detected" for each in outcomes) else None)

    def _check(
        self, folder: Path, read: _Reader, progress: Progress, placed: "Placed | None"
    ) -> tuple[Step, list[Path]]:
        from mocap.fixing import Fixing

        fixing = Fixing.of(self._read(folder, read), lambda: progress(0, None))
        if self.fix and not placed and (lead := fixing.lead()):
            return Step("check", lead=lead), []
        found = fixing.diagnosis(None if self.fix else "This is not repaired, because of --no-fix.")
        found = placed.told_in(fixing.files.scene.name, found) if placed else found
        return Step("check", found, found.warnings, found.misfit, fixing.store() if self.fix else ()), []

    def _triangulate(self, folder: Path, read: _Reader, progress: Progress) -> tuple[Step, list[Path]]:
        from mocap.triangulation import Triangulation

        output = folder / scene_folder.RESULT_NAME
        job = Triangulation(self.method, self.calibration, self.unit, self.cameras, fix=self.fix, checked=True)
        report = job.run(folder, output, progress, read)
        return Step("triangulate", report, report.warnings), [output]

    def _export(self, folder: Path) -> tuple[Step, list[Path]]:
        from mocap.export.files import export_poses, remove_others
        from mocap.formats.poses3d import load_poses

        poses, name, output = load_poses(folder), folder.resolve().name, folder / scene_folder.EXPORT_FOLDER
        with located(folder):
            written = [file for each in self.formats for file in export_poses(poses, output, each, name)]
        remove_others(output, name, written)
        return Step("export", written), [each.path for each in written]


def mirrored(folder: Path, into: Path, calibration: Path | None) -> Path:
    """A scene in another folder that links to this one's inputs, so that all it writes lands there."""
    mirror = into / folder.resolve().name
    if not folder.is_dir() or mirror.resolve() == folder.resolve():
        return folder
    require_collected(folder)
    found, poses2d = calibration or scene_folder.find_calibration(folder), folder / scene_folder.POSES_FOLDER
    inputs = [*(folder / name for name in scene_folder.VIDEO_FOLDERS), *set(folder.glob("*.toml")) - {found}]
    inputs += [*visible_entries(poses2d), *poses2d.glob(".*.stamp")]  # By those, stale poses are known as ours.
    inputs.append(list_path(folder / CORRECTIONS_NAME))
    links = {mirror / each.relative_to(folder): each.resolve() for each in inputs if each.exists()}
    if other := next((link for link, target in links.items() if link.is_symlink() and link.resolve() != target), None):
        raise InputError(f"{mirror}: belongs to another scene, as {other.name} shows. Choose another --output.")
    environment = scene_folder.find_environment(folder, found)
    if environment or not calibration:
        source = environment.folder.resolve() / CALIBRATION_NAME if environment else found.resolve()
        link = mirror / (CALIBRATION_NAME if environment else found.name)
        links[link] = source
        if link.is_symlink():  # The scene may have got its own since.
            link.unlink()
    _link(links)
    if environment and (theirs := scene_folder.find_environment(mirror, found)):
        old, new = environment.corrections, theirs.corrections
        _link({link: each.resolve() for link, each in ((new, old), (list_path(new), list_path(old))) if each.exists()})
    return mirror


def _link(links: dict[Path, Path]) -> None:
    for link, target in links.items():
        link.parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError):  # From an earlier run, or from another scene's process.
            link.symlink_to(target)
