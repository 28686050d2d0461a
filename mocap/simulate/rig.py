"""Cameras round a room."""

import numpy as np

from mocap.model.camera import Camera, Rig
from mocap.model.lens import Lens


def looking_at(name: str, lens: Lens, centre_m: np.ndarray, target_m: np.ndarray) -> Camera:
    """An upright camera."""
    forward = np.subtract(target_m, centre_m) / np.linalg.norm(np.subtract(target_m, centre_m))
    right = np.cross(forward, [0, 0, 1])
    right /= np.linalg.norm(right)
    rotation = np.array([right, np.cross(forward, right), forward])
    return Camera(name, lens, rotation, -rotation @ centre_m)


def ring_rig(cameras: int, radius_m: float = 4.5, height_m: float = 2.4, seed: int = 0) -> Rig:
    """Wide-angle cameras at 1280x960, roughly on a circle, that look at its middle. Two stand at right angles."""
    rng = np.random.default_rng(seed)
    placed = []
    for index in range(cameras):
        angle = 2 * np.pi * (index + rng.uniform(-0.15, 0.15)) / (4 if cameras == 2 else cameras)
        centre_m = np.array([radius_m * np.cos(angle), radius_m * np.sin(angle), height_m + rng.uniform(-0.3, 0.3)])
        focal_px, (cx, cy) = rng.uniform(850, 950), rng.normal([640, 480], 8)
        matrix = np.array([[focal_px, 0, cx], [0, focal_px, cy], [0, 0, 1]])
        lens = Lens((1280, 960), matrix, rng.normal([-0.2, 0.06, 0, 0, 0], [0.02, 0.005, 5e-4, 5e-4, 0]))
        placed.append(looking_at(f"cam{index:02}", lens, centre_m, rng.normal([0, 0, 0.9], 0.1)))
    return Rig(tuple(placed))
