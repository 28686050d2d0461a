"""Offline association: from the tracker's rows to rows that each belong to a person, a few seconds behind it."""

from dataclasses import replace

import numpy as np

from mocap.anatomy import links
from mocap.arrays import median, row_medians, run_starts
from mocap.recording import Scene
from mocap.timeline import HOLE_PERIODS
from mocap.triangulate.continuity import UNRELATED_S
from mocap.triangulate.online.evidence import LONGEST_STEP_S
from mocap.triangulate.refine.bone_lengths import Build
from mocap.triangulate.refine.history import Sightings, TrackSums
from mocap.triangulate.refine.hypotheses import CONTEXT_S, select
from mocap.triangulate.refine.reidentify import People, Sighting

_MOST_CONTEXT = 1000  # Frames.
_FLICKER_S = 0.2  # A track that pauses for less, and keeps its size, goes on without a test.
_SIZE_STEP = 0.06  # A change of a track's size that calls for the test,
_SIZE_S = 1.5  # between the means over this long before and after,
_LEAST_SIZED_S = 0.5  # each of which has this much data.
_NEAR_PEAK = 0.85  # The break must be where the change is at least this share of its largest.
_JUMP = 3.0  # Times the joints' usual step.


class Associator:
    """`times_s` are the recording's motion times, which the caller fills in as the frames come."""

    def __init__(self, scene: Scene, times_s: np.ndarray) -> None:
        self._scene, self._times_s, self._people = scene, times_s, People()
        self._context = min(max(round(CONTEXT_S * scene.timeline.fps), 1), _MOST_CONTEXT)
        self._sightings: Sightings | None = None
        self.decided = 0

    def advance(self, later: Sightings, received: int) -> Sightings | None:
        """Take the rows up to the instant `received`, and give those up to `decided` that show somebody."""
        first, total = self.decided, len(self._times_s)
        kept = self._sightings and self._sightings.between(first - self._context, received)
        sightings = self._sightings = kept.then(later) if kept else later
        if received < min(first + 2 * self._context, total):
            return None
        self.decided = total if received == total else received - self._context
        times_s = self._times_s[sightings.instant]
        weights_s, stills = self._frame_weights(sightings.instant, received)
        rows = select(sightings, times_s, weights_s, self._scene)
        person = self._people_of(sightings, rows, times_s[rows], weights_s[rows], stills[rows], first)
        span = sightings.rows_between(first, self.decided)
        decided = replace(sightings, person=person)[span]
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
        sightings: Sightings,
        rows: np.ndarray,
        times_s: np.ndarray,
        weights_s: np.ndarray,
        stills: np.ndarray,
        first: int,
    ) -> np.ndarray:
        """Each row's person, or -1. `rows` are the selected, in order of serial and then of time."""
        serial, instant = sightings.serial[rows], sightings.instant[rows]
        steps_s = np.diff(times_s, prepend=-np.inf)
        paused = (np.diff(instant, prepend=-2) != 1) | (steps_s > min(HOLE_PERIODS * median(weights_s), _FLICKER_S))
        resized = _size_steps(sightings, rows, times_s, weights_s, paused)
        begins = paused | resized | (instant == first) | (instant == self.decided)
        begins[run_starts(serial)] = True
        starts = np.flatnonzero(begins)
        ends = np.append(starts[1:], len(rows))
        due = np.flatnonzero((instant[starts] >= first) & (instant[starts] < self.decided))
        # A track's pauses are decided before tracks that are new in that frame.
        due = due[np.lexsort((serial[starts[due]], instant[starts[due]]))]
        next_test = np.append(np.flatnonzero(resized | (np.diff(serial, prepend=-1) != 0)), len(rows))
        with np.errstate(invalid="ignore"):
            edges = sightings.points_m[rows[np.array([starts[due], ends[due] - 1])]] / self._scene.subject_scale
            places = np.nansum(edges, 2) / np.isfinite(edges).sum(2)

        def sighting(index: int, track: int, place: np.ndarray) -> Sighting:
            time_s = self._scene.timeline.times_s[instant[index]]
            return Sighting(instant[index], time_s, times_s[index], serial[index], track, place)

        numbers = np.full(len(sightings), -1)
        for start, end, first_place, last_place in zip(starts[due], ends[due], *places, strict=True):
            own = rows[start:end]
            track, person = sightings.person[own].max(), self._people.last_seen_as(serial[start])
            build = self._build(sightings, own)
            if not person or resized[start] or times_s[start] - person.last.motion_s > _FLICKER_S:
                # A short tracklet is known by what follows it in its track, too.
                until = max(end, next_test[np.searchsorted(next_test, start, "right")])
                until = max(end, start + np.searchsorted(times_s[start:until], times_s[start] + CONTEXT_S))
                ahead = build if until == end else self._build(sightings, rows[start:until])
                track = sightings.person[rows[start:until]].max()
                person = self._people.admit(sighting(start, track, first_place), ahead, stills[start])
            numbers[own[instant[start:end] > person.last.instant]] = person.number
            if instant[end - 1] > person.last.instant:
                person.build, person.last = person.build + build, sighting(end - 1, track, last_place)
        _add_single_views(sightings, numbers)
        return numbers

    def _build(self, sightings: Sightings, rows: np.ndarray) -> Build:
        scene = self._scene
        return Build.measure(links(scene.skeleton), sightings.points_m, sightings.sigma_m, rows, scene.subject_scale)


def _size_steps(
    sightings: Sightings, rows: np.ndarray, times_s: np.ndarray, weights_s: np.ndarray, paused: np.ndarray
) -> np.ndarray:
    """The rows at which a track's size steps, and it pauses or jumps, as when it passes to somebody else."""
    sizes, sums = sightings.size[rows], TrackSums(sightings.serial[rows], times_s)
    weights_s = weights_s * (sizes > 0)
    values = np.array([weights_s * np.log(np.where(sizes > 0, sizes, 1)), weights_s])
    (before, before_s), (after, after_s) = sums.around(values, _SIZE_S, 0), sums.around(values, 0, _SIZE_S)
    step = np.abs(after / np.maximum(after_s, 1e-9) - before / np.maximum(before_s, 1e-9))
    large = np.flatnonzero((step > _SIZE_STEP) & (np.minimum(before_s, after_s) > _LEAST_SIZED_S))
    steps = np.zeros(len(sizes), bool)
    for run in np.split(large, np.flatnonzero(np.diff(large) > 1) + 1) if len(large) else ():
        moves = row_medians(np.linalg.norm(sightings.points_m[rows[run]] - sightings.points_m[rows[run - 1]], axis=-1))
        broken = (paused[run] | (moves > _JUMP * median(moves))) & (step[run] > _NEAR_PEAK * step[run].max())
        steps[run[np.argmax(step[run] * broken)]] = broken.any()
    return steps


def _add_single_views(sightings: Sightings, numbers: np.ndarray) -> None:
    """Where one camera alone has kept a track alive, its ray counts for whoever the track showed last."""
    if sightings.measured.all():
        return
    used = np.zeros(len(sightings.keypoints) + 1, bool)
    used[sightings.detections[numbers >= 0]] = True
    order = np.argsort(sightings.serial, kind="stable")
    last = order[np.maximum.accumulate(np.where(sightings.measured[order], np.arange(len(order)), 0))]
    alone = ~sightings.measured[order] & (sightings.serial[last] == sightings.serial[order])
    alone &= ~used[sightings.detections[order].max(1)]
    numbers[order[alone]] = numbers[last[alone]]
