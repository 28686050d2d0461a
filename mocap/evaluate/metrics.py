"""Poses against truth. docs/evaluation.md defines each figure."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mocap.errors import InputError
from mocap.model.anatomy import LIMBS
from mocap.model.poses import Poses
from mocap.util.arrays import distinct, finite_mean, pair_within, spread

PAIRING_M = 0.5  # The mean joint distance within which a found person may pair with a true one.
AP_THRESHOLDS_MM = (25, 50, 75, 100, 125, 150)
LAGS = range(-5, 6)  # Frames.

_LAG_FRAMES = 200  # How many frames each lag is scored on.
_CLEAR_GAIN = 0.95  # A lag is reported if it cuts the MPJPE to this share. Chosen.


@dataclass(frozen=True, eq=False)
class Score:
    """errors_m: (pair, joint), for each true person that was paired; NaN where either lacks the joint.
    sigmas_m: (pair, joint), the error bars that came with them.

    found_errors_m, found_sigmas_m: for each found person, the mean error of its pair (infinite if it has
    none) and its own mean sigma_m, by which AP ranks it.
    """

    joints: tuple[str, ...]
    errors_m: np.ndarray
    sigmas_m: np.ndarray
    frames: int
    true_joints: int
    true_people: int
    switches: int
    true_parts: int
    correct_parts: int
    found_errors_m: np.ndarray
    found_sigmas_m: np.ndarray

    @classmethod
    def pool(cls, scores: Sequence["Score"]) -> "Score":
        """Several recordings as one. They must have the same joints."""
        pooled: dict[str, Any] = {}
        for name in cls.__dataclass_fields__.keys() - {"joints"}:
            values = [getattr(score, name) for score in scores]
            pooled[name] = np.concatenate(values) if name.endswith("_m") else sum(values)
        return cls(scores[0].joints, **pooled)

    def __repr__(self) -> str:
        return f"<Score: MPJPE {self.mpjpe_mm:.1f} mm, recall {self.recall:.3f}, {self.switches} identity switches>"

    @property
    def mpjpe_mm(self) -> float:
        return 1000 * float(np.nanmean(self.errors_m)) if len(self.errors_m) else np.nan

    @property
    def recall(self) -> float:
        return int(np.isfinite(self.errors_m).sum()) / self.true_joints

    @property
    def pcp(self) -> float:
        return self.correct_parts / self.true_parts if self.true_parts else np.nan

    @property
    def false_people(self) -> int:
        return int(np.isinf(self.found_errors_m).sum())

    @property
    def within_two_sigma(self) -> float:
        """The share of errors that twice their error bar covers."""
        errors_m, sigmas_m = self._with_error_bars()
        return float(np.mean(errors_m <= 2 * sigmas_m)) if len(errors_m) else np.nan

    @property
    def vaguest_tenth(self) -> float:
        """The mean error of the tenth of joints with the largest error bars, over that of the rest."""
        errors_m, sigmas_m = self._with_error_bars()
        rest, vaguest = np.split(errors_m[np.argsort(sigmas_m, kind="stable")], [len(errors_m) * 9 // 10])
        return float(vaguest.mean() / rest.mean()) if rest.any() else np.nan

    def _with_error_bars(self) -> tuple[np.ndarray, np.ndarray]:
        known = np.isfinite(self.errors_m + self.sigmas_m)
        return self.errors_m[known], self.sigmas_m[known]

    def average_precision(self, threshold_mm: float) -> float:
        hits = self.found_errors_m[np.argsort(self.found_sigmas_m, kind="stable")] < threshold_mm / 1000
        precision = np.cumsum(hits) / np.arange(1, len(hits) + 1)
        return float(np.maximum.accumulate(precision[::-1])[::-1][hits].sum() / self.true_people)

    def per_joint_mm(self) -> dict[str, dict[str, float]]:
        """Each joint's mean, standard deviation, maximum and minimum error."""
        measures: dict[str, Any] = {"mean": np.mean, "std": np.std, "max": np.max, "min": np.min}
        columns = (1000 * column[np.isfinite(column)] for column in self.errors_m.T)
        return {
            joint: {name: float(measure(errors)) if len(errors) else np.nan for name, measure in measures.items()}
            for joint, errors in zip(self.joints, columns, strict=True)
        }

    def figures(self) -> dict[str, Any]:
        return {
            "mpjpe_mm": self.mpjpe_mm,
            "recall": self.recall,
            "pcp": self.pcp,
            "within_two_sigma": self.within_two_sigma,
            "vaguest_tenth": self.vaguest_tenth,
            "switches": self.switches,
            "false_people": self.false_people,
            "true_people": self.true_people,
            "frames": self.frames,
            "ap": {str(threshold): self.average_precision(threshold) for threshold in AP_THRESHOLDS_MM},
            "joints_mm": self.per_joint_mm(),
        }


def score_poses(poses: Poses, truth: Poses, joints: Sequence[str] | None = None) -> Score:
    """Score the frames that have truth, on `joints` (default: the truth's)."""
    joints, found_m, true_m = _common_joints(poses, truth, joints)
    pairs = np.array(list(_pairs(poses, found_m, truth, true_m, distinct(truth.frame), 0)), np.int64).reshape(-1, 2)
    true_rows, found_rows = pairs.T
    errors_m = np.linalg.norm(found_m[found_rows] - true_m[true_rows], axis=-1)
    sigmas_m = np.full(found_m.shape[:2], np.nan)  # A neck that was put between the shoulders has none.
    own = [joint for joint in joints if joint in poses.skeleton.joints]
    sigmas_m[:, np.isin(joints, own)] = poses.sigma_m[:, poses.skeleton.index(own)]

    by_person = np.argsort(truth.person[true_rows], kind="stable")
    same_person = np.diff(truth.person[true_rows][by_person]) == 0
    switches = same_person & (np.diff(poses.person[found_rows][by_person]) != 0)

    limbs = [limb for limb in LIMBS if set(limb) <= set(joints)] or poses.skeleton.bones
    ends = [[joints.index(end) for end in limb] for limb in limbs if set(limb) <= set(joints)]
    a, b = np.array(ends, int).reshape(-1, 2).T
    lengths_m = np.linalg.norm(true_m[:, a] - true_m[:, b], axis=-1)
    correct = errors_m[:, a] + errors_m[:, b] <= lengths_m[true_rows]  # PCP: a mean error within half the length.

    found_errors_m = np.full(len(poses), np.inf)
    found_errors_m[found_rows] = finite_mean(errors_m)
    judged = np.isin(poses.frame, truth.frame)
    known = np.isfinite(true_m[..., 0])
    return Score(
        joints,
        errors_m,
        sigmas_m[found_rows],
        frames=len(distinct(truth.frame)),
        true_joints=int(known.sum()),
        true_people=int(known.any(1).sum()),
        switches=int(switches.sum()),
        true_parts=int(np.isfinite(lengths_m).sum()),
        correct_parts=int(correct.sum()),
        found_errors_m=found_errors_m[judged],
        found_sigmas_m=finite_mean(poses.sigma_m)[judged],
    )


def error_by_lag(poses: Poses, truth: Poses, joints: Sequence[str] | None = None) -> dict[int, float]:
    """MPJPE in mm, on a sample of frames, with the truth of frame f compared with the poses of f + lag."""
    joints, found_m, true_m = _common_joints(poses, truth, joints)
    frames = distinct(truth.frame)
    errors_mm = {}
    for lag in LAGS:
        pairs = list(_pairs(poses, found_m, truth, true_m, frames[spread(len(frames), _LAG_FRAMES)], lag))
        if pairs:
            true_rows, found_rows = np.transpose(pairs)
            errors_mm[lag] = 1000 * float(np.nanmean(np.linalg.norm(found_m[found_rows] - true_m[true_rows], axis=-1)))
    return errors_mm


def best_lag(errors_mm: dict[int, float]) -> int:
    """The lag that fits clearly better than none, else 0."""
    best = min(errors_mm, key=errors_mm.__getitem__, default=0)
    return best if best and errors_mm[best] < _CLEAR_GAIN * errors_mm.get(0, np.inf) else 0


def _common_joints(
    poses: Poses, truth: Poses, joints: Sequence[str] | None
) -> tuple[tuple[str, ...], np.ndarray, np.ndarray]:
    if joints is None:
        joints = truth.skeleton.joints
        if truth.skeleton.name == "panoptic19":  # Scored on its 18 COCO joints.
            joints = [joint for joint in joints if joint != "mid_hip"]
    true_m = _points(truth, joints)
    if not np.isfinite(true_m[:, [joint in poses.skeleton.joints for joint in joints]]).any():
        raise InputError(
            f"the truth has no position for any joint of the poses. Its joints are {', '.join(truth.skeleton.joints)}; "
            f"name them as the poses do: {', '.join(poses.skeleton.joints[:8])} and so on."
        )
    return tuple(joints), _points(poses, joints), true_m


def _points(poses: Poses, joints: Sequence[str]) -> np.ndarray:
    """(row, joint, 3). A skeleton without a neck gets COCO's: midway between the shoulders."""
    points_m, has = np.full((len(poses), len(joints), 3), np.nan), poses.skeleton.joints
    for index, joint in enumerate(joints):
        if joint in has:
            points_m[:, index] = poses.joint(joint)
        elif joint == "neck" and {"left_shoulder", "right_shoulder"} <= set(has):
            points_m[:, index] = (poses.joint("left_shoulder") + poses.joint("right_shoulder")) / 2
    return points_m


def _pairs(
    poses: Poses, found_m: np.ndarray, truth: Poses, true_m: np.ndarray, frames: np.ndarray, lag: int
) -> Iterator[tuple[int, int]]:
    """Rows of the truth and of the poses that show one person."""
    for frame in frames:
        true, found = truth.in_frame(frame), poses.in_frame(frame + lag)
        distances_m = finite_mean(np.linalg.norm(true_m[true, None] - found_m[found], axis=-1))
        for row, column in pair_within(distances_m, PAIRING_M):
            yield true.start + row, found.start + column
