"""One person at a steady rate, as the formats of motion capture want them."""

from dataclasses import dataclass, replace

import numpy as np

from mocap.arrays import distinct, median
from mocap.errors import InputError
from mocap.poses import Poses
from mocap.skeleton import Skeleton
from mocap.timeline import MAX_FRAMES

_SAME_INSTANT, _NEIGHBOURS = 0.05, 1.6  # In frame periods.
_WALL_CLOCK_S = 1e5  # Later times are dates, and count from the first pose instead.


@dataclass(frozen=True, eq=False)
class Take:
    """A row for each frame from the person's first to their last, as in Poses. Row 0 is `first` frames after time 0."""

    skeleton: Skeleton
    fps: float
    first: int
    points_m: np.ndarray
    sigma_m: np.ndarray
    inferred: np.ndarray

    @classmethod
    def of(cls, poses: Poses, fps: float, origin_s: float) -> "Take":
        """Uneven times are interpolated between neighbouring frames, and never across a gap."""
        places = (poses.time_s - origin_s) * fps
        first = int(np.floor(places[0] + 0.5))
        count = int(np.floor(places[-1] + 0.5)) + 1 - first
        if not 0 < count <= MAX_FRAMES or (np.diff(places) <= 0).any():
            raise InputError(
                f"person {poses.person[0]}'s times do not rise, or span over {MAX_FRAMES:,} frames. Check time_s."
            )
        ticks = np.arange(first, first + count)
        after = np.minimum(np.searchsorted(places, ticks - _SAME_INSTANT), len(places) - 1)
        before = np.where(places[after] < ticks + _SAME_INSTANT, after, np.maximum(after - 1, 0))
        steps = places[after] - places[before]
        share = np.where(steps > 0, (ticks - places[before]) / np.maximum(steps, 1e-9), 0.0)
        # Beside a gap, a frame that is less than half a period away still serves.
        apart, nearest = steps > _NEIGHBOURS, np.where(share < 0.5, before, after)
        before, after = np.where(apart, nearest, before), np.where(apart, nearest, after)
        share[apart & (np.abs(places[nearest] - ticks) > 0.5)] = np.nan
        points_m, between = poses.points_m[before], np.flatnonzero((after != before) | np.isnan(share))
        points_m[between] += (poses.points_m[after[between]] - points_m[between]) * share[between, None, None]
        return cls(poses.skeleton, fps, first, points_m, poses.sigma_m[nearest], poses.inferred[nearest])

    def __len__(self) -> int:
        return len(self.points_m)

    def __getitem__(self, rows: slice) -> "Take":
        return Take(
            self.skeleton,
            self.fps,
            self.first + rows.start,
            self.points_m[rows],
            self.sigma_m[rows],
            self.inferred[rows],
        )

    def turned(self, rotation: np.ndarray) -> "Take":
        return replace(self, points_m=(self.points_m.reshape(-1, 3) @ rotation.T).reshape(self.points_m.shape))

    def filled(self) -> "Take":
        """With straight lines through gaps, and the nearest position at the ends. A joint never seen stays missing."""
        points_m, missing = self.points_m.copy(), np.isnan(self.points_m[..., 0])
        for joint in np.flatnonzero(missing.any(0) & ~missing.all(0)):
            gaps, known = np.flatnonzero(missing[:, joint]), np.flatnonzero(~missing[:, joint])
            for axis in range(3):
                points_m[gaps, joint, axis] = np.interp(gaps, known, points_m[known, joint, axis])
        return replace(self, points_m=points_m, inferred=self.inferred | missing)


def clock_of(poses: Poses, fps: float | None) -> tuple[float, float]:
    """The rate, and the time that exports count from. It is the same for everybody."""
    times_s = distinct(poses.time_s)
    if not np.isfinite(times_s).all():
        raise InputError("has poses without a time. Give a file with time_s in it.")
    if not (fps := fps or poses.provenance.get("fps")):
        steps_s = np.diff(times_s)
        fps = 1 / steps_s[steps_s < 1.5 * median(steps_s)].mean() if len(steps_s) else 30.0
    origin_s = 0.0 if 0 <= times_s[0] < _WALL_CLOCK_S else times_s[0]
    # Frames that fall between the ticks would all be interpolated.
    return float(fps), float(times_s[0] - round((times_s[0] - origin_s) * fps) / fps)
