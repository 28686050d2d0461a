"""A first guess, from the trunk's path alone: each clock by search, and the pose in closed form."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from mocap import InputError
from mocap.kit.maths import rigid_fit, spread
from radar_pose.align.echoes import Echoes, Walk
from radar_pose.keypoints import SKELETON
from radar_pose.motion import Motion
from radar_pose.placement import Placement

_STEP_S = 0.1
_MOST_MARKS, _FEWEST_MARKS = 300, 20
_FAR_M = 0.5  # A mark further from the trunk is somebody else's, or a ghost.
_SKIN_M = 0.1
_DISTINCT_S = 0.7
_TRUNK = SKELETON.index(["left_shoulder", "right_shoulder", "left_hip", "right_hip"])


@dataclass(frozen=True)
class Offset:
    """`miss_m` is the mean distance, capped, between echoes and trunk; `rival_m` that of the best other offset."""

    offset_s: float
    miss_m: float
    rival_m: float

    @property
    def doubt(self) -> float:
        """From 0, where no other offset comes near, to about 1."""
        return self.miss_m / self.rival_m

    @property
    def close(self) -> bool:
        return self.miss_m < 0.7 * _FAR_M


def marks_of(echoes: Echoes) -> Echoes:
    """The middle of the body at some moments: the median of a few frames' strongest echoes."""
    strongest = echoes.strongest()
    groups = spread(len(strongest) // 3, _MOST_MARKS)[:, None] * 3 + np.arange(3)
    marks = Echoes(*(np.sort(each, 1)[:, 1] for each in vars(strongest[groups]).values()))
    return marks[np.ptp(strongest.time_s[groups], 1) < 1.0]


def trunks_m(motion: Motion, times_s: np.ndarray) -> np.ndarray:
    """(time, person, 3)"""
    parts = np.array_split(times_s, 1 + len(times_s) // 2000)
    return np.concatenate([motion.at(part).points_m[:, :, _TRUNK].mean(2) for part in parts])


def _alone(trunk_m: np.ndarray) -> np.ndarray:
    """The first person, at the times when there is nobody else."""
    return np.where(np.isfinite(trunk_m[..., 1:, 0]).any(-1, keepdims=True), np.nan, trunk_m[..., 0, :])


def _shifts(walk: Walk, marks: Echoes, alone: bool) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Offsets, and the trunks (offset, mark, person, 3) that they put at the marks."""
    times_s = np.arange(walk.motion.times_s[0], walk.motion.times_s[-1], _STEP_S)
    trunk_m = trunks_m(walk.motion, times_s)
    trunk_m = _alone(trunk_m)[:, None] if alone else trunk_m
    padded_m = np.concatenate([trunk_m, np.full_like(trunk_m[:1], np.nan)])
    steps = np.round((marks.time_s - marks.time_s[0]) / _STEP_S).astype(int)
    shifts = np.arange(-steps[-1], len(times_s))
    for part in np.array_split(shifts, 1 + len(shifts) * trunk_m.shape[1] // 500):
        index = part[:, None] + steps
        inside = (index >= 0) & (index < len(times_s))
        yield times_s[0] + part * _STEP_S - marks.time_s[0], padded_m[np.where(inside, index, -1)]


def _range_misses_m(trunk_m: np.ndarray, range_m: np.ndarray) -> np.ndarray:
    """Of the place that explains the ranges best, wherever the radar faces: squared ranges are linear in it."""
    there = np.isfinite(trunk_m[..., 0])
    known_m = np.nan_to_num(trunk_m - np.nansum(trunk_m, 1, keepdims=True) / there.sum(1).clip(1)[:, None, None])
    terms, squares_m2 = np.concatenate([known_m, there[..., None]], -1), np.vecdot(known_m, known_m)
    weight, misses_m = there / range_m**2, np.zeros(there.shape)
    for _ in range(2):
        weighted = terms.mT * (weight / (1 + (misses_m / 0.2) ** 2))[:, None]
        solved = np.linalg.solve(weighted @ terms + 1e-3 * np.eye(4), weighted @ (range_m**2 - squares_m2)[..., None])
        misses_m = np.abs(np.sqrt(np.abs((terms @ solved)[..., 0] + squares_m2)) - range_m)
    return np.where(there, misses_m, np.nan)


def point_misses_m(trunk_m: np.ndarray, marks: Echoes) -> np.ndarray:
    """From each mark to the nearest of the trunks (..., mark, person, 3), which are in the radar's frame."""
    range_m = np.linalg.norm(trunk_m, axis=-1)
    aside_m = np.nan_to_num(trunk_m[..., [0, 2]] - marks.sines[:, None] * range_m[..., None]) * [
        1,
        0.4,
    ]  # Bodies are tall.
    return np.fmin.reduce(np.sqrt((range_m - _SKIN_M - marks.range_m[:, None]) ** 2 + np.vecdot(aside_m, aside_m)), -1)


def find_offset(walk: Walk, placement: Placement | None = None) -> Offset | None:
    """Tries every overlap of the two recordings. Without a placement, only moments with one person count."""
    marks, found = marks_of(walk.echoes), []
    if len(marks) < _FEWEST_MARKS:
        return None
    for offsets_s, trunk_m in _shifts(walk, marks, not placement):
        if placement:
            misses_m = point_misses_m(placement.to_radar(trunk_m), marks)
        else:
            misses_m = _range_misses_m(trunk_m[:, :, 0], marks.range_m + _SKIN_M)
        found.append((offsets_s, np.nansum(misses_m.clip(max=_FAR_M), 1), np.isfinite(misses_m).sum(1)))
    offsets_s, sums_m, counts = map(np.concatenate, zip(*found, strict=True))
    if counts.max() < _FEWEST_MARKS:
        return None
    means_m = np.where(counts >= max(counts.max() / 2, _FEWEST_MARKS), sums_m / counts.clip(1), _FAR_M)
    best = means_m.argmin()
    rival_m = means_m[np.abs(offsets_s - offsets_s[best]) > _DISTINCT_S].min(initial=_FAR_M)
    # A walk that repeats itself fits at several offsets; clocks that nearly agree then decide.
    near = np.abs(offsets_s) < _DISTINCT_S
    if near.any() and not near[best] and means_m[near].min() < 1.25 * means_m[best]:
        best, rival_m = np.flatnonzero(near)[means_m[near].argmin()], means_m[best]
    return Offset(float(offsets_s[best]), float(means_m[best]), float(rival_m))


def find_pose(walks: Sequence[Walk], offsets_s: Sequence[float], up: np.ndarray) -> Placement:
    """Carries the trunk onto the marks. The elevation of a crossed pair comes from its other radar."""
    pairs, marks = (
        [],
        {(each.scene, each.unit): (marks_of(each.echoes), s) for each, s in zip(walks, offsets_s, strict=True)},
    )
    for walk in (each for each in walks if each.unit == "azimuth"):
        own, offset_s = marks[walk.scene, walk.unit]
        sines = np.nan_to_num(own.sines)
        if (walk.scene, "elevation") in marks:
            other, other_s = marks[walk.scene, "elevation"]
            sines[:, 1] = np.interp(own.time_s + offset_s, other.time_s + other_s, other.sines[:, 1])
        sight = np.column_stack([sines[:, 0], np.sqrt((1 - np.vecdot(sines, sines)).clip(0)), sines[:, 1]])
        pairs.append((_alone(trunks_m(walk.motion, own.time_s + offset_s)), sight * (own.range_m + _SKIN_M)[:, None]))
    world_m, radar_m = map(np.concatenate, zip(*pairs, strict=True))
    good = np.isfinite(world_m[:, 0])
    if good.sum() < _FEWEST_MARKS:
        raise InputError("the radar and the cameras hardly ever see one person together. Record a longer walk.")
    for _ in range(3):
        # One made-up pair above the rest keeps the radar upright where the walk is a line.
        above_m = np.sqrt(0.01 * good.sum())
        rotation, shift_m = rigid_fit(
            np.vstack([world_m[good], world_m[good].mean(0) + above_m * up]),
            np.vstack([radar_m[good], radar_m[good].mean(0) + np.array([0, 0, above_m])]),
        )
        misses_m = np.linalg.norm(world_m @ rotation.T + shift_m - radar_m, axis=1)
        good = misses_m < 2.5 * np.nanmedian(misses_m)
    return Placement(rotation, -shift_m @ rotation)
