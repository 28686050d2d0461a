"""Matches one camera's detections with poses that were triangulated from the others, or with another camera's rays.

A match's closeness, from 0 to 1, falls as the distances between its joints and rays grow beyond a gate.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mocap.compiled.simd import padded
from mocap.model.anatomy import least_joints
from mocap.model.camera import Camera
from mocap.model.detections import CONFIDENT
from mocap.model.scene import Scene
from mocap.model.timeline import HOLE_PERIODS
from mocap.triangulate.closeness import find_closest
from mocap.triangulate.continuity import MotionClock
from mocap.triangulate.online.tracker import track_scene
from mocap.triangulate.refine.windows import Refiner
from mocap.util.arrays import run_starts, spread

GATE_M = 0.06  # For an adult.
MATCHED = 0.3  # The closeness from which a detection is taken to show a person.

_RAY_GATE = 0.6  # Share of the gate between two rays, whose distance has one axis and not two.


def _packed(vectors: np.ndarray) -> np.ndarray:
    """(row, joint, 3) as the SIMD kernels take it: (row, 3, padded joint)."""
    packed = np.full((len(vectors), 3, padded(vectors.shape[1])), np.nan)
    packed[..., : vectors.shape[1]] = vectors.mT
    return packed


def significance(times_s: np.ndarray, gains: np.ndarray) -> float:
    """A t statistic of gains in closeness. Errors drift, so each second counts once."""
    sums = np.add.reduceat(np.nan_to_num(gains), run_starts(times_s // 1.0))
    return float(sums.mean() * np.sqrt(max(len(sums) - 3, 0)) / (sums.std() + 1e-12))


@dataclass(frozen=True, eq=False)
class Sample:
    """Some of a camera's detections, in order of time. `pixels` (row, body joint, 2) are the confident keypoints."""

    frames: np.ndarray
    times_s: np.ndarray
    pixels: np.ndarray

    @classmethod
    def of(cls, scene: Scene, name: str, most: int) -> "Sample":
        """About `most` detections, from whole frames that are spread over the recording."""
        alone = scene.select([name])
        counts = alone.counts[0]
        peopled = np.flatnonzero(counts)
        return cls.at(alone, name, peopled[spread(len(peopled), 1 + most * len(peopled) // max(counts.sum(), 1))])

    @classmethod
    def at(cls, scene: Scene, name: str, instants: np.ndarray) -> "Sample":
        chunk = scene.select([name]).chunk(instants)
        keypoints = chunk.keypoints[:, : scene.skeleton.body_joints]
        confident = keypoints[..., 2] > CONFIDENT * scene.detections[name].top_score
        frames, times_s = np.repeat(chunk.frames, chunk.counts[0]), np.repeat(chunk.times_s, chunk.counts[0])
        sample = cls(frames, times_s, np.where(confident[..., None], keypoints[..., :2], np.nan))
        return sample[confident.sum(1) >= least_joints(scene.skeleton)]

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, rows: np.ndarray | slice) -> "Sample":
        return Sample(self.frames[rows], self.times_s[rows], self.pixels[rows])

    def thinned(self, most: int) -> "Sample":
        return self[spread(len(self), most)]

    def rays(self, camera: Camera) -> "Rays":
        return Rays(self.times_s, np.tile(camera.centre_m, (len(self), 1)), _packed(camera.rays(self.pixels)))

    def rays_in(self, scene: Scene, name: str) -> "Rays":
        """From wherever the camera stands in each frame."""
        numbers = scene.rig_numbers(self.frames)
        parts = [self[numbers == number].rays(rig[name]) for number, rig in enumerate(scene.rigs)]
        origins_m, directions = zip(*((each.origins_m, each.directions) for each in parts), strict=True)
        return Rays(self.times_s, np.concatenate(origins_m), np.concatenate(directions))


@dataclass(frozen=True, eq=False)
class Rays:
    """A sample in the world. directions: (row, 3, padded joint)."""

    times_s: np.ndarray
    origins_m: np.ndarray
    directions: np.ndarray

    def __getitem__(self, rows: np.ndarray | slice) -> "Rays":
        return Rays(self.times_s[rows], self.origins_m[rows], self.directions[rows])

    def earlier(self, by_s: float | np.ndarray) -> "Rays":
        return replace(self, times_s=self.times_s - by_s)

    def across(self, vectors: np.ndarray) -> np.ndarray:
        """The part of vectors (row, 3, padded joint) that is perpendicular to the rays."""
        return vectors - self.directions * (vectors * self.directions).sum(1, keepdims=True)


@dataclass(frozen=True, eq=False)
class Reference:
    """Rows in order of time: people's measured joints (row, 3, padded joint), or a camera's rays with `origins_m`."""

    scene: Scene
    times_s: np.ndarray
    vectors: np.ndarray
    person: np.ndarray
    origins_m: np.ndarray

    @classmethod
    def of_people(cls, scene: Scene) -> "Reference":
        refiner, body, rows = Refiner(scene), scene.skeleton.body_joints, []
        for part in track_scene(scene, refiner.clock):
            for poses in refiner.advance(part):
                points_m = np.where(poses.inferred[..., None], np.nan, poses.points_m)[:, :body]
                rows.append((poses.time_s, points_m.astype(np.float32), poses.person))  # An hour's must fit.
        times_s, points_m, person = map(np.concatenate, zip(*rows, strict=True))
        rows.clear()
        return cls(scene, times_s, _packed(points_m), person, np.zeros((0, 3)))

    @classmethod
    def of_tracked(cls, scene: Scene) -> "Reference":
        """Frame by frame, so that no prior on motion favours one explanation, and from a track's first frame on."""
        rows = []
        for part in track_scene(scene, MotionClock(scene)):
            found = part.tracks.take(np.flatnonzero(part.tracks.score > 0))
            points_m = found.points_m[:, : scene.skeleton.body_joints].astype(np.float32)
            rows.append((part.chunk.times_s[found.instant], points_m, found.serial))
        times_s, points_m, serial = map(np.concatenate, zip(*rows, strict=True))
        return cls(scene, times_s, _packed(points_m), serial, np.zeros((0, 3)))

    @classmethod
    def of_rays(cls, scene: Scene, rays: Rays) -> "Reference":
        return cls(scene, rays.times_s, rays.directions, np.zeros(len(rays.times_s), int), rays.origins_m)

    @classmethod
    def of_camera(cls, scene: Scene, name: str, instants: np.ndarray | None = None) -> "Reference":
        """One camera's rays, at all instants unless some are given."""
        sample = Sample.at(scene, name, np.arange(len(scene)) if instants is None else instants)
        return cls.of_rays(scene, sample.rays_in(scene, name))

    def spans(self, times_s: np.ndarray) -> np.ndarray:
        """(2, time): the first row of the nearest frame, and the end."""
        half_s = 0.5 / self.scene.timeline.fps
        return np.searchsorted(self.times_s, [times_s - half_s, times_s + half_s])

    def closest(self, rays: Rays, gate_m: float = GATE_M) -> tuple[np.ndarray, np.ndarray]:
        """Each detection's closeness to its best match, from 0 to 1 or NaN if there is nobody, and that one's row."""
        closeness, rows = np.empty(len(rays.times_s)), np.empty(len(rays.times_s), np.int64)
        gate_m *= self.scene.subject_scale * (_RAY_GATE if len(self.origins_m) else 1.0)
        mine = np.ascontiguousarray(rays.origins_m), np.ascontiguousarray(rays.directions), self.spans(rays.times_s)
        find_closest(*mine, self.vectors, self.origins_m, gate_m, least_joints(self.scene.skeleton), closeness, rows)
        return closeness, rows

    def one_each(self, rays: Rays, gate_m: float, least: float) -> tuple[np.ndarray, np.ndarray]:
        """For each row that a detection comes closer to than `least`: the closest such detection, and the row."""
        closeness, rows = self.closest(rays, gate_m)
        best_first = np.argsort(-closeness)
        matched = best_first[np.unique(rows[best_first], return_index=True)[1]]
        matched = matched[closeness[matched] > least]
        return matched, rows[matched]

    def agreement(self, rays: Rays, gate_m: float = GATE_M) -> float:
        """The mean closeness. It is less where under a quarter of the detections have anybody to compare with."""
        closeness = self.closest(rays, gate_m)[0]
        return float(np.nansum(closeness) / max(np.isfinite(closeness).sum(), len(closeness) / 4, 1))

    def pairs(self, sample: Sample, rays: Rays, gate_m: float = GATE_M) -> tuple[np.ndarray, np.ndarray]:
        """The points (keypoint, 3) and pixels of all joints of the detections that match somebody."""
        closeness, rows = self.closest(rays, gate_m)
        matched = closeness > MATCHED
        pixels = sample.pixels[matched]
        points_m = self.vectors[rows[matched], :, : pixels.shape[1]].mT
        both = np.isfinite(points_m[..., 0] + pixels[..., 0])
        return points_m[both], pixels[both].astype(float)

    def at(self, person: np.ndarray, times_s: np.ndarray) -> np.ndarray:
        """These people's joints at these times, between frames too; NaN where they were not measured."""
        keys, order = self._by_person
        wanted = self._key(person, times_s)
        after = np.clip(np.searchsorted(keys, wanted), 1, len(keys) - 1)
        step_s = keys[after] - keys[after - 1]
        share = (wanted - keys[after - 1]) / step_s
        share[(step_s > HOLE_PERIODS / self.scene.timeline.fps) | (share < 0) | (share > 1)] = np.nan
        before = self.vectors[order[after - 1]]
        return before + (self.vectors[order[after]] - before) * share[:, None, None]

    def _key(self, person: np.ndarray, times_s: np.ndarray) -> np.ndarray:
        """Sorts by person, then by time, with a gap between people that nothing interpolates across."""
        first_s, last_s = self.scene.timeline.times_s[[0, -1]]
        return person * (last_s - first_s + 100.0) + (times_s - first_s)

    @cached_property
    def _by_person(self) -> tuple[np.ndarray, np.ndarray]:
        order = np.argsort(self.person, kind="stable")
        return self._key(self.person, self.times_s)[order], order
