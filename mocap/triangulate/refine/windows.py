"""The refined method as an object: tracks in, finished poses out, a window at a time."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from mocap.anatomy import links
from mocap.arrays import distinct, median
from mocap.cores import cores
from mocap.poses import Poses
from mocap.recording import Scene
from mocap.triangulate.bias import with_detector_bias
from mocap.triangulate.continuity import MotionClock
from mocap.triangulate.online.noise import Noise
from mocap.triangulate.online.tracker import Followed
from mocap.triangulate.refine.association import Associator
from mocap.triangulate.refine.bone_lengths import Build
from mocap.triangulate.refine.fit import fit_span
from mocap.triangulate.refine.history import Sightings
from mocap.triangulate.refine.plausibility import drop_vague
from mocap.triangulate.refine.side_candidates import Sides
from mocap.triangulate.refine.spans import make_span, stretches
from mocap.triangulate.refine.spectrum import Spectrum
from mocap.triangulate.refine.state import MARGIN, Bones, Span, Work
from mocap.triangulate.refine.topology import topology_of

_WINDOW_FRAMES = 500
_AHEAD_S = 1.5  # How far a window looks past the frames that it finishes.
_MOST_AHEAD = 1000  # Frames.
_MOST_THREADS = 8


@dataclass(frozen=True, eq=False)
class _Job:
    """A span of one person, and the instants of its frames between the margins."""

    person: int
    instants: np.ndarray
    size: float
    bones: Bones
    span: Span


class Refiner:
    """Each window holds on to the end of the one before, so paths have no seams."""

    def __init__(self, scene: Scene) -> None:
        self._scene, self._times_s = scene, np.zeros(len(scene))  # Motion times, filled in as the frames come.
        self.clock = MotionClock(scene)
        self._associator = Associator(scene, self._times_s)
        self._lenses = np.stack([rig.packed_lenses for rig in scene.rigs])
        self._centres = np.stack([rig.centres_m for rig in scene.rigs]) / scene.subject_scale
        self._ahead = min(max(round(_AHEAD_S * scene.timeline.fps), 2), _MOST_AHEAD)
        self._behind = self._ahead // 2 + 1
        self._sightings: Sightings | None = None
        self._builds: dict[int, Build] = {}
        self._tails: dict[int, list[_Job]] = {}
        self._works: dict[int, tuple[Work, Sides, Spectrum]] = {}
        self._received = self._finished = 0

    def advance(self, part: Followed) -> Iterator[Poses]:
        """Take the scene's next chunk, with its tracks, and give the poses that are now final."""
        first, total = self._received, len(self._times_s)
        self._received += len(part.chunk.frames)
        self._times_s[first : self._received] = part.motion_times_s
        later = self._associator.advance(Sightings.of(part.tracks, part.chunk.keypoints, first), self._received)
        if later is None:
            return
        kept = self._sightings and self._sightings.between(self._finished - self._behind, total)
        self._sightings = kept.then(later) if kept else later
        while self._finished < total and self._associator.decided >= (end := self._window_end()):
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
        for person in distinct(sightings.person).tolist():
            rows = np.flatnonzero(sightings.person == person)
            rows = rows[np.lexsort((~sightings.measured[rows], sightings.instant[rows]))]
            rows = rows[np.diff(sightings.instant[rows], prepend=-1) > 0]
            bones = self._learn_build(person, sightings, rows).bones(topology_of(self._scene.skeleton).limbs_m)
            size = median(sightings.size[rows][sightings.measured[rows] & (sightings.size[rows] > 0)])
            for part, instants, stills in stretches(rows, sightings.instant[rows], self._times_s):
                if instants[0] < cut and instants[-1] >= self._finished:
                    held_m = self._held(person, instants[instants < self._finished])
                    span = make_span(self._scene, self._times_s, sightings[part], instants, stills, held_m)
                    yield _Job(person, instants, size, bones, span)

    def _held(self, person: int, instants: np.ndarray) -> np.ndarray:
        """The person's joints at these instants, if the last window solved them all. Else none."""
        for tail in self._tails.get(person, []) if len(instants) else []:
            first = int(np.searchsorted(tail.instants, instants[0]))
            if np.array_equal(tail.instants[first : first + len(instants)], instants):
                return tail.span.points_m[MARGIN + first : MARGIN + first + len(instants)]
        return np.zeros((0, len(self._scene.skeleton), 3))

    def _learn_build(self, person: int, sightings: Sightings, rows: np.ndarray) -> Build:
        scene, rows = self._scene, rows[sightings.measured[rows] & (sightings.instant[rows] >= self._finished)]
        build = Build.measure(links(scene.skeleton), sightings.points_m, sightings.sigma_m, rows, scene.subject_scale)
        self._builds[person] = self._builds[person] + build if person in self._builds else build
        return self._builds[person]

    def _fit_all(self, noise: Noise, keypoints: np.ndarray, jobs: list[_Job]) -> None:
        """This thread and some helpers each take the next job, in arrays that they keep from window to window."""
        scene, waiting = self._scene, iter(sorted(jobs, key=lambda job: -len(job.instants)))
        topology = topology_of(scene.skeleton)
        setting = self._lenses, self._centres, float(scene.subject_scale), topology

        def work_off(worker: int) -> None:
            for job in waiting:
                frames = len(job.span.times_s)
                if worker not in self._works or len(self._works[worker][0].points) < frames:
                    room = min(frames + self._behind, len(scene) + 2 * MARGIN)
                    self._works[worker] = (
                        Work.allocate(room, len(scene.rig), len(scene.skeleton), len(job.bones.lengths)),
                        Sides.allocate(room, len(scene.rig), len(scene.skeleton), len(topology.pairs)),
                        Spectrum.allocate(),
                    )
                work, sides, spectrum = self._works[worker]
                fit_span(*setting, noise, keypoints, job.bones, job.span, work.cleared(frames), sides, spectrum)

        # One thread more than cores: three people on two cores then take the time of one and a half.
        threads = min(cores() + (cores() > 1), _MOST_THREADS)
        with ThreadPoolExecutor() as pool:
            helpers = pool.map(work_off, range(1, min(threads, len(jobs))))
            work_off(0)
            list(helpers)

    def _poses(self, jobs: list[_Job], cut: int) -> Poses:
        scene = self._scene
        parts = []
        for job in jobs:
            span = job.span
            if span.stills:
                drop_vague(span, scene.subject_scale)
            present = np.isfinite(span.sigma_m[MARGIN:-MARGIN])
            rows = np.flatnonzero((job.instants >= self._finished) & (job.instants < cut) & present.any(1))
            present, instants, rows = present[rows], job.instants[rows], rows + MARGIN
            points_m, views = span.points_m.take(rows, 0), span.views[rows]
            points_m[np.nonzero(~present)] = np.nan
            when = scene.timeline.frames[instants], scene.timeline.times_s[instants], np.full(len(rows), job.person)
            sigma_m = with_detector_bias(span.sigma_m[rows], scene.skeleton, job.size, scene.subject_scale)
            parts.append(Poses(scene.skeleton, *when, points_m, sigma_m, views, present & (views < 2)))
        return parts[0] if len(parts) == 1 else Poses.concatenate(parts or [Poses.empty(scene.skeleton)]).in_order()
