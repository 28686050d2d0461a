"""What a fit starts from: rays, a guess for every joint in every frame, and the shares of the noise."""

import numpy as np

from mocap.compiled.jit import inline, routine
from mocap.compiled.simd import WIDTH, Lanes, least, load, splat, sqrt, store, total, where
from mocap.compiled.vectors import Vector, as_vector, choose, dot, load_vector, minus, plus_scaled, scaled, store_vector
from mocap.lens import cast_rays
from mocap.triangulate.newton import weight
from mocap.triangulate.online.noise import Noise, weigh_person
from mocap.triangulate.rays import VARIANCE, towards_ray
from mocap.triangulate.refine.state import AGE, DOUBT, ERROR2, GAP_S, MARGIN, UNSEEN, NoiseShares, Span, Work

_JITTER_S, _DRIFT_S = 0.1, 1.5
_SAMPLED_FRAMES = 100
_TRAVEL, _BEFORE = 0, 3  # Rows of Work.temporary: the body's path, and a joint's last known offset from it.


@routine
def cast_span(lenses: np.ndarray, noise: Noise, keypoints: np.ndarray, span: Span, work: Work) -> None:
    """Fills `rays`, and UNSEEN: 1 where no camera reports the joint."""
    cameras, rays = span.detections.shape[1], work.rays
    for frame in range(MARGIN, len(span.times_s) - MARGIN):
        for lane in range(0, rays.shape[2], WIDTH):
            store(work.motion, (frame, UNSEEN, lane), 1.0)
        for camera in range(cameras):
            if span.detections[frame, camera] >= 0:
                row = frame * cameras + camera
                weigh_person(noise, camera, keypoints[span.detections[frame, camera]], rays, row, work.bins)
                cast_rays(lenses[span.rig[frame], camera], rays, row)
                for lane in range(0, rays.shape[2], WIDTH):
                    unseen = load(work.motion, (frame, UNSEEN, lane))
                    store(
                        work.motion,
                        (frame, UNSEEN, lane),
                        where(load(rays, (row, VARIANCE, lane)) < np.inf, 0.0, unseen),
                    )


@routine
def guess(span: Span, scale: float, work: Work) -> None:
    """Measured joints start where they were measured. Between those times, they travel with the rest of the body.

    AGE becomes the time to the joint's nearest measurement, and DOUBT the variance of the guess.
    """
    points, motion, kept, times_s = work.points, work.motion, work.temporary, span.times_s
    end, joints, width = len(times_s) - MARGIN, span.points_m.shape[1], points.shape[2]
    for lane in range(0, width, WIDTH):
        store(motion, (MARGIN - 1, AGE, lane), np.inf)
    travelled = middle = (0.0, 0.0, 0.0)
    for frame in range(MARGIN, end):
        moved, count = (0.0, 0.0, 0.0), 1e-9
        for joint in range(width):
            known = joint < joints and span.points_m[frame, joint, 0] < np.inf
            motion[frame, AGE, joint] = (
                0.0 if known else motion[frame - 1, AGE, joint] + times_s[frame] - times_s[frame - 1]
            )
            motion[frame, ERROR2, joint] = (span.sigma_m[frame, joint] / scale) ** 2 if known else np.inf
            for axis in range(3):
                points[frame, axis, joint] = span.points_m[frame, joint, axis] / scale if known else 0.0
            if known:
                here = scaled(as_vector(span.points_m[frame, joint]), 1.0 / scale)
                middle = minus(here, travelled)
                if motion[frame - 1, AGE, joint] == 0:
                    moved, count = (
                        plus_scaled(moved, minus(here, as_vector(points[frame - 1, :, joint])), 1.0),
                        count + 1,
                    )
        travelled = plus_scaled(travelled, moved, 1.0 / count)
        for lane in range(0, width, WIDTH):
            store_vector(kept, frame, _TRAVEL, lane, travelled)
            offset = minus(load_vector(points, frame, 0, lane), travelled)
            store_vector(
                kept,
                frame,
                _BEFORE,
                lane,
                choose(load(motion, (frame, AGE, lane)) > 0.0, load_vector(kept, frame - 1, _BEFORE, lane), offset),
            )
    for lane in range(0, width, WIDTH):
        after, until_s = (splat(middle[0]), splat(middle[1]), splat(middle[2])), splat(np.inf)
        for frame in range(end - 1, MARGIN - 1, -1):
            since_s, earlier = load(motion, (frame, AGE, lane)), load_vector(kept, frame, _BEFORE, lane)
            until_s = where(since_s > 0.0, until_s + (times_s[frame + 1] - times_s[frame]), 0.0)
            after = choose(since_s > 0.0, after, earlier)
            share = where(since_s < np.inf, since_s / (since_s + until_s + 1e-300), 1.0)
            offset = plus_scaled(earlier, minus(after, earlier), share)
            store_vector(points, frame, 0, lane, plus_scaled(offset, load_vector(kept, frame, _TRAVEL, lane), 1.0))
            age_s = least(since_s, until_s)
            store(motion, (frame, AGE, lane), age_s)
            store(motion, (frame, DOUBT, lane), least(age_s * age_s, 1.0))  # Off by a metre a second.
            # From here on, UNSEEN marks the joints that are lost for too long to hold on to their bones.
            unseen = splat(1.0) if span.stills else load(motion, (frame, UNSEEN, lane))
            store(motion, (frame, UNSEEN, lane), where(age_s > (0.0 if span.stills else GAP_S), unseen, 0.0))


@routine
def noise_shares(centres: np.ndarray, span: Span, work: Work) -> NoiseShares:
    """From the misses that the frame-by-frame solution leaves."""
    spread = freedom = splat(0.0)
    end = len(span.times_s) - MARGIN
    for frame in range(MARGIN + span.held, end, 1 + end // _SAMPLED_FRAMES):
        for lane in range(0, work.rays.shape[2], WIDTH):
            freedom -= where(load(work.motion, (frame, AGE, lane)) > 0.0, 0.0, 3.0)
            for camera in range(span.detections.shape[1]):
                if span.detections[frame, camera] >= 0:
                    miss, used = _standard_miss(centres, span, work, frame, camera, lane)
                    spread, freedom = spread + dot(miss, miss), freedom + 2.0 * used
    ratio = (total(spread) + 1e-9) / (max(total(freedom), 0.0) + 1e-9)
    # The loss overstates small misses, and near 1 the tracker's own estimate is the steadier.
    excess = max(1e-6, min(ratio * (0.6 + 1.4 * ratio), 1.0))
    lasting = _correlation(centres, span, work, max(round(_JITTER_S / span.step_s), 1))
    bias = min(_correlation(centres, span, work, max(round(_DRIFT_S / span.step_s), 2)), lasting)
    return NoiseShares(excess, 1.0 - lasting, lasting - bias, bias)


@routine
def _correlation(centres: np.ndarray, span: Span, work: Work, lag: int) -> float:
    """Of each ray's miss with its miss `lag` frames later. A half if the span is too short to tell."""
    products, squares, end = splat(0.5), splat(1.0), len(span.times_s) - MARGIN
    for frame in range(MARGIN + span.held, end - lag, 1 + end // _SAMPLED_FRAMES):
        for camera in range(span.detections.shape[1]):
            if min(span.detections[frame, camera], span.detections[frame + lag, camera]) >= 0:
                for lane in range(0, work.rays.shape[2], WIDTH):
                    now, used = _standard_miss(centres, span, work, frame, camera, lane)
                    later, used_later = _standard_miss(centres, span, work, frame + lag, camera, lane)
                    products += dot(now, later)
                    squares += 0.5 * (dot(now, now) + dot(later, later)) * used * used_later
    return max(0.0, min(total(products) / total(squares), 0.95))


@inline
def _standard_miss(
    centres: np.ndarray, span: Span, work: Work, frame: int, camera: int, lane: int
) -> tuple[Vector, Lanes]:
    """A ray's miss of a measured joint in standard deviations, tamed by the loss; and 1 where there is one."""
    row, origin = frame * span.detections.shape[1] + camera, as_vector(centres[span.rig[frame], camera])
    step, miss2, _ = towards_ray(load_vector(work.points, frame, 0, lane), origin, load_vector(work.rays, row, 0, lane))
    w = where(load(work.motion, (frame, AGE, lane)) > 0.0, 0.0, weight(miss2, load(work.rays, (row, VARIANCE, lane))))
    return scaled(step, sqrt(w)), where(w > 0.0, 1.0, 0.0)
