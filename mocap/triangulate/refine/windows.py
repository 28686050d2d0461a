"""The refined method as an object: tracks in, finished poses out, a window at a time."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from mocap.anatomy import links
from mocap.arrays import distinct, spread
from mocap.cores import cores
from mocap.poses import Poses
from mocap.recording import Scene
from mocap.triangulate.noise import Noise
from mocap.triangulate.refine.build import Build
from mocap.triangulate.refine.fit import fit_span
from mocap.triangulate.refine.people import People, Person
from mocap.triangulate.refine.sightings import Sightings
from mocap.triangulate.refine.state import GAP_S, MARGIN, Links, Span, Work
from mocap.triangulate.tracker import Followed

_WINDOW_FRAMES, _MEASURED_FRAMES = 500, 96
_AHEAD_S = 1.5  # How far a window looks past the frames that it finishes.
_MOST_AHEAD, _MOST_THREADS = 1000, 8


@dataclass(frozen=True, eq=False)
class _Job:
    """A span of one person, whose first frame after the margin is the instant `first`."""

    person: int
    first: int
    links: Links
    span: Span


class Refiner:
    """Each window holds on to the end of the one before, so paths have no seams."""

    def __init__(self, scene: Scene) -> None:
        self._scene, self._times_s, self._people = scene, scene.timeline.times_s, People()
        self._lenses = np.stack([rig.packed_lenses for rig in scene.rigs])
        self._centres = np.stack([rig.centres_m for rig in scene.rigs]) / scene.subject_scale
        self._ahead = min(max(round(_AHEAD_S * scene.timeline.fps), 2), _MOST_AHEAD)
        self._behind = self._ahead // 2 + 1
        self._sightings: Sightings | None = None
        self._tails: dict[int, list[_Job]] = {}
        self._works: dict[int, Work] = {}
        self._received = self._finished = 0

    def advance(self, part: Followed) -> Iterator[Poses]:
        """Take the scene's next chunk, with its tracks, and give the poses that are now final."""
        later = Sightings.of(part.tracks, part.chunk.keypoints, self._received)
        kept = self._sightings and self._sightings.between(self._finished - self._behind, self._received)
        self._sightings = kept.then(later) if kept else later
        self._received += len(part.chunk.frames)
        total = len(self._times_s)
        while self._finished < total and self._received >= (end := self._window_end()):
            cut = end if end == total else end - self._ahead
            sightings = self._sightings.between(self._finished - self._behind, end)
            jobs = list(self._jobs(sightings, cut))
            self._fit_all(part.noise, sightings.keypoints, jobs)
            yield self._poses(jobs, cut)
            self._tails = {}
            for job in jobs:
                self._tails.setdefault(job.person, []).append(job)
            self._finished = cut

    def _window_end(self) -> int:
        """What is left is cut into equal windows."""
        left = len(self._times_s) - self._finished
        length = -(-left // max(round(left / max(_WINDOW_FRAMES, 4 * self._ahead)), 1))
        return min(self._finished + length + self._ahead, len(self._times_s))

    def _jobs(self, sightings: Sightings, cut: int) -> Iterator[_Job]:
        times_s = self._times_s[sightings.instant]
        tracks = sightings.in_hindsight(times_s)
        rows_of = self._rows_by_person(sightings, tracks, times_s, cut)
        # Where one camera alone has kept a track alive, its ray still counts.
        lone = np.flatnonzero((tracks < 0) & ((sightings.detections >= 0).sum(1) == 1))
        for person, rows in rows_of:
            rows = np.concatenate([rows[sightings.believed[rows]], rows, lone[sightings.track[lone] == person.track]])
            rows = rows[np.argsort(sightings.instant[rows], kind="stable")]
            rows = rows[np.diff(sightings.instant[rows], prepend=-1) > 0]
            breaks = np.flatnonzero(np.diff(times_s[rows]) > GAP_S + 1.5 / self._scene.timeline.fps) + 1
            for part in np.split(rows, breaks):
                if sightings.instant[part[0]] < cut and sightings.instant[part[-1]] >= self._finished:
                    yield self._job(person, sightings, part)

    def _rows_by_person(
        self, sightings: Sightings, tracks: np.ndarray, times_s: np.ndarray, cut: int
    ) -> list[tuple[Person, np.ndarray]]:
        """Also learns everybody's build from the frames that they have not been measured on."""
        people, scale = self._people, self._scene.subject_scale
        people.forget(self._times_s[self._finished])
        found: dict[int, tuple[Person, np.ndarray]] = {}
        for track in sorted(distinct(tracks[tracks >= 0]).tolist(), key=lambda track: track not in people.by_track):
            rows = np.flatnonzero(tracks == track)
            sure = rows[sightings.believed[rows] & (sightings.instant[rows] >= self._finished)]
            person = people.by_track.get(track)
            if len(sure):
                few = sure[spread(len(sure), _MEASURED_FRAMES)]
                points, sigma = sightings.points_m[few] / scale, sightings.sigma_m[few] / scale
                build = Build.measure(links(self._scene.skeleton), points, sigma, len(sure))
                first, last = np.nanmean(sightings.points_m[sure[[0, -1]]], 1) / scale
                if not person and times_s[rows[0]] <= self._times_s[cut - 1]:
                    person = people.admit(track, build, times_s[sure[0]], first)
                if person:
                    person.build, person.last_s, person.last_place = person.build + build, times_s[sure[-1]], last
            if person:
                found[person.number] = person, np.concatenate([found.get(person.number, (person, rows[:0]))[1], rows])
        return list(found.values())

    def _job(self, person: Person, sightings: Sightings, seen: np.ndarray) -> _Job:
        instants = sightings.instant[seen]
        first, end = int(instants[0]), int(instants[-1]) + 1
        count, joints, rows = end - first + 2 * MARGIN, len(self._scene.skeleton), instants - first + MARGIN
        idle_s = np.arange(1, MARGIN + 1) / self._scene.timeline.fps
        times_s = self._times_s[first:end] - self._times_s[first]
        times_s = np.concatenate([-idle_s[::-1], times_s, times_s[-1] + idle_s])
        detections, points_m = np.full((count, len(self._scene.rig)), -1), np.full((count, joints, 3), np.nan)
        detections[rows], points_m[rows] = sightings.detections[seen], sightings.points_m.take(seen, 0)
        sigma_m, views, held = np.full((count, joints), np.nan), np.zeros((count, joints), np.uint8), 0
        for tail in self._tails.get(person.number, []):
            solved = tail.span.points_m[MARGIN:-MARGIN]
            if tail.first <= first < self._finished <= tail.first + len(solved):
                held = self._finished - first
                points_m[MARGIN : MARGIN + held] = solved[first - tail.first : self._finished - tail.first]
        rigs = np.zeros(count, np.int64)
        rigs[MARGIN:-MARGIN] = self._scene.rig_numbers(self._scene.timeline.frames[first:end])
        return _Job(
            person.number, first, person.build.links(), Span(times_s, rigs, detections, points_m, sigma_m, views, held)
        )

    def _fit_all(self, noise: Noise, keypoints: np.ndarray, jobs: list[_Job]) -> None:
        """This thread and some helpers each take the next job, in arrays that they keep from window to window."""
        scene, waiting = self._scene, iter(sorted(jobs, key=lambda job: -len(job.span.times_s)))
        setting = (
            self._lenses,
            self._centres,
            float(scene.subject_scale),
            float(scene.timeline.fps),
            scene.skeleton.mirrored,
        )

        def work_off(worker: int) -> None:
            for job in waiting:
                frames = len(job.span.times_s)
                if worker not in self._works or len(self._works[worker].points) < frames:
                    room = min(frames + self._behind, len(scene) + 2 * MARGIN)
                    self._works[worker] = Work.allocate(
                        room, len(scene.rig), len(scene.skeleton), len(job.links.lengths)
                    )
                fit_span(*setting, noise, keypoints, job.links, job.span, self._works[worker].cleared(frames))

        with ThreadPoolExecutor() as pool:
            helpers = pool.map(work_off, range(1, min(cores(), _MOST_THREADS, len(jobs))))
            work_off(0)
            list(helpers)

    def _poses(self, jobs: list[_Job], cut: int) -> Poses:
        scene = self._scene
        parts = []
        for job in jobs:
            span = job.span
            instants = np.arange(len(span.times_s)) + job.first - MARGIN
            present = np.isfinite(span.sigma_m)
            rows = np.flatnonzero((instants >= self._finished) & (instants < cut) & present.any(1))
            present, views, instants = present[rows], span.views[rows], instants[rows]
            points_m = span.points_m.take(rows, 0)
            points_m[np.nonzero(~present)] = np.nan
            when = scene.timeline.frames[instants], self._times_s[instants], np.full(len(rows), job.person)
            parts.append(Poses(scene.skeleton, *when, points_m, span.sigma_m[rows], views, present & (views < 2)))
        return parts[0] if len(parts) == 1 else Poses.concatenate(parts or [Poses.empty(scene.skeleton)]).in_order()
