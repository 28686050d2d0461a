"""The thesis's experiment: reconstruct a Panoptic sequence from some of its HD cameras, and score it."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from mocap.errors import InputError, located
from mocap.evaluate.metrics import Score, error_by_lag, score_poses
from mocap.evaluate.published import THESIS_JOINTS
from mocap.formats.calibration.read import load_rig
from mocap.formats.panoptic import HD_FPS, TRUTH_NAME, find_panoptic_truth, read_panoptic_truth
from mocap.formats.scene.scene_folder import find_panoptic_calibration, find_poses2d, find_videos, list_poses2d
from mocap.formats.scene.skeleton_toml import load_skeleton
from mocap.load.folder import load_scene
from mocap.model.camera import Rig
from mocap.model.poses import Poses
from mocap.model.scene import Scene
from mocap.pipeline.reconstruction import Reconstruction
from mocap.util.files import as_text, visible_entries
from mocap.util.progress import Progress

if TYPE_CHECKING:
    from mocap.detect.choice import ModelChoice

# HD nodes. Up to seven are a prefix of VoxelPose's five and MVGFormer's two more; ten are MVGFormer's CMU4.
_SEVEN = (12, 6, 23, 13, 3, 10, 16)
_TEN = (6, 7, 10, 12, 16, 18, 19, 22, 23, 30)
_SWEEP = (2, 3, 4, 5, 6, 8, 10, 12, 16, 24, 31)  # The camera counts that are plotted.


def choose_cameras(request: str, rig: Rig) -> list[str]:
    """The cameras of a count, as "6", or of a list of nodes or names, as "3,6,00_12".

    A count gives the published set where the rig has it, filled up with the cameras furthest from the others.
    """
    items = [item for item in re.split(r"[\s,;]+", request) if item]
    if len(items) != 1 or not items[0].isdecimal():
        names = sorted({f"00_{int(item):02}" if item.isdecimal() else item for item in items})
        if len(names) < 2:
            raise InputError(f"--cams {request!r} is no count and no list. Give one like 6, or like 3,6,12.")
        return list(rig.select(names).names)
    count = int(items[0])
    if not 2 <= count <= len(rig):
        raise InputError(
            f"cannot take {count} of its {len(rig)} cameras ({', '.join(rig.names)}). Give --cams 2 to {len(rig)}."
        )
    published = [f"00_{node:02}" for node in (_SEVEN if count < len(_TEN) else _TEN)]
    chosen = [rig.names.index(name) for name in published if name in rig.names][:count] or [0]
    distances_m = np.linalg.norm(rig.centres_m[:, None] - rig.centres_m, axis=-1)
    while len(chosen) < count:
        chosen.append(int(distances_m[chosen].min(0).argmax()))
    return sorted(rig.names[index] for index in chosen)


def find_sequences(folder: Path) -> list[Path]:
    """The folder if it is a sequence, else the sequences in it."""
    return [each for each in [folder, *visible_entries(folder)] if each.is_dir() and find_panoptic_calibration(each)]


@dataclass(frozen=True, eq=False)
class SequenceResult:
    sequence: str
    cameras: tuple[str, ...]
    simulated: bool
    score: Score
    lags_mm: dict[int, float]
    remarks: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class PanopticSequence:
    """`rig` has the cameras that have detections or videos, or all of them when detections are simulated."""

    folder: Path
    rig: Rig
    truth: Poses
    simulate: bool

    @classmethod
    def open(cls, folder: Path, simulate: bool) -> "PanopticSequence":
        name = folder.resolve().name
        calibration, truth = find_panoptic_calibration(folder), find_panoptic_truth(folder)
        if not calibration or not truth:
            lacks = TRUTH_NAME if calibration else f"calibration_{name}.json"
            hint = " Without truth, use `mocap run` and then `mocap eval-left-out`." if calibration else ""
            raise InputError(f"{folder}: has no {lacks}. Get it with `mocap fetch-panoptic {name}`.{hint}")
        rig = load_rig(calibration)
        if not simulate:
            detected = find_poses2d(folder, rig.names, calibration) if list_poses2d(folder) else {}
            if not (usable := sorted({*detected, *find_videos(folder, rig.names)})):
                raise InputError(
                    f"{folder}: has no videos and no 2D detections. Get the videos with `mocap fetch-panoptic {name} "
                    "--videos`. Or give --simulate, to make detections from the truth."
                )
            rig = rig.select(usable)
        return cls(folder, rig, read_panoptic_truth(truth), simulate)

    def cameras(self, request: str) -> list[str]:
        with located(self.folder):
            return choose_cameras(request, self.rig)

    def detect(self, request: str, model: "ModelChoice | None", progress: Progress) -> None:
        """Find the 2D poses of those of the cameras that have only videos."""
        if not self.simulate and (filmed := find_videos(self.folder, self.cameras(request))):
            from mocap.detect.scene import detect_scene, require_unbroken

            require_unbroken(detect_scene(self.folder, model, cameras=filmed, progress=progress))

    def evaluate(self, request: str, method: str, linkage: str) -> SequenceResult:
        """Score the frames that the detections span. `request` is as for `choose_cameras`."""
        cameras = self.cameras(request)
        scene = self._simulated(cameras) if self.simulate else load_scene(self.folder, cameras=cameras)
        run = Reconstruction(scene, method, linkage)
        poses = Poses.concatenate(list(run))
        first, last = scene.timeline.frames[[0, -1]]
        truth = self.truth[(self.truth.frame >= first) & (self.truth.frame <= last)]
        true_first, true_last = self.truth.frame[[0, -1]]
        span = f"the detections span frames {first} to {last}, and the truth {true_first} to {true_last}"
        if not len(truth):
            raise InputError(f"{self.folder}: {span}. Number the detections by their frame in the whole HD video.")
        remarks = [*scene.notes, *run.warnings]
        if len(truth) < len(self.truth):
            remarks.append(f"Only part is scored: {span}.")
        score, lags_mm = score_poses(poses, truth, THESIS_JOINTS), error_by_lag(poses, truth, THESIS_JOINTS)
        name = as_text(self.folder.resolve().name)
        return SequenceResult(name, scene.rig.names, scene.simulated, score, lags_mm, tuple(remarks))

    def _simulated(self, cameras: list[str]) -> Scene:
        from mocap.simulate.scene import simulate_scene

        coco, truth = load_skeleton("coco18"), self.truth
        points_m = truth.points_m[:, truth.skeleton.index(coco.joints)]
        motion = Poses.from_points(coco, truth.frame, truth.time_s, truth.person, points_m)
        return replace(
            simulate_scene(motion, self.rig.select(cameras), HD_FPS), name=as_text(self.folder.resolve().name)
        )


def sweep_cameras(
    sequences: Sequence[PanopticSequence], method: str, linkage: str, known: dict[int, Score], progress: Progress
) -> dict[int, Score]:
    """The `known` scores by number of cameras, and the pooled score at each other that all sequences can supply."""
    scores = dict(known)
    counts = [count for count in _SWEEP if count <= min(len(sequence.rig) for sequence in sequences)]
    for count in set(counts) - set(known):
        with suppress(InputError):  # Too few cameras may find nobody, which leaves no error to score.
            scores[count] = Score.pool([each.evaluate(str(count), method, linkage).score for each in sequences])
        progress(len(scores), len(counts))
    return scores
