"""When a camera's extrinsics differed from the calibration, and what they were: PnP, and change-point detection."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mocap.calib.people.matching import MATCHED, Reference, Sample, significance
from mocap.calib.people.placing import adjusted, placed, simplest, turned_on_the_spot
from mocap.model.camera import Camera
from mocap.model.corrections import Move
from mocap.util.arrays import median, run_starts
from mocap.util.rotations import rodrigues_from_matrix

_BLOCK_S = 2.0  # A new pose is also sought in blocks of this length:
_WORST_BLOCKS = 2  # in so many that agree least.
_SHORTEST_S = 1.0  # How long a pose must hold, if until the end,
_SHORTEST_TEMPORARY_S = 3.0  # or if the camera is then put back.
_NEGLIGIBLE = 0.008  # A gain in mean closeness.
_TO_THE_END = 0.93  # An interval is extended to the end if it keeps this share of its gain.
_TRUSTED = 0.45  # If a pure rotation agrees less, all six degrees of freedom are fitted.
_BUMP_M = 0.012  # The least displacement at the subject that is a fault: from mid-take to the end,
_DISPLACED_M = 0.03  # or in any other interval.
_REMAINING = 0.8  # The share of the error that such a pose may leave.
_ROLL_DEG = 1.3  # The least rotation that is a fault though it displaces less,
_ROLL_REMAINING = 0.94  # if it leaves this share of the error,
_ROLL_SIGMAS = 5.0  # and gains by so many standard errors.


@dataclass(frozen=True, eq=False)
class PoseChange:
    """A pose for the rows `first` to `end` of a sample, and the closeness of each under it."""

    camera: Camera
    first: int
    end: int
    closeness: np.ndarray
    gain: float  # In closeness, summed over its rows.


def find_pose_change(
    sample: Sample, current: np.ndarray, cameras: list[Camera], reference: Reference
) -> PoseChange | None:
    """The pose and interval that gain most on the closeness `current`, by fitting each to the other in turn.

    `cameras` has each row's present pose. None if nothing gains for long enough.
    """
    best = None
    for rows in _seed_intervals(sample.times_s, current):
        camera = turned_on_the_spot(cameras[rows.start], sample[rows], reference)
        if reference.agreement(sample[rows].thinned(200).rays(camera)) < _TRUSTED:
            poses = adjusted(camera, sample[rows], reference), placed(camera, sample[rows], reference)
            camera = max(poses, key=lambda each: reference.agreement(sample[rows].thinned(200).rays(each)))
        change = _best_interval(camera, sample, current, reference)
        best = change if not best or change.gain > best.gain else best
    for _ in range(2):
        if best and best.gain > _NEGLIGIBLE * (best.end - best.first):
            camera = simplest(cameras[best.first], best.camera, sample[best.first : best.end], reference)
            best = _best_interval(camera, sample, current, reference)
    if not best or best.gain <= 0:
        return None
    lasts_s = sample.times_s[best.end - 1] - sample.times_s[best.first]
    return best if lasts_s >= (_SHORTEST_S if best.end == len(sample) else _SHORTEST_TEMPORARY_S) else None


def _seed_intervals(times_s: np.ndarray, closeness: np.ndarray) -> Iterator[slice]:
    """Where to look for a new pose: everywhere, late, and where things are worst."""
    count = len(times_s)
    yield from (slice(first, count) for first in (0, count * 3 // 4))
    starts = run_starts((times_s - times_s[0]) // _BLOCK_S)
    judged = np.add.reduceat(np.isfinite(closeness), starts)
    means = (np.add.reduceat(np.nan_to_num(closeness), starts) + 3) / (judged + 3)
    for block in np.argsort(means)[:_WORST_BLOCKS].tolist():
        yield slice(*np.append(starts, count)[[block, block + 1]])


def _best_interval(camera: Camera, sample: Sample, current: np.ndarray, reference: Reference) -> PoseChange:
    """The interval in which the pose gains most (maximum subarray). It runs to an end if that loses little."""
    closeness = reference.closest(sample.rays(camera))[0]
    gains = np.append(0, np.cumsum(np.nan_to_num(closeness - current)))
    end = int((gains - np.minimum.accumulate(gains)).argmax())
    first = int(gains[: end + 1].argmin())
    slack = (1 - _TO_THE_END) * (gains[end] - gains[first])
    end = len(current) if gains[-1] >= gains[end] - slack else end
    first = 0 if np.isnan(current[:first]).all() or gains[: first + 1].max() <= gains[first] + 0.1 * slack else first
    return PoseChange(camera, first, end, closeness, float(gains[end] - gains[first]))


def is_significant(
    change: PoseChange, before: Camera, sample: Sample, current: np.ndarray, reference: Reference
) -> bool:
    """Whether the pose is more than a fit to noise, or to the small errors of any calibration."""
    rows = slice(change.first, change.end)
    matched = change.closeness[rows] > MATCHED
    if not matched.any() or np.nanmean(change.closeness[rows]) < MATCHED:
        return False
    remaining = np.sum(1 - change.closeness[rows][matched]) / np.sum(1 - current[rows][matched])
    moved_m = _displacement_m(before, change.camera, sample[rows].thinned(300), reference)
    if remaining < _REMAINING and moved_m > (_BUMP_M if change.first and change.end == len(sample) else _DISPLACED_M):
        return True
    # A roll moves little near the middle of the picture, but does so steadily.
    steady = significance(sample.times_s[rows], change.closeness[rows] - current[rows]) > _ROLL_SIGMAS
    return bool(remaining < _ROLL_REMAINING and steady and turn_deg(before, change.camera) > _ROLL_DEG)


def turn_deg(before: Camera, after: Camera) -> float:
    """The angle between two orientations."""
    return float(np.degrees(np.linalg.norm(rodrigues_from_matrix(after.rotation @ before.rotation.T))))


def _displacement_m(before: Camera, after: Camera, sample: Sample, reference: Reference) -> float:
    """How far apart the two poses put a keypoint's ray, at the subject."""
    points_m, _ = reference.pairs(sample, sample.rays(after))
    apart_px = np.linalg.norm(before.project(points_m) - after.project(points_m), axis=1)
    ranges_m = np.linalg.norm(points_m - after.centre_m, axis=1)
    return median(np.nan_to_num(apart_px, nan=np.inf) * ranges_m) / after.lens.focal_px / reference.scene.subject_scale


def with_pose_change(
    moves: tuple[Move, ...], change: PoseChange, sample: Sample, cameras: list[Camera], start: int
) -> tuple[Move, ...]:
    """The moves, with the change's pose throughout its interval. `start` is the scene's first frame."""

    def frame_of(row: int) -> int:
        return int(sample.frames[row - 1] + sample.frames[row] + 1) // 2

    first = frame_of(change.first) if change.first else start
    kept = [*(move for move in moves if move.frame < first), Move.of(first, change.camera)]
    if change.end < len(sample):
        end = max(frame_of(change.end), first + 1)
        kept += [Move.of(end, cameras[change.end]), *(move for move in moves if move.frame > end)]
    return tuple(kept)
