"""Offline association: gives each of the online method's rows its person, a few seconds behind it.

Tracks are selected (hypotheses.py), cut into tracklets where they pause or change size, and joined (reidentify.py).
"""

from dataclasses import replace

import numpy as np

from mocap.model.scene import Scene
from mocap.model.timeline import HOLE_PERIODS
from mocap.triangulate.continuity import UNRELATED_S
from mocap.triangulate.online.evidence import LONGEST_STEP_S
from mocap.triangulate.refine.bone_lengths import BoneStatistics
from mocap.triangulate.refine.history import TrackHistory, TrackSums
from mocap.triangulate.refine.hypotheses import CONTEXT_S, select
from mocap.triangulate.refine.reidentify import Reidentifier, TrackletEnd
from mocap.util.arrays import median, row_medians, run_starts

_MAX_CONTEXT = 1000  # Frames.
_FLICKER_S = 0.2  # A track that pauses for less, and keeps its size, goes on without a test.
_SIZE_STEP = 0.06  # A change of a track's size that calls for the test,
_SIZE_S = 1.5  # between the means over this long before and after,
_MIN_SIZED_S = 0.5  # each of which has this much data.
_NEAR_PEAK = 0.85  # The break must be where the change is at least this share of its largest.
_JUMP = 3.0  # Times the joints' usual step.


class Associator:
    """`times_s` are the recording's motion times, which the caller fills in as the frames come."""

    def __init__(self, scene: Scene, times_s: np.ndarray) -> None:
        self._scene, self._times_s = scene, times_s
        self._people = Reidentifier()
        self._context = min(max(round(CONTEXT_S * scene.timeline.fps), 1), _MAX_CONTEXT)
        self._history: TrackHistory | None = None
        self.decided = 0

    def advance(self, later: TrackHistory, received: int) -> TrackHistory | None:
        """Take the rows up to the instant `received`, and give those up to `decided` that show somebody."""
        first, total = self.decided, len(self._times_s)
        kept = self._history and self._history.between(first - self._context, received)
        history = self._history = kept.then(later) if kept else later
        if received < min(first + 2 * self._context, total):
            return None
        self.decided = total if received == total else received - self._context
        times_s = self._times_s[history.instant]
        weights_s, stills = self._frame_weights(history.instant, received)
        rows = select(history, times_s, weights_s, self._scene)
        person = self._people_of(history, rows, times_s[rows], weights_s[rows], stills[rows], first)
        span = history.rows_between(first, self.decided)
        decided = replace(history, person=person)[span]
        return decided[decided.person >= 0] if (decided.person < 0).any() else decided

    def _frame_weights(self, instants: np.ndarray, received: int) -> tuple[np.ndarray, np.ndarray]:
        """The time that each frame's evidence counts for, and whether it is a still: one of several unrelated."""
        first = max(instants.min(initial=received) - 2, 0)
        steps_s = np.diff(self._times_s[first:received], prepend=-np.inf, append=np.inf)
        apart, at = steps_s > UNRELATED_S, instants - first
        stills = apart[at] & (apart[at + 1] | (apart[at - 1] & (at > 1)))
        # A still has no other frames to wait for.
        return np.where(stills, CONTEXT_S, np.minimum(steps_s[at], LONGEST_STEP_S)), stills

    def _people_of(
        self,
        history: TrackHistory,
        rows: np.ndarray,
        times_s: np.ndarray,
        weights_s: np.ndarray,
        stills: np.ndarray,
        first: int,
    ) -> np.ndarray:
        """Each row's person, or -1. `rows` are the selected, in order of serial and then of time."""
        serial, instant = history.serial[rows], history.instant[rows]
        steps_s = np.diff(times_s, prepend=-np.inf)
        paused = (np.diff(instant, prepend=-2) != 1) | (steps_s > min(HOLE_PERIODS * median(weights_s), _FLICKER_S))
        resized = _size_steps(history, rows, times_s, weights_s, paused)
        begins = paused | resized | (instant == first) | (instant == self.decided)
        begins[run_starts(serial)] = True
        starts = np.flatnonzero(begins)
        ends = np.append(starts[1:], len(rows))
        due = np.flatnonzero((instant[starts] >= first) & (instant[starts] < self.decided))
        # A track's pauses are decided before tracks that are new in that frame.
        due = due[np.lexsort((serial[starts[due]], instant[starts[due]]))]
        next_test = np.append(np.flatnonzero(resized | (np.diff(serial, prepend=-1) != 0)), len(rows))
        with np.errstate(invalid="ignore"):
            edges = history.points_m[rows[np.array([starts[due], ends[due] - 1])]] / self._scene.subject_scale
            places = np.nansum(edges, 2) / np.isfinite(edges).sum(2)

        def tracklet_end(index: int, track: int, place: np.ndarray) -> TrackletEnd:
            time_s = self._scene.timeline.times_s[instant[index]]
            return TrackletEnd(instant[index], time_s, times_s[index], serial[index], track, place)

        numbers = np.full(len(history), -1)
        for start, end, first_place, last_place in zip(starts[due], ends[due], *places, strict=True):
            own = rows[start:end]
            track = history.person[own].max()
            person = self._people.last_seen_as(serial[start])
            bones = BoneStatistics.measure(self._scene, history, own)
            if not person or resized[start] or times_s[start] - person.last.motion_s > _FLICKER_S:
                # A short tracklet is known by what follows it in its track, too.
                until = max(end, next_test[np.searchsorted(next_test, start, "right")])
                until = max(end, start + np.searchsorted(times_s[start:until], times_s[start] + CONTEXT_S))
                ahead_rows = rows[start:until]
                ahead = bones if until == end else BoneStatistics.measure(self._scene, history, ahead_rows)
                track = history.person[ahead_rows].max()
                person = self._people.identify(tracklet_end(start, track, first_place), ahead, stills[start])
            numbers[own[instant[start:end] > person.last.instant]] = person.number
            if instant[end - 1] > person.last.instant:
                person.bones, person.last = person.bones + bones, tracklet_end(end - 1, track, last_place)
        _add_single_views(history, numbers)
        return numbers


def _size_steps(
    history: TrackHistory, rows: np.ndarray, times_s: np.ndarray, weights_s: np.ndarray, paused: np.ndarray
) -> np.ndarray:
    """The rows at which a track's size steps, and it pauses or jumps, as when it passes to somebody else."""
    sizes, sums = history.size[rows], TrackSums(history.serial[rows], times_s)
    weights_s = weights_s * (sizes > 0)
    values = np.array([weights_s * np.log(np.where(sizes > 0, sizes, 1)), weights_s])
    (before, before_s), (after, after_s) = sums.around(values, _SIZE_S, 0), sums.around(values, 0, _SIZE_S)
    step = np.abs(after / np.maximum(after_s, 1e-9) - before / np.maximum(before_s, 1e-9))
    large = np.flatnonzero((step > _SIZE_STEP) & (np.minimum(before_s, after_s) > _MIN_SIZED_S))
    steps = np.zeros(len(sizes), bool)
    for run in np.split(large, np.flatnonzero(np.diff(large, prepend=-2) > 1))[1:]:
        moves = row_medians(np.linalg.norm(history.points_m[rows[run]] - history.points_m[rows[run - 1]], axis=-1))
        broken = (paused[run] | (moves > _JUMP * median(moves))) & (step[run] > _NEAR_PEAK * step[run].max())
        steps[run[np.argmax(step[run] * broken)]] = broken.any()
    return steps


def _add_single_views(history: TrackHistory, numbers: np.ndarray) -> None:
    """Where one camera alone has kept a track alive, its ray counts for whoever the track showed last."""
    if history.measured.all():
        return
    used = np.zeros(len(history.keypoints) + 1, bool)
    used[history.detections[numbers >= 0]] = True
    order = np.argsort(history.serial, kind="stable")
    last = order[np.maximum.accumulate(np.where(history.measured[order], np.arange(len(order)), 0))]
    alone = ~history.measured[order] & (history.serial[last] == history.serial[order])
    alone &= ~used[history.detections[order].max(1)]
    numbers[order[alone]] = numbers[last[alone]]
