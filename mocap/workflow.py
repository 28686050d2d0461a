"""A scene from wherever it stands to its exports. Each step is done only if what it rests on has changed."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from mocap.capture.journal import require_collected
from mocap.errors import InputError
from mocap.formats import scene_folder
from mocap.formats.digests import digest
from mocap.formats.files import visible_entries
from mocap.formats.keypoint_json import Poses2D
from mocap.formats.poses2d import read_poses2d
from mocap.formats.provenance import Provenance, record_path, up_to_date, write_record
from mocap.formats.scene_folder import CALIBRATION_NAME, CORRECTIONS_NAME, Environment
from mocap.formats.undone import list_path
from mocap.memory import return_freed_memory
from mocap.methods import Format, Method
from mocap.progress import Progress, unreported
from mocap.triangulation import Triangulation

if TYPE_CHECKING:
    from mocap.detect.choice import ModelChoice
    from mocap.scene import SceneFiles
    from mocap.study import Lead, Placed

_CHECK_NAME = "mocap check"  # Its record is that of a result without a file.

_Reader = Callable[[Path], Poses2D]
_Digester = Callable[[Path], str]
_StepProgress = Callable[[str], Progress]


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


class _Checked(msgspec.Struct):
    warnings: list[str]
    misfit: str | None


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
        progress: _StepProgress = lambda step: unreported,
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
        read, digest_of_folder = cache(read_poses2d), cache(digest)

        def digest_of(path: Path) -> str:
            """The folders may hold gigabytes, and no later step writes into them."""
            return digest_of_folder(path) if path.is_dir() else digest(path)

        yield (checked := self._check(folder, read, digest_of, progress, placed))
        if checked.lead:
            return
        if checked.misfit:
            raise InputError(f"{folder}: {checked.misfit}")
        triangulated = self._triangulate(folder, read, digest_of, progress)
        read.cache_clear()  # The export needs the room.
        return_freed_memory()
        yield triangulated
        yield self._export(folder, progress)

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

    @property
    def _triangulation(self) -> Triangulation:
        return Triangulation(self.method, self.calibration, self.unit, self.cameras, fix=self.fix, checked=True)

    def _check(
        self, folder: Path, read: _Reader, digest_of: _Digester, progress: _StepProgress, placed: "Placed | None"
    ) -> Step:
        result = folder / _CHECK_NAME

        def provenance() -> Provenance:
            inputs = [*self._triangulation.inputs(folder), list_path(folder / CORRECTIONS_NAME)]
            settings = {"unit": self.unit, "fix": self.fix, "cameras": self.cameras and sorted(set(self.cameras))}
            return Provenance.of_digests(result, {each: digest_of(each) for each in inputs}, **settings)

        if not self.force and (record := up_to_date(result, provenance())):
            with suppress(msgspec.ValidationError):
                earlier = msgspec.convert(record.report, _Checked)
                return Step("check", None, earlier.warnings, earlier.misfit)

        from mocap.fixing import Fixing

        show = progress("check")
        fixing = Fixing.of(self._read(folder, read), lambda: show(0, None))
        if self.fix and not placed and (lead := fixing.lead()):
            return Step("check", lead=lead)
        found = fixing.diagnosis(None if self.fix else "This is not repaired, because of --no-fix.")
        found = placed.told_in(fixing.files.scene.name, found) if placed else found
        written = fixing.store() if self.fix else ()
        write_record(result, provenance(), _Checked(found.warnings, found.misfit))
        return Step("check", found, found.warnings, found.misfit, written)

    def _triangulate(self, folder: Path, read: _Reader, digest_of: _Digester, progress: _StepProgress) -> Step:
        job, output = self._triangulation, folder / scene_folder.RESULT_NAME
        provenance = job.provenance(folder, output, digest_of)
        if not self.force and (report := job.recorded_report(output, provenance)):
            return Step("triangulate", None, report.warnings)
        report = job.run(folder, output, progress("triangulate"), read, provenance)
        return Step("triangulate", report, report.warnings)

    def _export(self, folder: Path, progress: _StepProgress) -> Step:
        from mocap.export.folder import ExportOptions, FolderExport

        source, output = folder / scene_folder.RESULT_NAME, folder / scene_folder.EXPORT_FOLDER
        job = FolderExport(source, output, self.formats, ExportOptions())
        if not self.force and job.is_up_to_date:
            return Step("export")
        progress("export")
        report = job.run()
        return Step("export", report, report.warnings)


def mirrored(folder: Path, into: Path, calibration: Path | None) -> Path:
    """A scene in another folder that links to this one's inputs, so that all it writes lands there."""
    mirror = into / folder.resolve().name
    if not folder.is_dir() or mirror.resolve() == folder.resolve():
        return folder
    require_collected(folder)
    found, poses2d = calibration or scene_folder.find_calibration(folder), folder / scene_folder.POSES_FOLDER
    inputs = [*(folder / name for name in scene_folder.VIDEO_FOLDERS), *set(folder.glob("*.toml")) - {found}]
    # By their records, 2D poses are known as ours, and as stale.
    inputs += [each for entry in visible_entries(poses2d) for each in (entry, record_path(entry))]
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
