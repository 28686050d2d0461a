"""One camera against the people whom the others see: the single change that would help it most."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mocap.arrays import median
from mocap.calib.people.matching import MATCHED, Rays, Reference, Sample, significance
from mocap.calib.people.placing import adjusted
from mocap.camera import Camera
from mocap.check import clock
from mocap.check.mixups import best_mixup, rays_under
from mocap.check.moves import find_stand, is_real, with_stand
from mocap.corrections import Correction, Move, with_clocks
from mocap.recording import Scene

_SAMPLED, _A_SECOND = 2000, 4  # Detections at the least, and frames of each second.
_LEAST_SAMPLED, _MOST_SAMPLED = 10, 16_000
_SUSPECT = 0.45  # Below this agreement, every cause is tried.
_MIXUP_GAIN, _SURE = 1.2, 4.0  # A ratio of agreements; standard errors.
_SIMPLER = 0.8  # A new pose explains a little of any fault, so its gain counts for less.


@dataclass(frozen=True, eq=False)
class Remedy:
    """`gain` is in agreement."""

    correction: Correction
    gain: float


@dataclass(frozen=True, eq=False)
class Examination:
    """`scene` is `base` with all corrections so far, and `now` is this camera's."""

    base: Scene
    scene: Scene
    name: str
    now: Correction
    people: Callable[[], Reference]  # Made on first use, when the last examination's are gone.
    shown: float  # The share of a delay that shows, where the reference has this camera in it.

    @property
    def reference(self) -> Reference:
        return self.people()

    @property
    def witness(self) -> Reference:
        """The rays of another camera of the reference, for where that has this camera in it."""
        other = next(name for name in self.reference.scene.rig.names if name != self.name)
        return Reference.of_rays(
            self.scene, Sample.at(self.scene, other, np.arange(len(self.scene))).rays_in(self.scene, other)
        )

    @cached_property
    def sample(self) -> Sample:
        often = len(self.scene.detections[self.name]) * _A_SECOND / self.scene.timeline.fps
        return Sample.of(self.scene, self.name, min(max(_SAMPLED, round(often)), _MOST_SAMPLED))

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
        """What is left of a fault in time."""
        timing = clock.refine(self.rays, self.reference, clock.Timing())
        return replace(timing, sigma_s=timing.sigma_s / self.shown, drift_sigma=timing.drift_sigma / self.shown)

    def residual_px(self, first_frame: int) -> float:
        """The median miss, from a frame on, of the detection that is nearest to each person."""
        rays = self.rays[self.sample.frames >= first_frame]
        matched, rows = self.reference.one_each(rays, 1.0, 0.0)
        rays = rays[matched]
        towards = self.reference.vectors[rows] - rays.origins_m[..., None]
        angles = np.arctan2(np.linalg.norm(rays.across(towards), axis=1), np.sum(towards * rays.directions, 1))
        return median(angles) * self.scene.rig[self.name].lens.focal_px

    def remedy(self) -> Remedy | None:
        remedies = [each for each in (self._retimed(), self.moved()) if each]
        suspect = remedies or self.agreement < _SUSPECT
        if suspect and self.name not in self.reference.scene.rig.names and (mixup := self._unmixed()):
            remedies.append(mixup)
        return max(remedies, key=lambda each: each.gain, default=None)

    def polished(self, share: float) -> Correction:
        """With `share` of what is left of its offset, and each of its poses fitted again."""
        moves = []
        ends = [*(move.frame for move in self.now.moves[1:]), np.inf]
        for move, end in zip(self.now.moves, ends, strict=False):
            sample = self.sample[(self.sample.frames >= move.frame) & (self.sample.frames < end)]
            camera = self.scene.rig_at(move.frame)[self.name]
            if len(sample) >= _LEAST_SAMPLED and not np.allclose(camera.rotation, self.scene.rig[self.name].rotation):
                camera = adjusted(camera, sample, self.reference)
            moves.append(Move(move.frame, camera.rotation, camera.translation_m))
        share *= self.timing.sigma_s < 2 * clock.VAGUE_FRAMES / self.scene.timeline.fps
        return replace(self.delayed(self.timing, share), moves=tuple(moves))

    def delayed(self, timing: clock.Timing, share: float = 1.0) -> Correction:
        return replace(
            self.now, offset_s=self.now.offset_s + share * timing.offset_s, drift=self.now.drift + share * timing.drift
        )

    def _retimed(self) -> Remedy | None:
        timing, fps = self.timing, self.scene.timeline.fps
        start = clock.Timing(clock.peaks_s(self.rays, self.reference)[0])
        if (
            abs(start.offset_s - timing.offset_s) > 1 / fps
            and significance(self.rays.times_s, self._gains(start)) > _SURE - 1
        ):
            further = clock.refine(self.rays, self.reference, start)
            timing = max(timing, further, key=lambda each: np.nansum(self._gains(each)))
        gains = self._gains(timing)
        shown = timing.sigma_s * fps < 2 * clock.VAGUE_FRAMES or significance(self.rays.times_s, gains) > _SURE
        gain = float(np.nansum(gains)) / max(np.isfinite(self.closeness).sum(), 1)
        return Remedy(self.delayed(timing), gain) if timing.is_fault(fps) and shown and gain > 0 else None

    def _gains(self, timing: clock.Timing) -> np.ndarray:
        """In each detection's closeness, against its person between frames."""

        def closeness(rays: Rays) -> np.ndarray:
            rows = self.reference.closest(rays)[1]
            points_m = self.reference.at(self.reference.person[rows], rays.times_s)
            points_m[rows < 0] = np.nan
            apart_s = np.arange(len(rows)) / self.scene.timeline.fps  # So that each meets only its own.
            return replace(self.reference, times_s=apart_s, vectors=points_m).closest(replace(rays, times_s=apart_s))[0]

        return closeness(self.rays.earlier(timing.delays_s(self.reference, self.rays.times_s))) - closeness(self.rays)

    def moved(self) -> Remedy | None:
        scene, sample = self.scene, self.sample
        poses = [rig[self.name] for rig in scene.rigs]
        cameras: list[Camera] = [poses[number] for number in scene.rig_numbers(sample.frames)]
        stand = find_stand(sample, self.closeness, cameras, self.reference)
        if not stand or not is_real(
            stand, cameras[(stand.first + stand.end) // 2], sample, self.closeness, self.reference
        ):
            return None
        gain = stand.gain / np.isfinite(self.closeness).sum()
        moves = with_stand(self.now.moves, stand, sample, cameras, int(scene.timeline.frames[0]))
        return Remedy(replace(self.now, moves=moves), _SIMPLER * gain)

    def _unmixed(self) -> Remedy | None:
        raw = with_clocks(self.base, {self.name: self.now})
        sample = Sample.of(raw, self.name, _SAMPLED)
        mixup = best_mixup(self.now, raw, self.name, sample, self.reference)
        agreement = self.reference.agreement(rays_under(mixup, raw, self.name, sample))
        return (
            Remedy(mixup, agreement - self.agreement)
            if agreement > max(_MIXUP_GAIN * self.agreement, MATCHED)
            else None
        )
