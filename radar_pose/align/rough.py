"""The initial guess, from the trunk's path alone: each clock offset by grid search, the extrinsics by rigid fit.

Both minimise the distance between the trunk and its echo. The offset is ambiguous if the walk repeats itself.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from mocap import InputError
from mocap.util.arrays import spread
from mocap.util.rotations import rigid_fit
from radar_pose.align.echoes import Echoes, Walk
from radar_pose.model.keypoints import SKELETON
from radar_pose.model.motion import Motion
from radar_pose.model.placement import Placement

_STEP_S = 0.1  # Of the grid of offsets; chosen.
_MOST_SAMPLES = 300  # Of the trunk's track; chosen.
_FEWEST_SAMPLES = 20  # Chosen.
_GATE_M = 0.5  # An echo further from the trunk is somebody else's, or a ghost; chosen.
_SKIN_M = 0.1  # The echo comes from the skin, in front of the joints; about that of body.py.
_DISTINCT_S = 0.7  # Offsets further apart are different solutions; chosen.
_TRUNK = SKELETON.index(["left_shoulder", "right_shoulder", "left_hip", "right_hip"])


@dataclass(frozen=True)
class OffsetMatch:
    """`residual_m` is the mean distance, capped, between echoes and trunk; `rival_m` that of the best other offset."""

    offset_s: float
    residual_m: float
    rival_m: float

    @property
    def ambiguity(self) -> float:
        """From 0, where no other offset comes near, to about 1."""
        return self.residual_m / self.rival_m

    @property
    def close(self) -> bool:
        return self.residual_m < 0.7 * _GATE_M


def trunk_echoes(echoes: Echoes) -> Echoes:
    """The trunk's track as the radar sees it: medians of three frames' strongest echoes."""
    strongest = echoes.strongest()
    groups = spread(len(strongest) // 3, _MOST_SAMPLES)[:, None] * 3 + np.arange(3)
    track = Echoes(*(np.sort(each, 1)[:, 1] for each in vars(strongest[groups]).values()))
    return track[np.ptp(strongest.time_s[groups], 1) < 1.0]


def _trunks_m(motion: Motion, times_s: np.ndarray) -> np.ndarray:
    """(time, person, 3)"""
    parts = np.array_split(times_s, 1 + len(times_s) // 2000)
    return np.concatenate([motion.at(part).points_m[:, :, _TRUNK].mean(2) for part in parts])


def _alone(trunk_m: np.ndarray) -> np.ndarray:
    """The first person, at the times when there is nobody else."""
    return np.where(np.isfinite(trunk_m[..., 1:, 0]).any(-1, keepdims=True), np.nan, trunk_m[..., 0, :])


def _shifts(walk: Walk, track: Echoes, alone: bool) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Offsets, and the trunks (offset, sample, person, 3) at the track's times under each."""
    times_s = np.arange(walk.motion.times_s[0], walk.motion.times_s[-1], _STEP_S)
    trunk_m = _trunks_m(walk.motion, times_s)
    trunk_m = _alone(trunk_m)[:, None] if alone else trunk_m
    padded_m = np.concatenate([trunk_m, np.full_like(trunk_m[:1], np.nan)])
    steps = np.round((track.time_s - track.time_s[0]) / _STEP_S).astype(int)
    shifts = np.arange(-steps[-1], len(times_s))
    for part in np.array_split(shifts, 1 + len(shifts) * trunk_m.shape[1] // 500):
        index = part[:, None] + steps
        inside = (index >= 0) & (index < len(times_s))
        yield times_s[0] + part * _STEP_S - track.time_s[0], padded_m[np.where(inside, index, -1)]


def _trilateration_residuals_m(trunk_m: np.ndarray, range_m: np.ndarray) -> np.ndarray:
    """Squared ranges are linear in the radar's position, wherever it faces. IRLS with Cauchy weights."""
    there = np.isfinite(trunk_m[..., 0])
    known_m = np.nan_to_num(trunk_m - np.nansum(trunk_m, 1, keepdims=True) / there.sum(1).clip(1)[:, None, None])
    terms = np.concatenate([known_m, there[..., None]], -1)
    squares_m2 = np.vecdot(known_m, known_m)
    weight, residuals_m = there / range_m**2, np.zeros(there.shape)
    for _ in range(2):
        weighted = terms.mT * (weight / (1 + (residuals_m / 0.2) ** 2))[:, None]
        solved = np.linalg.solve(weighted @ terms + 1e-3 * np.eye(4), weighted @ (range_m**2 - squares_m2)[..., None])
        residuals_m = np.abs(np.sqrt(np.abs((terms @ solved)[..., 0] + squares_m2)) - range_m)
    return np.where(there, residuals_m, np.nan)


def _point_residuals_m(trunk_m: np.ndarray, track: Echoes) -> np.ndarray:
    """From each echo to the nearest of the trunks (..., echo, person, 3), which are in the radar's frame."""
    range_m = np.linalg.norm(trunk_m, axis=-1)
    aside_m = np.nan_to_num(trunk_m[..., [0, 2]] - track.sines[:, None] * range_m[..., None])
    aside_m *= [1, 0.4]  # Bodies are tall, so height counts less.
    along_m = range_m - _SKIN_M - track.range_m[:, None]
    return np.fmin.reduce(np.sqrt(along_m**2 + np.vecdot(aside_m, aside_m)), -1)


def find_offset(walk: Walk, placement: Placement | None = None) -> OffsetMatch | None:
    """Tries every overlap of the two recordings. Without a placement, only moments with one person count."""
    track, found = trunk_echoes(walk.echoes), []
    if len(track) < _FEWEST_SAMPLES:
        return None
    for offsets_s, trunk_m in _shifts(walk, track, alone=not placement):
        if placement:
            residuals_m = _point_residuals_m(placement.to_radar(trunk_m), track)
        else:
            residuals_m = _trilateration_residuals_m(trunk_m[:, :, 0], track.range_m + _SKIN_M)
        found.append((offsets_s, np.nansum(residuals_m.clip(max=_GATE_M), 1), np.isfinite(residuals_m).sum(1)))
    offsets_s, sums_m, counts = map(np.concatenate, zip(*found, strict=True))
    if counts.max() < _FEWEST_SAMPLES:
        return None
    means_m = np.where(counts >= max(counts.max() / 2, _FEWEST_SAMPLES), sums_m / counts.clip(1), _GATE_M)
    best = means_m.argmin()
    rival_m = means_m[np.abs(offsets_s - offsets_s[best]) > _DISTINCT_S].min(initial=_GATE_M)
    # A walk that repeats itself fits at several offsets; clocks that nearly agree then decide.
    near = np.abs(offsets_s) < _DISTINCT_S
    if near.any() and not near[best] and means_m[near].min() < 1.25 * means_m[best]:
        best, rival_m = np.flatnonzero(near)[means_m[near].argmin()], means_m[best]
    return OffsetMatch(float(offsets_s[best]), float(means_m[best]), float(rival_m))


def find_pose(walks: Sequence[Walk], offsets_s: Sequence[float], up: np.ndarray) -> Placement:
    """A rigid fit (Kabsch), repeated without outliers. A crossed pair's elevation comes from its other radar."""
    tracks = {(each.scene, each.unit): (trunk_echoes(each.echoes), s) for each, s in zip(walks, offsets_s, strict=True)}
    pairs = []
    for walk in (each for each in walks if each.unit == "azimuth"):
        own, offset_s = tracks[walk.scene, walk.unit]
        sines = np.nan_to_num(own.sines)
        if (walk.scene, "elevation") in tracks:
            other, other_s = tracks[walk.scene, "elevation"]
            sines[:, 1] = np.interp(own.time_s + offset_s, other.time_s + other_s, other.sines[:, 1])
        sight = np.column_stack([sines[:, 0], np.sqrt((1 - np.vecdot(sines, sines)).clip(0)), sines[:, 1]])
        pairs.append((_alone(_trunks_m(walk.motion, own.time_s + offset_s)), sight * (own.range_m + _SKIN_M)[:, None]))
    world_m, radar_m = map(np.concatenate, zip(*pairs, strict=True))
    inliers = np.isfinite(world_m[:, 0])
    if inliers.sum() < _FEWEST_SAMPLES:
        raise InputError("the radar and the cameras hardly ever see one person together. Record a longer walk.")
    for _ in range(3):
        # One synthetic pair above the rest keeps the radar upright where the walk is a line.
        above_m = np.sqrt(0.01 * inliers.sum())
        rotation, shift_m = rigid_fit(
            np.vstack([world_m[inliers], world_m[inliers].mean(0) + above_m * up]),
            np.vstack([radar_m[inliers], radar_m[inliers].mean(0) + np.array([0, 0, above_m])]),
        )
        residuals_m = np.linalg.norm(world_m @ rotation.T + shift_m - radar_m, axis=1)
        inliers = residuals_m < 2.5 * np.nanmedian(residuals_m)
    return Placement(rotation, -shift_m @ rotation)
