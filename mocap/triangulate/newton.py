"""The point that some rays agree on, by reweighted Newton steps on a Student-t loss.

Summed squared distance to lines is quadratic, so each step is one 3x3 solve. The weights that make
it robust are then taken again. Lanes never influence each other.
"""

from typing import TypeAlias

import numpy as np

from mocap.compiled.jit import inline, routine
from mocap.compiled.simd import Lanes, any_of, load, splat, where
from mocap.compiled.vectors import (
    Symmetric,
    Vector,
    as_vector,
    choose,
    dot,
    inverse,
    load_vector,
    minus,
    plus_scaled,
    times,
)
from mocap.triangulate.rays import VARIANCE, closest_approach, towards_ray

# Over rays: their weights, their weighted products of directions, the descent direction, and how many have weight.
RaySums: TypeAlias = tuple[Lanes, Symmetric, Vector, Lanes]

TAIL = 4.0  # Degrees of freedom. Detectors' errors have heavy tails.
OUTLIER = 8.0**2  # A ray that misses by more standard deviations than this, squared, is dropped.

_DOUBT = 4.0**2  # From this miss on, least squares may have started in the wrong valley.
_MAX_PAIRS = 12
_MAX_STEPS = 12
_SETTLED = 0.03**2  # Squared step, in standard deviations of the point.


@inline
def weight(miss2: Lanes, variance: Lanes) -> Lanes:
    return where(miss2 < OUTLIER * variance, (TAIL + 2.0) / (TAIL * variance + miss2), 0.0)


@inline
def penalty(miss2: Lanes, variance: Lanes) -> Lanes:
    """The loss's exponential: multiplying these saves a logarithm a ray."""
    ratio = miss2 / variance
    return 1.0 + where(ratio < OUTLIER, ratio, OUTLIER) * (1.0 / TAIL)


@inline
def no_rays() -> RaySums:
    zero = splat(0.0)
    return zero, (zero, zero, zero, zero, zero, zero), (zero, zero, zero), zero


@inline
def add_ray(sums: RaySums, direction: Vector, step: Vector, w: Lanes) -> RaySums:
    weights, (xx, yy, zz, xy, xz, yz), pull, count = sums
    x, y, z = direction
    wx, wy = w * x, w * y
    along = xx + wx * x, yy + wy * y, zz + w * z * z, xy - wx * y, xz - wx * z, yz - wy * z
    return weights + w, along, plus_scaled(pull, step, w), count + where(w > 0.0, 1.0, 0.0)


@inline
def hessian_of(sums: RaySums) -> Symmetric:
    weights, (xx, yy, zz, xy, xz, yz), _, _ = sums
    return weights - xx, weights - yy, weights - zz, xy, xz, yz


@routine
def _normal_equations(
    rays: np.ndarray, origins: np.ndarray, views: np.ndarray, lane: int, point: Vector, by_range: bool, robust: bool
) -> tuple[Symmetric, Vector, Lanes]:
    """The Hessian, the descent direction, and how many rays have weight."""
    sums = no_rays()
    for index in range(len(views)):
        row = views[index]
        direction = load_vector(rays, row, 0, lane)
        step, miss2, range2 = towards_ray(point, as_vector(origins[row]), direction)
        variance = load(rays, (row, VARIANCE, lane))
        w = weight(miss2, variance * range2 if by_range else variance) if robust else 1.0 / variance
        sums = add_ray(sums, direction, step, w)
    return hessian_of(sums), sums[2], sums[3]


@routine
def _cost(
    rays: np.ndarray, origins: np.ndarray, views: np.ndarray, lane: int, point: Vector, by_range: bool
) -> tuple[Lanes, Lanes]:
    """The product of the rays' penalties, and the largest of them."""
    product = worst = splat(1.0)
    for index in range(len(views)):
        row = views[index]
        _, miss2, range2 = towards_ray(point, as_vector(origins[row]), load_vector(rays, row, 0, lane))
        variance = load(rays, (row, VARIANCE, lane))
        own = penalty(miss2, variance * range2 if by_range else variance)
        product, worst = product * own, where(own > worst, own, worst)
    return product, worst


@inline
def _floor(hessian: Symmetric) -> Lanes:
    """Keeps a singular system solvable, with no step along the directions that it leaves free."""
    return 1e-13 * (hessian[0] + hessian[1] + hessian[2]) + 1e-30


@routine
def solve(
    rays: np.ndarray,
    origins: np.ndarray,
    views: np.ndarray,
    lane: int,
    prior: Vector,
    prior_variance: Lanes,
    by_range: bool,
) -> tuple[Vector, Symmetric, Lanes]:
    """One group of lanes from the rows `views` of `rays`: the point, its covariance, and the rays that agree.

    `prior` is where the point is expected, with infinite variance if nowhere. It does not count in the
    covariance. Variances are of lengths at the point, or, if `by_range`, of angles.
    """
    count = len(views)
    hessian, pull, agreeing = _normal_equations(rays, origins, views, lane, prior, by_range, False)
    point = plus_scaled(prior, times(inverse(hessian, 1.0 / prior_variance + _floor(hessian)), pull), 1.0)

    # Where a ray misses badly, start instead from the best of the prior and some pairs of rays.
    best, doubted, candidate = splat(np.inf), agreeing > 0.0, point
    enough = (1.0 + OUTLIER / TAIL) * 1.4 ** (count - 1)  # The cost of one outlier among ordinary rays.
    for attempt in range(-2, min(count * (count - 1) // 2, _MAX_PAIRS)):
        if attempt == -1:
            candidate = choose(prior_variance < np.inf, prior, point)
        elif attempt >= 0:
            first = attempt * count // _MAX_PAIRS if count > _MAX_PAIRS else attempt % count
            a, b = views[first], views[(first + max(count // 4, 1) + attempt // count) % count]
            ray_a, ray_b = load_vector(rays, a, 0, lane), load_vector(rays, b, 0, lane)
            candidate = closest_approach(as_vector(origins[a]), ray_a, as_vector(origins[b]), ray_b)[0]
        cost, worst = _cost(rays, origins, views, lane, candidate, by_range)
        away = minus(candidate, prior)
        cost *= penalty(dot(away, away), prior_variance)
        better = doubted & (cost < best)
        point, best = choose(better, candidate, point), where(better, cost, best)
        doubted = doubted & (worst > 1.0 + _DOUBT / TAIL if attempt == -2 else best > enough)
        if not any_of(doubted):
            break

    moving = splat(1.0) > 0.0
    for step in range(_MAX_STEPS + 1):
        hessian, pull, agreeing = _normal_equations(rays, origins, views, lane, point, by_range, True)
        back = minus(prior, point)
        w = (TAIL + 3.0) / (TAIL * prior_variance + dot(back, back))
        pull = plus_scaled(pull, back, w)
        move = times(inverse(hessian, w + _floor(hessian)), pull)
        moving = moving & (dot(move, pull) > (_SETTLED if step else 0.0))
        if step == _MAX_STEPS or not any_of(moving):
            break
        point = choose(moving, plus_scaled(point, move, 1.0), point)
    return point, inverse(hessian, _floor(hessian)), agreeing
