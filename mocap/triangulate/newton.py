"""Robust triangulation: minimises a truncated Student-t loss of a point's distances to its rays.

The method is iteratively reweighted least squares (IRLS). Summed squared distance to lines is quadratic, so each Newton
step is one 3x3 solve. It starts from the linear solution or, as in RANSAC, from the best pair of rays.
It cannot tell which of two views is wrong, nor notice an error along their epipolar line.
"""

from typing import NamedTuple

import numpy as np

from mocap.compiled.jit import inline, routine
from mocap.compiled.simd import Batch, Simd, any_of, maximum, minimum, splat, where
from mocap.compiled.vectors import XYZ, Symmetric, Vector, as_vector, choose, dot, inverse, matvec, norm2, trace
from mocap.triangulate.rays import VARIANCE, closest_approach, ray_residual

RAY_DOF = 4.0  # The loss's degrees of freedom. Detectors' errors have heavy tails.

# Squared residuals over their variance.
_OUTLIER = 8.0**2  # Beyond this, a ray has no weight.
_SUSPECT = 4.0**2  # Beyond this, the linear solution may lead to a wrong local minimum.
_CONVERGED = 0.03**2  # Of a step, over the point's variance.
_TYPICAL_PENALTY = 1.4  # Of an inlier.
_MAX_PAIRS = 12
_MAX_STEPS = 12


@inline
def weight(residual2: Simd, variance: Simd) -> Simd:
    """A ray's IRLS weight."""
    return where(residual2 < _OUTLIER * variance, (RAY_DOF + 2.0) / (RAY_DOF * variance + residual2), 0.0)


@inline
def penalty(residual2: Simd, variance: Simd) -> Simd:
    """A ray's loss is (RAY_DOF + 2) log(penalty). Multiplying penalties saves a logarithm a ray."""
    return 1.0 + minimum(residual2 / variance, _OUTLIER) * (1.0 / RAY_DOF)


class RaySums(NamedTuple):
    """The normal equations of a point's step: `hessian_of(sums) @ step = sums.rhs`."""

    weights: Simd
    outer: Symmetric  # Of the directions, weighted. Its off-diagonal entries are negated.
    rhs: Vector
    inliers: Simd


@inline
def no_rays() -> RaySums:
    zero = splat(0.0)
    return RaySums(zero, (zero, zero, zero, zero, zero, zero), Vector(zero, zero, zero), zero)


@inline
def add_ray(sums: RaySums, direction: Vector, residual: Vector, w: Simd) -> RaySums:
    xx, yy, zz, xy, xz, yz = sums.outer
    x, y, z = direction
    wx, wy = w * x, w * y
    outer = xx + wx * x, yy + wy * y, zz + w * z * z, xy - wx * y, xz - wx * z, yz - wy * z
    return RaySums(sums.weights + w, outer, sums.rhs + residual * w, sums.inliers + where(w > 0.0, 1.0, 0.0))


@inline
def hessian_of(sums: RaySums) -> Symmetric:
    xx, yy, zz, xy, xz, yz = sums.outer
    return sums.weights - xx, sums.weights - yy, sums.weights - zz, xy, xz, yz


class Views(NamedTuple):
    """The rays of one batch of points."""

    rays: np.ndarray
    origins: np.ndarray
    rows: np.ndarray  # Of those two.
    batch: Batch
    angular: bool  # The variances are of angles, and not of lengths at the point.


@inline
def _residual(views: Views, row: int, point: Vector) -> tuple[Vector, Simd, Simd]:
    """A ray's residual, its square, and its variance at the point."""
    origin, variance = as_vector(views.origins[row]), views.rays[row, VARIANCE, views.batch]
    residual, residual2 = ray_residual(point, origin, views.rays[row, XYZ, views.batch])
    return residual, residual2, variance * norm2(origin - point) if views.angular else variance


@routine
def _normal_equations(views: Views, point: Vector, robust: bool) -> RaySums:
    sums = no_rays()
    for index in range(len(views.rows)):
        row = views.rows[index]
        residual, residual2, variance = _residual(views, row, point)
        w = weight(residual2, variance) if robust else 1.0 / views.rays[row, VARIANCE, views.batch]
        sums = add_ray(sums, views.rays[row, XYZ, views.batch], residual, w)
    return sums


@routine
def _cost(views: Views, point: Vector, prior: Vector, prior_variance: Simd) -> tuple[Simd, Simd]:
    """The product of the penalties of the rays and the prior, and the largest of the rays'."""
    product = worst = splat(1.0)
    for index in range(len(views.rows)):
        _, residual2, variance = _residual(views, views.rows[index], point)
        product *= penalty(residual2, variance)
        worst = maximum(penalty(residual2, variance), worst)
    return product * penalty(norm2(point - prior), prior_variance), worst


@inline
def _damping(hessian: Symmetric) -> Simd:
    """Keeps a singular system solvable, with no step along the directions that it leaves free."""
    return 1e-13 * trace(hessian) + 1e-30


@inline
def _pair_midpoint(views: Views, pair: int) -> Vector:
    """Of a fixed sample of pairs, whose first are a quarter of the cameras apart, for a wide baseline."""
    count, rays, batch = len(views.rows), views.rays, views.batch
    first = pair * count // _MAX_PAIRS if count > _MAX_PAIRS else pair % count
    a, b = views.rows[first], views.rows[(first + max(count // 4, 1) + pair // count) % count]
    origin_a, origin_b = as_vector(views.origins[a]), as_vector(views.origins[b])
    return closest_approach(origin_a, rays[a, XYZ, batch], origin_b, rays[b, XYZ, batch])[0]


@inline
def _initial_point(views: Views, prior: Vector, prior_variance: Simd) -> Vector:
    """The linear solution or, where that leaves a large residual, the best of it, the prior and pairs' midpoints."""
    sums, count = _normal_equations(views, prior, False), len(views.rows)
    hessian = hessian_of(sums)
    point = prior + matvec(inverse(hessian, 1.0 / prior_variance + _damping(hessian)), sums.rhs)
    cost, worst = _cost(views, point, prior, prior_variance)
    best = minimum(cost, np.inf)  # Not NaN.
    searching = (sums.inliers > 0.0) & (worst > 1.0 + _SUSPECT / RAY_DOF)
    for attempt in range(1 + min(count * (count - 1) // 2, _MAX_PAIRS)):
        if not any_of(searching):
            break
        candidate = _pair_midpoint(views, attempt - 1) if attempt else choose(prior_variance < np.inf, prior, point)
        cost, _ = _cost(views, candidate, prior, prior_variance)
        better = searching & (cost < best)
        point, best = choose(better, candidate, point), where(better, cost, best)
        one_outlier = (1.0 + _OUTLIER / RAY_DOF) * _TYPICAL_PENALTY ** (count - 1)
        searching = searching & (best > one_outlier)
    return point


@routine
def solve(views: Views, prior: Vector, prior_variance: Simd) -> tuple[Vector, Symmetric, Simd]:
    """The points, their covariances, and their numbers of inliers. The points never influence each other.

    `prior` is where a point is expected, with infinite variance if nowhere. It does not count in the covariance.
    """
    point = _initial_point(views, prior, prior_variance)
    moving = splat(1.0) > 0.0
    for iteration in range(_MAX_STEPS + 1):
        sums = _normal_equations(views, point, True)
        hessian = hessian_of(sums)
        w = (RAY_DOF + 3.0) / (RAY_DOF * prior_variance + norm2(prior - point))
        rhs = sums.rhs + (prior - point) * w
        step = matvec(inverse(hessian, w + _damping(hessian)), rhs)
        moving = moving & (dot(step, rhs) > (_CONVERGED if iteration else 0.0))
        if iteration == _MAX_STEPS or not any_of(moving):
            break
        point = choose(moving, point + step, point)
    return point, inverse(hessian, _damping(hessian)), sums.inliers
