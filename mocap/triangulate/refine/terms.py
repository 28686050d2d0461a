"""The fit's cost within a frame, linearised: rays, and the bones between joints."""

import numpy as np

from mocap.compiled.jit import inline, routine
from mocap.compiled.simd import WIDTH, load, store
from mocap.compiled.vectors import (
    Vector,
    add_at,
    as_vector,
    dot,
    load_vector,
    minus,
    scaled,
    store_symmetric,
    store_vector,
    vector_at,
)
from mocap.triangulate.newton import add_ray, hessian_of, no_rays, weight
from mocap.triangulate.rays import VARIANCE, towards_ray
from mocap.triangulate.refine.state import (
    BONE_TAIL,
    DIAGONAL,
    DOUBT,
    UNSEEN,
    VIEWS,
    Bones,
    Span,
    Work,
)


@routine
def add_rays(centres: np.ndarray, span: Span, work: Work, frame: int, noise: float, doubt: float) -> None:
    """Begin a frame's equations with its rays, whose variances are multiplied by `noise`. Counts VIEWS.

    The share `doubt` of a guess's own variance widens the loss, so that a poor guess does not turn its rays away.
    """
    cameras, rays = span.detections.shape[1], work.rays
    for lane in range(0, rays.shape[2], WIDTH):
        point, sums = load_vector(work.points, frame, 0, lane), no_rays()
        slack = doubt * load(work.motion, (frame, DOUBT, lane))
        for camera in range(cameras):
            if span.detections[frame, camera] >= 0:
                row = frame * cameras + camera
                direction, variance = load_vector(rays, row, 0, lane), load(rays, (row, VARIANCE, lane))
                step, miss2, _ = towards_ray(point, as_vector(centres[span.rig[frame], camera]), direction)
                sums = add_ray(sums, direction, step, weight(miss2, variance + slack) * (1.0 / noise))
        store_symmetric(work.system, frame, DIAGONAL, lane, hessian_of(sums))
        store_vector(work.residual, frame, 0, lane, sums[2])
        store(work.motion, (frame, VIEWS, lane), sums[3])


@inline
def stiffen(system: np.ndarray, frame: int, joint: int, along: Vector, factor: float) -> None:
    """Add the outer product of `along` to a joint's diagonal block."""
    x, y, z = along
    add_at(system, frame, DIAGONAL, joint, (x * x, y * y, z * z), factor)
    add_at(system, frame, DIAGONAL + 3, joint, (x * y, x * z, y * z), factor)


@routine
def add_bones(bones: Bones, work: Work, frame: int) -> None:
    for bone in range(len(bones.lengths)):
        a, b = bones.joints[bone, 0], bones.joints[bone, 1]
        apart = minus(vector_at(work.points, frame, a), vector_at(work.points, frame, b))
        apart = minus(apart, minus(vector_at(work.agreed, frame, a), vector_at(work.agreed, frame, b)))
        length = np.sqrt(dot(apart, apart)) + 1e-9
        stretch = length - bones.lengths[bone]
        lost = work.motion[frame, UNSEEN, a] + work.motion[frame, UNSEEN, b] > 0
        root = 0.0 if lost else np.sqrt((BONE_TAIL + 1.0) / (BONE_TAIL * bones.variances[bone] + stretch * stretch))
        jacobian = scaled(apart, root / length)
        work.jacobians[frame, 0, bone], work.jacobians[frame, 1, bone], work.jacobians[frame, 2, bone] = jacobian
        stiffen(work.system, frame, a, jacobian, 1.0)
        stiffen(work.system, frame, b, jacobian, 1.0)
        add_at(work.residual, frame, 0, a, jacobian, -root * stretch)
        add_at(work.residual, frame, 0, b, jacobian, root * stretch)
