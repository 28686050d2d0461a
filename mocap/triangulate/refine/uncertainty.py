"""Each solved joint's RMS error, and which joints are known well enough to report.

It is the covariance from the frame's rays and bones, less what smoothing gains. Through a gap it grows with time.
That is a heuristic, not the posterior's marginal, which would take the detector's drifting noise for independent.
"""

import numpy as np

from mocap.compiled.jit import inline, routine
from mocap.compiled.simd import Batch, Simd, any_of, batches, maximum, minimum, splat, sqrt, where
from mocap.compiled.vectors import XYZ, inverse, norm2, trace
from mocap.triangulate.refine.rows import ALPHA, BETA, DIAGONAL, INLIERS, LOST, SPEED2
from mocap.triangulate.refine.state import GAP_S, MARGIN, BonePriors, NoiseShares, PersonSpan, Workspace
from mocap.triangulate.refine.terms import add_outer, add_rays

_MAX_SIGMA_M = 0.3  # Of a joint that is reported.
_SMOOTHED_AWAY = 0.35  # Smoothing jitter costs true motion: about this share of what it removes.
_DRIFT_S = 3.0  # Averaging for this long halves the drift's variance.
_GROWTH_M_S = 0.02  # The error of a joint that nothing measures grows this fast,
_GROWTH_SHARE = 0.3  # plus this share of its speed.
_ONE_RAY_M = 0.03  # One ray meets the sphere round a known neighbour twice, so it places a joint to this,
_ONE_RAY_SHARE = 0.4  # and this share of the bone.
_ONE_RAY_PASSES = 3

# Rows of Workspace.scratch.
_SIGMA = 0
_SINCE_S = 1  # Since the joint was known within _MAX_SIGMA_M.
_RAYS_ERROR2 = 2  # From the rays alone.


@routine
def estimate_errors(bones: BonePriors, span: PersonSpan, work: Workspace, noise: NoiseShares) -> None:
    """Fill the span's `sigma_m` and `views`."""
    for frame in range(MARGIN, span.end):
        add_rays(span, work, frame, noise.rescale, 0.0)
        if _within_frame(bones, span, work, frame, noise) and not span.stills:
            _from_neighbours(bones, work, frame)
    for batch in batches(work.width):
        _across_frames(span, work, batch)
    for frame in range(MARGIN, span.end):
        for joint in range(span.sigma_m.shape[1]):
            error, views = work.scratch[frame, _SIGMA, joint], work.joints[frame, INLIERS, joint]
            if span.ambiguity[frame, joint]:  # It is as likely there as here, and no two cameras surely agree.
                error, views = np.sqrt(error**2 + span.ambiguity[frame, joint] ** 2 / 2), min(views, 1.0)
            span.sigma_m[frame, joint] = error * span.scale if error < _MAX_SIGMA_M else np.nan
            span.views[frame, joint] = views if error < _MAX_SIGMA_M else 0.0


@inline
def _error2(work: Workspace, frame: int, batch: Batch) -> Simd:
    return trace(inverse(work.system[frame, DIAGONAL, batch], 1e-3))


@routine
def _within_frame(bones: BonePriors, span: PersonSpan, work: Workspace, frame: int, noise: NoiseShares) -> bool:
    """The _SIGMA of joints that have two rays or more. Returns whether any joint has just one."""
    scratch, joints = work.scratch[frame], work.joints[frame]
    for batch in batches(work.width):
        scratch[_RAYS_ERROR2, batch] = _error2(work, frame, batch)
    for bone in range(len(bones.lengths)):
        a, b = bones.joints[bone, 0], bones.joints[bone, 1]
        apart = work.points[frame, XYZ, a] - work.points[frame, XYZ, b]
        length = np.sqrt(norm2(apart)) + 1e-9
        along, variance = apart * (1.0 / length), bones.variances[bone] + (length - bones.lengths[bone]) ** 2
        add_outer(work.system, frame, a, along, 1.0 / (variance + scratch[_RAYS_ERROR2, b] / 3))
        add_outer(work.system, frame, b, along, 1.0 / (variance + scratch[_RAYS_ERROR2, a] / 3))
    step_s, single = span.times_s[frame + 1] - span.times_s[frame], False
    for batch in batches(work.width):
        error2, views = _error2(work, frame, batch), joints[INLIERS, batch]
        # The smoother averages over this time, which does little to the part of the noise that drifts.
        by_speed_s = sqrt(joints[BETA, batch] * error2 * (1 / 3))
        averaged_s = 2.0 * (by_speed_s + sqrt(sqrt(joints[ALPHA, batch] * error2 * (1 / 3))))
        jitter = (1.0 - _SMOOTHED_AWAY) * noise.jitter
        drift = (1.0 - noise.bias - jitter) * _DRIFT_S / (_DRIFT_S + averaged_s)
        remaining = noise.bias + drift + jitter * step_s / (step_s + averaged_s)
        scratch[_SIGMA, batch] = where(views > 1.5, sqrt(error2 * remaining), np.inf)
        single |= any_of((views > 0.5) & (views < 1.5))
    return single


@inline
def _from_neighbours(bones: BonePriors, work: Workspace, frame: int) -> None:
    """The _SIGMA of joints that have one ray, along the bones from those that are known."""
    sigmas = work.scratch[frame, _SIGMA]
    for _ in range(_ONE_RAY_PASSES):
        changed = False
        for bone in range(len(bones.lengths)):
            for side in range(2):
                joint, other = bones.joints[bone, side], bones.joints[bone, 1 - side]
                if work.joints[frame, INLIERS, joint] == 1:
                    error2 = sigmas[other] ** 2 + (_ONE_RAY_SHARE * bones.lengths[bone]) ** 2
                    sigma = np.sqrt(error2 + bones.variances[bone] + _ONE_RAY_M**2)
                    if sigma < sigmas[joint]:
                        sigmas[joint], changed = sigma, True
        if not changed:
            break


@inline
def _across_frames(span: PersonSpan, work: Workspace, batch: Batch) -> None:
    """A joint is known as well as it was a moment ago, or will be, less what it can move. NaN if it is not reported."""
    scratch, joints, times_s = work.scratch, work.joints, span.times_s
    since_s = until_s = sigma = splat(np.inf)
    growth = splat(0.0)  # A bridged path is slower than the motion was, so the speed at a gap's edge holds in it.
    for frame in range(MARGIN, span.end):
        step_s, own = times_s[frame] - times_s[frame - 1], scratch[frame, _SIGMA, batch]
        since_s = scratch[frame, _SINCE_S, batch] = where(own < _MAX_SIGMA_M, 0.0, since_s + step_s)
        own_growth = _GROWTH_M_S + _GROWTH_SHARE * sqrt(joints[frame, SPEED2, batch])
        growth = where(own < _MAX_SIGMA_M, own_growth, maximum(own_growth, growth))
        sigma = scratch[frame, _SIGMA, batch] = minimum(own, sigma + growth * step_s)
    for frame in range(span.end - 1, MARGIN - 1, -1):
        step_s, since_s = times_s[frame + 1] - times_s[frame], scratch[frame, _SINCE_S, batch]
        if span.stills:
            sigma = scratch[frame, _SIGMA, batch]
            reported = (joints[frame, INLIERS, batch] > 1.5) & (joints[frame, LOST, batch] < 0.5)
        else:
            until_s = where(since_s > 0.0, until_s + step_s, 0.0)
            own_growth = _GROWTH_M_S + _GROWTH_SHARE * sqrt(joints[frame, SPEED2, batch])
            growth = where(since_s > 0.0, maximum(own_growth, growth), own_growth)
            sigma = minimum(scratch[frame, _SIGMA, batch], sigma + growth * step_s)
            one_ray_s = where(joints[frame, INLIERS, batch] > 0.0, minimum(since_s, until_s), np.inf)
            reported = minimum(since_s + until_s - step_s, 2.0 * one_ray_s) < GAP_S * 1.001
        scratch[frame, _SIGMA, batch] = where(reported & (sigma < _MAX_SIGMA_M), sigma, np.nan)
