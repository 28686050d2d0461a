"""A radar's extrinsics in the cameras' world, and its clock's offset from theirs."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True, eq=False)
class Placement:
    """A radar's time plus its offset is the cameras' time. `offsets_s` is by scene, and then by capture."""

    radar_from_world: np.ndarray
    position_m: np.ndarray
    offsets_s: Mapping[str, Mapping[str, float]] = field(default_factory=dict)

    def to_radar(self, points_m: np.ndarray) -> np.ndarray:
        return (points_m - self.position_m) @ self.radar_from_world.T

    def to_world(self, points_m: np.ndarray) -> np.ndarray:
        return points_m @ self.radar_from_world + self.position_m

    def angles_deg(self) -> dict[str, float]:
        """In a world with z up: the heading from x towards y, the tilt above level, and how far the right side dips."""
        right, forward, up = self.radar_from_world
        angles = np.arctan2(forward[1], forward[0]), np.arcsin(forward[2].clip(-1, 1)), np.arctan2(-right[2], up[2])
        return dict(zip(("heading", "tilt", "roll"), np.degrees(angles).tolist(), strict=True))
