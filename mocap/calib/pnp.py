"""A camera's pose from points that it sees."""

from dataclasses import dataclass
from itertools import combinations

import cv2
import numpy as np

from mocap.calib.bundle import Freedom, Model, Observations, adjust
from mocap.lens import Lens
from mocap.rotations import matrix_from_rodrigues

GROSS_RAD = 0.015  # No click is this far off: 20 px at a focal length of 1,300.

_TRIPLES = 120
_DISTINCT_COS = np.cos(np.radians(8))
_COLLINEAR = 0.02  # Width over length.


@dataclass(frozen=True, eq=False)
class Pose:
    """camera_from_world, each point's miss, and their summed squares with gross ones capped."""

    rotation: np.ndarray
    translation_m: np.ndarray
    misses_px: np.ndarray
    cost_px2: float

    @property
    def centre_m(self) -> np.ndarray:
        return -self.rotation.T @ self.translation_m

    def resembles(self, rotation: np.ndarray) -> bool:
        return bool((np.sum(self.rotation * rotation) - 1) / 2 > _DISTINCT_COS)


def is_collinear(points_m: np.ndarray) -> bool:
    extents = np.linalg.svd(points_m - points_m.mean(0), compute_uv=False)
    return len(points_m) < 3 or bool(extents[1] <= _COLLINEAR * extents[0])


def resect(lens: Lens, points_m: np.ndarray, pixels: np.ndarray, refine: bool = True) -> list[Pose]:
    """The best pose and its best rival, from four points or more, whichever of them are wrong.

    A flat target has two poses that explain it nearly alike. Every three points give both.
    """
    rays = lens.unproject(pixels)
    usable = np.flatnonzero(rays[:, 2] > 0.1)
    rng = np.random.default_rng(0)
    triples = (
        combinations(usable, 3) if len(usable) < 11 else (rng.choice(usable, 3, replace=False) for _ in range(_TRIPLES))
    )
    found = []
    for triple in map(list, triples):
        _, turns, shifts = cv2.solveP3P(
            points_m[triple], rays[triple, :2] / rays[triple, 2:], np.eye(3), None, cv2.SOLVEPNP_AP3P
        )
        found += [np.concatenate([turn, shift]).ravel() for turn, shift in zip(turns, shifts, strict=True)]
    candidates = np.reshape(found, (-1, 6))
    candidates = candidates[np.isfinite(candidates).all(1)]
    rotations, translations_m = matrix_from_rodrigues(candidates[:, :3]), candidates[:, 3:]
    gross_px = GROSS_RAD * lens.focal_px

    def judged(rotation: np.ndarray, translation_m: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        misses_px = np.linalg.norm(lens.project(points_m @ rotation.mT + translation_m[..., None, :]) - pixels, axis=-1)
        return np.nan_to_num(misses_px, nan=np.inf), np.sum(np.fmin(misses_px, gross_px) ** 2, -1)

    poses: list[Pose] = []
    tried: list[Pose] = []
    for index in np.argsort(judged(rotations, translations_m)[1]):
        if len(poses) == 1 + refine or len(tried) == 4:
            break
        if any(pose.resembles(rotations[index]) for pose in tried + poses):
            continue
        rotation, translation_m = rotations[index], translations_m[index]
        tried.append(Pose(rotation, translation_m, points_m[:0], 0.0))
        if refine:
            rotation, translation_m = refine_pose(lens, rotation, translation_m, points_m, pixels, gross_px / 2)
        if not any(pose.resembles(rotation) for pose in poses):
            misses_px, cost_px2 = judged(rotation, translation_m)
            poses.append(Pose(rotation, translation_m, misses_px, float(cost_px2)))
    return sorted(poses, key=lambda pose: pose.cost_px2)


def refine_pose(
    lens: Lens,
    rotation: np.ndarray,
    translation_m: np.ndarray,
    points_m: np.ndarray,
    pixels: np.ndarray,
    robust_px: float,
) -> tuple[np.ndarray, np.ndarray]:
    """The nearest camera_from_world of least robust error."""
    zeros = np.zeros(len(points_m), int)
    seen = Observations.of_points(zeros, np.arange(len(zeros)), pixels)
    model = Model.of_points((lens,), rotation[None], translation_m[None], points_m)
    model = adjust(model, seen, Freedom.of_poses(np.ones(1, bool), zeros > 0), robust_px).model
    return model.rotations[0], model.translations_m[0]


def board_poses(lens: Lens, corners_m: np.ndarray, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Both camera_from_board of a flat board, the better first: rotations (2, 3, 3) and translations (2, 3)."""
    rays = lens.unproject(pixels)
    good = np.isfinite(rays[:, 2])
    if good.sum() < 4:
        return None
    # Turned to face the board, even a fisheye is a pinhole.
    mean = rays[good].mean(0) / np.linalg.norm(rays[good].mean(0))
    sine = np.hypot(mean[0], mean[1]) + 1e-12
    facing = matrix_from_rodrigues(np.array([mean[1], -mean[0], 0]) / sine * np.arctan2(sine, mean[2]))
    turned = rays[good] @ facing.T
    count, turns, shifts, _ = cv2.solvePnPGeneric(
        corners_m[good], turned[:, :2] / turned[:, 2:], np.eye(3), None, flags=cv2.SOLVEPNP_IPPE
    )
    if count < 2 or not np.isfinite([turns, shifts]).all():
        return None
    return facing.T @ matrix_from_rodrigues(np.reshape(turns, (2, 3))), np.reshape(shifts, (2, 3)) @ facing
