"""The plane that people's feet rest on."""

import numpy as np

from mocap.model.anatomy import rest_pose_m
from mocap.model.skeleton import Skeleton
from mocap.util.arrays import distinct, median

PATCH_M = 0.4  # About a step.

_FEET = ("ankle", "heel", "big_toe", "small_toe")
_FULL_WEIGHT_POSES = 10  # A patch with fewer counts for less.
_SLOPE_SIGMA_RAD = 0.04  # How far bodies are from upright, on average.
_SOLE_SIGMA_M = 0.02  # How far a sole that rests on the floor is found from it.


def both_sides(skeleton: Skeleton, points_m: np.ndarray, name: str) -> np.ndarray:
    """(..., 2, 3): the left and the right joint of that name, NaN if the skeleton has none."""
    sides = [f"{side}_{name}" for side in ("left", "right")]
    if not set(sides) <= set(skeleton.joints):
        return np.full((*points_m.shape[:-2], 2, 3), np.nan)
    return points_m[..., skeleton.index(sides), :]


def feet_of(skeleton: Skeleton, points_m: np.ndarray) -> np.ndarray:
    """(..., 8, 3): ankles, heels and toes."""
    return np.concatenate([both_sides(skeleton, points_m, name) for name in _FEET], -2)


def lowest_soles_m(skeleton: Skeleton, feet_m: np.ndarray, size: float) -> np.ndarray:
    """(pose, 3), for the poses that have a foot. z is roughly up, and `size` is against the reference body's."""
    raised_m = size * feet_of(skeleton, rest_pose_m(skeleton))[:, 2:]
    soles_m = feet_m[np.isfinite(feet_m[..., 0]).any(1)] - raised_m * [0, 0, 1]
    return soles_m[np.arange(len(soles_m)), np.nanargmin(soles_m[..., 2], 1)]


def fit_floor(soles_m: np.ndarray) -> np.ndarray:
    """a, b and c of the plane z = a x + b y + c, by IRLS with a Cauchy loss whose scale shrinks in five steps.

    A Gaussian prior on the slope keeps it level where the soles span too little to tilt it.
    """
    # Each patch of floor counts once, however long somebody stood on it.
    cells = (soles_m[:, :2] // PATCH_M) @ [1, 1 << 20]
    patches_m = np.array([np.median(soles_m[cells == cell], 0) for cell in distinct(cells)])
    weights = np.minimum([np.sum(cells == cell) / _FULL_WEIGHT_POSES for cell in distinct(cells)], 1)
    design = np.column_stack([patches_m[:, :2], np.ones(len(patches_m))])
    plane = np.array([0, 0, median(soles_m[:, 2])])
    for scale_m in _SOLE_SIGMA_M * np.array([8, 4, 2, 1, 1]):
        weighted = design.T * weights / (scale_m**2 + (design @ plane - patches_m[:, 2]) ** 2)
        plane = np.linalg.solve(
            weighted @ design + np.diag([1, 1, 0]) / _SLOPE_SIGMA_RAD**2, weighted @ patches_m[:, 2]
        )
    return plane
