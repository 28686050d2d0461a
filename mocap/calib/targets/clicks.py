"""Points that were labelled in the cameras' pictures."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from mocap.calib.bundle import Observations

Point = tuple[float, float, float]


@dataclass(frozen=True)
class Targets:
    """positions_m: by target, None where it was not measured. clicks_px: by (camera, target)."""

    positions_m: Mapping[str, Point | None]
    clicks_px: Mapping[tuple[str, str], tuple[float, float]]

    @property
    def cameras(self) -> list[str]:
        return sorted({camera for camera, _ in self.clicks_px})

    @property
    def names(self) -> list[str]:
        return sorted(self.positions_m)

    def points_m(self) -> np.ndarray:
        """(target, 3) in the order of `names`, NaN where not measured."""
        return np.array([self.positions_m[name] or (np.nan,) * 3 for name in self.names], float).reshape(-1, 3)

    def observations(self, cameras: list[str]) -> Observations:
        """The clicks of these cameras. Bodies are in the order of `names`."""
        places = {name: index for index, name in enumerate(cameras)}
        bodies = {name: index for index, name in enumerate(self.names)}
        rows = sorted((places[c], bodies[t], *pixel) for (c, t), pixel in self.clicks_px.items() if c in places)
        table = np.array(rows, float).reshape(-1, 4)
        return Observations.of_points(table[:, 0].astype(int), table[:, 1].astype(int), table[:, 2:])
