"""The cost's terms within a frame, rays and bones, as IRLS normal equations in `work.system` and `work.residual`."""

import numpy as np

from mocap.compiled.jit import inline, routine
from mocap.compiled.simd import Batch, Simd, batches
from mocap.compiled.vectors import XYZ, Vector, as_vector, norm2
from mocap.triangulate.newton import add_ray, hessian_of, no_rays, weight
from mocap.triangulate.rays import VARIANCE, ray_residual
from mocap.triangulate.refine import rows
from mocap.triangulate.refine.state import BONE_DOF, BonePriors, PersonSpan, Workspace


@inline
def residual_of(
    point: Vector, span: PersonSpan, work: Workspace, frame: int, camera: int, batch: Batch
) -> tuple[Vector, Simd, Simd]:
    """Against a camera's rays: the residual, its square, and its variance."""
    rays = work.rays[frame, camera]
    residual, residual2 = ray_residual(point, as_vector(span.centres[frame, camera]), rays[XYZ, batch])
    return residual, residual2, rays[VARIANCE, batch]


@routine
def add_rays(span: PersonSpan, work: Workspace, frame: int, rescale: float, slack: float) -> None:
    """Begin a frame's equations with its rays, whose weights are divided by `rescale`. Counts INLIERS.

    The share `slack` of the guess's variance widens the loss, so that a poor guess does not make outliers of good rays.
    """
    for batch in batches(work.width):
        point, sums = work.points[frame, XYZ, batch], no_rays()
        widening = slack * work.joints[frame, rows.GUESS_VARIANCE, batch]
        for camera in range(span.detections.shape[1]):
            if span.detections[frame, camera] >= 0:
                residual, residual2, variance = residual_of(point, span, work, frame, camera, batch)
                w = weight(residual2, variance + widening) * (1.0 / rescale)
                sums = add_ray(sums, work.rays[frame, camera][XYZ, batch], residual, w)
        work.system[frame, rows.DIAGONAL, batch] = hessian_of(sums)
        work.residual[frame, XYZ, batch] = sums.rhs
        work.joints[frame, rows.INLIERS, batch] = sums.inliers


@inline
def add_outer(system: np.ndarray, frame: int, joint: int, along: Vector, factor: float) -> None:
    """Add the outer product of `along` to a joint's diagonal block."""
    x, y, z = along
    for entry, value in enumerate((x * x, y * y, z * z, x * y, x * z, y * z)):
        system[frame, rows.DIAGONAL.first + entry, joint] += value * factor


@routine
def add_bones(bones: BonePriors, work: Workspace, frame: int) -> None:
    """The blocks between two joints are left out of `system`. The solver makes them from `jacobians`."""
    points, agreed = work.points, work.agreed
    for bone in range(len(bones.lengths)):
        a, b = bones.joints[bone, 0], bones.joints[bone, 1]
        apart = points[frame, XYZ, a] - points[frame, XYZ, b] - (agreed[frame, XYZ, a] - agreed[frame, XYZ, b])
        length = np.sqrt(norm2(apart)) + 1e-9
        stretch = length - bones.lengths[bone]
        lost = work.joints[frame, rows.LOST, a] + work.joints[frame, rows.LOST, b] > 0
        root_weight = 0.0 if lost else np.sqrt((BONE_DOF + 1.0) / (BONE_DOF * bones.variances[bone] + stretch**2))
        jacobian = work.jacobians[frame, XYZ, bone] = apart * (root_weight / length)
        add_outer(work.system, frame, a, jacobian, 1.0)
        add_outer(work.system, frame, b, jacobian, 1.0)
        work.residual[frame, XYZ, a] -= jacobian * (root_weight * stretch)
        work.residual[frame, XYZ, b] += jacobian * (root_weight * stretch)
