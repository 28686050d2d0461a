"""The detector's noise, learned while tracking: the variance of each ray's residual.

It is a product of four factors: the recording's, its camera's, its joint's and its score's. Each follows the median
leave-one-camera-out residual, by stochastic approximation (Robbins-Monro): every ray votes up or down.
Scores count only relative to the camera's own top scores, so their scale does not matter.
"""

from typing import NamedTuple

import numpy as np

from mocap.compiled.jit import inline, routine
from mocap.compiled.simd import WIDTH, batches, element, padded, total, where
from mocap.compiled.vectors import XYZ, as_vector, dot, matvec, trace
from mocap.triangulate.newton import weight
from mocap.triangulate.online.state import COVARIANCE, INLIERS, FrameRays, Tracks
from mocap.triangulate.rays import VARIANCE, ray_residual

_OVERALL, _CAMERA, _JOINT, _SCORE = range(4)  # The kinds of NoiseModel.factors. Its rows are:
_VALUE = 0
_VOTES = 1  # This frame's, up less down.
_VOTERS = 2
_PAST_VOTERS = 3
_MEAN = 4  # Of the value, over a longer time.
_MEAN_VOTERS = 5

_BINS = 16  # Of scores, up to the usual top score. One more takes whatever is above.
_MIN_SCORE = 0.04  # Of the top score. Some detectors report everything, however unlikely.
_TOP_MEMORY_FRAMES = 500.0
_TOP_RISE = 8.0  # The top score rises so many times faster than it falls.
_INITIAL_M = 0.02
_OVERALL_RANGE = 0.004**2, 0.06**2  # In m^2. Never sure enough to refuse good rays, nor lax enough to accept any.
_MEDIAN = 1.66  # Of squared residual over variance, under the loss's own distribution.
_MEDIAN_OF_TWO_VIEWS = 1.0  # They can disagree along one axis only.
_CAMERA_SHRINKAGE = 0.25  # Towards 1. Without it, the two that agree best on a rough rig would silence the rest.
_GAIN = 3.0  # A factor's logarithm steps by this times the votes, over the voters so far.
_PRIOR_VOTERS = 30.0
_MEMORY_VOTERS = 3000.0
_MEAN_MEMORY_VOTERS = 300_000.0


class NoiseModel(NamedTuple):
    factors: np.ndarray  # (kind, row, item)
    top_scores: np.ndarray  # (camera, 2): the usual top score of a frame, and how many frames that rests on.

    @classmethod
    def initial(cls, cameras: int, joints: int) -> "NoiseModel":
        factors = np.zeros((_SCORE + 1, _MEAN_VOTERS + 1, padded(max(cameras, joints, _BINS + 1))))
        factors[:, _VALUE] = 1.0
        factors[_OVERALL, _VALUE] = _INITIAL_M**2
        factors[_SCORE, _VALUE, : _BINS + 1] = np.clip((np.arange(_BINS + 1) + 0.5) / _BINS, 0.25, 1) ** -2
        factors[:, _MEAN] = factors[:, _VALUE]
        return cls(factors, np.zeros((cameras, 2)))

    def averaged(self) -> "NoiseModel":
        """A copy whose factors are their means over the recent recording, for the refined method."""
        factors = self.factors.copy()
        factors[:, _VALUE] = factors[:, _MEAN]
        return NoiseModel(factors, self.top_scores.copy())


@routine
def follow_top_score(noise: NoiseModel, camera: int, keypoints: np.ndarray) -> None:
    """Rises readily, falls slowly and takes bounded steps, so neither an empty room nor a wild score upsets it."""
    top = 0.0
    for person in range(len(keypoints)):
        for joint in range(keypoints.shape[1]):
            if top < keypoints[person, joint, 2] < np.inf:
                top = keypoints[person, joint, 2]
    if top > 0:
        usual = noise.top_scores[camera, 0] or top
        frames = noise.top_scores[camera, 1] = min(noise.top_scores[camera, 1] + 1, _TOP_MEMORY_FRAMES)
        ratio = max(0.5, min(top / usual, 20.0))
        noise.top_scores[camera, 0] = usual * ratio ** (min(_TOP_RISE / frames, 1.0) if ratio > 1 else 1 / frames)


@routine
def assign_variances(noise: NoiseModel, camera: int, keypoints: np.ndarray, rays: np.ndarray, bins: np.ndarray) -> None:
    """One detection (joint, 3) into the rows (u, v, unused, variance) that `cast_rays` takes, and its scores' bins."""
    factors, per_score = noise.factors, _BINS / noise.top_scores[camera, 0]
    variance = factors[_OVERALL, _VALUE, 0] * factors[_CAMERA, _VALUE, camera]
    for joint in range(len(keypoints)):
        level = keypoints[joint, 2] * per_score
        seen = level > _MIN_SCORE * _BINS
        bins[joint] = index = int(min(level, _BINS)) if seen else 0
        rays[0, joint] = keypoints[joint, 0] if seen else np.nan
        rays[1, joint] = keypoints[joint, 1]
        rays[VARIANCE, joint] = variance * factors[_SCORE, _VALUE, index] * factors[_JOINT, _VALUE, joint]
    for joint in range(len(keypoints), rays.shape[1]):
        rays[0, joint] = rays[1, joint] = np.nan


@routine
def vote(noise: NoiseModel, frame: FrameRays, tracks: Tracks, track: int) -> None:
    """Let each ray of a measured track say whether its variance is too small or too large."""
    factors, fit = noise.factors, tracks.fit[track]
    for batch in batches(fit.shape[1]):
        point, covariance, measured = fit[XYZ, batch], fit[COVARIANCE, batch], fit[VARIANCE, batch] < np.inf
        median = where(fit[INLIERS, batch] > 2.5, _MEDIAN, _MEDIAN_OF_TWO_VIEWS)
        for view in range(tracks.info[track].views):
            row = tracks.views[track, view]
            direction, variance = frame.rays[row, XYZ, batch], frame.rays[row, VARIANCE, batch]
            _, residual2 = ray_residual(point, as_vector(frame.origins[row]), direction)
            across = 0.5 * (trace(covariance) - dot(direction, matvec(covariance, direction)))  # The point's variance.
            # One less the ray's leverage. Its leave-one-out residual is its residual over this.
            free = 1.0 - weight(residual2, variance) * across
            voters = where(measured & (variance < np.inf) & (free > 0.0), free, 0.0)
            votes = where(residual2 > median * free * (free * variance + across), voters, -voters)
            factors[_JOINT, _VOTES, batch] += votes
            factors[_JOINT, _VOTERS, batch] += voters
            _count(factors, _OVERALL, 0, total(votes), total(voters))
            _count(factors, _CAMERA, frame.camera[row], total(votes), total(voters))
            for i in range(WIDTH):
                _count(factors, _SCORE, frame.bins[row, batch.start + i], element(votes, i), element(voters, i))


@inline
def _count(factors: np.ndarray, kind: int, item: int, votes: float, voters: float) -> None:
    factors[kind, _VOTES, item] += votes
    factors[kind, _VOTERS, item] += voters


@routine
def learn_noise(noise: NoiseModel) -> None:
    """Move each factor by this frame's votes. What all rays vote alike goes to the recording's factor alone."""
    common = noise.factors[_OVERALL, _VOTES, 0] / max(noise.factors[_OVERALL, _VOTERS, 0], 1e-9)
    for kind in range(len(noise.factors)):
        lowest, highest = _OVERALL_RANGE if kind == _OVERALL else (0.1, 50.0)
        for item in range(noise.factors.shape[2]):
            factor = noise.factors[kind, :, item]
            voters = factor[_VOTERS]
            if voters > 0:
                votes = factor[_VOTES] if kind == _OVERALL else factor[_VOTES] - common * voters
                if kind == _CAMERA:
                    votes -= _CAMERA_SHRINKAGE * np.log(factor[_VALUE]) * voters
                factor[_PAST_VOTERS] = min(factor[_PAST_VOTERS], _MEMORY_VOTERS) + voters
                step = max(-1.0, min(_GAIN * votes / (factor[_PAST_VOTERS] + _PRIOR_VOTERS), 1.0))
                factor[_VALUE] = max(lowest, min(factor[_VALUE] * np.exp(step), highest))
                factor[_MEAN_VOTERS] = min(factor[_MEAN_VOTERS], _MEAN_MEMORY_VOTERS) + voters
                share = min(2 * voters / factor[_MEAN_VOTERS], 1.0)  # Doubled, so that the first guesses soon fade.
                factor[_MEAN] += (factor[_VALUE] - factor[_MEAN]) * share
                factor[_VOTES] = factor[_VOTERS] = 0.0
