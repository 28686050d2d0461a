"""One person at a steady rate, as TRC, C3D and BVH need it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mocap.errors import InputError
from mocap.model.poses import Poses
from mocap.model.skeleton import Skeleton
from mocap.model.timeline import MAX_FRAMES, frame_period_s
from mocap.model.upright import Upright
from mocap.util.arrays import distinct

MAX_GAP_S = 1.0  # About a stride. A line through a longer gap would pass over whole movements.

_SAME_INSTANT = 0.05  # In frame periods.
_NEIGHBOURS = 1.6  # In the recording's frame periods. Frames further apart have a gap between them.
_WALL_CLOCK_S = 1e5  # Later times are dates, and count from the first pose instead.
_USUAL_FPS = 30.0  # For a single frame.


@dataclass(frozen=True)
class ExportClock:
    """The rate of the files and the time that they count from, which are the same for everybody."""

    fps: float
    origin_s: float
    recorded_fps: float

    @classmethod
    def of(cls, poses: Poses, fps: float | None) -> "ExportClock":
        times_s = distinct(poses.time_s)
        if not np.isfinite(times_s).all():
            raise InputError("has poses without a time. Give a file with time_s in it.")
        if not (recorded_fps := poses.provenance.get("fps")):
            recorded_fps = 1 / frame_period_s(np.diff(times_s)) if len(times_s) > 1 else _USUAL_FPS
        fps = fps or recorded_fps
        origin_s = 0.0 if 0 <= times_s[0] < _WALL_CLOCK_S else times_s[0]
        # Frames that fall between the ticks would all be interpolated.
        return cls(float(fps), float(times_s[0] - round((times_s[0] - origin_s) * fps) / fps), float(recorded_fps))


@dataclass(frozen=True, eq=False)
class PersonTake:
    """A row for each frame from the person's first to their last, as in Poses. Row 0 is `first` frames after time 0.

    filled: (row, joint), true where a gap was filled. resampled: (row,), true between two recorded frames.
    """

    skeleton: Skeleton
    fps: float
    first: int
    points_m: np.ndarray
    sigma_m: np.ndarray
    inferred: np.ndarray
    filled: np.ndarray
    resampled: np.ndarray

    @classmethod
    def of(cls, poses: Poses, clock: ExportClock) -> "PersonTake":
        """Resampled by linear interpolation between neighbouring frames, never across a gap."""
        positions = (poses.time_s - clock.origin_s) * clock.fps
        recorded_period = clock.fps / clock.recorded_fps
        period = min(recorded_period, 1.0)
        first, last = int(np.ceil(positions[0] - period / 2)), int(np.floor(positions[-1] + period / 2))
        if last - first >= MAX_FRAMES or (np.diff(positions) <= 0).any():
            raise InputError(
                f"person {poses.person[0]}'s times do not rise, or span over {MAX_FRAMES:,} frames. Check time_s."
            )
        ticks = np.arange(first, last + 1)
        after = np.minimum(np.searchsorted(positions, ticks - _SAME_INSTANT * period), len(positions) - 1)
        before = np.where(positions[after] < ticks + _SAME_INSTANT * period, after, np.maximum(after - 1, 0))
        steps = positions[after] - positions[before]
        weight = np.where(steps > 0, (ticks - positions[before]) / np.maximum(steps, 1e-9), 0.0)
        # Beside a gap, a frame that is less than half a period away still serves.
        in_gap = steps > min(_NEIGHBOURS * recorded_period, MAX_GAP_S * clock.fps)
        nearest = np.where(weight < 0.5, before, after)
        before, after = np.where(in_gap, nearest, before), np.where(in_gap, nearest, after)
        weight[in_gap & (np.abs(positions[nearest] - ticks) > period / 2)] = np.nan
        points_m = poses.points_m[before]
        between = np.flatnonzero((after != before) | np.isnan(weight))
        points_m[between] += (poses.points_m[after[between]] - points_m[between]) * weight[between, None, None]
        inferred = (poses.inferred[before] | poses.inferred[after]) & np.isfinite(points_m[..., 0])
        filled = np.zeros_like(inferred)
        resampled = after != before
        return cls(poses.skeleton, clock.fps, first, points_m, poses.sigma_m[nearest], inferred, filled, resampled)

    def __len__(self) -> int:
        return len(self.points_m)

    def __getitem__(self, rows: slice) -> "PersonTake":
        arrays = self.points_m, self.sigma_m, self.inferred, self.filled, self.resampled
        return PersonTake(self.skeleton, self.fps, self.first + rows.start, *(each[rows] for each in arrays))

    @property
    def missing(self) -> np.ndarray:
        """(row, joint)"""
        return np.isnan(self.points_m[..., 0])

    def stood_up(self, upright: Upright, axes: Sequence[int] = (0, 1, 2)) -> "PersonTake":
        return replace(self, points_m=upright.apply(self.points_m, axes))

    def with_gaps_filled(self, max_gap_s: float = MAX_GAP_S) -> "PersonTake":
        """By linear interpolation, and the nearest position at the ends. A longer gap stays as it is, all of it."""
        points_m = self.points_m.copy()
        missing = self.missing
        filled = self.filled.copy()
        for joint in np.flatnonzero(missing.any(0) & ~missing.all(0)):
            gaps, known = np.flatnonzero(missing[:, joint]), np.flatnonzero(~missing[:, joint])
            lengths = np.diff(runs(missing[:, joint]))[:, 0]
            gaps = gaps[np.repeat(lengths <= max_gap_s * self.fps + _SAME_INSTANT, lengths)]
            filled[gaps, joint] = True
            for axis in range(3):
                points_m[gaps, joint, axis] = np.interp(gaps, known, points_m[known, joint, axis])
        return replace(self, points_m=points_m, filled=filled)


def runs(flags: np.ndarray) -> np.ndarray:
    """(run, 2): where each run of true values begins, and where it has ended."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)
