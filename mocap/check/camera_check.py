"""Compares one camera with poses triangulated from the others, and proposes the repair that would help it most."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mocap.calib.people.matching import MATCHED, Rays, Reference, Sample, significance
from mocap.calib.people.placing import adjusted
from mocap.check import clock
from mocap.check.file_faults import best_file_correction, rays_under
from mocap.check.moves import find_pose_change, is_significant, with_pose_change
from mocap.model.camera import Camera
from mocap.model.corrections import Correction, Move, with_clocks
from mocap.model.scene import Scene
from mocap.util.arrays import median

_SAMPLED = 2000  # Detections that are compared, unless the recording is long.
_SAMPLED_FPS = 4  # Then so many frames of each second are,
_MOST_SAMPLED = 16_000  # up to so many detections.
_LEAST_SAMPLED = 10  # With fewer, a camera cannot be checked.
_SUSPECT = 0.45  # Below this agreement, every cause is tried.
_FILE_GAIN = 1.2  # The factor by which another camera or image size must raise the agreement.
_SIGMAS = 4.0  # Standard errors from which a gain is significant.
_POSE_DISCOUNT = 0.8  # A new pose explains a little of any fault, so its gain counts for less.


@dataclass(frozen=True, eq=False)
class Proposal:
    """A camera's whole new correction, and its gain in agreement."""

    correction: Correction
    gain: float


@dataclass(frozen=True, eq=False)
class CameraCheck:
    """`scene` is `base` with all corrections so far, and `current` is this camera's."""

    base: Scene
    scene: Scene
    name: str
    current: Correction
    people: Callable[[], Reference]  # Lazy, so that only one reference is in memory at a time.
    sensitivity: float  # Measured over true offset. Below 1 where the reference includes this camera.

    @property
    def reference(self) -> Reference:
        return self.people()

    @property
    def partner_rays(self) -> Reference:
        """Another camera's rays: an independent reference, where `reference` includes this camera."""
        other = next(name for name in self.reference.scene.rig.names if name != self.name)
        return Reference.of_camera(self.scene, other)

    @cached_property
    def sample(self) -> Sample:
        wanted = len(self.scene.detections[self.name]) * _SAMPLED_FPS / self.scene.timeline.fps
        return Sample.of(self.scene, self.name, min(max(_SAMPLED, round(wanted)), _MOST_SAMPLED))

    @cached_property
    def rays(self) -> Rays:
        return self.sample.rays_in(self.scene, self.name)

    @cached_property
    def closeness(self) -> np.ndarray:
        return self.reference.closest(self.rays)[0]

    @cached_property
    def agreement(self) -> float:
        return self.reference.agreement(self.rays)

    @property
    def is_possible(self) -> bool:
        return len(self.sample) >= _LEAST_SAMPLED and len(self.reference.times_s) >= _LEAST_SAMPLED

    @cached_property
    def timing(self) -> clock.Timing:
        """The offset and drift that remain under the current correction."""
        timing = clock.refine(self.rays, self.reference, clock.Timing())
        sigma_s, drift_sigma = timing.sigma_s / self.sensitivity, timing.drift_sigma / self.sensitivity
        return replace(timing, sigma_s=sigma_s, drift_sigma=drift_sigma)

    def residual_px(self, first_frame: int) -> float:
        """The median reprojection error, from a frame on, of the detection that is nearest to each person."""
        rays = self.rays[self.sample.frames >= first_frame]
        matched, rows = self.reference.one_each(rays, 1.0, 0.0)
        rays = rays[matched]
        towards = self.reference.vectors[rows] - rays.origins_m[..., None]
        angles = np.arctan2(np.linalg.norm(rays.across(towards), axis=1), np.sum(towards * rays.directions, 1))
        return median(angles) * self.scene.rig[self.name].lens.focal_px

    def best_proposal(self) -> Proposal | None:
        proposals = [each for each in (self._clock_proposal(), self.pose_proposal()) if each]
        suspect = proposals or self.agreement < _SUSPECT
        if suspect and self.name not in self.reference.scene.rig.names and (found := self._file_proposal()):
            proposals.append(found)
        return max(proposals, key=lambda each: each.gain, default=None)

    def samples_by_move(self) -> Iterator[tuple[Move, Sample]]:
        """Each move, with the detections until the next."""
        moves, frames = self.current.moves, self.sample.frames
        for move, end in zip(moves, [*(each.frame for each in moves[1:]), np.inf], strict=False):
            yield move, self.sample[(frames >= move.frame) & (frames < end)]

    def polished(self, share: float) -> Correction:
        """The correction with each pose fitted again, and with `share` of the remaining offset added."""
        moves = []
        for move, sample in self.samples_by_move():
            camera = self.scene.rig_at(move.frame)[self.name]
            if len(sample) >= _LEAST_SAMPLED and not np.allclose(camera.rotation, self.scene.rig[self.name].rotation):
                camera = adjusted(camera, sample, self.reference)
            moves.append(Move.of(move.frame, camera))
        determined = self.timing.sigma_s < 2 * clock.VAGUE_FRAMES / self.scene.timeline.fps
        return replace(self.delayed(self.timing, share if determined else 0.0), moves=tuple(moves))

    def delayed(self, timing: clock.Timing, share: float = 1.0) -> Correction:
        own = self.current
        return replace(own, offset_s=own.offset_s + share * timing.offset_s, drift=own.drift + share * timing.drift)

    def _clock_proposal(self) -> Proposal | None:
        timing, fps = self.timing, self.scene.timeline.fps
        start = clock.Timing(clock.peaks_s(self.rays, self.reference)[0])
        is_elsewhere = abs(start.offset_s - timing.offset_s) > 1 / fps
        if is_elsewhere and significance(self.rays.times_s, self._gains(start)) > _SIGMAS - 1:
            further = clock.refine(self.rays, self.reference, start)
            timing = max(timing, further, key=lambda each: np.nansum(self._gains(each)))
        gains = self._gains(timing)
        evident = timing.sigma_s * fps < 2 * clock.VAGUE_FRAMES or significance(self.rays.times_s, gains) > _SIGMAS
        gain = float(np.nansum(gains)) / max(np.isfinite(self.closeness).sum(), 1)
        return Proposal(self.delayed(timing), gain) if timing.is_fault(fps) and evident and gain > 0 else None

    def _gains(self, timing: clock.Timing) -> np.ndarray:
        """What this timing adds to each detection's closeness, with people interpolated between frames."""

        def closeness(rays: Rays) -> np.ndarray:
            rows = self.reference.closest(rays)[1]
            points_m = self.reference.at(self.reference.person[rows], rays.times_s)
            points_m[rows < 0] = np.nan
            apart_s = np.arange(len(rows)) / self.scene.timeline.fps  # So that each meets only its own.
            return replace(self.reference, times_s=apart_s, vectors=points_m).closest(replace(rays, times_s=apart_s))[0]

        return closeness(self.rays.earlier(timing.delays_s(self.reference, self.rays.times_s))) - closeness(self.rays)

    def pose_proposal(self) -> Proposal | None:
        scene, sample = self.scene, self.sample
        poses = [rig[self.name] for rig in scene.rigs]
        cameras: list[Camera] = [poses[number] for number in scene.rig_numbers(sample.frames)]
        change = find_pose_change(sample, self.closeness, cameras, self.reference)
        if not change:
            return None
        before = cameras[(change.first + change.end) // 2]
        if not is_significant(change, before, sample, self.closeness, self.reference):
            return None
        gain = change.gain / np.isfinite(self.closeness).sum()
        moves = with_pose_change(self.current.moves, change, sample, cameras, int(scene.timeline.frames[0]))
        return Proposal(replace(self.current, moves=moves), _POSE_DISCOUNT * gain)

    def _file_proposal(self) -> Proposal | None:
        raw = with_clocks(self.base, {self.name: self.current})
        sample = Sample.of(raw, self.name, _SAMPLED)
        found = best_file_correction(self.current, raw, self.name, sample, self.reference)
        agreement = self.reference.agreement(rays_under(found, raw, self.name, sample))
        is_better = agreement > max(_FILE_GAIN * self.agreement, MATCHED)
        return Proposal(found, agreement - self.agreement) if is_better else None
