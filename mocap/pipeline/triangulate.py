"""A scene's folder to a file of poses, as one job among many."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from mocap.capture.journal import require_collected
from mocap.formats.poses2d.read import read_poses2d
from mocap.formats.scene import scene_folder
from mocap.formats.scene.scene_inputs import calibration_files, scene_inputs, stale_inputs
from mocap.model.choices import DEFAULT_METHOD, Linkage, Method
from mocap.model.detections import Poses2D
from mocap.util.digests import digest
from mocap.util.progress import Progress, unreported
from mocap.util.provenance import Provenance, up_to_date, write_record

if TYPE_CHECKING:  # They bring Numba, which the command imports only once files are being read.
    from mocap.load.folder import SceneFiles
    from mocap.pipeline.summary import Report


@dataclass(frozen=True)
class Triangulation:
    """The arguments of `read_scene` and `Reconstruction`."""

    method: Method = DEFAULT_METHOD
    calibration: Path | None = None
    unit: str | None = None
    cameras: list[str] | None = None
    skeleton: str | None = None
    fps: float | None = None
    linkage: Linkage = Linkage.AVERAGE
    fix: bool = True
    checked: bool = False

    def calibration_of(self, folder: Path) -> Path:
        return self.calibration or scene_folder.find_calibration(folder)

    def inputs(self, folder: Path) -> list[Path]:
        return scene_inputs(folder, self.calibration, self.skeleton, self.fix)

    def provenance(self, folder: Path, output: Path, digest_of: Callable[[Path], str] = digest) -> Provenance:
        """Files count by their content, so the settings name none."""
        calibration = calibration_files(self.calibration_of(folder))
        settings = asdict(self) | {
            "cameras": self.cameras and sorted(set(self.cameras)),
            "skeleton": self.skeleton and Path(self.skeleton).name,
            "calibration": " ".join(map(digest_of, calibration)),
        }
        del settings["checked"]
        return Provenance.of_digests(output, {each: digest_of(each) for each in self.inputs(folder)}, **settings)

    def read(self, folder: Path, read_poses: Callable[[Path], Poses2D] = read_poses2d) -> "SceneFiles":
        from mocap.load.folder import read_scene

        require_collected(folder)
        return read_scene(
            folder,
            self.calibration,
            cameras=self.cameras,
            skeleton=self.skeleton,
            fps=self.fps,
            unit=self.unit,
            read=read_poses,
            fix=self.fix,
            checked=self.checked,
        )

    def write(self, files: "SceneFiles", output: Path, provenance: Provenance, progress: Progress) -> "Report":
        from mocap.pipeline.reconstruction import Reconstruction

        (run := Reconstruction(files.corrected(), self.method, self.linkage)).write(output, progress)
        run.warnings += stale_inputs(files.folder, self.calibration)
        write_record(output, provenance, {"checked": self.checked, **asdict(run.report)})
        return run.report

    def run(
        self,
        folder: Path,
        output: Path,
        progress: Progress = unreported,
        read_poses: Callable[[Path], Poses2D] = read_poses2d,
    ) -> "Report":
        from mocap.formats.poses3d.files import check_suffix

        check_suffix(output)
        import_module("mocap.pipeline.reconstruction")  # While `read_poses` may be reading ahead.
        files = self.read(folder, read_poses)
        provenance = self.provenance(folder, output, partial(digest, known=files.digests))
        return self.write(files, output, provenance, progress)

    def recorded_report(self, output: Path, provenance: Provenance) -> "Report | None":
        """If the output is up to date. What a warning advises depends on whether the scene was checked."""
        from mocap.pipeline.summary import Report

        if record := up_to_date(output, provenance):
            with suppress(msgspec.ValidationError):
                report = msgspec.convert(record.report, Report)
                if not (report.warnings and self.checked and not record.report.get("checked")):
                    return report
        return None

    def update(self, folder: Path, output: Path, force: bool, progress: Progress = unreported) -> "tuple[Report, bool]":
        """And whether the output was up to date."""
        if not force and output.is_file() and (report := self.recorded_report(output, self.provenance(folder, output))):
            return report, True
        return self.run(folder, output, progress), False
