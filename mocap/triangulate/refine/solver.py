"""Solves the normal equations of one Gauss-Newton step, by preconditioned conjugate gradients.

Without the blocks by which bones couple joints, each joint's path is a pentadiagonal system of 3x3 blocks. That is
solved exactly, by a block LDL factorisation, as the preconditioner. A few iterations then bring in the bones.
"""

import numpy as np

from mocap.compiled.jit import inline, routine
from mocap.compiled.simd import Batch, Simd, batches, splat, total
from mocap.compiled.vectors import XYZ, Vector, dot, inverse, matvec
from mocap.triangulate.refine.rows import AFTER_NEXT, DIAGONAL, L_X, L_Y, L_Z, NEXT
from mocap.triangulate.refine.state import MARGIN, BonePriors, Workspace


@inline
def _l_block(system: np.ndarray, frame: int, batch: Batch) -> tuple[Vector, Vector, Vector]:
    return system[frame, L_X, batch], system[frame, L_Y, batch], system[frame, L_Z, batch]


@inline
def _e_block(system: np.ndarray, frame: int, batch: Batch) -> tuple[Vector, Vector, Vector]:
    """The rows of the block E between a frame and the next, once the frames before are eliminated. L = E / D."""
    near, far = system[frame, NEXT, batch], -system[frame - 1, AFTER_NEXT, batch]
    lx, ly, lz = _l_block(system, frame - 1, batch)
    lx, ly, lz = lx * far, ly * far, lz * far
    return Vector(near + lx.x, ly.x, lz.x), Vector(lx.y, near + ly.y, lz.y), Vector(lx.z, ly.z, near + lz.z)


@routine
def factorise(work: Workspace, frame: int) -> None:
    """One frame of the factorisation, after the frames before it."""
    system = work.system
    for batch in batches(work.width):
        # D is the diagonal block, less L E' of the last frame and far^2 / D of the one before.
        xx, yy, zz, xy, xz, yz = system[frame, DIAGONAL, batch]
        lx, ly, lz = _l_block(system, frame - 1, batch)
        ex, ey, ez = _e_block(system, frame - 1, batch)
        far = system[frame - 2, AFTER_NEXT, batch]
        a, b, c, d, e, f = system[frame - 2, DIAGONAL, batch]
        far2 = far * far
        xx, yy, zz = xx - dot(lx, ex) - far2 * a, yy - dot(ly, ey) - far2 * b, zz - dot(lz, ez) - far2 * c
        xy, xz, yz = xy - dot(lx, ey) - far2 * d, xz - dot(lx, ez) - far2 * e, yz - dot(ly, ez) - far2 * f
        d_inverse = system[frame, DIAGONAL, batch] = inverse((xx, yy, zz, xy, xz, yz), splat(0.0))
        ex, ey, ez = _e_block(system, frame, batch)
        system[frame, L_X, batch] = matvec(d_inverse, ex)
        system[frame, L_Y, batch] = matvec(d_inverse, ey)
        system[frame, L_Z, batch] = matvec(d_inverse, ez)


@routine
def substitute_forward(work: Workspace, frame: int) -> Simd:
    """One frame of the forward substitution of `residual`, into `preconditioned`.

    Returns the frame's part of the dot product of `residual` with what the back substitution will make of that.
    """
    system, product = work.system, splat(0.0)
    for batch in batches(work.width):
        lx, ly, lz = _l_block(system, frame - 1, batch)  # Zero before the first frame.
        last = work.carried[XYZ, batch]
        known = Vector(dot(lx, last), dot(ly, last), dot(lz, last))
        known += work.preconditioned[frame - 2, XYZ, batch] * system[frame - 2, AFTER_NEXT, batch]
        rest = work.residual[frame, XYZ, batch] - known
        solved = matvec(system[frame, DIAGONAL, batch], rest)
        work.carried[XYZ, batch] = rest
        work.preconditioned[frame, XYZ, batch] = solved
        product += dot(rest, solved)
    return product


@routine
def conjugate_gradients(bones: BonePriors, work: Workspace, end: int, product: float, iterations: int) -> None:
    """Move `points` towards the minimum, after `factorise` and `substitute_forward` have passed over all frames.

    Memory sets the pace, so an iteration is only two sweeps: one back, and one forward.
    """
    last_product = np.inf
    for iteration in range(iterations):
        if not product > 1e-20:
            return
        step = product / _next_direction(bones, work, end, product / last_product)
        more = iteration < iterations - 1
        products = splat(0.0)
        for frame in range(MARGIN, end):
            for batch in batches(work.width):
                work.points[frame, XYZ, batch] += work.direction[frame, XYZ, batch] * step
                if more:
                    work.residual[frame, XYZ, batch] -= work.product[frame, XYZ, batch] * step
            if more:
                products += substitute_forward(work, frame)
        last_product, product = product, total(products)


@inline
def _add_curvature(curvature: Simd, work: Workspace, frame: int) -> Simd:
    for batch in batches(work.width):
        curvature += dot(work.direction[frame, XYZ, batch], work.product[frame, XYZ, batch])
    return curvature


@routine
def _next_direction(bones: BonePriors, work: Workspace, end: int, beta: float) -> float:
    """Substitute back, and add `beta` times the last search direction. Returns the cost's curvature along the new one.

    Its `product` with the matrix needs no multiplication by the banded part: that gives back the residual.
    """
    system, preconditioned, curvature = work.system, work.preconditioned, splat(0.0)
    for frame in range(end - 1, MARGIN - 1, -1):
        for batch in batches(work.width):
            lx, ly, lz = _l_block(system, frame, batch)
            x, y, z = preconditioned[frame + 1, XYZ, batch]
            further = matvec(system[frame, DIAGONAL, batch], preconditioned[frame + 2, XYZ, batch])
            known = further * system[frame, AFTER_NEXT, batch] + lx * x + ly * y + lz * z
            direction = preconditioned[frame, XYZ, batch] - known
            product = work.residual[frame, XYZ, batch]
            preconditioned[frame, XYZ, batch] = direction
            if beta:
                direction += work.direction[frame, XYZ, batch] * beta
                product += work.product[frame, XYZ, batch] * beta
            work.direction[frame, XYZ, batch] = direction
            work.product[frame, XYZ, batch] = product
        if frame + 1 < end:  # A frame late, as a SIMD load stalls just after single values were stored there.
            curvature = _add_curvature(curvature, work, frame + 1)
        for bone in range(len(bones.lengths)):
            a, b, jacobian = bones.joints[bone, 0], bones.joints[bone, 1], work.jacobians[frame, XYZ, bone]
            at_a, at_b = dot(jacobian, preconditioned[frame, XYZ, a]), dot(jacobian, preconditioned[frame, XYZ, b])
            work.product[frame, XYZ, a] -= jacobian * at_b
            work.product[frame, XYZ, b] -= jacobian * at_a
    return total(_add_curvature(curvature, work, MARGIN))
