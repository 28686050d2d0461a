"""Measured targets in a room, and clicks on them with Gaussian noise."""

import numpy as np
from numpy.typing import ArrayLike

from mocap.calib.targets.clicks import Targets
from mocap.model.camera import Rig


def simulate_targets(
    rig: Rig, count: int = 12, radius_m: float = 1.8, noise_px: ArrayLike = 1.0, seed: int = 0
) -> Targets:
    """On the floor and on stands. Only the clicks depend on the seed."""
    index = np.arange(count)
    places = radius_m * np.sqrt((index + 1) / count) * np.exp(2.4j * index)
    points_m = np.column_stack([places.real, places.imag, radius_m * np.array([0, 0.5, 0, 0.9])[index % 4]]).round(3)
    return click_targets(rig, points_m, noise_px, seed)


def click_targets(rig: Rig, points_m: np.ndarray, noise_px: ArrayLike = 1.0, seed: int = 0) -> Targets:
    """Points (target, 3) as t00, t01 and so on. `noise_px` is one for all cameras, or one for each."""
    names = [f"t{each:02}" for each in range(len(points_m))]
    noise = np.random.default_rng(seed).normal(0, np.reshape(noise_px, (-1, 1, 1)), (len(rig), len(names), 2))
    pixels = rig.project(points_m) + noise
    clicks_px = {
        (camera.name, name): (round(u, 2), round(v, 2))
        for camera, own in zip(rig, pixels, strict=True)
        for name, (u, v), inside in zip(names, own.tolist(), camera.lens.contains(own), strict=True)
        if inside
    }
    return Targets(dict(zip(names, map(tuple, points_m.tolist()), strict=True)), clicks_px)
