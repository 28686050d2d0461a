"""A scene's folder to a file of poses, as one job among many."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from mocap.capture.journal import require_collected
from mocap.formats import stamps
from mocap.formats.files import fingerprint, replacing
from mocap.formats.keypoint_json import Poses2D
from mocap.formats.poses2d import read_poses2d
from mocap.formats.scene_folder import find_calibration
from mocap.methods import DEFAULT_METHOD, Linkage, Method
from mocap.progress import Progress, unreported

if TYPE_CHECKING:  # It brings Numba, which the command imports only once files are being read.
    from mocap.summary import Report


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

    def run(
        self,
        folder: Path,
        output: Path,
        progress: Progress = unreported,
        read: Callable[[Path], Poses2D] = read_poses2d,
    ) -> "Report":
        from mocap.formats.poses3d import check_suffix
        from mocap.pipeline import Reconstruction
        from mocap.scene import read_scene

        check_suffix(output)
        require_collected(folder)
        scene = read_scene(
            folder,
            self.calibration,
            cameras=self.cameras,
            skeleton=self.skeleton,
            fps=self.fps,
            unit=self.unit,
            read=read,
            fix=self.fix,
            checked=self.checked,
        ).corrected()
        (run := Reconstruction(scene, self.method, self.linkage)).save(output, progress)
        return run.report

    def update(self, folder: Path, output: Path, force: bool, progress: Progress = unreported) -> "tuple[Report, bool]":
        """And whether the output was up to date, as a hidden file beside it tells."""
        from mocap.summary import Report

        if not folder.is_dir():
            return self.run(folder, output), False
        inputs = stamps.scene_inputs(folder, self.calibration or find_calibration(folder))
        inputs |= {path for path in [Path(self.skeleton or "")] if path.is_file()}
        state = stamps.state(stamps.prints(inputs), replace(self, calibration=None))
        path = output.with_name(f".{output.name}.stamp")
        with suppress(OSError, msgspec.DecodeError):
            *made_from, report = msgspec.msgpack.decode(path.read_bytes(), type=tuple[str, str, Report])
            if not force and made_from == [state, fingerprint(output)]:
                return report, True
        report = self.run(folder, output, progress)
        with replacing(path) as temporary:
            temporary.write_bytes(msgspec.msgpack.encode((state, fingerprint(output), report)))  # JSON has no NaN.
        return report, False
