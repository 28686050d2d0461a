"""A track's joints in this frame, and the checks in 3D that its detections must pass."""

import numpy as np

from mocap.compiled.jit import inline, routine
from mocap.compiled.simd import WIDTH, Mask, load, splat, store, total, where
from mocap.compiled.vectors import (
    Vector,
    dot,
    load_vector,
    minus,
    plus_scaled,
    store_symmetric,
    store_vector,
    vector_at,
)
from mocap.triangulate.newton import solve
from mocap.triangulate.online.associate import mirrored_affinity, point_affinity
from mocap.triangulate.online.state import AGREEING, COVARIANCE, NOBODY, STRAIN, Body, Frame, Tracks
from mocap.triangulate.rays import VARIANCE

_VERIFY_M, _LEAST_VERIFIED, _BEYOND_DOUBT = 0.1, 0.45, 0.7
_PRIOR_SLACK_M = 0.08  # Widens the prediction, so that it settles doubts without dragging at fast limbs.
_VAGUEST_M = 0.3  # Rays that are near parallel measure nothing.


@routine
def centre_of(points: np.ndarray, track: int, body: Body) -> tuple[Vector, float]:
    """The mean of the body's joints that have finite variance, and how many they are."""
    count = zero = splat(0.0)
    sums = zero, zero, zero
    for lane in range(0, body.joints, WIDTH):
        known = where(load(points, (track, VARIANCE, lane)) < np.inf, 1.0, 0.0)
        sums, count = plus_scaled(sums, load_vector(points, track, 0, lane), known), count + known
    joints = total(count)
    return (total(sums[0]) / joints, total(sums[1]) / joints, total(sums[2]) / joints), joints


@routine
def fit_track(frame: Frame, tracks: Tracks, track: int, body: Body) -> None:
    """Solve the joints, dropping the worst view for as long as one does not fit them, or fits them mirrored.

    A named track that two views measure owns its detections.
    """
    info, views, fit = tracks.info[track], tracks.views[track], tracks.fit
    release(frame, tracks, track)
    while info.views:
        _solve_joints(frame, tracks, track)
        worst, lowest = -1, _BEYOND_DOUBT
        for view in range(info.views if info.views > 1 else 0):
            affinity = point_affinity(fit, track, frame, views[view], _VERIFY_M, body)
            if affinity == 0:  # Too few joints were measured. Of such views, doubt the least expected.
                affinity = point_affinity(tracks.motion, track, frame, views[view], _VERIFY_M, body) - 1.0
            if affinity < lowest:
                worst, lowest = view, affinity
        if worst < 0:
            break
        mirrored = info.views > 2 and mirrored_affinity(fit, track, frame, views[worst], _VERIFY_M, body) > lowest
        if lowest >= _LEAST_VERIFIED and not mirrored:
            break
        info.views -= 1
        for view in range(worst, info.views):
            views[view] = views[view + 1]
    info.measured = info.views > 1
    if info.measured:
        _drop_stretched(fit, track, body)
        info.size_now = _size(fit, track, body)
        centre, info.joints_now = centre_of(fit, track, body)
        info.centre_now[0], info.centre_now[1], info.centre_now[2] = centre
        if info.person >= 0:
            claim(frame, tracks, track)


@routine
def claim(frame: Frame, tracks: Tracks, track: int) -> None:
    tracks.info[track].owns = True
    for view in range(tracks.info[track].views):
        frame.owner[tracks.views[track, view]] = track


@routine
def release(frame: Frame, tracks: Tracks, track: int) -> None:
    tracks.info[track].owns = False
    for view in range(tracks.info[track].views):
        if frame.owner[tracks.views[track, view]] == track:
            frame.owner[tracks.views[track, view]] = NOBODY


@inline
def _solve_joints(frame: Frame, tracks: Tracks, track: int) -> None:
    fit, views = tracks.fit, tracks.views[track, : tracks.info[track].views]
    for lane in range(0, fit.shape[2], WIDTH):
        expected = load_vector(tracks.motion, track, 0, lane)
        slack = load(tracks.motion, (track, VARIANCE, lane)) + _PRIOR_SLACK_M**2
        point, covariance, agreeing = solve(frame.rays, frame.origins, views, lane, expected, slack, False)
        error2 = covariance[0] + covariance[1] + covariance[2]
        measured = (agreeing > 1.5) & (error2 < _VAGUEST_M**2) & (error2 > 0.0)
        store_vector(fit, track, 0, lane, point)
        store(fit, (track, VARIANCE, lane), where(measured, error2 * (1 / 3), np.inf))
        store(fit, (track, AGREEING, lane), agreeing)
        store_symmetric(fit, track, COVARIANCE, lane, covariance)


@inline
def _too_far(fit: np.ndarray, track: int, joint: int, lane: int, body: Body) -> Mask:
    away = minus(load_vector(fit, track, 0, lane), vector_at(fit, track, joint))
    return (dot(away, away) > load(body.reach2, (joint, lane))) & (load(fit, (track, VARIANCE, lane)) < np.inf)


@routine
def _drop_stretched(fit: np.ndarray, track: int, body: Body) -> None:
    """Of two joints that no body could join, drop the one with more such conflicts, or else the vaguer.

    Two views that put different limbs on one epipolar line agree perfectly, at a wrong depth.
    """
    conflicts = 0.0
    for lane in range(0, fit.shape[2], WIDTH):
        strain = splat(0.0)
        for joint in range(body.joints):
            if fit[track, VARIANCE, joint] < np.inf:
                strain += where(_too_far(fit, track, joint, lane, body), 1.0, 0.0)
        conflicts += total(strain)
        store(fit, (track, STRAIN, lane), strain + load(fit, (track, VARIANCE, lane)))  # Variances are below 1.
    for lane in range(0, fit.shape[2] if conflicts else 0, WIDTH):
        agreeing = load(fit, (track, AGREEING, lane))
        for joint in range(body.joints):
            weaker = load(fit, (track, STRAIN, lane)) > fit[track, STRAIN, joint]
            agreeing = where(_too_far(fit, track, joint, lane, body) & weaker, 0.0, agreeing)
        store(fit, (track, AGREEING, lane), agreeing)
        store(fit, (track, VARIANCE, lane), where(agreeing > 1.5, load(fit, (track, VARIANCE, lane)), np.inf))


@inline
def _size(fit: np.ndarray, track: int, body: Body) -> float:
    """The measured bones' length over the reference body's, or 0 if they are too few."""
    found = expected = 0.0
    for bone in range(len(body.rulers)):
        a, b = body.rulers[bone, 0], body.rulers[bone, 1]
        if fit[track, VARIANCE, a] + fit[track, VARIANCE, b] < np.inf:
            step = minus(vector_at(fit, track, a), vector_at(fit, track, b))
            found, expected = found + np.sqrt(dot(step, step)), expected + body.ruler_lengths[bone]
    return found / expected if expected > 0.7 else 0.0
