"""Which stored repairs are still valid: each lapses when the digest of the inputs that it was found from changes."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from mocap.formats.scene.corrections_toml import Inputs, read_corrections, read_inputs
from mocap.formats.scene.environment_corrections import read_shared_poses
from mocap.formats.scene.scene_folder import CORRECTIONS_NAME, Environment
from mocap.model.camera import Camera, Rig
from mocap.model.corrections import Correction, Move
from mocap.model.detections import Detections
from mocap.model.timeline import Clock
from mocap.util.rotations import matrix_from_rodrigues

_DECIMALS = 6  # Fewer than files keep, so that a calibration that is only saved again is still the same.
_DIGEST_BYTES = 12


@dataclass(frozen=True, eq=False)
class Recorded:
    """All that a scene's files say of one camera, but for its calibration. `settings` are those that affect it."""

    detections: Detections
    timestamps: Clock | None
    settings: tuple[ArrayLike, ...]

    @cached_property
    def digest(self) -> str:
        digest = hashlib.blake2b(digest_size=_DIGEST_BYTES)
        for frame, keypoints in self.detections.blocks():
            digest.update(frame.tobytes() + keypoints.tobytes())
        times = (self.timestamps.frames, self.timestamps.times_s) if self.timestamps else ()
        digest.update(_rounded((*times, *self.settings)))
        return digest.hexdigest()


def calibration_digest(*cameras: Camera) -> str:
    values = ((c.lens.size_px, c.lens.matrix, c.lens.distortions, c.rotation, c.translation_m) for c in cameras)
    return hashlib.blake2b(b"".join(map(_rounded, values)), digest_size=_DIGEST_BYTES).hexdigest()


def _rounded(values: Iterable[ArrayLike]) -> bytes:
    return b"|".join((np.round(np.asarray(each, float), _DECIMALS) + 0.0).tobytes() for each in values)  # No -0.


@dataclass(frozen=True, eq=False)
class Repairs:
    """Cameras go by the names of their 2D poses.

    recorded: for the cameras that were read. calibrated: all, in metres, with their lenses not cropped or scaled.
    own: the scene's corrections that hold. inputs: what those were found from, unless a user wrote them.
    outdated: cameras whose moves or owner, of unknown inputs, were for another calibration.
    shared: the environment's poses that hold. lapsed, shared_lapsed: cameras whose inputs have changed since.
    untried: those of `shared` whose pose was estimated before this scene was there.
    """

    recorded: Mapping[str, Recorded]
    calibrated: Rig
    own: dict[str, Correction] = field(default_factory=dict)
    inputs: dict[str, Inputs] = field(default_factory=dict)
    outdated: list[str] = field(default_factory=list)
    lapsed: list[str] = field(default_factory=list)
    environment: Environment | None = None
    shared: dict[str, Move] = field(default_factory=dict)
    shared_lapsed: list[str] = field(default_factory=list)
    untried: list[str] = field(default_factory=list)

    @property
    def corrections(self) -> dict[str, Correction]:
        """The scene's own, starting from the environment's poses."""
        corrections = dict(self.own)
        for name, move in self.shared.items():
            own = self.own.get(name, Correction())
            corrections[name] = replace(own, moves=(move, *own.after(move.frame).moves))
        return corrections

    @property
    def known(self) -> dict[str, Correction]:
        """What a check starts from: a pose that is untried here may well be wrong."""
        shared = {name: move for name, move in self.shared.items() if name not in self.untried}
        return replace(self, shared=shared).corrections

    @property
    def notes(self) -> list[str]:
        lapsed = ", ".join(sorted({*self.lapsed, *self.shared_lapsed} & self.recorded.keys()))
        note = (
            f"The repairs of {lapsed} in {CORRECTIONS_NAME} have lapsed and are not used: "
            "the 2D poses, timestamps, settings or calibration have changed since they were found."
        )
        return [note] if lapsed else []

    def is_users(self, name: str) -> bool:
        """Whether the camera has a correction of unknown inputs, which never lapses."""
        return bool(self.own.get(name)) and name not in self.inputs

    def inputs_of(self, name: str, correction: Correction) -> Inputs:
        others = {
            other: each.digest for other, each in self.recorded.items() if other != name and correction.changes_time
        }
        return Inputs(self.recorded[name].digest, self._calibration(name, correction), others)

    def with_own(self, path: Path) -> "Repairs":
        """With a scene's corrections, less those whose recording has changed."""
        (own, outdated), inputs = read_corrections(path, self.calibrated), read_inputs(path, self.calibrated)
        changed = [
            name
            for name, then in inputs.items()
            if name in outdated or self._has_changed({name: then.recording, **then.others})
        ]
        outdated = [name for name in outdated if name not in inputs]
        return replace(self, own=own, inputs=inputs, outdated=outdated)._without(changed)

    def in_metres(self, rig: Rig) -> "Repairs":
        """With the poses of `rig`, whose unit is settled, and less the corrections for another calibration."""
        cameras = (replace(rig[each.name], lens=each.lens) for each in self.calibrated)
        now = replace(self, calibrated=Rig(tuple(cameras)))
        return now._without(
            [name for name, then in now.inputs.items() if then.calibration != now._calibration(name, now.own[name])]
        )

    def with_shared(self, environment: Environment, scene: str, first_frame: int) -> "Repairs":
        """A pose that the user gave the scene goes before the environment's."""
        poses = read_shared_poses(environment.corrections, self.calibrated)
        shared, lapsed, untried = {}, set(), []
        for name, recorded in self.recorded.items():
            own = self.own.get(name, Correction())
            if self.is_users(name) and own.pose_at(first_frame):
                continue
            camera = self.calibrated[own.belongs_to or name]
            for pose in (each for each in poses if each.camera == camera.name):
                # By content, so that a scene may be renamed.
                same, listed = recorded.digest in pose.scenes.values(), scene in pose.scenes
                if pose.calibration and (pose.calibration != calibration_digest(camera) or (listed and not same)):
                    lapsed.add(name)
                elif same or pose.other_scenes or not pose.calibration:
                    shared[name] = Move(first_frame, matrix_from_rodrigues(pose.rotation), np.array(pose.translation_m))
                    untried += [name] if pose.calibration and not same else []
        lapsed -= shared.keys()
        return replace(self, environment=environment, shared=shared, shared_lapsed=sorted(lapsed), untried=untried)

    def _has_changed(self, recordings: Mapping[str, str]) -> bool:
        return any(name in self.recorded and then != self.recorded[name].digest for name, then in recordings.items())

    def _calibration(self, name: str, correction: Correction) -> str:
        return calibration_digest(self.calibrated[name], self.calibrated[correction.belongs_to or name])

    def _without(self, lapsed: list[str]) -> "Repairs":
        own = {name: each for name, each in self.own.items() if name not in lapsed}
        inputs = {name: each for name, each in self.inputs.items() if name not in lapsed}
        return replace(self, own=own, inputs=inputs, lapsed=[*self.lapsed, *lapsed])
