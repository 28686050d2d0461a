"""What a training set says about itself."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mocap import Skeleton
from mocap.learn.splits import Take
from radar_pose.model.placement import Placement
from radar_pose.signal.processor import Processing

STEPS_PER_DB = 3.0  # So that a byte spans 85 dB. It is part of the stored format.
MAPS = ("range_azimuth", "range_elevation", "doppler_azimuth", "doppler_elevation")


@dataclass(frozen=True)
class Sensing:
    """The radar and preprocessing, which inference must repeat. A set of points alone has only its period.

    Maps are stored as STEPS_PER_DB times the decibels above `floor_db`, in one byte.
    """

    frame_period_s: float
    radar: dict[str, Any] | None = None
    processing: Processing | None = None
    floor_db: float = 0.0

    def stored(self, rows: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """A Processor's arrays as a training set holds them. A lost frame is zeros."""
        stored = rows | {"points": rows["points"].astype(np.float16)}
        for name in rows.keys() & MAPS:
            steps = np.log10(np.fmax(rows[name], np.float32(10 ** (self.floor_db / 10))))
            steps *= 10 * STEPS_PER_DB
            steps += 0.5 - STEPS_PER_DB * self.floor_db
            stored[name] = np.minimum(steps, 255, out=steps).astype(np.uint8)
        return stored


@dataclass(frozen=True)
class Contents:
    """`radar_from_world` and `position_m` are the placement, where the labels are from one environment's cameras."""

    source: str
    simulated: bool
    skeleton: Skeleton
    sensing: Sensing
    takes: tuple[Take, ...]
    held_out: tuple[tuple[str, ...], tuple[str, ...]] = ((), ())  # The names to test and to validate on.
    radar_from_world: list[list[float]] | None = None
    position_m: list[float] | None = None

    def placed(self, placement: Placement) -> "Contents":
        rotation, position_m = placement.radar_from_world.tolist(), placement.position_m.tolist()
        return replace(self, radar_from_world=rotation, position_m=position_m)
