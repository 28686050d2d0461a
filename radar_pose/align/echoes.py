"""The detections of moving targets in a capture."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from mocap.util.threads import in_threads
from radar_pose.model.choices import Window
from radar_pose.model.frames import Frames
from radar_pose.model.motion import Motion
from radar_pose.model.radar import NEAREST_M, Radar
from radar_pose.signal.points import PointDetector
from radar_pose.signal.spectra import Transform

_POINTS_PER_FRAME = 12  # Chosen.
_DYNAMIC_RANGE_DB = 25.0  # Below a frame's strongest echo. Most weaker ones are multipath ghosts; chosen.


@dataclass(frozen=True, eq=False)
class Echoes:
    """Arrays with a row an echo. `sines` (echo, 2) are of azimuth and elevation, NaN where they are not measured."""

    time_s: np.ndarray
    range_m: np.ndarray
    velocity_m_s: np.ndarray
    sines: np.ndarray
    snr_db: np.ndarray

    @classmethod
    def of_points(cls, time_s: np.ndarray, points: np.ndarray) -> "Echoes":
        """From a PointDetector's points, and the moment that each frame shows."""
        range_m = np.sqrt(np.nansum(points[..., :3] ** 2, -1))
        snr_db = np.nan_to_num(points[..., 4])
        snr_db[range_m < NEAREST_M] = 0
        frame, point = np.nonzero(snr_db > np.maximum(snr_db.max(1, keepdims=True) - _DYNAMIC_RANGE_DB, 0))
        kept, range_m = points[frame, point], range_m[frame, point]
        return cls(time_s[frame], range_m, kept[:, 3], kept[:, [0, 2]] / range_m[:, None], kept[:, 4])

    @classmethod
    def joined(cls, parts: Iterable["Echoes"]) -> "Echoes":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def __len__(self) -> int:
        return len(self.time_s)

    def __getitem__(self, rows: np.ndarray) -> "Echoes":
        return Echoes(*(each[rows] for each in vars(self).values()))

    def strongest(self) -> "Echoes":
        """The strongest echo of each frame."""
        order = np.lexsort((-self.snr_db, self.time_s))
        return self[order[np.diff(self.time_s[order], prepend=-np.inf) > 0]]


@dataclass(frozen=True, eq=False)
class Walk:
    """One radar's echoes in one scene, on its own clock, and the people's motion on the cameras'."""

    scene: str
    unit: str
    radar: Radar
    echoes: Echoes
    motion: Motion


def find_echoes(blocks: Iterable[Frames], radar: Radar, every: int = 1) -> Echoes:
    """In one of `every` frames, without those that lost packets."""
    transform = Transform(radar, Window.HANN, len(radar.range_m), True)
    detector = PointDetector(radar, _POINTS_PER_FRAME, True)

    def found(block: Frames) -> Echoes:
        block = block[(block.frame % every == 0) & (block.lost == 0)]
        points = detector(transform(block.samples)) if len(block) else np.zeros((0, 1, 5), np.float32)
        return Echoes.of_points(block.time_s + radar.active_s / 2, points)

    echoes = Echoes.joined(in_threads(found, blocks))
    # Static clutter removal biases the peaks next to zero Doppler.
    return echoes[np.abs(echoes.velocity_m_s) > radar.velocity_step_m_s]
