"""What a fit starts from: rays, a guess for every joint in every frame, and the noise's correlation in time."""

import numpy as np

from mocap.compiled.jit import inline, routine
from mocap.compiled.simd import Batch, Simd, batches, maximum, minimum, splat, sqrt, total, where
from mocap.compiled.vectors import XYZ, ZERO, Rows, Vector, VectorRows, as_vector, choose, dot, norm2, splat_vector
from mocap.model.lens import cast_rays
from mocap.triangulate.newton import penalty, weight
from mocap.triangulate.online.noise import NoiseModel, assign_variances
from mocap.triangulate.rays import VARIANCE
from mocap.triangulate.refine.rows import AGE_S, ERROR2, GUESS_VARIANCE, LOST, UNDETECTED
from mocap.triangulate.refine.state import GAP_S, MARGIN, NoiseShares, PersonSpan, Workspace
from mocap.triangulate.refine.terms import residual_of

_JITTER_S = 0.1  # Noise that is uncorrelated after this long is jitter,
_DRIFT_S = 1.5  # and after this long, drift.
_SAMPLED_FRAMES = 100
_SPIKE_STRIDE_S = 0.067  # Spikes of up to twice this are removed. A punch lasts longer.
_SPIKE_CONFIRMED = 20.0  # A ratio of penalties. A single ray reaches 17 at most.

# Rows of Workspace.scratch.
_BODY_PATH: Rows = VectorRows(0)
_OFFSET: Rows = VectorRows(3)  # A joint's from that path, when it was last measured.
_UNFILTERED: Rows = VectorRows(6)


@routine
def cast_span(lenses: np.ndarray, noise: NoiseModel, keypoints: np.ndarray, span: PersonSpan, work: Workspace) -> None:
    """Fills `rays` and UNDETECTED."""
    for frame in range(MARGIN, span.end):
        rays, joints = work.rays[frame], work.joints[frame]
        for batch in batches(work.width):
            joints[UNDETECTED, batch] = 1.0
        for camera in range(len(rays)):
            if span.detections[frame, camera] >= 0:
                assign_variances(noise, camera, keypoints[span.detections[frame, camera]], rays[camera], work.bins)
                cast_rays(lenses[span.rig[frame], camera], rays, camera)
                for batch in batches(work.width):
                    detected = rays[camera, VARIANCE, batch] < np.inf
                    joints[UNDETECTED, batch] = where(detected, 0.0, joints[UNDETECTED, batch])


@routine
def initialise(span: PersonSpan, work: Workspace) -> None:
    """Measured joints start where they were measured. In between, their offset from the body's path is interpolated."""
    joints, scratch = work.joints, work.scratch
    any_offset = _load_measured(span, work)  # For joints that are never measured.
    for batch in batches(work.width):
        after, until_s = splat_vector(any_offset), splat(np.inf)
        for frame in range(span.end - 1, MARGIN - 1, -1):
            before, since_s = scratch[frame, _OFFSET, batch], joints[frame, AGE_S, batch]
            until_s = where(since_s > 0.0, until_s + (span.times_s[frame + 1] - span.times_s[frame]), 0.0)
            after = choose(since_s > 0.0, after, before)
            share = where(since_s < np.inf, since_s / (since_s + until_s + 1e-300), 1.0)
            work.points[frame, XYZ, batch] = before + (after - before) * share + scratch[frame, _BODY_PATH, batch]
            age_s = joints[frame, AGE_S, batch] = minimum(since_s, until_s)
            joints[frame, GUESS_VARIANCE, batch] = minimum(age_s * age_s, 1.0)  # Off by a metre a second.
            if span.stills:
                joints[frame, LOST, batch] = where(age_s > 0.0, 1.0, 0.0)
            else:
                joints[frame, LOST, batch] = where(age_s > GAP_S, joints[frame, UNDETECTED, batch], 0.0)


@inline
def _load_measured(span: PersonSpan, work: Workspace) -> Vector:
    """The pass forward in time, in which AGE_S looks back only. Returns the last offset that was measured."""
    points, joints, scratch = work.points, work.joints, work.scratch
    for batch in batches(work.width):
        joints[MARGIN - 1, AGE_S, batch] = np.inf
    path = last_offset = ZERO
    for frame in range(MARGIN, span.end):
        moved, count = ZERO, 1e-9
        for joint in range(work.width):
            if joint < span.points_m.shape[1] and span.points_m[frame, joint, 0] < np.inf:
                x, y, z = point_m = as_vector(span.points_m[frame, joint])
                points[frame, XYZ, joint] = Vector(x / span.scale, y / span.scale, z / span.scale)
                joints[frame, AGE_S, joint] = 0.0
                joints[frame, ERROR2, joint] = (span.sigma_m[frame, joint] / span.scale) ** 2
                last_offset = point_m * (1.0 / span.scale) - path
                if joints[frame - 1, AGE_S, joint] == 0:
                    moved += point_m * (1.0 / span.scale) - points[frame - 1, XYZ, joint]
                    count += 1
            else:
                points[frame, XYZ, joint] = ZERO
                age_s = joints[frame - 1, AGE_S, joint] + span.times_s[frame] - span.times_s[frame - 1]
                joints[frame, AGE_S, joint], joints[frame, ERROR2, joint] = age_s, np.inf
        path += moved * (1.0 / count)
        for batch in batches(work.width):
            old, new = scratch[frame - 1, _OFFSET, batch], points[frame, XYZ, batch] - path
            scratch[frame, _OFFSET, batch] = choose(joints[frame, AGE_S, batch] > 0.0, old, new)
            scratch[frame, _BODY_PATH, batch] = path
    return last_offset


@routine
def remove_spikes(span: PersonSpan, work: Workspace) -> None:
    """A median filter over time, as two views may briefly agree on a wrong place. It spares what rays confirm."""
    stride = max(round(_SPIKE_STRIDE_S / span.step_s), 1)
    for frame in range(MARGIN, span.end):
        for batch in batches(work.width):
            work.scratch[frame, _UNFILTERED, batch] = work.points[frame, XYZ, batch]
    for frame in range(span.free, span.end):
        step = min(stride, (frame - MARGIN) // 2, (span.end - 1 - frame) // 2)
        for batch in batches(work.width):
            for axis in range(3):
                median = _median_of_five(work.scratch, frame, step, _UNFILTERED.first + axis, batch)
                work.points[frame, axis, batch] = median
            filtered, spike = work.points[frame, XYZ, batch], work.scratch[frame, _UNFILTERED, batch]
            ratio = splat(1.0)
            for camera in range(span.detections.shape[1]):
                if span.detections[frame, camera] >= 0:
                    _, filtered2, variance = residual_of(filtered, span, work, frame, camera, batch)
                    _, spike2, _ = residual_of(spike, span, work, frame, camera, batch)
                    ratio *= penalty(filtered2, variance) / penalty(spike2, variance)
            work.points[frame, XYZ, batch] = choose(ratio > _SPIKE_CONFIRMED, spike, filtered)
            work.joints[frame, GUESS_VARIANCE, batch] += where(ratio > _SPIKE_CONFIRMED, 0.0, norm2(spike - filtered))


@inline
def _median_of_five(values: np.ndarray, frame: int, step: int, row: int, batch: Batch) -> Simd:
    a, b = values[frame - 2 * step, row, batch], values[frame - step, row, batch]
    c, d = values[frame + step, row, batch], values[frame + 2 * step, row, batch]
    low, high = maximum(minimum(a, b), minimum(c, d)), minimum(maximum(a, b), maximum(c, d))
    return maximum(minimum(low, high), minimum(maximum(low, high), values[frame, row, batch]))


@routine
def noise_shares(span: PersonSpan, work: Workspace) -> NoiseShares:
    """From the reduced chi-squared and the autocorrelation of the frame-by-frame solution's residuals."""
    chi2 = dof = splat(0.0)
    for frame in range(span.free, span.end, 1 + span.end // _SAMPLED_FRAMES):
        for batch in batches(work.width):
            dof -= where(work.joints[frame, AGE_S, batch] > 0.0, 0.0, 3.0)
            for camera in range(span.detections.shape[1]):
                if span.detections[frame, camera] >= 0:
                    residual, used = _whitened_residual(span, work, frame, camera, batch)
                    chi2 += norm2(residual)
                    dof += 2.0 * used
    ratio = (total(chi2) + 1e-9) / (max(total(dof), 0.0) + 1e-9)
    # The loss overstates small residuals, and near 1 the tracker's own estimate is the steadier.
    rescale = max(1e-6, min(ratio * (0.6 + 1.4 * ratio), 1.0))
    lasting = _autocorrelation(span, work, max(round(_JITTER_S / span.step_s), 1))
    bias = min(_autocorrelation(span, work, max(round(_DRIFT_S / span.step_s), 2)), lasting)
    return NoiseShares(1.0 - lasting, lasting - bias, bias, rescale)


@routine
def _autocorrelation(span: PersonSpan, work: Workspace, lag: int) -> float:
    """Of the rays' residuals. A half if the span is too short to tell."""
    products, squares = splat(0.5), splat(1.0)
    for frame in range(span.free, span.end - lag, 1 + span.end // _SAMPLED_FRAMES):
        for camera in range(span.detections.shape[1]):
            if min(span.detections[frame, camera], span.detections[frame + lag, camera]) >= 0:
                for batch in batches(work.width):
                    now, used = _whitened_residual(span, work, frame, camera, batch)
                    later, used_later = _whitened_residual(span, work, frame + lag, camera, batch)
                    products += dot(now, later)
                    squares += 0.5 * (norm2(now) + norm2(later)) * used * used_later
    return max(0.0, min(total(products) / total(squares), 0.95))


@inline
def _whitened_residual(span: PersonSpan, work: Workspace, frame: int, camera: int, batch: Batch) -> tuple[Vector, Simd]:
    """Of a measured joint, times the root of its IRLS weight; and 1 where there is one."""
    residual, residual2, variance = residual_of(work.points[frame, XYZ, batch], span, work, frame, camera, batch)
    w = where(work.joints[frame, AGE_S, batch] > 0.0, 0.0, weight(residual2, variance))
    return residual * sqrt(w), where(w > 0.0, 1.0, 0.0)
