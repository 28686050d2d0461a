"""Brief jumps in the first guess, as when two views agree on a wrong place."""

import numpy as np

from mocap.compiled.jit import inline, routine
from mocap.compiled.simd import WIDTH, Lanes, least, load, most, splat, store, where
from mocap.compiled.vectors import as_vector, choose, dot, load_vector, minus, store_vector
from mocap.triangulate.newton import penalty
from mocap.triangulate.rays import VARIANCE, towards_ray
from mocap.triangulate.refine.state import DOUBT, MARGIN, Span, Work

_STRIDE_S = 0.067  # Jumps of up to twice this are removed. A punch lasts longer.
_INSISTENT = 20.0  # In penalties. A single ray reaches 17 at most.


@routine
def remove_spikes(centres: np.ndarray, span: Span, work: Work) -> None:
    """Put each joint at its median over time, unless its rays insist on where it was."""
    cameras, end, stride = span.detections.shape[1], len(span.times_s) - MARGIN, max(round(_STRIDE_S / span.step_s), 1)
    points, first, rays = work.points, work.temporary, work.rays
    for frame in range(MARGIN, end):
        for lane in range(0, points.shape[2], WIDTH):
            store_vector(first, frame, 0, lane, load_vector(points, frame, 0, lane))
    for frame in range(MARGIN + span.held, end):
        step = min(stride, (frame - MARGIN) // 2, (end - 1 - frame) // 2)
        for axis in range(3):
            for lane in range(0, points.shape[2], WIDTH):
                store(points, (frame, axis, lane), _median_of_five(first, frame, step, axis, lane))
        for lane in range(0, points.shape[2], WIDTH):
            calm, jumped = load_vector(points, frame, 0, lane), load_vector(first, frame, 0, lane)
            insistence = splat(1.0)
            for camera in range(cameras):
                if span.detections[frame, camera] >= 0:
                    row, origin = frame * cameras + camera, as_vector(centres[span.rig[frame], camera])
                    direction, variance = load_vector(rays, row, 0, lane), load(rays, (row, VARIANCE, lane))
                    insistence *= penalty(towards_ray(calm, origin, direction)[1], variance) / penalty(
                        towards_ray(jumped, origin, direction)[1], variance
                    )
            store_vector(points, frame, 0, lane, choose(insistence > _INSISTENT, jumped, calm))
            jump, doubt = minus(jumped, calm), load(work.motion, (frame, DOUBT, lane))
            store(work.motion, (frame, DOUBT, lane), doubt + where(insistence > _INSISTENT, 0.0, dot(jump, jump)))


@inline
def _median_of_five(values: np.ndarray, frame: int, step: int, row: int, lane: int) -> Lanes:
    a, b = load(values, (frame - 2 * step, row, lane)), load(values, (frame - step, row, lane))
    c, d = load(values, (frame + step, row, lane)), load(values, (frame + 2 * step, row, lane))
    low, high = most(least(a, b), least(c, d)), least(most(a, b), most(c, d))
    return most(least(low, high), least(most(low, high), load(values, (frame, row, lane))))
