"""One Gauss-Newton step, by preconditioned conjugate gradients.

Without the bones between joints, each joint's path is a banded system of 3x3 blocks. That is solved exactly, as the
preconditioner, and a few iterations bring in the bones.
"""

import numpy as np

from mocap.compiled.jit import inline, routine
from mocap.compiled.simd import WIDTH, Lanes, load, splat, total
from mocap.compiled.vectors import (
    Vector,
    add_at,
    dot,
    inverse,
    load_symmetric,
    load_vector,
    minus,
    plus_scaled,
    scaled,
    store_symmetric,
    store_vector,
    times,
    vector_at,
)
from mocap.triangulate.refine.state import AFTER_NEXT, DIAGONAL, FACTOR, MARGIN, NEXT, Bones, Work


@routine
def eliminate(work: Work, frame: int) -> None:
    """One frame of a block LDL factorisation, after the frames before it.

    DIAGONAL becomes the inverse of D, and FACTOR the three rows of L's block below it.
    """
    system = work.system
    for lane in range(0, system.shape[2], WIDTH):
        xx, yy, zz, xy, xz, yz = load_symmetric(system, frame, DIAGONAL, lane)
        # With E the block that joins the last frame to this one, L = E / D, and this frame loses L E'.
        lx, ly = load_vector(system, frame - 1, FACTOR, lane), load_vector(system, frame - 1, FACTOR + 3, lane)
        lz = load_vector(system, frame - 1, FACTOR + 6, lane)
        ex, ey, ez = _joining(system, frame - 1, lane)
        far = load(system, (frame - 2, AFTER_NEXT, lane))
        far2, (a, b, c, d, e, f) = far * far, load_symmetric(system, frame - 2, DIAGONAL, lane)
        pivot = inverse(
            (
                xx - dot(lx, ex) - far2 * a,
                yy - dot(ly, ey) - far2 * b,
                zz - dot(lz, ez) - far2 * c,
                xy - dot(lx, ey) - far2 * d,
                xz - dot(lx, ez) - far2 * e,
                yz - dot(ly, ez) - far2 * f,
            ),
            splat(0.0),
        )
        store_symmetric(system, frame, DIAGONAL, lane, pivot)
        ex, ey, ez = _joining(system, frame, lane)
        store_vector(system, frame, FACTOR, lane, times(pivot, ex))
        store_vector(system, frame, FACTOR + 3, lane, times(pivot, ey))
        store_vector(system, frame, FACTOR + 6, lane, times(pivot, ez))


@inline
def _joining(system: np.ndarray, frame: int, lane: int) -> tuple[Vector, Vector, Vector]:
    """The rows of the block between a frame and the next, once the frames before are eliminated."""
    near, far = load(system, (frame, NEXT, lane)), 0.0 - load(system, (frame - 1, AFTER_NEXT, lane))
    lx = scaled(load_vector(system, frame - 1, FACTOR, lane), far)
    ly = scaled(load_vector(system, frame - 1, FACTOR + 3, lane), far)
    lz = scaled(load_vector(system, frame - 1, FACTOR + 6, lane), far)
    return (near + lx[0], ly[0], lz[0]), (lx[1], near + ly[1], lz[1]), (lx[2], ly[2], near + lz[2])


@routine
def substitute(work: Work, frame: int) -> Lanes:
    """One frame of the forward substitution of `residual`, into `preconditioned`. Returns its part of their product."""
    system, product = work.system, splat(0.0)
    for lane in range(0, system.shape[2], WIDTH):
        last = load_vector(work.carried, 0, 0, lane)  # Before the first frame, FACTOR is 0.
        carried = (
            dot(load_vector(system, frame - 1, FACTOR, lane), last),
            dot(load_vector(system, frame - 1, FACTOR + 3, lane), last),
            dot(load_vector(system, frame - 1, FACTOR + 6, lane), last),
        )
        far = load(system, (frame - 2, AFTER_NEXT, lane))
        carried = plus_scaled(carried, load_vector(work.preconditioned, frame - 2, 0, lane), far)
        left = minus(load_vector(work.residual, frame, 0, lane), carried)
        answer = times(load_symmetric(system, frame, DIAGONAL, lane), left)
        store_vector(work.carried, 0, 0, lane, left)
        store_vector(work.preconditioned, frame, 0, lane, answer)
        product += dot(left, answer)
    return product


@routine
def descend(bones: Bones, work: Work, product: float, iterations: int) -> None:
    """Move `points` towards the minimum, after `eliminate` and `substitute` have passed over all frames.

    Memory sets the pace, so an iteration is only two sweeps: one back, and one forward.
    """
    last_product = np.inf
    for iteration in range(iterations):
        if not product > 1e-20:
            return
        length = product / _next_direction(bones, work, product / last_product)
        products = splat(0.0)
        for frame in range(MARGIN, len(work.residual) - MARGIN):
            for lane in range(0, work.residual.shape[2], WIDTH):
                _add(work.points, frame, lane, load_vector(work.direction, frame, 0, lane), length)
                if iteration < iterations - 1:
                    _add(work.residual, frame, lane, load_vector(work.product, frame, 0, lane), -length)
            if iteration < iterations - 1:
                products += substitute(work, frame)
        last_product, product = product, total(products)


@inline
def _add(array: np.ndarray, frame: int, lane: int, vector: Vector, factor: float) -> None:
    store_vector(array, frame, 0, lane, plus_scaled(load_vector(array, frame, 0, lane), vector, factor))


@routine
def _next_direction(bones: Bones, work: Work, beta: float) -> float:
    """Substitute back, and add `beta` times the last search direction. Returns the cost's curvature along the new one.

    Its `product` with the matrix needs no multiplication by the banded part: that gives back the residual.
    """
    system, preconditioned, direction, product = work.system, work.preconditioned, work.direction, work.product
    curvature = splat(0.0)
    for frame in range(len(preconditioned) - MARGIN - 1, MARGIN - 2, -1):
        for lane in range(0, system.shape[2] if frame >= MARGIN else 0, WIDTH):
            x, y, z = load_vector(preconditioned, frame + 1, 0, lane)
            further = times(
                load_symmetric(system, frame, DIAGONAL, lane), load_vector(preconditioned, frame + 2, 0, lane)
            )
            carried = scaled(further, load(system, (frame, AFTER_NEXT, lane)))
            carried = plus_scaled(carried, load_vector(system, frame, FACTOR, lane), x)
            carried = plus_scaled(carried, load_vector(system, frame, FACTOR + 3, lane), y)
            carried = plus_scaled(carried, load_vector(system, frame, FACTOR + 6, lane), z)
            along, applied = (
                minus(load_vector(preconditioned, frame, 0, lane), carried),
                load_vector(work.residual, frame, 0, lane),
            )
            store_vector(preconditioned, frame, 0, lane, along)
            if beta:
                along = plus_scaled(along, load_vector(direction, frame, 0, lane), beta)
                applied = plus_scaled(applied, load_vector(product, frame, 0, lane), beta)
            store_vector(direction, frame, 0, lane, along)
            store_vector(product, frame, 0, lane, applied)
        if (
            frame < len(preconditioned) - MARGIN - 1
        ):  # A frame late: lanes load slowly just after single values were stored.
            for lane in range(0, system.shape[2], WIDTH):
                curvature += dot(load_vector(direction, frame + 1, 0, lane), load_vector(product, frame + 1, 0, lane))
        for bone in range(len(bones.lengths) if frame >= MARGIN else 0):
            a, b, jacobian = bones.joints[bone, 0], bones.joints[bone, 1], vector_at(work.jacobians, frame, bone)
            at_a, at_b = (
                dot(jacobian, vector_at(preconditioned, frame, a)),
                dot(jacobian, vector_at(preconditioned, frame, b)),
            )
            add_at(product, frame, 0, a, jacobian, -at_b)
            add_at(product, frame, 0, b, jacobian, -at_a)
    return total(curvature)
