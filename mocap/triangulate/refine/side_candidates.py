"""The places where a left joint and its right counterpart may be in one frame, if views may have them swapped.

As in RANSAC, each candidate grows from a seed: the tracker's solution, or the two best views as they are and with one
of them swapped. Every view then takes the labelling that fits the seed, and the pair is solved again.
"""

import numpy as np

from mocap.compiled.jit import inline, routine
from mocap.compiled.simd import WIDTH, Batch, Mask, Simd, any_of, batches, element, minimum, splat, where
from mocap.compiled.vectors import XYZ, Vector, as_vector, choose, dot, inverse, matvec, norm2, trace, zeros
from mocap.triangulate.newton import RaySums, add_ray, hessian_of, no_rays, penalty, weight
from mocap.triangulate.rays import VARIANCE, closest_approach, ray_residual
from mocap.triangulate.refine import rows
from mocap.triangulate.refine.side_state import CANDIDATES, SideArrays
from mocap.triangulate.refine.state import PersonSpan, Workspace

_SWAP_PENALTY = 3.2  # Penalties are cube roots of odds, and detectors swap a limb in one frame of about 33.
_MANY_VIEWS = 4  # With so many, no other seed is tried if the tracker's fits,
_FAIR_PENALTY = 2.8  # by this geometric mean of the rays' penalties. Ordinary rays have 1.4.


@routine
def _gather(pairs: np.ndarray, span: PersonSpan, work: Workspace, frame: int, sides: SideArrays) -> int:
    """Copy a frame's rays and joints into `sides`, and return the number of views."""
    views = 0
    for camera in range(span.detections.shape[1]):
        if span.detections[frame, camera] >= 0:
            for pair in range(len(pairs)):
                for side in range(2):
                    joint = np.uint64(pairs[pair, side])
                    for row in range(4):
                        sides.rays[2 * views + side, row, pair] = work.rays[frame, camera, row, joint]
            sides.cameras[views] = camera
            sides.origins[XYZ, views] = as_vector(span.centres[frame, camera])
            views += 1
    for pair in range(len(pairs)):
        for side in range(2):
            for axis in range(3):
                sides.seeds[side, axis, pair] = span.points_m[frame, pairs[pair, side], axis] / span.scale
    return views


@routine
def find_candidates(pairs: np.ndarray, span: PersonSpan, work: Workspace, frame: int, sides: SideArrays) -> None:
    """A candidate that two views do not agree on gets an infinite penalty."""
    views = _gather(pairs, span, work, frame, sides)
    for batch in batches(sides.rays.shape[2]):
        origin, left_ray, right_ray = _best_view(sides, views, batch, zeros())
        other, other_left, other_right = _best_view(sides, views, batch, left_ray)
        left, right = sides.seeds[0, XYZ, batch], sides.seeds[1, XYZ, batch]
        poor = _grow(sides, views, batch, left, right, sides.candidates[frame, 0])
        settled = views >= _MANY_VIEWS and not any_of(poor & (norm2(other_left) > 0.0))
        for candidate in range(1, CANDIDATES):
            found, poor = sides.candidates[frame, candidate], splat(1.0) > 0.0
            if not settled:
                left = closest_approach(origin, left_ray, other, other_left)[0]
                right = closest_approach(origin, right_ray, other, other_right)[0]
                poor = _grow(sides, views, batch, left, right, found)
                other_left, other_right = other_right, other_left
            for row in (rows.PENALTY, rows.MIRRORED_PENALTY):  # Such a seed has only two views behind it.
                found[row, batch] = where(poor, np.inf, found[row, batch])


@routine
def _best_view(sides: SideArrays, views: int, batch: Batch, along: Vector) -> tuple[Vector, Vector, Vector]:
    """The origin and both rays of the view that has the least variance across the direction `along`."""
    best = splat(0.0)
    origin = left = right = zeros()
    for view in range(views):
        ray, other_ray = sides.rays[2 * view, XYZ, batch], sides.rays[2 * view + 1, XYZ, batch]
        variance = sides.rays[2 * view, VARIANCE, batch] + sides.rays[2 * view + 1, VARIANCE, batch]
        information = (1.0 - dot(ray, along) * dot(ray, along)) / variance
        better = information > best
        best, origin = where(better, information, best), choose(better, sides.origins[XYZ, view], origin)
        left, right = choose(better, ray, left), choose(better, other_ray, right)
    return origin, left, right


@inline
def _penalties(sides: SideArrays, view: int, batch: Batch, left: Vector, right: Vector) -> tuple[Simd, Simd]:
    """Of a view's two rays, as they are labelled and swapped."""
    origin = sides.origins[XYZ, view]
    kept = swapped = splat(1.0)
    for side in range(2):
        ray, variance = sides.rays[2 * view + side, XYZ, batch], sides.rays[2 * view + side, VARIANCE, batch]
        kept *= penalty(ray_residual(left, origin, ray)[1], variance)
        swapped *= penalty(ray_residual(right, origin, ray)[1], variance)
        left, right = right, left
    return kept, swapped


@routine
def _grow(sides: SideArrays, views: int, batch: Batch, left: Vector, right: Vector, found: np.ndarray) -> Mask:
    """Store the candidate that one Newton step makes of a seed, and return where it fits the rays poorly."""
    left_sums = right_sums = no_rays()
    for view in range(views):
        kept, swapped = _penalties(sides, view, batch, left, right)
        origin, crossed = sides.origins[XYZ, view], swapped < kept
        one, other = sides.rays[2 * view, XYZ, batch], sides.rays[2 * view + 1, XYZ, batch]
        first, second = sides.rays[2 * view, VARIANCE, batch], sides.rays[2 * view + 1, VARIANCE, batch]
        left_sums = _add(left_sums, left, origin, choose(crossed, other, one), where(crossed, second, first))
        right_sums = _add(right_sums, right, origin, choose(crossed, one, other), where(crossed, first, second))
    left_covariance, right_covariance = inverse(hessian_of(left_sums), 1.0), inverse(hessian_of(right_sums), 1.0)
    left += matvec(left_covariance, left_sums.rhs)
    right += matvec(right_covariance, right_sums.rhs)
    fair = half_swapped = splat(1.0)
    rays = as_it_is = mirrored = where((left_sums.inliers > 1.5) & (right_sums.inliers > 1.5), 1.0, np.inf)
    for view in range(views):
        kept, swapped = _penalties(sides, view, batch, left, right)
        rays *= minimum(kept, swapped)
        as_it_is *= minimum(kept, swapped * _SWAP_PENALTY)
        mirrored *= minimum(swapped, kept * _SWAP_PENALTY)
        for side in range(2):
            seen = sides.rays[2 * view + side, VARIANCE, batch] < np.inf
            fair *= where(seen, _FAIR_PENALTY, 1.0)
            half_swapped *= where(seen, _SWAP_PENALTY**0.25, 1.0)
    found[rows.LEFT, batch], found[rows.RIGHT, batch] = left, right
    found[rows.PAIR_ERROR2, batch] = trace(left_covariance) + trace(right_covariance)
    found[rows.RAY_PENALTY, batch], found[rows.HALF_SWAPPED, batch] = rays, half_swapped
    found[rows.PENALTY, batch], found[rows.MIRRORED_PENALTY, batch] = as_it_is, mirrored
    return rays > fair


@inline
def _add(sums: RaySums, point: Vector, origin: Vector, ray: Vector, variance: Simd) -> RaySums:
    residual, residual2 = ray_residual(point, origin, ray)
    return add_ray(sums, ray, residual, weight(residual2, variance))


@routine
def exchange_rays(pairs: np.ndarray, span: PersonSpan, work: Workspace, frame: int, sides: SideArrays) -> None:
    """In each view, of the pairs that fit the span's joints better swapped."""
    for view in range(_gather(pairs, span, work, frame, sides)):
        rays = work.rays[frame, sides.cameras[view]]
        for batch in batches(len(pairs)):
            left, right = sides.seeds[0, XYZ, batch], sides.seeds[1, XYZ, batch]
            kept, swapped = _penalties(sides, view, batch, left, right)
            exchanged = where(swapped * _SWAP_PENALTY < kept, 1.0, 0.0)
            for pair in range(batch.start, min(batch.start + WIDTH, len(pairs))):
                if element(exchanged, pair - batch.start):
                    a, b = pairs[pair, 0], pairs[pair, 1]
                    for row in range(4):
                        rays[row, a], rays[row, b] = rays[row, b], rays[row, a]
