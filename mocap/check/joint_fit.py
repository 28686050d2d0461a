"""How well all cameras fit the people that they triangulate together: the likelihood by which explanations compete."""

from dataclasses import dataclass

import numpy as np

from mocap.calib.people.matching import GATE_M, MATCHED, Reference, Sample
from mocap.model.detections import MAX_DETECTIONS
from mocap.model.scene import Scene
from mocap.util.arrays import median, spread

_STRETCHES = 12  # A long recording is judged on so many stretches,
_STRETCH_FRAMES = 50  # of this length.
_BLOCKS = 10  # Errors drift, so significance comes from the scatter between so many blocks of time.
_LEAST_FRAMES = 10  # With fewer, nothing is judged.
_SIGNIFICANT = 3.0  # Standard errors.
_MATERIAL = 0.08  # The least gain that counts, as a share of the closeness that noise costs.
_NARROWLY_SIGNIFICANT = 2.2  # The same two, between explanations that would each do little harm.
_NARROWLY_MATERIAL = 0.03


def judged_instants(instants: np.ndarray) -> np.ndarray:
    """All of them, or stretches that are spread over them."""
    if len(instants) <= _STRETCHES * _STRETCH_FRAMES:
        return instants
    firsts = spread(len(instants) // _STRETCH_FRAMES, _STRETCHES) * _STRETCH_FRAMES
    return instants[(firsts[:, None] + np.arange(_STRETCH_FRAMES)).ravel()]


@dataclass(frozen=True, eq=False)
class JointFit:
    """`closeness` (camera, instant) is the mean of a camera's best detections: as many as all cameras have then.

    So bystanders hardly count. It is 0 where nobody was triangulated, and NaN where the camera detected nobody,
    or no other did.
    """

    names: tuple[str, ...]
    closeness: np.ndarray

    @classmethod
    def of(cls, scene: Scene, instants: np.ndarray) -> "JointFit":
        clip = scene.clip(instants)
        people = Reference.of_tracked(clip)
        closeness = np.full((len(clip.rig), len(clip)), np.nan)
        fewest = np.where(clip.counts > 0, clip.counts, MAX_DETECTIONS).min(0)
        for row, name in zip(closeness, clip.rig.names, strict=True):
            sample = Sample.at(clip, name, np.arange(len(clip)))
            found = np.nan_to_num(people.closest(sample.rays_in(clip, name))[0])
            at = np.searchsorted(clip.timeline.frames, sample.frames)
            best_first = np.lexsort((-found, at))
            counted = best_first[np.arange(len(at)) - np.searchsorted(at, at) < fewest[at]]
            counts = np.bincount(at[counted], minlength=len(clip))
            np.divide(np.bincount(at[counted], found[counted], len(clip)), counts, row, where=counts > 0)
        closeness[:, np.isfinite(closeness).sum(0) < 2] = np.nan
        return cls(clip.rig.names, closeness)

    def of_cameras(self, names: list[str]) -> np.ndarray:
        return self.closeness[[self.names.index(name) for name in names]]

    def mean(self, names: list[str]) -> float:
        """NaN if these cameras share too few frames with the others."""
        closeness = self.of_cameras(names)
        return float(np.nanmean(closeness)) if np.isfinite(closeness).sum() >= _LEAST_FRAMES else np.nan

    def residual_m(self, name: str) -> float:
        """The median distance from its rays to the people, in metres on an adult."""
        return float(GATE_M * np.sqrt(1 / max(median(self.of_cameras([name])), 1e-6) - 1))

    def beats(self, other: "JointFit", names: list[str], narrowly: bool = False) -> bool:
        """A paired t test on blocks of time: whether these cameras fit clearly better, and no worse in either half."""
        mine = self.of_cameras(names)
        gains = mine - other.of_cameras(names)
        gains = np.nansum(gains, 0)[np.isfinite(gains).any(0)]
        if len(gains) < _LEAST_FRAMES:
            return False
        blocks = np.array([each.mean() for each in np.array_split(gains, _BLOCKS)])
        noise = 1 - median(mine[mine > MATCHED])
        significant, material = (_NARROWLY_SIGNIFICANT, _NARROWLY_MATERIAL) if narrowly else (_SIGNIFICANT, _MATERIAL)
        # A gain above the noise needs no such test: people may move, and show it, in a few blocks only.
        sure = min(significant * blocks.std(ddof=1) / np.sqrt(_BLOCKS), noise)
        worse_half = min(each.mean() for each in np.array_split(gains, 2))
        return bool(blocks.mean() > max(sure, material * noise) and worse_half > -_MATERIAL * blocks.mean())
