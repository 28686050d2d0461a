"""Triangulates a track's joints in this frame, and rejects the views and joints that do not fit in 3D."""

import numpy as np

from mocap.compiled.jit import inline, routine
from mocap.compiled.simd import Batch, Mask, batches, splat, total, where
from mocap.compiled.vectors import XYZ, Vector, copy_vector, norm2, trace, zeros
from mocap.triangulate.newton import Views, solve
from mocap.triangulate.online.associate import mirrored_affinity, point_affinity
from mocap.triangulate.online.state import COVARIANCE, DROP_RANK, INLIERS, NOBODY, BodyModel, FrameRays, Tracks
from mocap.triangulate.rays import VARIANCE

_VERIFY_GATE_M = 0.1
_MIN_AFFINITY = 0.45  # Of a view that is kept.
_GOOD_AFFINITY = 0.7  # Below this, a view is dropped if it fits better mirrored.
_PRIOR_SLACK_M = 0.08  # Widens the prediction, so that it settles ambiguities without dragging at fast limbs.
_MAX_SIGMA_M = 0.3  # Rays that are near parallel measure nothing.
_MIN_SIZED_M = 0.7  # Of the reference body's bones must be measured, to tell a size.


@routine
def centre_of(joints: np.ndarray, body: BodyModel) -> tuple[Vector, float]:
    """The mean of one track's body joints that have finite variance, and how many they are."""
    sums, counts = zeros(), splat(0.0)
    for batch in batches(body.joints):
        known = where(joints[VARIANCE, batch] < np.inf, 1.0, 0.0)
        sums += joints[XYZ, batch] * known
        counts += known
    count = total(counts)
    return Vector(total(sums.x) / count, total(sums.y) / count, total(sums.z) / count), count


@routine
def fit_track(frame: FrameRays, tracks: Tracks, track: int, body: BodyModel) -> None:
    """Solve the joints, dropping the worst view for as long as one does not fit them, or fits them mirrored.

    A confirmed track that two views measure owns its detections.
    """
    info, views, fit, predicted = tracks.info[track], tracks.views[track], tracks.fit[track], tracks.motion[track]
    release(frame, tracks, track)
    while info.views:
        _solve_joints(frame, views[: info.views], predicted, fit)
        if info.views == 1:
            break
        worst, lowest = -1, _GOOD_AFFINITY
        for view in range(info.views):
            affinity = point_affinity(fit, frame, views[view], _VERIFY_GATE_M, body)
            if affinity == 0:  # Too few joints were measured. Of such views, the least expected is the worst.
                affinity = point_affinity(predicted, frame, views[view], _VERIFY_GATE_M, body) - 1.0
            if affinity < lowest:
                worst, lowest = view, affinity
        if worst < 0:
            break
        mirrored = info.views > 2 and mirrored_affinity(fit, frame, views[worst], _VERIFY_GATE_M, body) > lowest
        if lowest >= _MIN_AFFINITY and not mirrored:
            break
        info.views -= 1
        for view in range(worst, info.views):
            views[view] = views[view + 1]
    info.measured = info.views > 1
    if info.measured:
        _drop_stretched(fit, body)
        info.size_now = _size(fit, body)
        centre, info.joints_now = centre_of(fit, body)
        copy_vector(info.centre_now, centre)
        if info.person >= 0:
            claim(frame, tracks, track)


@routine
def claim(frame: FrameRays, tracks: Tracks, track: int) -> None:
    tracks.info[track].owns = True
    for row in tracks.views[track, : tracks.info[track].views]:
        frame.owner[row] = track


@routine
def release(frame: FrameRays, tracks: Tracks, track: int) -> None:
    tracks.info[track].owns = False
    for row in tracks.views[track, : tracks.info[track].views]:
        if frame.owner[row] == track:
            frame.owner[row] = NOBODY


@inline
def _solve_joints(frame: FrameRays, rows: np.ndarray, predicted: np.ndarray, fit: np.ndarray) -> None:
    for batch in batches(fit.shape[1]):
        views = Views(frame.rays, frame.origins, rows, batch, False)
        point, covariance, inliers = solve(views, predicted[XYZ, batch], predicted[VARIANCE, batch] + _PRIOR_SLACK_M**2)
        error2 = trace(covariance)
        measured = (inliers > 1.5) & (error2 < _MAX_SIGMA_M**2) & (error2 > 0.0)
        fit[XYZ, batch] = point
        fit[VARIANCE, batch] = where(measured, error2 * (1 / 3), np.inf)
        fit[INLIERS, batch] = inliers
        fit[COVARIANCE, batch] = covariance


@inline
def _too_far(fit: np.ndarray, joint: int, batch: Batch, body: BodyModel) -> Mask:
    return (norm2(fit[XYZ, batch] - fit[XYZ, joint]) > body.reach2[joint, batch]) & (fit[VARIANCE, batch] < np.inf)


@routine
def _drop_stretched(fit: np.ndarray, body: BodyModel) -> None:
    """Of two joints that no body could join, drop the one with more such conflicts, or else the less certain.

    Two views that put different limbs on one epipolar line agree perfectly, at a wrong depth.
    """
    all_conflicts = 0.0
    for batch in batches(fit.shape[1]):
        conflicts = splat(0.0)
        for joint in range(body.joints):
            if fit[VARIANCE, joint] < np.inf:
                conflicts += where(_too_far(fit, joint, batch, body), 1.0, 0.0)
        all_conflicts += total(conflicts)
        fit[DROP_RANK, batch] = conflicts + fit[VARIANCE, batch]  # Variances are below 1, so they only break ties.
    if not all_conflicts:
        return
    for batch in batches(fit.shape[1]):
        for joint in range(body.joints):
            dropped = _too_far(fit, joint, batch, body) & (fit[DROP_RANK, batch] > fit[DROP_RANK, joint])
            fit[INLIERS, batch] = where(dropped, 0.0, fit[INLIERS, batch])
        fit[VARIANCE, batch] = where(fit[INLIERS, batch] > 1.5, fit[VARIANCE, batch], np.inf)


@inline
def _size(fit: np.ndarray, body: BodyModel) -> float:
    """The measured bones' length over the reference body's, or 0 if they are too few."""
    found = expected = 0.0
    for bone in range(len(body.long_bones)):
        a, b = body.long_bones[bone, 0], body.long_bones[bone, 1]
        if fit[VARIANCE, a] + fit[VARIANCE, b] < np.inf:
            found += np.sqrt(norm2(fit[XYZ, a] - fit[XYZ, b]))
            expected += body.long_bone_lengths[bone]
    return found / expected if expected > _MIN_SIZED_M else 0.0
