"""`mocap run` on one scene: detect, check, triangulate and export. A step is done only if its inputs have changed."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import msgspec

from mocap.capture.journal import require_collected
from mocap.errors import InputError
from mocap.formats.poses2d.read import read_poses2d
from mocap.formats.scene import scene_folder
from mocap.formats.scene.scene_folder import CORRECTIONS_NAME, EXPORT_FOLDER, RESULT_NAME, Environment
from mocap.formats.scene.scene_inputs import doubts_about
from mocap.formats.scene.undone import list_path
from mocap.model.choices import Format
from mocap.pipeline.triangulate import Triangulation
from mocap.util.digests import digest
from mocap.util.memory import return_freed_memory
from mocap.util.progress import Progress, unreported
from mocap.util.provenance import Provenance, up_to_date, write_record

if TYPE_CHECKING:
    from mocap.check.findings import Diagnosis
    from mocap.detect.choice import ModelChoice
    from mocap.detect.scene import VideoOutcome
    from mocap.export.folder import ExportReport
    from mocap.load.folder import SceneFiles
    from mocap.pipeline.repair_environment import PoseEvidence, SharedPoseReport
    from mocap.pipeline.summary import Report

_CHECK_RECORD = "mocap check"  # Its record is that of a result without a file.


@dataclass(frozen=True, kw_only=True)
class Step:
    """`warnings` are what it found wrong, now or when it was last done."""

    name: ClassVar[str]
    result: object = None  # None if the step was up to date.
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class DetectStep(Step):
    name = "detect"
    result: "list[VideoOutcome] | None" = None


@dataclass(frozen=True, kw_only=True)
class CheckStep(Step):
    """written: the corrections that it stored. evidence: it waits for `place_cameras` of the environment."""

    name = "check"
    result: "Diagnosis | None" = None
    misfit: str | None = None
    written: Sequence[Path] = ()
    evidence: "PoseEvidence | None" = None


@dataclass(frozen=True, kw_only=True)
class TriangulateStep(Step):
    name = "triangulate"
    result: "Report | None" = None


@dataclass(frozen=True, kw_only=True)
class ExportStep(Step):
    name = "export"
    result: "ExportReport | None" = None


class _CheckReport(msgspec.Struct):
    warnings: list[str]
    misfit: str | None


@dataclass(frozen=True)
class Workflow:
    triangulation: Triangulation
    model: "ModelChoice | None" = None
    formats: Sequence[Format] = ()
    force: bool = False

    def run(
        self,
        folder: Path,
        progress: Callable[[str], Progress] = lambda step: unreported,
        placed: "SharedPoseReport | None" = None,
    ) -> Iterator[Step]:
        """Each step as it ends. `progress` is asked for a step's own as that begins.

        After a check with `evidence`, run it again with what `place_cameras` gives.
        """
        if not folder.is_dir():
            raise InputError(f"{folder}: is no folder. Give the folder of a scene, which holds videos/ or poses2d/.")
        require_collected(folder)
        scene = _SceneRun(self, folder, self.triangulation.calibration_of(folder), progress)
        if scene_folder.has_videos(folder):
            yield scene.detect()
        yield (check := scene.check(placed))
        if check.evidence:
            return
        if check.misfit:
            raise InputError(f"{folder}: {check.misfit}")
        yield scene.triangulate()
        scene.forget_detections()  # The export needs the room.
        yield scene.export()

    def environment(self, folder: Path) -> Environment | None:
        return scene_folder.find_environment(folder, self.triangulation.calibration_of(folder))

    def place_cameras(self, job: "tuple[Environment, dict[str, PoseEvidence]]") -> "SharedPoseReport":
        """For an environment, with the leads of its checked scenes by name."""
        from mocap.pipeline.repair_environment import place_cameras

        return place_cameras(job[0], self.triangulation.read, job[1])


class _SceneRun:
    """The steps, which share one reading of the scene, made when the first needs it."""

    def __init__(
        self, workflow: Workflow, folder: Path, calibration: Path, progress: Callable[[str], Progress]
    ) -> None:
        self._workflow, self._job = workflow, workflow.triangulation
        self._folder, self._calibration, self._progress = folder, calibration, progress
        self._read_poses2d, self._digest_of_folder = cache(read_poses2d), cache(digest)

    @cached_property
    def _files(self) -> "SceneFiles":
        return self._job.read(self._folder, self._read_poses2d)

    def _digest(self, path: Path) -> str:
        """The folders may hold gigabytes, and no step after `detect` writes into them."""
        return self._digest_of_folder(path) if path.is_dir() else digest(path)

    def detect(self) -> DetectStep:
        from mocap.detect.scene import detect_scene, require_unbroken
        from mocap.formats.calibration.read import read_rig

        folder, names = self._folder, read_rig(self._calibration, self._job.unit)[0].names
        cameras = list(scene_folder.find_videos(folder, names))
        cameras = [name for name in cameras if name in (self._job.cameras or names)] or cameras
        if not cameras and not scene_folder.list_poses2d(folder):
            raise InputError(
                f"{folder}: no video is named after a camera of {self._calibration}, which has {', '.join(names)}."
            )
        outcomes = detect_scene(folder, self._workflow.model, cameras=cameras, progress=self._progress("detect"))
        require_unbroken(outcomes)
        return DetectStep(result=outcomes if any(each.status == "detected" for each in outcomes) else None)

    def check(self, placed: "SharedPoseReport | None") -> CheckStep:
        path, fix = self._folder / _CHECK_RECORD, self._job.fix
        if not self._workflow.force and (record := up_to_date(path, self._provenance_of_check(path))):
            with suppress(msgspec.ValidationError):
                earlier = msgspec.convert(record.report, _CheckReport)
                return CheckStep(warnings=earlier.warnings, misfit=earlier.misfit)

        from mocap.pipeline.repair_scene import Fixing

        show = self._progress("check")
        fixing = Fixing.of(self._files, lambda: show(0, None))
        if fix and not placed and (evidence := fixing.evidence()):
            return CheckStep(evidence=evidence)
        found = fixing.diagnosis(None if fix else "This is not repaired, because of --no-fix.")
        found = placed.merged_with(self._files.scene.name, found) if placed else found
        if written := fixing.store() if fix else []:
            del self._files  # The repairs are then used as they were stored, as by any later command.
        write_record(path, self._provenance_of_check(path), _CheckReport(found.warnings, found.misfit))
        return CheckStep(result=found, warnings=found.warnings, misfit=found.misfit, written=written)

    def _provenance_of_check(self, path: Path) -> Provenance:
        job = self._job
        inputs = [*job.inputs(self._folder), list_path(self._folder / CORRECTIONS_NAME)]
        digests = {each: self._digest(each) for each in inputs}
        return Provenance.of_digests(path, digests, unit=job.unit, fix=job.fix, cameras=sorted(set(job.cameras or ())))

    def triangulate(self) -> TriangulateStep:
        output = self._folder / RESULT_NAME
        provenance = self._job.provenance(self._folder, output, self._digest)
        if not self._workflow.force and (report := self._job.recorded_report(output, provenance)):
            return TriangulateStep(warnings=[*doubts_about(output), *report.warnings])
        report = self._job.write(self._files, output, provenance, self._progress("triangulate"))
        return TriangulateStep(result=report, warnings=report.warnings)

    def forget_detections(self) -> None:
        vars(self).pop("_files", None)
        self._read_poses2d.cache_clear()
        return_freed_memory()

    def export(self) -> ExportStep:
        from mocap.export.folder import ExportOptions, FolderExport

        folder = self._folder
        job = FolderExport(folder / RESULT_NAME, folder / EXPORT_FOLDER, self._workflow.formats, ExportOptions())
        if not self._workflow.force and job.is_up_to_date:
            return ExportStep()
        self._progress("export")
        report = job.run()
        return ExportStep(result=report, warnings=report.warnings)
