"""How far each solved joint may be off, and which joints are known well enough to report."""

import numpy as np

from mocap.compiled.jit import inline, routine
from mocap.compiled.simd import WIDTH, Lanes, any_of, least, load, most, splat, sqrt, store, where
from mocap.compiled.vectors import dot, inverse, load_symmetric, minus, scaled, vector_at
from mocap.triangulate.refine.state import (
    BEND_WEIGHT,
    DIAGONAL,
    GAP_S,
    MARGIN,
    SPEED2,
    SPEED_WEIGHT,
    UNSEEN,
    VIEWS,
    Bones,
    NoiseShares,
    Span,
    Work,
)
from mocap.triangulate.refine.terms import add_rays, stiffen

_VAGUEST_M = 0.3
_SMOOTHED_AWAY = 0.35  # Smoothing jitter costs true motion: about this share of what it removes.
_DRIFT_S = 3.0  # Averaging for this long halves the drift's variance.
_STRAY_M_S, _STRAY_SHARE = 0.02, 0.3
_ONE_RAY_M, _ONE_RAY_SHARE = 0.03, 0.4
_SIGMA, _SINCE = range(2)  # Rows of Work.temporary.


@routine
def assess(centres: np.ndarray, bones: Bones, span: Span, work: Work, noise: NoiseShares) -> None:
    """Fill the span's `sigma_m`, still in the fit's lengths, and `views`."""
    known, times_s, end = work.temporary, span.times_s, len(span.times_s) - MARGIN
    for frame in range(MARGIN, end):
        add_rays(centres, span, work, frame, noise.excess, 0.0)
        _within_frame(bones, span, work, frame, noise)
    # A joint is known as well as it was a moment ago, or will be, less what it can stray meanwhile.
    for lane in range(0, known.shape[2], WIDTH):
        since_s = until_s = sigma = load(known, (MARGIN, _SIGMA, lane)) + np.inf
        rate = splat(0.0)  # A bridged path is slower than the motion was, so the speed at a gap's edge holds in it.
        for frame in range(MARGIN, end):
            step_s, own = times_s[frame] - times_s[frame - 1], load(known, (frame, _SIGMA, lane))
            since_s = where(own < _VAGUEST_M, 0.0, since_s + step_s)
            rate = where(own < _VAGUEST_M, _straying(work, frame, lane), most(_straying(work, frame, lane), rate))
            sigma = least(own, sigma + rate * step_s)
            store(known, (frame, _SINCE, lane), since_s)
            store(known, (frame, _SIGMA, lane), sigma)
        for frame in range(end - 1, MARGIN - 1, -1):
            step_s, since_s = times_s[frame + 1] - times_s[frame], load(known, (frame, _SINCE, lane))
            until_s = where(since_s > 0.0, until_s + step_s, 0.0)
            rate = where(since_s > 0.0, most(_straying(work, frame, lane), rate), _straying(work, frame, lane))
            sigma = least(load(known, (frame, _SIGMA, lane)), sigma + rate * step_s)
            glimpsed = where(load(work.motion, (frame, VIEWS, lane)) > 0.0, least(since_s, until_s), np.inf)
            reported = (least(since_s + until_s - step_s, 2.0 * glimpsed) < GAP_S * 1.001) & (sigma < _VAGUEST_M)
            if span.stills:
                sigma = load(known, (frame, _SIGMA, lane))
                reported = (load(work.motion, (frame, VIEWS, lane)) > 1.5) & (sigma < _VAGUEST_M)
                reported = reported & (load(work.motion, (frame, UNSEEN, lane)) < 0.5)
            store(known, (frame, _SIGMA, lane), where(reported, sigma, np.nan))
    for frame in range(MARGIN, end):
        for joint in range(span.sigma_m.shape[1]):
            error, views = known[frame, _SIGMA, joint], work.motion[frame, VIEWS, joint]
            if span.ambiguity[frame, joint]:  # It is as likely there as here, and no two cameras surely agree.
                error, views = np.sqrt(error**2 + span.ambiguity[frame, joint] ** 2 / 2), min(views, 1.0)
            span.sigma_m[frame, joint] = error if error < _VAGUEST_M else np.nan
            span.views[frame, joint] = views if error < _VAGUEST_M else 0.0


@inline
def _straying(work: Work, frame: int, lane: int) -> Lanes:
    """How fast, in m/s, the error of a joint grows while nothing measures it."""
    return _STRAY_M_S + _STRAY_SHARE * sqrt(load(work.motion, (frame, SPEED2, lane)))


@inline
def _variance(work: Work, frame: int, lane: int) -> Lanes:
    covariance = inverse(load_symmetric(work.system, frame, DIAGONAL, lane), 1e-3)
    return covariance[0] + covariance[1] + covariance[2]


@routine
def _within_frame(bones: Bones, span: Span, work: Work, frame: int, noise: NoiseShares) -> None:
    """What rays and bones say of each joint, and what smoothing has gained on that."""
    known, motion, glimpsed = work.temporary, work.motion, False
    step_s = span.times_s[frame + 1] - span.times_s[frame]
    for lane in range(0, known.shape[2], WIDTH):
        store(work.variances, (lane,), _variance(work, frame, lane))
    for bone in range(len(bones.lengths)):
        a, b = bones.joints[bone, 0], bones.joints[bone, 1]
        apart = minus(vector_at(work.points, frame, a), vector_at(work.points, frame, b))
        length = np.sqrt(dot(apart, apart)) + 1e-9
        along, variances = scaled(apart, 1.0 / length), bones.variances[bone] + (length - bones.lengths[bone]) ** 2
        stiffen(work.system, frame, a, along, 1.0 / (variances + work.variances[b] / 3))
        stiffen(work.system, frame, b, along, 1.0 / (variances + work.variances[a] / 3))
    for lane in range(0, known.shape[2], WIDTH):
        variance, views = _variance(work, frame, lane), load(motion, (frame, VIEWS, lane))
        # The smoother averages over this time, which does little to the part of the noise that drifts.
        by_speed = sqrt(load(motion, (frame, SPEED_WEIGHT, lane)) * variance * (1 / 3))
        by_bend = sqrt(sqrt(load(motion, (frame, BEND_WEIGHT, lane)) * variance * (1 / 3)))
        averaged_s = 2.0 * (by_speed + by_bend)
        jitter = (1.0 - _SMOOTHED_AWAY) * noise.jitter
        drift = (1.0 - noise.bias - jitter) * _DRIFT_S / (_DRIFT_S + averaged_s)
        left = noise.bias + drift + jitter * step_s / (step_s + averaged_s)
        store(known, (frame, _SIGMA, lane), where(views > 1.5, sqrt(variance * left), np.inf))
        glimpsed |= any_of((views > 0.5) & (views < 1.5)) and not span.stills
    # One ray meets the sphere round a known neighbour twice, so such a joint is known to a part of its bone's length.
    for _ in range(3 * glimpsed):
        changed = False
        for bone in range(len(bones.lengths)):
            for side in range(2):
                joint, other = bones.joints[bone, side], bones.joints[bone, 1 - side]
                if motion[frame, VIEWS, joint] == 1:
                    sigma = np.sqrt(
                        known[frame, _SIGMA, other] ** 2
                        + (_ONE_RAY_SHARE * bones.lengths[bone]) ** 2
                        + bones.variances[bone]
                        + _ONE_RAY_M**2
                    )
                    if sigma < known[frame, _SIGMA, joint]:
                        known[frame, _SIGMA, joint], changed = sigma, True
        if not changed:
            break
