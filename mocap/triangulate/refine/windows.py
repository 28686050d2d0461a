"""The refined method as an object: the online method's tracks in, finished poses out, a window at a time."""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from mocap.model.anatomy import with_detector_bias
from mocap.model.poses import Poses
from mocap.model.scene import Scene
from mocap.triangulate.continuity import MotionClock
from mocap.triangulate.online.noise import NoiseModel
from mocap.triangulate.online.tracker import ChunkTracks
from mocap.triangulate.refine.association import Associator
from mocap.triangulate.refine.bone_lengths import BoneStatistics
from mocap.triangulate.refine.fit import fit_span
from mocap.triangulate.refine.history import TrackHistory
from mocap.triangulate.refine.plausibility import drop_uncertain
from mocap.triangulate.refine.side_state import SideArrays
from mocap.triangulate.refine.spans import make_span, stretches
from mocap.triangulate.refine.spectrum import Spectrum
from mocap.triangulate.refine.state import MARGIN, BonePriors, PersonSpan, Workspace
from mocap.triangulate.refine.topology import topology_of
from mocap.util.arrays import distinct, median
from mocap.util.cores import cores

_WINDOW_FRAMES = 500
_AHEAD_S = 1.5  # How far a window looks past the frames that it finishes.
_MAX_AHEAD = 1000  # Frames.
_MAX_THREADS = 8


@dataclass(frozen=True, eq=False)
class _Job:
    """A span of one person, and the instants of its frames between the margins."""

    person: int
    instants: np.ndarray
    size: float
    bones: BonePriors
    span: PersonSpan


class Refiner:
    """A fixed-lag smoother. Each window holds the end of the one before fixed, so paths have no seams."""

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._times_s = np.zeros(len(scene))  # Motion times, filled in as the frames come.
        self.clock = MotionClock(scene)
        self._associator = Associator(scene, self._times_s)
        self._lenses = np.stack([rig.packed_lenses for rig in scene.rigs])
        self._ahead = min(max(round(_AHEAD_S * scene.timeline.fps), 2), _MAX_AHEAD)
        self._behind = self._ahead // 2 + 1
        self._history: TrackHistory | None = None
        self._bones: dict[int, BoneStatistics] = {}
        self._tails: dict[int, list[_Job]] = {}
        self._works: dict[int, tuple[Workspace, SideArrays, Spectrum]] = {}
        self._received = self._finished = 0

    def advance(self, part: ChunkTracks) -> Iterator[Poses]:
        """Take the scene's next chunk, with its tracks, and give the poses that are now final."""
        first, total = self._received, len(self._times_s)
        self._received += len(part.chunk.frames)
        self._times_s[first : self._received] = part.motion_times_s
        later = self._associator.advance(TrackHistory.of(part.tracks, part.chunk.keypoints, first), self._received)
        if later is None:
            return
        kept = self._history and self._history.between(self._finished - self._behind, total)
        self._history = kept.then(later) if kept else later
        while self._finished < total and self._associator.decided >= (end := self._window_end()):
            cut = end if end == total else end - self._ahead
            history = self._history.between(self._finished - self._behind, end)
            jobs = list(self._jobs(history, cut))
            self._fit_all(part.noise, history.keypoints, jobs)
            yield self._poses(jobs, cut)
            self._tails = {}
            for job in jobs:
                self._tails.setdefault(job.person, []).append(job)
            self._finished = cut

    def _window_end(self) -> int:
        """What is left is cut into equal windows."""
        left = len(self._times_s) - self._finished
        length = math.ceil(left / max(round(left / max(_WINDOW_FRAMES, 4 * self._ahead)), 1))
        return min(self._finished + length + self._ahead, len(self._times_s))

    def _jobs(self, history: TrackHistory, cut: int) -> Iterator[_Job]:
        for person in distinct(history.person).tolist():
            rows = np.flatnonzero(history.person == person)
            rows = rows[np.lexsort((~history.measured[rows], history.instant[rows]))]
            rows = rows[np.diff(history.instant[rows], prepend=-1) > 0]
            bones = self._learn_bones(person, history, rows).priors(topology_of(self._scene.skeleton).limbs_m)
            size = median(history.size[rows][history.measured[rows] & (history.size[rows] > 0)])
            for part, instants, stills in stretches(rows, history.instant[rows], self._times_s):
                if instants[0] < cut and instants[-1] >= self._finished:
                    held_m = self._held(person, instants[instants < self._finished])
                    span = make_span(self._scene, self._times_s, history[part], instants, stills, held_m)
                    yield _Job(person, instants, size, bones, span)

    def _held(self, person: int, instants: np.ndarray) -> np.ndarray:
        """The person's joints at these instants, if the last window solved them all. Else none."""
        for tail in self._tails.get(person, []) if len(instants) else []:
            first = int(np.searchsorted(tail.instants, instants[0]))
            if np.array_equal(tail.instants[first : first + len(instants)], instants):
                return tail.span.points_m[MARGIN + first : MARGIN + first + len(instants)]
        return np.zeros((0, len(self._scene.skeleton), 3))

    def _learn_bones(self, person: int, history: TrackHistory, rows: np.ndarray) -> BoneStatistics:
        new = rows[history.measured[rows] & (history.instant[rows] >= self._finished)]
        measured = BoneStatistics.measure(self._scene, history, new)
        self._bones[person] = self._bones[person] + measured if person in self._bones else measured
        return self._bones[person]

    def _fit_all(self, noise: NoiseModel, keypoints: np.ndarray, jobs: list[_Job]) -> None:
        """This thread and some others each take the next job, in arrays that they keep from window to window."""
        scene, topology = self._scene, topology_of(self._scene.skeleton)
        waiting = iter(sorted(jobs, key=lambda job: -len(job.instants)))

        def work_off(worker: int) -> None:
            for job in waiting:
                frames = len(job.span.times_s)
                if worker not in self._works or len(self._works[worker][0].points) < frames:
                    room = min(frames + self._behind, len(scene) + 2 * MARGIN)
                    shape = room, len(scene.rig), len(scene.skeleton)
                    work = Workspace.allocate(*shape, len(job.bones.lengths))
                    sides = SideArrays.allocate(*shape, len(topology.pairs))
                    self._works[worker] = work, sides, Spectrum.allocate(work.width)
                work, sides, spectrum = self._works[worker]
                work.clear(frames)
                fit_span(self._lenses, topology, noise, keypoints, job.bones, job.span, work, sides, spectrum)

        # One thread more than cores: three people on two cores then take the time of one and a half.
        threads = min(cores() + 1, _MAX_THREADS) if cores() > 1 else 1
        with ThreadPoolExecutor() as pool:
            others = pool.map(work_off, range(1, min(threads, len(jobs))))
            work_off(0)
            list(others)

    def _poses(self, jobs: list[_Job], cut: int) -> Poses:
        scene = self._scene
        parts = []
        for job in jobs:
            span = job.span
            if span.stills:
                drop_uncertain(span)
            present = np.isfinite(span.sigma_m[MARGIN:-MARGIN])
            rows = np.flatnonzero((job.instants >= self._finished) & (job.instants < cut) & present.any(1))
            present, instants = present[rows], job.instants[rows]
            points_m, views = span.points_m.take(MARGIN + rows, 0), span.views[MARGIN + rows]
            points_m[np.nonzero(~present)] = np.nan
            when = scene.timeline.frames[instants], scene.timeline.times_s[instants], np.full(len(rows), job.person)
            sigma_m = with_detector_bias(span.sigma_m[MARGIN + rows], scene.skeleton, job.size, scene.subject_scale)
            parts.append(Poses(scene.skeleton, *when, points_m, sigma_m, views, present & (views < 2)))
        return parts[0] if len(parts) == 1 else Poses.concatenate(parts or [Poses.empty(scene.skeleton)]).in_order()
