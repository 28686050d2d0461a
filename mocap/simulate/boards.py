"""A board that is waved before cameras."""

import numpy as np

from mocap.calib.board.pattern import Board, View
from mocap.model.camera import Camera
from mocap.util.rotations import matrix_from_rodrigues


def waved_corners(
    board: Board, places_m: np.ndarray, facing_m: np.ndarray, tilt_rad: float = 0.4, seed: int = 0
) -> np.ndarray:
    """(frame, corner, 3): the board at each of the places (frame, 3), turned roughly towards a point."""
    rng = np.random.default_rng(seed)
    away = places_m - facing_m
    away /= np.linalg.norm(away, axis=-1, keepdims=True)
    right = np.cross(away, rng.normal([0, 0, 1], 0.3, away.shape))
    right /= np.linalg.norm(right, axis=-1, keepdims=True)
    tilts = matrix_from_rodrigues(rng.normal(0, tilt_rad, away.shape))
    rotations = np.stack([right, np.cross(away, right), away], -1) @ tilts
    return board.corners_m @ rotations.mT + places_m[:, None]


def board_views(
    camera: Camera, corners_m: np.ndarray, noise_px: float = 0.2, two_sided: bool = False, seed: int = 0
) -> list[View]:
    """The frames in which a camera sees the whole board, and not too obliquely."""
    rng = np.random.default_rng(seed)
    views = []
    for frame, points_m in enumerate(corners_m):
        normal = np.cross(points_m[1] - points_m[0], points_m[-1] - points_m[0])
        sight = points_m.mean(0) - camera.centre_m
        facing = normal @ sight / np.linalg.norm(normal) / np.linalg.norm(sight)
        pixels = camera.project(points_m) + rng.normal(0, noise_px, (len(points_m), 2))
        if (abs(facing) if two_sided else facing) > 0.35 and camera.lens.contains(pixels).all():
            views.append(View(frame, np.arange(len(pixels)), pixels))
    return views
