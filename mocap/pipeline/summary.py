"""What a reconstruction found, and how well each camera agrees with it."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from mocap.model.camera import Rig
from mocap.model.detections import CONFIDENT, Chunk
from mocap.model.poses import Poses
from mocap.model.scene import Scene
from mocap.pipeline.camps import CampFinder
from mocap.util.arrays import median, row_medians, spread

_SAMPLED_POSES = 80  # At the least, and as many from each 1,000 frames.
_PARTS = 5  # A fault may hold for a part of the recording only.
_MIN_KEYPOINTS = 100  # In a part, to judge a camera's residual,
_MIN_CHANCES = 50  # and poses that it could have been used in, to judge its share.
_MIN_USED = 0.5  # Of those poses.
_POOR_M = 0.08  # A camera disagrees from this residual on,
_WORSE = 2.0  # or if it is this many times the others' median,
_WORSE_BY_M = 0.02  # and this much more.
_DOUBTED = 1.7  # The same two, for a camera that is only doubted.
_DOUBTED_BY_M = 0.01


@dataclass(frozen=True)
class PersonSummary:
    person: int
    first_frame: int
    last_frame: int
    frames: int
    coverage: float  # The share of their joints that have a position.


@dataclass(frozen=True)
class CameraSummary:
    """Residuals are median reprojection errors of the confident keypoints used: in the image, and at the subject."""

    camera: str
    detections: int
    share_used: float
    residual_px: float
    residual_mm: float
    disagrees: bool
    doubted: bool  # Its residual stands out, or it drops out, for a part of the recording at least.


@dataclass(frozen=True)
class Summary:
    frames: int
    fps: float
    coverage: float
    inferred: float  # The part of the coverage that two cameras did not measure.
    people: tuple[PersonSummary, ...]
    cameras: tuple[CameraSummary, ...]
    camps: tuple[tuple[str, ...], ...]  # Groups of cameras that watch one place and agree only among themselves.
    camp_frames: tuple[tuple[int, int], ...]  # The first and last frame of each stretch in which they do.

    def __repr__(self) -> str:
        return f"<Summary: {len(self.people)} people in {self.frames:,} frames, coverage {self.coverage:.1%}>"


@dataclass(frozen=True)
class Report:
    """All that is told of a finished reconstruction."""

    scene: str
    method: str
    skeleton: str
    simulated: bool
    summary: Summary
    notes: tuple[str, ...]
    warnings: list[str]

    def figures(self) -> dict[str, Any]:
        facts = asdict(self)
        return facts.pop("summary") | facts


class SummaryBuilder:
    """Builds a Summary chunk by chunk."""

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._people: dict[int, list[int]] = {}  # First frame, last frame, frames, joints.
        self._used, self._chances = np.zeros((2, _PARTS, len(scene.rig)), np.int64)
        self._inferred = 0
        self._camps = CampFinder(scene)
        self._samples: list[tuple[Rig, np.ndarray, np.ndarray, np.ndarray]] = []

    def add_people(self, poses: Poses) -> None:
        self._inferred += int(poses.inferred.sum())
        joints = poses.present.sum(1)
        for person in poses.people.tolist():
            theirs = poses.person == person
            frames = poses.frame[theirs].tolist()
            first, _, count, found = self._people.get(person, [frames[0], 0, 0, 0])
            self._people[person] = [first, frames[-1], count + len(frames), found + int(joints[theirs].sum())]

    def add_views(self, chunk: Chunk, poses: Poses, detections: np.ndarray) -> None:
        """The poses of the chunk's frames, and for each (row, camera) the row of the chunk that it came from."""
        # A camera could have been used once for each person found, or where most cameras see somebody.
        # Bystanders that only it sees do not count against it.
        found_people = np.bincount(np.searchsorted(chunk.frames, poses.frame), minlength=len(chunk.frames))
        watched = (chunk.counts > 0).mean(0) > 0.7
        parts = np.eye(_PARTS)[self._part(poses.frame)]
        chances = np.minimum(chunk.counts, np.maximum(found_people, watched)) @ np.eye(_PARTS)[self._part(chunk.frames)]
        self._chances += chances.T.astype(np.int64)
        self._used += (parts.T @ (detections >= 0)).astype(np.int64)

        rows = spread(len(poses), 1 + _SAMPLED_POSES * len(chunk.frames) // min(len(self._scene), 1000))
        body, views = self._scene.skeleton.body_joints, detections[rows].T
        keypoints = np.where(views[..., None, None] >= 0, chunk.keypoints[views, :body], np.nan)
        rig = self._scene.rig_at(chunk.frames[0])
        self._samples.append((rig, self._part(poses.frame[rows]), poses.points_m[rows, :body], keypoints))
        self._camps.add(chunk, poses, detections >= 0)

    def summary(self) -> Summary:
        scene = self._scene
        people = tuple(
            PersonSummary(person, first, last, frames, joints / (frames * len(scene.skeleton)))
            for person, (first, last, frames, joints) in sorted(self._people.items())
        )
        joints = max(sum(each.frames for each in people), 1) * len(scene.skeleton)
        coverage = sum(found for *_, found in self._people.values()) / joints
        cameras, split = tuple(self._cameras()), self._camps.found()
        return Summary(len(scene), scene.timeline.fps, coverage, self._inferred / joints, people, cameras, *split)

    def _part(self, frames: np.ndarray) -> np.ndarray:
        return np.searchsorted(self._scene.timeline.frames, frames) * _PARTS // len(self._scene)

    def _cameras(self) -> Iterator[CameraSummary]:
        scene = self._scene
        residuals_px, residuals_m, by_part_m = map(np.array, zip(*self._residuals(), strict=True))
        with np.errstate(invalid="ignore"):
            shares = np.where(self._chances > _MIN_CHANCES, self._used / self._chances, np.nan).T
        for index, name in enumerate(scene.rig.names):
            used, mine = self._used[:, index].sum(), residuals_m[index] / scene.subject_scale
            others = median(np.delete(residuals_m, index)) / scene.subject_scale
            left_out = used < _MIN_USED * self._chances[:, index].sum()
            disagrees = left_out or mine > _POOR_M or mine > max(_WORSE * others, others + _WORSE_BY_M)
            others_m = row_medians(np.delete(by_part_m, index, 0).T)
            limits_m = np.maximum(_DOUBTED * others_m, others_m + _DOUBTED_BY_M * scene.subject_scale)
            drops_out = shares[index] < _MIN_USED * row_medians(np.delete(shares, index, 0).T)
            doubted = disagrees or (by_part_m[index] > limits_m).any() or drops_out.any()
            detections = int(scene.counts[index].sum())
            figures = float(used / max(detections, 1)), float(residuals_px[index]), 1000 * float(residuals_m[index])
            yield CameraSummary(name, detections, *figures, bool(disagrees), bool(doubted))

    def _residuals(self) -> Iterator[tuple[float, float, list[float]]]:
        """For each camera: in pixels, at the subject, and at the subject in each part of the recording."""
        for index, name in enumerate(self._scene.rig.names):
            least_score, found = CONFIDENT * self._scene.detections[name].top_score, []
            for rig, parts, points_m, keypoints in self._samples:
                camera, (rows, joints) = rig[name], np.nonzero(keypoints[index, ..., 2] > least_score)
                errors_px = np.hypot(*(camera.project(points_m[rows, joints]) - keypoints[index, rows, joints, :2]).T)
                ranges_m = np.linalg.norm(points_m[rows, joints] - camera.centre_m, axis=1)
                found.append([errors_px, errors_px * ranges_m / camera.lens.focal_px, parts[rows]])
            errors_px, errors_m, parts = np.concatenate(found, 1)
            by_part = (errors_m[parts == part] for part in range(_PARTS))
            by_part_m = [median(each) if len(each) > _MIN_KEYPOINTS else np.nan for each in by_part]
            yield median(errors_px), median(errors_m), by_part_m
