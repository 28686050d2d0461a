"""Raw frames, as every reader and the simulator hand them out."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from radar_pose.model.radar import Radar

_BLOCK_SAMPLES = 1 << 18  # Frames are read in blocks of about this size.
MOST_LOST = 0.5  # The share of its samples that a usable frame may lack.

# Once glibc has freed an allocation of this size, it keeps smaller ones for reuse. Without that, each block's arrays
# come fresh from the kernel, which takes as long as transforming them.
np.empty(30 << 20, np.uint8)


@dataclass(frozen=True, eq=False)
class Frames:
    """Consecutive frames.

    frame, time_s: (frame,). The time is that of a frame's first chirp, on the radar's clock; NaN if unknown.
    samples: (frame, loop, antenna, sample), complex64.
    lost: (frame,), the share of the loops that did not arrive whole. They hold the mean of the others.
    """

    frame: np.ndarray
    time_s: np.ndarray
    samples: np.ndarray
    lost: np.ndarray

    @classmethod
    def mended(cls, first: int, time_s: np.ndarray, samples: np.ndarray, damaged: np.ndarray) -> "Frames":
        """`damaged` is (frame, loop). Zeros in their place would smear still objects over all velocities."""
        for index in np.flatnonzero(damaged.any(1)):
            whole = samples[index, ~damaged[index]]
            samples[index, damaged[index]] = whole.mean(0) if len(whole) else 0
        return cls(first + np.arange(len(samples)), time_s, samples, damaged.mean(1, dtype=np.float32))

    @classmethod
    def joined(cls, parts: Sequence["Frames"]) -> "Frames":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def __len__(self) -> int:
        return len(self.frame)

    def __getitem__(self, rows: slice | np.ndarray) -> "Frames":
        return Frames(*(each[rows] for each in vars(self).values()))

    @property
    def usable(self) -> np.ndarray:
        return self.lost <= MOST_LOST


def block_frames(radar: Radar) -> int:
    """How many frames to work on at once, so that they stay in the processor's cache."""
    return max(1, _BLOCK_SAMPLES // int(np.prod(radar.shape)))


def paired(
    leading: Iterable[Frames], other: Iterable[Frames], period_s: float, lag_s: float = 0.0
) -> Iterator[tuple[Frames, Frames]]:
    """Each block of `leading` with the nearest frames of `other`, whose times plus `lag_s` are on the same clock.

    Where `other` has no frame within three quarters of a period, one that is wholly lost stands in.
    """
    rest, held = iter(other), list[Frames]()
    for block in leading:
        wanted_s = block.time_s - lag_s
        while (not held or held[-1].time_s[-1] < wanted_s[-1] - period_s / 2) and (more := next(rest, None)):
            held = [each for each in held if each.time_s[-1] > wanted_s[0] - period_s] + [more]
        near = held[0] if len(held) == 1 else Frames.joined(held)
        nearest = np.abs(near.time_s - wanted_s[:, None]).argmin(1)
        match = near[nearest]
        match.lost[np.abs(match.time_s - wanted_s) > 0.75 * period_s] = 1
        held = [near[nearest[-1] :]]
        yield block, match
