"""Which instants a scene has, and what each camera saw at them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from mocap.errors import InputError
from mocap.model.detections import Detections
from mocap.util.arrays import distinct, finite_mean, median, nearest

MAX_FRAMES = 10_000_000

_NO_FRAME = np.iinfo(np.int64).min
_SAME_RATE = 5e-4  # Tells 30 from 29.97 frames a second, and not one 30 from another.
_SAME_INSTANT = 0.02  # Of a frame period.
_OTHER_INSTANT = 0.75  # Of a frame period. Cameras that run freely are at most 0.5 apart.
_LONGEST_PERIOD = 2.0  # Of the fullest camera's period. Frames further apart are more likely sparse than slow.
HOLE_PERIODS = 2.5  # One dropped frame is bridged; more is a hole.


def frame_period_s(steps_s: np.ndarray) -> float:
    """The mean of the steps between frames, less those over 1.75 medians: drops do not count, jitter averages out."""
    return float(steps_s[steps_s < 1.75 * median(steps_s)].mean())


@dataclass(frozen=True, eq=False)
class Clock:
    """When a camera took its frames. Both arrays increase, and hold two values or more.

    longest_period_s: for a clock that may lack most of its frames, whose holes would otherwise pass for its period.
    """

    frames: np.ndarray
    times_s: np.ndarray
    longest_period_s: float = np.inf

    @property
    def period_s(self) -> float:
        return min(frame_period_s(np.diff(self.times_s) / np.diff(self.frames)), self.longest_period_s)


@dataclass(frozen=True, eq=False)
class Sampling:
    """Linear interpolation at each instant: a camera's nearest frame, that on the other side, and its weight."""

    nearest: np.ndarray
    other: np.ndarray
    share: np.ndarray

    @classmethod
    def of(cls, clock: Clock, times_s: np.ndarray) -> "Sampling":
        period_s = clock.period_s
        after = np.clip(np.searchsorted(clock.times_s, times_s), 1, len(clock.frames) - 1)
        later = times_s - clock.times_s[after - 1] > clock.times_s[after] - times_s
        nearest, other = after - 1 + later, after - later
        off_s = times_s - clock.times_s[nearest]
        step_s = clock.times_s[other] - clock.times_s[nearest]
        between = (off_s * step_s >= 0) & (np.abs(step_s) < HOLE_PERIODS * period_s)
        share = np.where(between & (np.abs(off_s) > _SAME_INSTANT * period_s), off_s / step_s, 0.0)
        return cls(
            np.where(between | (np.abs(off_s) <= period_s / 2), clock.frames[nearest], _NO_FRAME),
            np.where(share > 0, clock.frames[other], _NO_FRAME),
            share,
        )

    def take(self, detections: Detections, instants: slice | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Like Detections.take, with each person's keypoints interpolated to the instant."""
        counts, keypoints = detections.take(self.nearest[instants])
        share = self.share[instants]
        if share.any() and len(keypoints):
            other_counts, others = detections.take(self.other[instants])
            mine, theirs = _same_people(counts, keypoints, other_counts, others)
            step = (others[theirs] - keypoints[mine]) * np.repeat(share, counts)[mine, None, None]
            keypoints[mine] += np.where(np.isnan(step), 0, step)
        return counts, keypoints


@dataclass(frozen=True, eq=False)
class Timeline:
    """The numbers and times of a scene's frames, and each camera's sampling of them and own clock by name.

    delays_s: for the cameras that were `delayed`, by how much in each frame.
    """

    frames: np.ndarray
    times_s: np.ndarray
    fps: float
    sampling: Mapping[str, Sampling]
    clocks: Mapping[str, Clock]
    delays_s: Mapping[str, np.ndarray] = field(default_factory=dict)

    def __getitem__(self, instants: slice | np.ndarray) -> "Timeline":
        sampling = {
            name: Sampling(each.nearest[instants], each.other[instants], each.share[instants])
            for name, each in self.sampling.items()
        }
        delays_s = {name: each[instants] for name, each in self.delays_s.items()}
        return Timeline(self.frames[instants], self.times_s[instants], self.fps, sampling, self.clocks, delays_s)

    def __repr__(self) -> str:
        return f"<Timeline: {len(self.frames):,} frames at {self.fps:.4g} fps>"

    def rate(self, camera: str) -> float:
        """A camera's own frames a second."""
        return 1 / self.clocks[camera].period_s

    def delayed(self, camera: str, delays_s: np.ndarray) -> "Timeline":
        """With a camera that shows each frame this much later by its own clock, on top of earlier delays."""
        delays_s = delays_s + self.delays_s.get(camera, np.zeros(len(self.times_s)))
        sampling = Sampling.of(self.clocks[camera], self.times_s + delays_s)
        return replace(self, sampling={**self.sampling, camera: sampling}, delays_s={**self.delays_s, camera: delays_s})

    def set_back(self, camera: str, offset_s: float) -> "Timeline":
        """With a known constant offset subtracted from a camera's clock."""
        clock = replace(self.clocks[camera], times_s=self.clocks[camera].times_s - offset_s)
        sampling = Sampling.of(clock, self.times_s + self.delays_s.get(camera, 0.0))
        return replace(self, sampling={**self.sampling, camera: sampling}, clocks={**self.clocks, camera: clock})

    def own_frames(self, camera: str) -> np.ndarray:
        """For each frame, the camera's own that is nearest in time; NaN where it took none."""
        nearest = self.sampling[camera].nearest
        return np.where(nearest == _NO_FRAME, np.nan, nearest)

    @classmethod
    def by_number(cls, frames: Mapping[str, np.ndarray], fps: float) -> "Timeline":
        """Cameras whose frames of one number were taken together."""
        numbers = distinct(np.concatenate(list(frames.values())))
        exact = Sampling(numbers, numbers, np.zeros(len(numbers)))
        ticks = np.append(numbers, numbers[-1:] + 1)  # A clock needs two.
        clock = Clock(ticks, ticks / fps)
        return cls(numbers, numbers / fps, fps, dict.fromkeys(frames, exact), dict.fromkeys(frames, clock))

    @classmethod
    def by_any_camera(cls, clocks: Mapping[str, Clock]) -> "Timeline":
        """For clocks that may lack frames: the instants of the fullest, and the others' where it has none, from 0."""
        fullest, *others = sorted(clocks, key=lambda name: (-len(clocks[name].frames), name))
        times_s, period_s = clocks[fullest].times_s, clocks[fullest].period_s
        for theirs_s in (clocks[name].times_s for name in others):
            apart_s = np.abs(times_s[nearest(times_s, theirs_s)] - theirs_s)
            times_s = np.union1d(times_s, theirs_s[apart_s > _OTHER_INSTANT * period_s])
        clocks = {name: replace(clock, longest_period_s=_LONGEST_PERIOD * period_s) for name, clock in clocks.items()}
        sampling = {name: Sampling.of(clock, times_s) for name, clock in clocks.items()}
        return cls(np.arange(len(times_s)), times_s, 1 / period_s, sampling, clocks)

    @classmethod
    def by_time(cls, clocks: Mapping[str, Clock], uneven: Collection[str] = ()) -> "Timeline":
        """The frames of the fastest camera, continued at its rate while two others record without it.

        On a tie, those that are `uneven` come last: the others' frames in their holes would be lost.
        """
        periods_s = {name: clocks[name].period_s for name in sorted(clocks, key=lambda name: (name in uneven, name))}
        shortest_s = min(periods_s.values())
        fastest = next(name for name, each in periods_s.items() if each <= shortest_s * (1 + _SAME_RATE))
        frames = clocks[fastest].frames
        times_s = clocks[fastest].times_s
        period_s = periods_s[fastest]
        begin_s = sorted(clock.times_s[0] for clock in clocks.values())[1]
        end_s = sorted(clock.times_s[-1] for clock in clocks.values())[-2]
        if (end_s - begin_s) / period_s > MAX_FRAMES:
            raise InputError(
                f"the cameras' times span {end_s - begin_s:.0f} s, over the limit of {MAX_FRAMES:,} frames. "
                "Check the first and last timestamps, or split the recording."
            )
        before = np.arange(-int(max(times_s[0] - begin_s, 0) / period_s), 0)
        after = np.arange(1, int(max(end_s - times_s[-1], 0) / period_s) + 1)
        frames = np.concatenate([frames[0] + before, frames, frames[-1] + after])
        times_s = np.concatenate([times_s[0] + before * period_s, times_s, times_s[-1] + after * period_s])
        return cls(frames, times_s, 1 / period_s, {name: Sampling.of(clocks[name], times_s) for name in clocks}, clocks)


def _same_people(
    counts: np.ndarray, keypoints: np.ndarray, other_counts: np.ndarray, others: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Mutual nearest neighbours between two frames by mean keypoint distance, if under half the person's size."""
    choices = np.repeat(other_counts, counts)
    mine = np.repeat(np.arange(len(keypoints)), choices)
    offsets = np.repeat(np.cumsum(other_counts) - other_counts, counts) - (np.cumsum(choices) - choices)
    theirs = np.repeat(offsets, choices) + np.arange(len(mine))
    u, v = keypoints[..., 0], keypoints[..., 1]
    moved_px = np.hypot(u[mine] - others[theirs, :, 0], v[mine] - others[theirs, :, 1])
    cost_px = finite_mean(moved_px)
    size_px = np.hypot(*(np.fmax.reduce(axis, 1) - np.fmin.reduce(axis, 1) for axis in (u, v)))
    best_mine, best_theirs = np.full(len(keypoints), np.inf), np.full(len(others), np.inf)
    np.minimum.at(best_mine, mine, cost_px)
    np.minimum.at(best_theirs, theirs, cost_px)
    limit_px = np.where(size_px > 0, size_px / 2, 1e9)  # A lone point has no size to judge by.
    same = (cost_px == best_mine[mine]) & (cost_px == best_theirs[theirs]) & (cost_px < limit_px[mine])
    return mine[same], theirs[same]
