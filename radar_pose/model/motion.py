"""People's poses at any moment, between the cameras' frames."""

from dataclasses import dataclass

import numpy as np

from mocap import InputError, Poses
from mocap.model.timeline import HOLE_PERIODS
from mocap.util.arrays import run_starts


@dataclass(frozen=True, eq=False)
class Moments:
    """Arrays (time, person, joint, ...), NaN where nobody is. People are in the order of their numbers."""

    points_m: np.ndarray
    velocity_m_s: np.ndarray
    sigma_m: np.ndarray
    person: np.ndarray  # (time, person), -1 for nobody.


class Motion:
    """Cubic Hermite interpolation of each person, with central differences for slopes. Gaps are not bridged."""

    def __init__(self, poses: Poses) -> None:
        self.poses, self._firsts = poses, run_starts(poses.frame)
        self.times_s = poses.time_s[self._firsts]
        if len(self.times_s) < 2 or not (np.diff(self.times_s) > 0).all():
            raise InputError("its poses need rising times, in two frames or more. Give poses with a time_s column.")
        self._counts = np.diff(self._firsts, append=len(poses))
        self.most_people = int(self._counts.max())
        period_s = np.median(np.diff(self.times_s))
        order = np.lexsort((poses.frame, poses.person))
        joined = (np.diff(poses.person[order]) == 0) & (np.diff(poses.time_s[order]) < HOLE_PERIODS * period_s)
        before, self._after = np.arange(len(poses)), np.arange(len(poses))
        before[order[1:][joined]], self._after[order[:-1][joined]] = order[:-1][joined], order[1:][joined]
        span_s = np.maximum(poses.time_s[self._after] - poses.time_s[before], 1e-9)
        moved_m = poses.points_m[self._after] - poses.points_m[before]
        self._velocity_m_s = np.nan_to_num(moved_m / span_s[:, None, None])

    def at(self, times_s: np.ndarray) -> Moments:
        poses, slots = self.poses, np.arange(self.most_people)
        frame = (np.searchsorted(self.times_s, times_s, "right") - 1).clip(0)
        row = (self._firsts[frame, None] + slots).clip(max=len(poses) - 1)
        after = self._after[row]
        since_s, step_s = times_s[:, None] - poses.time_s[row], poses.time_s[after] - poses.time_s[row]
        there = (slots < self._counts[frame, None]) & (since_s >= 0) & (since_s <= step_s)
        step_s = np.maximum(step_s, 1e-9)[..., None, None]
        share = np.where(there, since_s, np.nan)[..., None, None] / step_s
        first, last = self._velocity_m_s[row], self._velocity_m_s[after]
        mean = (poses.points_m[after] - poses.points_m[row]) / step_s
        square, cube = 3 * mean - 2 * first - last, first + last - 2 * mean
        return Moments(
            poses.points_m[row] + step_s * share * (first + share * (square + share * cube)),
            first + share * (2 * square + 3 * share * cube),
            poses.sigma_m[row] + share[..., 0] * (poses.sigma_m[after] - poses.sigma_m[row]),
            np.where(there, poses.person[row], -1),
        )
