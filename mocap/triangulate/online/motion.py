"""Where each track's joints will be: constant velocity, which for an unseen joint is the body's."""

import numpy as np

from mocap.compiled.jit import routine
from mocap.compiled.simd import WIDTH, load, splat, store, total, where
from mocap.compiled.vectors import as_vector, choose, load_vector, minus, plus_scaled, store_vector
from mocap.triangulate.online.fit import centre_of
from mocap.triangulate.online.state import AGREEING, VELOCITY, Body, Tracks
from mocap.triangulate.rays import VARIANCE

_SURPRISE_M_S = 1.5  # How fast a joint may leave its predicted path.
_JOINT_MEMORY_S, _BODY_MEMORY_S, _SUPPORT_MEMORY_S, _SIZE_MEMORY_S = 0.06, 0.3, 0.3, 1.0
_ONE_VIEW_M = 0.08  # A joint that one camera sees is known about this well.
_FORGOTTEN_M = 0.6


@routine
def predict(tracks: Tracks, step_s: float) -> None:
    motion = tracks.motion
    for track in range(tracks.counters[0].slots):
        tracks.info[track].views, tracks.info[track].measured, tracks.info[track].owns = 0, False, False
        for lane in range(0, motion.shape[2] if tracks.info[track].alive else 0, WIDTH):
            position, velocity = (load_vector(motion, track, 0, lane), load_vector(motion, track, VELOCITY, lane))
            store_vector(motion, track, 0, lane, plus_scaled(position, velocity, step_s))
            variance = load(motion, (track, VARIANCE, lane))
            grown = variance + (_SURPRISE_M_S * step_s) ** 2
            store(motion, (track, VARIANCE, lane), where(variance < _FORGOTTEN_M**2, grown, np.inf))


@routine
def correct(tracks: Tracks, track: int, body: Body) -> None:
    """Take in this frame's fit. Joints that no ray touched move with the rest of the body."""
    info, motion, fit, now_s = tracks.info[track], tracks.motion, tracks.fit, tracks.counters[0].time_s
    step_s = now_s - info.seen_s
    count = zero = splat(0.0)
    sums = zero, zero, zero
    for lane in range(0, body.joints, WIDTH):
        known = (load(fit, (track, AGREEING, lane)) > 0.5) & (load(motion, (track, VARIANCE, lane)) < np.inf)
        share = where(known & (load(fit, (track, VARIANCE, lane)) < np.inf), 1.0, where(known, 0.05, 0.0))
        surprise = minus(load_vector(fit, track, 0, lane), load_vector(motion, track, 0, lane))
        moved = plus_scaled(surprise, load_vector(motion, track, VELOCITY, lane), step_s)
        sums, count = plus_scaled(sums, moved, share), count + share
    if total(count) > 0:
        for axis in range(3):
            speed = total(sums[axis]) / (total(count) * step_s)
            info.velocity[axis] += (speed - info.velocity[axis]) * step_s / (step_s + _BODY_MEMORY_S)
    drift = splat(info.velocity[0]), splat(info.velocity[1]), splat(info.velocity[2])
    for lane in range(0, motion.shape[2], WIDTH):
        predicted, variance = load_vector(motion, track, 0, lane), load(motion, (track, VARIANCE, lane))
        solved, solved_variance = load_vector(fit, track, 0, lane), load(fit, (track, VARIANCE, lane))
        measured, known = solved_variance < np.inf, variance < np.inf
        glimpsed = known & (load(fit, (track, AGREEING, lane)) > 0.5)
        velocity = plus_scaled(
            load_vector(motion, track, VELOCITY, lane), minus(solved, predicted), 1.0 / (step_s + _JOINT_MEMORY_S)
        )
        store_vector(motion, track, VELOCITY, lane, choose(measured & known, velocity, drift))
        store_vector(motion, track, 0, lane, choose(measured, solved, choose(glimpsed, solved, predicted)))
        store(
            motion, (track, VARIANCE, lane), where(measured, solved_variance, where(glimpsed, _ONE_VIEW_M**2, variance))
        )
    centre, _ = centre_of(motion, track, body)
    info.centre[0], info.centre[1], info.centre[2] = centre
    info.support += (info.views - info.support) * step_s / (step_s + _SUPPORT_MEMORY_S)
    info.seen_s = now_s
    if info.measured:
        info.measured_s = now_s
        if info.size_now:
            info.size += (info.size_now - info.size) * (step_s / (step_s + _SIZE_MEMORY_S) if info.size else 1.0)


@routine
def coast(tracks: Tracks, track: int) -> None:
    """Nobody saw the track: its limbs stop swinging, and it drifts as a whole."""
    for lane in range(0, tracks.motion.shape[2], WIDTH):
        store_vector(tracks.motion, track, VELOCITY, lane, as_vector(tracks.info[track].velocity))
