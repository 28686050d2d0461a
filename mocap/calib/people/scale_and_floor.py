"""A world's scale and floor, from the people who stand in it."""

from dataclasses import replace

import numpy as np

from mocap.anatomy import HEIGHT_M, rest_pose_m
from mocap.arrays import median, row_medians
from mocap.calib.bundle import BundleModel
from mocap.calib.world import WorldFrame, upright
from mocap.errors import InputError
from mocap.skeleton import Skeleton

_FEET = ("ankle", "heel", "big_toe", "small_toe")
_MIN_FRAMES = 10
_MIN_SHARE = 0.1  # Of the longest track's frames.
_CELL_M = 0.4  # The side of a patch of floor.
_LEAN_RAD = 0.04  # The prior on the floor's tilt: how far bodies are from upright on average.
_STEP_M = 0.02  # How far the lowest foot is from the floor.
_NARROW = "The feet cover little of the floor, so its tilt rests on people standing upright. Have somebody walk about."


def _joint(skeleton: Skeleton, points_m: np.ndarray, name: str) -> np.ndarray:
    """(..., 2, 3): the left and the right one, NaN if the skeleton has none."""
    sides = [f"{side}_{name}" for side in ("left", "right")]
    if not set(sides) <= set(skeleton.joints):
        return np.full((*points_m.shape[:-2], 2, 3), np.nan)
    return points_m[..., skeleton.index(sides), :]


def _segments_m(skeleton: Skeleton, points_m: np.ndarray) -> np.ndarray:
    """(segment,): the median length, in poses (row, joint, 3), of shank, thigh, trunk and neck."""
    names = "ankle", "knee", "hip", "shoulder", "ear"
    ankles, knees, hips, shoulders, ears = (_joint(skeleton, points_m, name) for name in names)
    steps = ankles - knees, knees - hips, (hips - shoulders).mean(1), (shoulders - ears).mean(1)
    return np.array([median(np.linalg.norm(step, axis=-1)) for step in steps])


def tallest_m(skeleton: Skeleton, person: np.ndarray, points_m: np.ndarray) -> float:
    """The height of the tallest person who stays a while, from the length of their segments, standing or not."""
    counts, usual_m = np.bincount(person), _segments_m(skeleton, rest_pose_m(skeleton)[None])
    heights_m = []
    for each in np.flatnonzero(counts >= min(max(_MIN_FRAMES, _MIN_SHARE * counts.max()), counts.max())):
        lengths_m = _segments_m(skeleton, points_m[person == each])
        if np.isfinite(lengths_m[:3]).all():
            heights_m.append(HEIGHT_M * np.nansum(lengths_m) / usual_m[np.isfinite(lengths_m)].sum())
    if not heights_m:
        raise InputError(
            "nobody is seen from shoulders to ankles, so a height gives no scale. "
            "Give --distance between two cameras, as cam0,cam1,3.2m."
        )
    return float(max(heights_m))


def floor_from_feet(model: BundleModel, skeleton: Skeleton, points_m: np.ndarray, size: float) -> WorldFrame:
    """Fits a plane to each pose's lowest foot (Cauchy loss, IRLS), with a prior that bodies stand upright."""
    tops, hips, ankles = (_joint(skeleton, points_m, name).mean(1) for name in ("shoulder", "hip", "ankle"))
    along = np.where(np.isfinite(ankles), tops - ankles, np.nan) if np.isfinite(tops - ankles).any() else tops - hips
    up = row_medians((along / np.linalg.norm(along, axis=1, keepdims=True)).T)
    middle_m = row_medians(points_m.reshape(-1, 3).T)
    feet_m = np.concatenate([_joint(skeleton, points_m, name) for name in _FEET], 1)
    if not np.isfinite(up).all() or np.isfinite(feet_m[..., 0]).any(1).sum() < _MIN_FRAMES:
        note = "No feet were seen, so there is no floor: z is roughly up, and the origin is among the people."
        return upright(model, up if np.isfinite(up).all() else None, middle_m, note)
    raised_m = size * np.concatenate([_joint(skeleton, rest_pose_m(skeleton), name)[:, 2] for name in _FEET])
    rotation = upright(model, up, middle_m, "").rotation
    feet_m = (feet_m[np.isfinite(feet_m[..., 0]).any(1)] - middle_m) @ rotation.T - raised_m[:, None] * [0, 0, 1]
    soles_m = feet_m[np.arange(len(feet_m)), np.nanargmin(feet_m[..., 2], 1)]
    # Each patch of floor counts once, however long somebody stood on it.
    cells = (soles_m[:, :2] // _CELL_M) @ [1, 1 << 20]
    patches, counts = np.unique(cells, return_counts=True)
    patches_m = np.array([np.median(soles_m[cells == patch], 0) for patch in patches])
    weight = np.minimum(counts / _MIN_FRAMES, 1)
    design = np.column_stack([patches_m[:, :2], np.ones(len(patches_m))])
    plane = np.array([0, 0, median(soles_m[:, 2])])
    for spread_m in _STEP_M * np.array([8, 4, 2, 1, 1]):
        weighted = design.T * weight / (spread_m**2 + (design @ plane - patches_m[:, 2]) ** 2)
        plane = np.linalg.solve(weighted @ design + np.diag([1, 1, 0]) / _LEAN_RAD**2, weighted @ patches_m[:, 2])
    origin_m = middle_m + plane[2] * rotation[2]
    world = upright(model, np.array([-plane[0], -plane[1], 1]) @ rotation, origin_m, "The floor is where the feet are.")
    narrow = np.linalg.eigvalsh(np.cov(soles_m[:, :2].T))[0] < _CELL_M**2
    return replace(world, has_floor=True, warnings=(_NARROW,) if narrow else ())
