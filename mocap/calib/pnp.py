"""PnP (perspective-n-point): a camera's pose from known 3D points and their pixels."""

from dataclasses import dataclass
from itertools import combinations
from math import comb
from typing import Any

import cv2
import numpy as np

from mocap.calib.bundle import BundleModel, FreeParameters, Observations, adjust
from mocap.model.lens import Lens
from mocap.util.rotations import Rigid, matrix_from_rodrigues

OUTLIER_RAD = 0.015  # No correct click is this far off: 20 px at a focal length of 1,300.

_RANSAC_SAMPLES = 120  # As many as ten points have triples.
_SAME_POSE_COS = np.cos(np.radians(8))  # Of the angle between two rotations.
_COLLINEAR = 0.02  # Width over length.


@dataclass(frozen=True, eq=False)
class PnpPose:
    """camera_from_world, each point's reprojection error, and their truncated sum of squares."""

    rotation: np.ndarray
    translation_m: np.ndarray
    errors_px: np.ndarray
    cost_px2: float

    @property
    def centre_m(self) -> np.ndarray:
        return -self.rotation.T @ self.translation_m


def same_rotation(a: np.ndarray, b: np.ndarray) -> bool:
    return bool((np.sum(a * b) - 1) / 2 > _SAME_POSE_COS)


def is_collinear(points_m: np.ndarray) -> bool:
    extents = np.linalg.svd(points_m - points_m.mean(0), compute_uv=False)
    return len(points_m) < 3 or bool(extents[1] <= _COLLINEAR * extents[0])


def solve_pnp(lens: Lens, points_m: np.ndarray, pixels: np.ndarray, refine: bool = True) -> list[PnpPose]:
    """RANSAC over P3P, on the truncated squared reprojection error. It needs four points that are not collinear.

    With `refine` the second best pose is returned too, as two poses explain a planar target nearly alike.
    """
    rays = lens.unproject(pixels)
    usable, rng = np.flatnonzero(rays[:, 2] > 0.1), np.random.default_rng(0)
    sampled = (rng.choice(usable, 3, replace=False) for _ in range(_RANSAC_SAMPLES))
    found = []
    for triple in map(list, combinations(usable, 3) if comb(len(usable), 3) <= _RANSAC_SAMPLES else sampled):
        normalised = rays[triple, :2] / rays[triple, 2:]
        _, turns, shifts = cv2.solveP3P(points_m[triple], normalised, np.eye(3), None, cv2.SOLVEPNP_AP3P)
        found += [np.concatenate([turn, shift]).ravel() for turn, shift in zip(turns, shifts, strict=True)]
    candidates = np.reshape(found, (-1, 6))
    candidates = candidates[np.isfinite(candidates).all(1)]
    rotations, translations_m = matrix_from_rodrigues(candidates[:, :3]), candidates[:, 3:]
    outlier_px = OUTLIER_RAD * lens.focal_px

    def score(rotation: np.ndarray, translation_m: np.ndarray) -> tuple[np.ndarray, Any]:
        errors_px = np.linalg.norm(lens.project(points_m @ rotation.mT + translation_m[..., None, :]) - pixels, axis=-1)
        return np.nan_to_num(errors_px, nan=np.inf), np.sum(np.fmin(errors_px, outlier_px) ** 2, -1)

    poses: list[PnpPose] = []
    tried: list[np.ndarray] = []
    for index in np.argsort(score(rotations, translations_m)[1]):
        rotation, translation_m = rotations[index], translations_m[index]
        if len(poses) == (2 if refine else 1) or len(tried) == 4:
            break
        if any(same_rotation(each, rotation) for each in tried + [pose.rotation for pose in poses]):
            continue
        tried.append(rotation)
        if refine:
            rotation, translation_m = refine_pose(lens, (rotation, translation_m), points_m, pixels, outlier_px / 2)
        if not any(same_rotation(pose.rotation, rotation) for pose in poses):
            poses.append(PnpPose(rotation, translation_m, *score(rotation, translation_m)))
    return sorted(poses, key=lambda pose: pose.cost_px2)


def pose_problem(lens: Lens, pose: Rigid, points_m: np.ndarray, pixels: np.ndarray) -> tuple[BundleModel, Observations]:
    """One camera, at `pose` (camera_from_world), that sees these points."""
    seen = Observations.of_points(np.zeros(len(pixels), int), np.arange(len(pixels)), pixels)
    return BundleModel.of_points((lens,), pose[0][None], pose[1][None], points_m), seen


def refine_pose(lens: Lens, pose: Rigid, points_m: np.ndarray, pixels: np.ndarray, robust_px: float) -> Rigid:
    """Motion-only bundle adjustment: the nearest camera_from_world of least Cauchy loss."""
    free = FreeParameters.of_poses(np.ones(1, bool), np.zeros(len(pixels), bool))
    model = adjust(*pose_problem(lens, pose, points_m, pixels), free, robust_px).model
    return model.rotations[0], model.translations_m[0]


def board_poses(lens: Lens, corners_m: np.ndarray, pixels: np.ndarray) -> Rigid | None:
    """Planar PnP (IPPE): both camera_from_board, the better first, as rotations (2, 3, 3) and translations (2, 3)."""
    rays = lens.unproject(pixels)
    good = np.isfinite(rays[:, 2])
    if good.sum() < 4:
        return None
    # Turned to face the board, even a fisheye is a pinhole.
    mean = rays[good].mean(0) / np.linalg.norm(rays[good].mean(0))
    sine = np.hypot(mean[0], mean[1]) + 1e-12
    facing = matrix_from_rodrigues(np.array([mean[1], -mean[0], 0]) / sine * np.arctan2(sine, mean[2]))
    turned = rays[good] @ facing.T
    normalised = turned[:, :2] / turned[:, 2:]
    count, turns, shifts, _ = cv2.solvePnPGeneric(corners_m[good], normalised, np.eye(3), None, flags=cv2.SOLVEPNP_IPPE)
    if count < 2 or not np.isfinite([turns, shifts]).all():
        return None
    return facing.T @ matrix_from_rodrigues(np.reshape(turns, (2, 3))), np.reshape(shifts, (2, 3)) @ facing
