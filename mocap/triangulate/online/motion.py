"""The tracks' motion model: an alpha-beta filter with alpha = 1. An unseen joint moves with the body."""

import numpy as np

from mocap.compiled.jit import routine
from mocap.compiled.simd import batches, splat, total, where
from mocap.compiled.vectors import XYZ, as_vector, choose, copy_vector, zeros
from mocap.triangulate.online.fit import centre_of
from mocap.triangulate.online.state import INLIERS, VELOCITY, BodyModel, Tracks
from mocap.triangulate.rays import VARIANCE

_PROCESS_NOISE_M_S = 1.5  # How fast a joint may leave its predicted path.
_ONE_VIEW_M = 0.08  # A joint that one camera sees is known about this well.
_FORGOTTEN_M = 0.6  # A prediction that is less certain is none.
# Time constants of exponential averages.
_JOINT_MEMORY_S = 0.06
_BODY_MEMORY_S = 0.3
_VIEWS_MEMORY_S = 0.3
_SIZE_MEMORY_S = 1.0


@routine
def predict(tracks: Tracks, step_s: float) -> None:
    for track in range(tracks.counters[0].slots):
        info, motion = tracks.info[track], tracks.motion[track]
        info.views = 0
        info.measured = info.owns = False
        if info.alive:
            for batch in batches(motion.shape[1]):
                motion[XYZ, batch] += motion[VELOCITY, batch] * step_s
                grown = motion[VARIANCE, batch] + (_PROCESS_NOISE_M_S * step_s) ** 2
                motion[VARIANCE, batch] = where(motion[VARIANCE, batch] < _FORGOTTEN_M**2, grown, np.inf)


@routine
def correct(tracks: Tracks, track: int, body: BodyModel) -> None:
    """Take in this frame's fit: first the body's velocity, and then each joint."""
    info, motion, fit, now_s = tracks.info[track], tracks.motion[track], tracks.fit[track], tracks.counters[0].time_s
    step_s = now_s - info.seen_s
    moved, weights = zeros(), splat(0.0)
    for batch in batches(body.joints):
        seen = (fit[INLIERS, batch] > 0.5) & (motion[VARIANCE, batch] < np.inf)
        weight = where(seen & (fit[VARIANCE, batch] < np.inf), 1.0, where(seen, 0.05, 0.0))  # One ray says little.
        moved += (fit[XYZ, batch] - motion[XYZ, batch] + motion[VELOCITY, batch] * step_s) * weight
        weights += weight
    if total(weights) > 0:
        for axis in range(3):
            speed = total(moved[axis]) / (total(weights) * step_s)
            info.velocity[axis] += (speed - info.velocity[axis]) * step_s / (step_s + _BODY_MEMORY_S)
    for batch in batches(motion.shape[1]):
        solved, predicted, variance = fit[XYZ, batch], motion[XYZ, batch], motion[VARIANCE, batch]
        measured = fit[VARIANCE, batch] < np.inf
        seen = (fit[INLIERS, batch] > 0.5) & (variance < np.inf)
        velocity = motion[VELOCITY, batch] + (solved - predicted) * (1.0 / (step_s + _JOINT_MEMORY_S))
        motion[VELOCITY, batch] = choose(measured & (variance < np.inf), velocity, as_vector(info.velocity))
        motion[XYZ, batch] = choose(measured, solved, choose(seen, solved, predicted))
        motion[VARIANCE, batch] = where(measured, fit[VARIANCE, batch], where(seen, _ONE_VIEW_M**2, variance))
    copy_vector(info.centre, centre_of(motion, body)[0])
    info.mean_views += (info.views - info.mean_views) * step_s / (step_s + _VIEWS_MEMORY_S)
    info.seen_s = now_s
    if info.measured:
        info.measured_s = now_s
        if info.size_now:
            info.size += (info.size_now - info.size) * (step_s / (step_s + _SIZE_MEMORY_S) if info.size else 1.0)


@routine
def coast(tracks: Tracks, track: int) -> None:
    """Nobody saw the track: its limbs stop swinging, and it drifts as a whole."""
    for batch in batches(tracks.motion.shape[2]):
        tracks.motion[track, VELOCITY, batch] = as_vector(tracks.info[track].velocity)
