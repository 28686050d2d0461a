"""How far a keypoint's ray misses, learned while tracking.

Its variance is a product of four factors: the recording's, its camera's, its joint's and its score's.
Each follows the median of the residuals that the other views leave. Scores count only beside the
camera's own top scores, so their scale does not matter.
"""

from typing import NamedTuple

import numpy as np

from mocap.compiled.jit import inline, routine
from mocap.compiled.simd import WIDTH, load, padded, store, total, where
from mocap.compiled.vectors import as_vector, dot, load_symmetric, load_vector, times
from mocap.triangulate.newton import weight
from mocap.triangulate.online.state import AGREEING, COVARIANCE, Frame, Tracks
from mocap.triangulate.rays import VARIANCE, towards_ray

# Rows of Noise.factors, and the items of its first axis.
_VALUE, _VOTES, _VOTERS, _EXPERIENCE, _MEAN, _MEAN_VOTERS = range(6)
_OVERALL, _CAMERA, _JOINT, _SCORE, _SCRATCH = range(5)

BINS = 16  # Up to the usual top score. One more takes whatever is above.
_LEAST_SCORE = 0.04  # Of the top score. Some detectors report everything, however unlikely.
_MEMORY_FRAMES, _RISE = 500.0, 8.0
_START_M = 0.02
_OVERALL_RANGE = 0.004**2, 0.06**2  # Never sure enough to refuse good rays, nor lax enough to accept any.
_MEDIAN = 1.66  # Of squared miss over variance, under the loss's own distribution.
_MEDIAN_OF_TWO_VIEWS = 1.0  # They can disagree along one axis only.
_GAIN = 3.0
_CAMERAS_ALIKE = 0.25  # Without this pull, the two that agree best on a rough rig would silence the rest.
_PRIOR_VOTERS, _MEMORY_VOTERS, _MEAN_MEMORY_VOTERS = 30.0, 3000.0, 300_000.0


class Noise(NamedTuple):
    factors: np.ndarray  # (kind, row, item)
    top_scores: np.ndarray  # (camera, 2): the usual top score of a frame, and how many frames that rests on.

    @classmethod
    def start(cls, cameras: int, joints: int) -> "Noise":
        factors = np.zeros((_SCRATCH + 1, _MEAN_VOTERS + 1, padded(max(cameras, joints, BINS + 1))))
        factors[:, _VALUE] = 1.0
        factors[_OVERALL, _VALUE] = _START_M**2
        factors[_SCORE, _VALUE, : BINS + 1] = np.clip((np.arange(BINS + 1) + 0.5) / BINS, 0.25, 1) ** -2
        factors[:, _MEAN] = factors[:, _VALUE]
        return cls(factors, np.zeros((cameras, 2)))

    def settled(self) -> "Noise":
        """A copy whose factors are their means over the recent recording, for use in hindsight."""
        factors = self.factors.copy()
        factors[:, _VALUE] = factors[:, _MEAN]
        return Noise(factors, self.top_scores.copy())


@inline
def _follow_top(state: np.ndarray, top: float) -> None:
    """Rises readily, falls slowly and takes bounded steps, so neither an empty room nor a wild score upsets it."""
    if top > 0:
        state[0], state[1] = state[0] or top, min(state[1] + 1, _MEMORY_FRAMES)
        ratio = max(0.5, min(top / state[0], 20.0))
        state[0] *= ratio ** (min(_RISE / state[1], 1.0) if ratio > 1 else 1 / state[1])


@routine
def weigh(noise: Noise, frame: Frame, camera: int, keypoints: np.ndarray) -> None:
    """Copy a camera's keypoints (person, joint, 3) into its rows of the frame, as (u, v, unused, variance)."""
    top = 0.0
    for person in range(len(keypoints)):
        for joint in range(keypoints.shape[1]):
            score = keypoints[person, joint, 2]
            if top < score < np.inf:
                top = score
    _follow_top(noise.top_scores[camera], top)
    for person in range(len(keypoints)):
        row = frame.first[camera] + person
        weigh_person(noise, camera, keypoints[person], frame.rays, row, frame.bins[row])


@routine
def weigh_person(
    noise: Noise, camera: int, keypoints: np.ndarray, rays: np.ndarray, row: int, bins: np.ndarray
) -> None:
    """One detection (joint, 3) into `rays[row]`, and its scores' bins into `bins`."""
    factors, per_score = noise.factors, BINS / noise.top_scores[camera, 0]
    variance = factors[_OVERALL, _VALUE, 0] * factors[_CAMERA, _VALUE, camera]
    for joint in range(len(keypoints)):
        level = keypoints[joint, 2] * per_score
        seen = level > _LEAST_SCORE * BINS
        bins[joint] = index = int(min(level, BINS)) if seen else 0
        rays[row, 0, joint] = keypoints[joint, 0] if seen else np.nan
        rays[row, 1, joint] = keypoints[joint, 1]
        rays[row, VARIANCE, joint] = variance * factors[_SCORE, _VALUE, index] * factors[_JOINT, _VALUE, joint]
    for joint in range(len(keypoints), rays.shape[2]):
        rays[row, 0, joint] = rays[row, 1, joint] = np.nan


@routine
def vote(noise: Noise, frame: Frame, tracks: Tracks, track: int) -> None:
    """Let each ray of a measured track say whether its variance is too small or too large."""
    factors, fit = noise.factors, tracks.fit
    for lane in range(0, fit.shape[2], WIDTH):
        point, measured = load_vector(fit, track, 0, lane), load(fit, (track, VARIANCE, lane)) < np.inf
        covariance = load_symmetric(fit, track, COVARIANCE, lane)
        median = where(load(fit, (track, AGREEING, lane)) > 2.5, _MEDIAN, _MEDIAN_OF_TWO_VIEWS)
        for view in range(tracks.info[track].views):
            row = tracks.views[track, view]
            direction, variance = (load_vector(frame.rays, row, 0, lane), load(frame.rays, (row, VARIANCE, lane)))
            _, miss2, _ = towards_ray(point, as_vector(frame.origins[row]), direction)
            across = 0.5 * (
                covariance[0] + covariance[1] + covariance[2] - dot(direction, times(covariance, direction))
            )
            # The ray drew the point towards itself. Without it, the miss would be larger by 1 / free.
            free = 1.0 - weight(miss2, variance) * across
            voters = where(measured & (variance < np.inf) & (free > 0.0), free, 0.0)
            votes = where(miss2 > median * free * (free * variance + across), voters, 0.0 - voters)
            store(factors, (_SCRATCH, _VOTES, 0), votes)
            store(factors, (_SCRATCH, _VOTERS, 0), voters)
            store(factors, (_JOINT, _VOTES, lane), load(factors, (_JOINT, _VOTES, lane)) + votes)
            store(factors, (_JOINT, _VOTERS, lane), load(factors, (_JOINT, _VOTERS, lane)) + voters)
            _count(factors, _OVERALL, 0, total(votes), total(voters))
            _count(factors, _CAMERA, frame.camera[row], total(votes), total(voters))
            for i in range(WIDTH):
                _count(
                    factors,
                    _SCORE,
                    frame.bins[row, lane + i],
                    factors[_SCRATCH, _VOTES, i],
                    factors[_SCRATCH, _VOTERS, i],
                )


@inline
def _count(factors: np.ndarray, kind: int, item: int, votes: float, voters: float) -> None:
    factors[kind, _VOTES, item] += votes
    factors[kind, _VOTERS, item] += voters


@routine
def learn(noise: Noise) -> None:
    """Move each factor by this frame's votes, in steps that shrink with experience (Robbins and Monro)."""
    factors = noise.factors
    common = factors[_OVERALL, _VOTES, 0] / max(factors[_OVERALL, _VOTERS, 0], 1e-9)
    for kind in range(_SCRATCH):
        least, most = _OVERALL_RANGE if kind == _OVERALL else (0.1, 50.0)
        for item in range(factors.shape[2]):
            voters = factors[kind, _VOTERS, item]
            if voters > 0:
                votes = factors[kind, _VOTES, item] - (kind != _OVERALL) * common * voters
                if kind == _CAMERA:
                    votes -= _CAMERAS_ALIKE * np.log(factors[kind, _VALUE, item]) * voters
                experience = min(factors[kind, _EXPERIENCE, item], _MEMORY_VOTERS) + voters
                step = max(-1.0, min(_GAIN * votes / (experience + _PRIOR_VOTERS), 1.0))
                factors[kind, _VALUE, item] = max(least, min(factors[kind, _VALUE, item] * np.exp(step), most))
                factors[kind, _EXPERIENCE, item] = experience
                voted = min(factors[kind, _MEAN_VOTERS, item], _MEAN_MEMORY_VOTERS) + voters
                change = factors[kind, _VALUE, item] - factors[kind, _MEAN, item]
                factors[kind, _MEAN, item] += change * min(2 * voters / voted, 1.0)  # The first guesses soon fade.
                factors[kind, _MEAN_VOTERS, item] = voted
                factors[kind, _VOTES, item] = factors[kind, _VOTERS, item] = 0.0
