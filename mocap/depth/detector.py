"""People and their joints in depth frames."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mocap.depth.body import SKELETON
from mocap.depth.footage import check_unit, in_pinhole_mm, usual_unit_m
from mocap.depth.pinhole import Pinhole, Resampler
from mocap.depth.recipes import Crop
from mocap.depth.run import Run
from mocap.depth.stages import CANDIDATE_SCORE, PERSON_SCORE, find_joints, find_people
from mocap.model.lens import Lens

_LEAST_JOINT_SCORE = 0.1  # A joint with less is missing; chosen.


@dataclass(frozen=True, eq=False)
class FramePoses:
    """Of one frame, the best-scoring person first.

    candidates: (candidate, 6), each a box in the pinhole's image, a depth and a score. The first are the people.
    points_m: (person, joint, 3) in the camera's frame, NaN where a joint was not found.
    scores: (person, joint), from 0 to 1.
    """

    candidates: np.ndarray
    points_m: np.ndarray
    scores: np.ndarray


def find(run: Run, frames_mm: Sequence[np.ndarray], pinhole: Pinhole) -> list[FramePoses]:
    crop = run.settings.recipe.crop
    candidates = find_people(run.person, frames_mm, pinhole, CANDIDATE_SCORE)
    # Joints from the whole image belong to nobody in particular, so they serve one person.
    people = [each[each[:, 5] >= PERSON_SCORE][: 1 if crop is Crop.IMAGE else None] for each in candidates]
    own_mm = [frame for frame, each in zip(frames_mm, people, strict=True) for _ in each]
    joints = find_joints(run.joints, crop, own_mm, np.concatenate(people), pinhole)
    points_m = np.where(joints[..., 3:] >= _LEAST_JOINT_SCORE, pinhole.unproject(joints[..., :3]), np.nan)
    ends = np.cumsum(list(map(len, people)))[:-1]
    return list(map(FramePoses, candidates, np.split(points_m, ends), np.split(joints[..., 3], ends)))


class Detector:
    """For live use, a frame at a time. Without a `unit_m`, whole numbers are millimetres and others metres."""

    skeleton = SKELETON

    def __init__(self, run: Run, lens: Lens, unit_m: float | None = None) -> None:
        self._run, self._resampler = run, Resampler(lens)
        self._unit_m, self._checked = unit_m, False

    def __call__(self, depth: np.ndarray) -> FramePoses:
        unit_m = self._unit_m or usual_unit_m(depth)
        self._checked = self._checked or check_unit(depth, unit_m)
        return find(self._run, [in_pinhole_mm(depth, self._resampler, unit_m)], self._resampler.pinhole)[0]
