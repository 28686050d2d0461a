"""Re-identification: joins tracklets that follow each other, within walking distance and with like bone lengths.

Two tracks are better than a wrong merge, so a size that does not fit makes a new person however short the gap.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mocap.triangulate.refine.bone_lengths import BoneStatistics
from mocap.triangulate.refine.state import GAP_S

_AWAY_S = 20.0  # How long somebody is remembered,
_AWAY_FRAMES = 200  # and among stills, for how many frames.
_OVERLAP_S = 0.3  # A track can begin this long before the one that it continues has ended.
_NEAR_M = 0.5
_WALK_M_S = 1.5

# One person's measured size differs between visits by a standard deviation of about this share,
_SIZE_SHARE = 0.008
_UNBROKEN_SIZE_SHARE = 0.025  # and it takes more to part a track that was hardly interrupted.
_GATE = 2.6  # In standard deviations.
_STILLS_GATE = 4.5  # Wider, since every frame is tested.
_OTHER_SIZE = 0.075  # After a gap, sizes that differ by more are two people however noisy they are.
_OTHER_PROPORTIONS = 3.0  # Mean chi-squared over the bones.
_ALL_BONES = 0.8  # Another size shows in this share of the bones. Less is a limb that was hidden, and made up.
_MAX_SIZE_ERROR = 0.035  # With a larger standard error of size, bones alone identify nobody.
_LEAD = 3.0  # The lead in chi-squared over the next candidate.
_FOLLOWED = 8.0  # What it is worth, in chi-squared, that motion leads from one to the other.


class TrackletEnd(NamedTuple):
    """An end of a tracklet. `track` is the tracker's person, or -1. `place` is in the fit's lengths."""

    instant: int
    time_s: float
    motion_s: float
    serial: int
    track: int
    place: np.ndarray


@dataclass
class Identity:
    number: int
    bones: BoneStatistics
    last: TrackletEnd
    visits: int = 1


class Reidentifier:
    def __init__(self) -> None:
        self._people: list[Identity] = []
        self._count = 0

    def last_seen_as(self, serial: int) -> Identity | None:
        return next((each for each in self._people if each.last.serial == serial), None)

    def identify(self, first: TrackletEnd, bones: BoneStatistics, still: bool) -> Identity:
        """Whose a tracklet is. A `still` is a frame that is unrelated to the one before."""
        self._people = [
            each
            for each in self._people
            if first.time_s - each.last.time_s < _AWAY_S or (still and first.instant - each.last.instant < _AWAY_FRAMES)
        ]
        if person := self._best_match(first, bones, still):
            person.visits += 1
            return person
        empty = BoneStatistics(bones.pairs, np.zeros_like(bones.sums))
        self._people.append(Identity(self._count, empty, first._replace(instant=-1)))
        self._count += 1
        return self._people[-1]

    def _best_match(self, first: TrackletEnd, bones: BoneStatistics, still: bool) -> Identity | None:
        free = [each for each in self._people if _may_follow(first, each.last)]
        if not free:
            return None
        away_s = np.array([max(first.motion_s - each.last.motion_s, 0) for each in free])
        moved = np.linalg.norm(first.place - np.array([each.last.place for each in free]), axis=1)
        tracked = np.array([_tracked(first, each.last) for each in free])
        unbroken = (away_s <= GAP_S) & (tracked | (moved < _NEAR_M))
        unbroken |= [each.last.serial == first.serial for each in free]  # One camera saw them all the while.
        reach = _NEAR_M + _WALK_M_S * away_s

        size, error, proportions, alike = bones.compare([each.bones for each in free])
        size_chi2 = size**2 / (error**2 + np.where(unbroken, _UNBROKEN_SIZE_SHARE, _SIZE_SHARE) ** 2)
        fits = size_chi2 < (_STILLS_GATE if still else _GATE) ** 2
        fits &= tracked | unbroken | (proportions < _OTHER_PROPORTIONS)
        costs = size_chi2 + 2 * proportions - _FOLLOWED * (tracked | unbroken)
        if still:  # Nothing else is to be had, so the likeliest will do; those often seen are likelier.
            costs += 2 * np.log1p((moved / _NEAR_M) ** 2) - 2 * np.log([each.visits for each in free])
        else:
            fits &= tracked | (moved < reach)
            fits &= unbroken | (np.abs(size) < _OTHER_SIZE)
            fits |= (tracked | unbroken) & (alike < _ALL_BONES)
            fits &= unbroken | tracked | (error < _MAX_SIZE_ERROR)
            costs += (2 * moved / reach) ** 2
        costs = np.where(fits, costs, np.inf)
        best = int(costs.argmin())
        clear = still or tracked[best] or unbroken[best] or np.sum(costs < costs[best] + _LEAD) == 1
        return free[best] if costs[best] < np.inf and clear else None


def _tracked(first: TrackletEnd, last: TrackletEnd) -> bool:
    return first.serial == last.serial or first.track == last.track >= 0


def _may_follow(first: TrackletEnd, last: TrackletEnd) -> bool:
    return last.instant < first.instant or (_tracked(first, last) and last.motion_s - first.motion_s < _OVERLAP_S)
