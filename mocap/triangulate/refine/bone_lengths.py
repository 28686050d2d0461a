"""A person's bone lengths: a robust mean and variance of each, from the joints that were measured frame by frame.

The mean is one IRLS step of the Student-t loss from the median. It inherits any bias that all views share.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mocap.model.anatomy import rigid_pairs
from mocap.model.scene import Scene
from mocap.triangulate.refine.history import TrackHistory
from mocap.triangulate.refine.state import BONE_DOF, BonePriors
from mocap.util.arrays import median, row_medians, spread

_MIN_FRAMES = 3
_MEASURED_FRAMES = 96  # Of a stretch. More add little, since errors drift.
_SLACK_M = 0.003  # A detector's joints are never quite the body's: by this much,
_SLACK_SHARE = 0.015  # and this share of the bone.
_CORRELATION_FACTOR = 2.0  # A bone's deviations last, so each frame's counts for less. Chosen on Panoptic's pizza1.
_ROBUST_SHARE = 0.75  # What the loss leaves of the variance of Gaussian noise.
_CORRELATED_FRAMES = 10  # So many neighbouring frames err alike.
# One person's bone measures differently from place to place and pose to pose, as on Shelf and Panoptic.
_BETWEEN_VISITS_M = 0.008
_BETWEEN_VISITS_SHARE = 0.02
_OUT_OF_PROPORTION = np.log(1.5)
_PROPORTION_SHARE = 0.1  # The standard deviation of a limb's length among people of one size, generously.
_MAX_CHI2 = 3.0**2  # A bone counts no more than this many variances.


@dataclass(frozen=True, eq=False)
class BoneStatistics:
    """Sums over frames, for each bone: of frames, of weights, and of weighted lengths and squared deviations."""

    pairs: np.ndarray
    sums: np.ndarray

    @classmethod
    def measure(cls, scene: Scene, history: TrackHistory, rows: np.ndarray) -> "BoneStatistics":
        pairs, few = rigid_pairs(scene.skeleton), rows[spread(len(rows), _MEASURED_FRAMES)]
        a, b = pairs.T
        points = history.points_m[few].T / scene.subject_scale
        variance = (history.sigma_m[few].T / scene.subject_scale) ** 2 / 3
        apart, variance = points[:, a] - points[:, b], variance[a] + variance[b] + _SLACK_M**2
        lengths = np.sqrt((apart * apart).sum(0))
        seen = np.isfinite(lengths + variance)
        medians = row_medians(lengths)[:, None]
        weights = np.where(seen, 1 / (variance + (lengths - medians) ** 2 / BONE_DOF), 0)
        lengths, deviations = np.where(seen, lengths, 0), np.where(seen, lengths - medians, 0)
        sums = np.array([seen, weights, weights * lengths, weights * deviations**2]).sum(-1)
        return cls(pairs, sums * (len(rows) / max(len(few), 1)))

    def __add__(self, other: "BoneStatistics") -> "BoneStatistics":
        return BoneStatistics(self.pairs, self.sums + other.sums)

    @cached_property
    def estimates(self) -> np.ndarray:
        """(3, bone): each length, its squared standard error, and its variance in time beyond the noise."""
        frames, weights, lengths, squares = self.sums
        weights = np.maximum(weights, 1e-9)
        lengths, noise2 = lengths / weights, frames / weights
        # Noise across a bone makes it look longer.
        lengths = np.sqrt(np.maximum(lengths**2 - 2 * (noise2 - _SLACK_M**2), lengths**2 / 4))
        flex2 = np.maximum(squares / weights - _ROBUST_SHARE * noise2, 0)
        error2 = np.where(frames > 0, (noise2 + flex2) / (1 + frames / _CORRELATED_FRAMES), np.inf)
        return np.array([np.maximum(lengths, 1e-9), error2, flex2])

    def priors(self, reference_m: np.ndarray) -> BonePriors:
        """`reference_m` are the lengths of a human's limbs, and NaN for other bones.

        A limb that is out of all proportion to the others was never seen, but invented, and takes its expected length.
        """
        lengths, error2, flex2 = self.estimates
        known = self.sums[0] >= _MIN_FRAMES
        expected = reference_m * median(np.where(known, lengths / reference_m, np.nan))
        invented = np.abs(np.log(lengths / expected)) > _OUT_OF_PROPORTION
        lengths = np.where(invented, expected, lengths)
        flex2 = np.where(invented, (_PROPORTION_SHARE * expected) ** 2, flex2)
        variances = _CORRELATION_FACTOR * ((_SLACK_M + _SLACK_SHARE * lengths) ** 2 + flex2 / 2 + error2)
        return BonePriors(self.pairs.astype(np.uint64), lengths, np.where(known, variances, np.inf))

    def compare(self, others: Sequence["BoneStatistics"]) -> tuple[np.ndarray, ...]:
        """For each other person: the logarithm of the ratio of sizes, its standard error (infinite if no bone is
        known in both), the mean chi-squared of the proportions, and the share of the bones' weight
        that changes with the size by at least half as much."""
        lengths, error2, _ = self.estimates
        theirs, their_error2, _ = np.stack([each.estimates for each in others], 1)
        logs, means = np.log(lengths / theirs), (lengths + theirs) / 2
        weights = means**2 / (error2 + their_error2 + (_BETWEEN_VISITS_M + _BETWEEN_VISITS_SHARE * means) ** 2)
        total = weights.sum(1)
        size = (weights * logs).sum(1) / np.maximum(total, 1e-9)
        robust = weights / (1 + weights * (logs - size[:, None]) ** 2 / BONE_DOF)  # One step of reweighting.
        size = (robust * logs).sum(1) / np.maximum(robust.sum(1), 1e-9)
        chi2 = np.minimum(weights * (logs - size[:, None]) ** 2, _MAX_CHI2)
        alike = (weights * (logs * size[:, None] > size[:, None] ** 2 / 2)).sum(1) / np.maximum(total, 1e-9)
        with np.errstate(divide="ignore"):
            return size, total**-0.5, chi2.sum(1) / np.maximum((weights > 0).sum(1), 1), alike
