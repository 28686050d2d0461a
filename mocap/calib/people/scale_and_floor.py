"""A world's scale and floor, from the people who stand in it."""

from dataclasses import replace

import numpy as np

from mocap.calib.bundle import BundleModel
from mocap.calib.world import WorldFrame, upright
from mocap.errors import InputError
from mocap.model.anatomy import HEIGHT_M, rest_pose_m
from mocap.model.floor import PATCH_M, both_sides, feet_of, fit_floor, lowest_soles_m
from mocap.model.skeleton import Skeleton
from mocap.util.arrays import median, row_medians

_MIN_FRAMES = 10
_MIN_SHARE = 0.1  # Of the longest track's frames.
_NARROW = "The feet cover little of the floor, so its tilt rests on people standing upright. Have somebody walk about."


def _segments_m(skeleton: Skeleton, points_m: np.ndarray) -> np.ndarray:
    """(segment,): the median length, in poses (row, joint, 3), of shank, thigh, trunk and neck."""
    ankles, knees, hips, shoulders, ears = (
        both_sides(skeleton, points_m, name) for name in ("ankle", "knee", "hip", "shoulder", "ear")
    )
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
    """The floor is the plane of each pose's lowest foot. Where those span too little of it, bodies stand upright."""
    tops, hips, ankles = (both_sides(skeleton, points_m, name).mean(1) for name in ("shoulder", "hip", "ankle"))
    along = np.where(np.isfinite(ankles), tops - ankles, np.nan) if np.isfinite(tops - ankles).any() else tops - hips
    up = row_medians((along / np.linalg.norm(along, axis=1, keepdims=True)).T)
    middle_m = row_medians(points_m.reshape(-1, 3).T)
    feet_m = feet_of(skeleton, points_m)
    if not np.isfinite(up).all() or np.isfinite(feet_m[..., 0]).any(1).sum() < _MIN_FRAMES:
        note = "No feet were seen, so there is no floor: z is roughly up, and the origin is among the people."
        return upright(model, up if np.isfinite(up).all() else None, middle_m, note)
    rotation = upright(model, up, middle_m, "").rotation
    soles_m = lowest_soles_m(skeleton, (feet_m - middle_m) @ rotation.T, size)
    plane = fit_floor(soles_m)
    origin_m = middle_m + plane[2] * rotation[2]
    world = upright(model, np.array([-plane[0], -plane[1], 1]) @ rotation, origin_m, "The floor is where the feet are.")
    narrow = np.linalg.eigvalsh(np.cov(soles_m[:, :2].T))[0] < PATCH_M**2
    return replace(world, has_floor=True, warnings=(_NARROW,) if narrow else ())
