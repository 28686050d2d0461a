"""Similarity (Procrustes) alignment, to compare calibrations that share neither origin nor scale."""

from dataclasses import dataclass

import numpy as np

from mocap.util.rotations import rigid_fit


@dataclass(frozen=True, eq=False)
class Similarity:
    factor: float
    rotation: np.ndarray
    translation_m: np.ndarray

    def __call__(self, points_m: np.ndarray) -> np.ndarray:
        return self.factor * points_m @ self.rotation.T + self.translation_m


def similarity(source_m: np.ndarray, goal_m: np.ndarray) -> Similarity:
    """Scales points (point, 3) to the spread of others, then minimises their squared distance (Kabsch)."""
    factor = float(np.sqrt(goal_m.var(0).sum() / source_m.var(0).sum()))
    return Similarity(factor, *rigid_fit(factor * source_m, goal_m))
