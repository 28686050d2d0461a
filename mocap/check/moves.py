"""When a camera stood otherwise than the scene says, and how."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mocap.arrays import median, run_starts
from mocap.calib.people.matching import MATCHED, Reference, Sample, significance
from mocap.calib.people.placing import adjusted, placed, simplest, turned_on_the_spot
from mocap.camera import Camera
from mocap.corrections import Move
from mocap.rotations import rodrigues_from_matrix

_BLOCK_S, _WORST_BLOCKS = 2.0, 2
_SHORTEST_S, _SHORTEST_WHILE_S = 1.0, 3.0  # Until the end, and until the camera is put back.
_NOTHING = 0.008  # A gain in mean closeness.
_TO_THE_END = 0.93  # Of the gain.
_TRUSTED = 0.45  # Below this agreement, a pose is sought further afield.
_BUMP_M, _ASTRAY_M, _ROLL_DEG = 0.012, 0.03, 1.3  # The least that is a fault: mid-take, from the start, and as a roll.
_FAR_LESS, _LESS, _STEADILY = 0.8, 0.94, 5.0  # What may be left of the misses; standard errors.


@dataclass(frozen=True, eq=False)
class Stand:
    """A pose for the rows `first` to `end` of a sample, and the closeness of each under it."""

    camera: Camera
    first: int
    end: int
    closeness: np.ndarray
    gain: float  # In closeness, summed over its rows.


def find_stand(sample: Sample, now: np.ndarray, cameras: list[Camera], reference: Reference) -> Stand | None:
    """The new pose and stretch of time that gain most on the closeness `now`. `cameras` has each row's present pose."""
    best = None
    for rows in _suspects(sample.times_s, now):
        camera = turned_on_the_spot(cameras[rows.start], sample[rows], reference)
        if reference.agreement(sample[rows].thinned(200).rays(camera)) < _TRUSTED:
            poses = adjusted(camera, sample[rows], reference), placed(camera, sample[rows], reference)
            camera = max(poses, key=lambda each: reference.agreement(sample[rows].thinned(200).rays(each)))
        stand = _dated(camera, sample, now, reference)
        best = stand if not best or stand.gain > best.gain else best
    for _ in range(2):
        if best and best.gain > _NOTHING * (best.end - best.first):
            camera = simplest(cameras[best.first], best.camera, sample[best.first : best.end], reference)
            best = _dated(camera, sample, now, reference)
    if not best or best.gain <= 0:
        return None
    lasts_s = sample.times_s[best.end - 1] - sample.times_s[best.first]
    return best if lasts_s >= (_SHORTEST_S if best.end == len(sample) else _SHORTEST_WHILE_S) else None


def _suspects(times_s: np.ndarray, closeness: np.ndarray) -> Iterator[slice]:
    """Where to look for a new pose: everywhere, late, and where things are worst."""
    count = len(times_s)
    yield from (slice(first, count) for first in (0, count * 3 // 4))
    starts = run_starts((times_s - times_s[0]) // _BLOCK_S)
    judged = np.add.reduceat(np.isfinite(closeness), starts)
    means = (np.add.reduceat(np.nan_to_num(closeness), starts) + 3) / (judged + 3)
    for block in np.argsort(means)[:_WORST_BLOCKS].tolist():
        yield slice(*np.append(starts, count)[[block, block + 1]])


def _dated(camera: Camera, sample: Sample, now: np.ndarray, reference: Reference) -> Stand:
    """The stretch over which the pose gains most. It runs to an end of the sample if that loses little."""
    closeness = reference.closest(sample.rays(camera))[0]
    gains = np.append(0, np.cumsum(np.nan_to_num(closeness - now)))
    end = int((gains - np.minimum.accumulate(gains)).argmax())
    first = int(gains[: end + 1].argmin())
    slack = (1 - _TO_THE_END) * (gains[end] - gains[first])
    end = len(now) if gains[-1] >= gains[end] - slack else end
    first = 0 if np.isnan(now[:first]).all() or gains[: first + 1].max() <= gains[first] + 0.1 * slack else first
    return Stand(camera, first, end, closeness, float(gains[end] - gains[first]))


def is_real(stand: Stand, before: Camera, sample: Sample, now: np.ndarray, reference: Reference) -> bool:
    """Whether the pose is more than a fit to noise, or to the small errors of any calibration."""
    rows = slice(stand.first, stand.end)
    matched = stand.closeness[rows] > MATCHED
    if not matched.any() or np.nanmean(stand.closeness[rows]) < MATCHED:
        return False
    left = np.sum(1 - stand.closeness[rows][matched]) / np.sum(1 - now[rows][matched])
    moved_m = _displacement_m(before, stand.camera, sample[rows].thinned(300), reference)
    if left < _FAR_LESS and moved_m > (_BUMP_M if stand.first and stand.end == len(sample) else _ASTRAY_M):
        return True
    # A roll moves little near the middle of the picture, but does so steadily.
    steady = significance(sample.times_s[rows], stand.closeness[rows] - now[rows]) > _STEADILY
    return bool(left < _LESS and steady and turn_deg(before, stand.camera) > _ROLL_DEG)


def turn_deg(before: Camera, after: Camera) -> float:
    return float(np.degrees(np.linalg.norm(rodrigues_from_matrix(after.rotation @ before.rotation.T))))


def _displacement_m(before: Camera, after: Camera, sample: Sample, reference: Reference) -> float:
    """How far apart the two poses put a keypoint's ray, at the subject."""
    points_m, _ = reference.pairs(sample, sample.rays(after))
    apart_px = np.linalg.norm(before.project(points_m) - after.project(points_m), axis=1)
    ranges_m = np.linalg.norm(points_m - after.centre_m, axis=1)
    return median(np.nan_to_num(apart_px, nan=np.inf) * ranges_m) / after.lens.focal_px / reference.scene.subject_scale


def with_stand(
    moves: tuple[Move, ...], stand: Stand, sample: Sample, cameras: list[Camera], start: int
) -> tuple[Move, ...]:
    """The moves with the stand's stretch given over to it. `start` is the scene's first frame."""

    def frame_of(row: int) -> int:
        return int(sample.frames[row - 1] + sample.frames[row] + 1) // 2

    first = frame_of(stand.first) if stand.first else start
    kept = [
        *(move for move in moves if move.frame < first),
        Move(first, stand.camera.rotation, stand.camera.translation_m),
    ]
    if stand.end < len(sample):
        end, back = max(frame_of(stand.end), first + 1), cameras[stand.end]
        kept += [Move(end, back.rotation, back.translation_m), *(move for move in moves if move.frame > end)]
    return tuple(kept)
