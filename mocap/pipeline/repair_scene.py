"""Which of a check's repairs are stored with a scene, and what is reported of those that are not."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from mocap.check import diagnosis
from mocap.check.findings import Checkup, Diagnosis, Finding
from mocap.formats.scene.corrections_toml import read_keys, write_corrections
from mocap.formats.scene.scene_folder import CORRECTIONS_NAME
from mocap.formats.scene.undone import remember, undone
from mocap.load.folder import SceneFiles
from mocap.model.corrections import Correction
from mocap.pipeline.repair_environment import PoseEvidence, scenes_of, undone_poses
from mocap.util.files import keeping_old


@dataclass(frozen=True, eq=False)
class Fixing:
    """A scene's check. If the user has `asked` for it, repairs that they once undid are made again."""

    files: SceneFiles
    checkup: Checkup
    asked: bool

    @classmethod
    def of(cls, files: SceneFiles, tick: Callable[[], None], asked: bool = False) -> "Fixing":
        return cls(files, diagnosis.check_scene(files.scene, files.repairs.known, tick), asked)

    @property
    def path(self) -> Path:
        return self.files.folder / CORRECTIONS_NAME

    def diagnosis(self, why_unused: str | None = None) -> Diagnosis:
        """Repairs that are not made are no more than suspicions. With `why_unused`, none is made."""
        checkup = self.checkup
        reasons = dict.fromkeys(self.files.scene.rig.names, why_unused) if why_unused else self._declined
        findings = [_unrepaired(each, reasons) for each in checkup.findings]
        return Diagnosis(findings, checkup.cameras, [*checkup.notes, *self.files.repairs.notes], checkup.misfit)

    def evidence(self) -> PoseEvidence | None:
        """For the environment's poses, if a camera may be off from the first frame and there are other scenes."""
        repairs = self.files.repairs
        if self.checkup.misfit or not repairs.environment:
            return None
        suspected = {each.camera for each in self.checkup.findings if self._from_the_start(each)}
        names = {*suspected, *self._newly_placed, *repairs.shared_lapsed, *repairs.untried} - self._undone.keys()
        if not names or len(scenes_of(repairs.environment)) < 2:
            return None
        owners = {self._found(name).belongs_to or name for name in names}
        return PoseEvidence(self.checkup.corrections, frozenset(owners), self.asked)

    def store(self, elsewhere: Path | None = None) -> list[Path]:
        """Write the corrections if they have changed. Returns the file, and any copy that is kept of the old one.

        Cameras that were left out keep theirs. Nothing is stored where the calibration does not fit.
        """
        if self.checkup.misfit:
            return []
        repairs, names, path = self.files.repairs, self.files.scene.rig.names, elsewhere or self.path
        was_undone = undone(self.path, self._stored_keys())
        written = []
        if self.diagnosis().has_repairs or repairs.outdated or repairs.lapsed or self._superseded:
            own = {name: each for name, each in repairs.own.items() if name not in names}
            inputs = {name: each for name, each in repairs.inputs.items() if name not in names}
            for name in names:
                kept = repairs.own.get(name, Correction()) if name in self._undone else self._found(name)
                if name in repairs.shared:
                    kept = kept.after(self._first_frame)
                if kept:
                    own[name] = kept
                    if not repairs.is_users(name):
                        inputs[name] = repairs.inputs_of(name, kept)
            with keeping_old(path) as backups:
                write_corrections(path, own, repairs.calibrated, inputs)
            written = [path, *backups]
        if path.resolve() == self.path.resolve():
            remember(self.path, self._stored_keys(), was_undone, names if self.asked else ())
        return written

    def _stored_keys(self) -> dict[str, list[str]]:
        return read_keys(self.path, self.files.repairs.calibrated)

    def _found(self, name: str) -> Correction:
        return self.checkup.corrections.get(name, Correction())

    @property
    def _first_frame(self) -> int:
        return int(self.files.scene.timeline.frames[0])

    def _from_the_start(self, finding: Finding) -> bool:
        return finding.cause == "moved" and finding.details.get("frame", self._first_frame) <= self._first_frame

    @property
    def _newly_placed(self) -> list[str]:
        """The cameras that the check is the first to give a pose in the first frame."""
        known = self.files.repairs.known
        return [
            name
            for name, each in self.checkup.corrections.items()
            if each.pose_at(self._first_frame) and not known.get(name, Correction()).pose_at(self._first_frame)
        ]

    @property
    def _superseded(self) -> bool:
        repairs = self.files.repairs
        return any(each.pose_at(self._first_frame) for name, each in repairs.own.items() if name in repairs.shared)

    @cached_property
    def _undone(self) -> dict[str, Path]:
        """The cameras whose repair the user has removed, and from which file."""
        if self.asked:
            return {}
        repairs, files = self.files.repairs, dict.fromkeys(undone(self.path, self._stored_keys()), self.path)
        if environment := repairs.environment:
            owners = undone_poses(environment, repairs.calibrated)
            placed = (name for name in self._newly_placed if (self._found(name).belongs_to or name) in owners)
            files |= dict.fromkeys(placed, environment.corrections)
        return files

    @property
    def _declined(self) -> dict[str, str]:
        """By camera, why its repair is not made."""
        shared = self.files.repairs.shared.keys() - self.files.repairs.untried
        return {
            each.camera: "It keeps the pose that the environment's scenes share. If it stood otherwise in this one, "
            "calibrate this scene with `mocap calibrate --people`."
            for each in self.checkup.findings
            if each.camera in shared and self._from_the_start(each)
        } | {
            name: f"This is not repaired, since its repair was removed from {path}. "
            f"To have it back, run `mocap check {self.files.folder} --fix`."
            for name, path in self._undone.items()
        }


def _unrepaired(finding: Finding, reasons: Mapping[str, str]) -> Finding:
    if not finding.repaired or finding.camera not in reasons:
        return finding
    return replace(finding, message=f"{finding.message} {reasons[finding.camera]}", repaired=False)
