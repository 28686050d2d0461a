"""The places where a left joint and its right counterpart may be in one frame, if views may have them swapped.

As in RANSAC, each candidate grows from a seed: the tracker's solution, or the two best views as they are and with one
of them swapped. Every view then takes the labelling that fits the seed, and the pair is solved again.
"""

from typing import NamedTuple

import numpy as np

from mocap.compiled.jit import inline, routine
from mocap.compiled.simd import WIDTH, Lanes, Mask, aligned, any_of, least, load, padded, splat, store, where
from mocap.compiled.vectors import (
    Vector,
    as_vector,
    choose,
    dot,
    inverse,
    load_vector,
    minus,
    plus_scaled,
    store_vector,
    times,
)
from mocap.triangulate.newton import RaySums, add_ray, hessian_of, no_rays, penalty, weight
from mocap.triangulate.rays import VARIANCE, closest_approach, towards_ray
from mocap.triangulate.refine.state import Span, Work

CANDIDATES = 3
OWN, SWAPS, BEFORE, AFTER = range(4)  # Rows of Sides.costs.
STATES = 2 * CANDIDATES  # Each candidate as it is, and mirrored.
# Rows of a candidate: both joints, the sum of their variances, the rays' penalty with each view labelled as fits best,
# and the same with a price on swapped views: as it is, and mirrored. Last, that price for half of the views.
LEFT, RIGHT, SPREAD, RAYS, PENALTY, MIRRORED_PENALTY, HALF = 0, 3, 6, 7, 8, 9, 10
_MANY_VIEWS = 4  # With so many, no other seed is tried if the tracker's fits,
_FAIR_PENALTY = 2.8  # by this geometric mean of the rays' penalties. Ordinary rays have 1.4.
_SWAP_PENALTY = 3.2  # Penalties are cube roots of odds, and detectors swap a limb in one frame of about 33.


class Sides(NamedTuple):
    """Room to resolve left and right. Vectors run over pairs of joints."""

    rays: np.ndarray  # (view * side, 4, padded pair): one frame's.
    cameras: np.ndarray  # (view,): whose they are.
    seeds: np.ndarray  # (side, 3, padded pair)
    swapped: np.ndarray  # (padded pair,): 1 where one view has them swapped.
    candidates: np.ndarray  # (frame * candidate, row, padded pair)
    frames: np.ndarray  # For one pair: the frames that have a candidate, and for each of those
    costs: (
        np.ndarray
    )  # (frame, 4, state): its own cost, that of its swaps, and those of the best paths before and after,
    steps: np.ndarray  # (frame, 3): the least step from the last,
    precisions: np.ndarray  # (frame, 6): and the inverse covariance of that step.
    turns: np.ndarray  # (frame,): how often the trunk has turned abruptly so far, as at a cut.
    relabelled: np.ndarray  # (frame,): whether any view is swapped.
    overruled: np.ndarray  # (frame, joint): whether it is labelled otherwise than most views have it.

    @classmethod
    def allocate(cls, frames: int, cameras: int, joints: int, pairs: int) -> "Sides":
        rays, seeds = np.zeros((2 * cameras, 4, padded(pairs))), np.zeros((2, 3, padded(pairs)))
        rays[:, VARIANCE] = np.inf
        return cls(
            rays,
            np.zeros(cameras, np.int64),
            seeds,
            np.zeros(padded(pairs)),
            aligned(frames * CANDIDATES, HALF + 1, padded(pairs)),
            np.zeros(frames, np.int64),
            np.zeros((frames, AFTER + 1, STATES)),
            np.zeros((frames, 3)),
            np.zeros((frames, 6)),
            np.zeros(frames, np.int64),
            np.zeros(frames, np.bool_),
            np.zeros((frames, joints), np.bool_),
        )


@routine
def gather(pairs: np.ndarray, scale: float, span: Span, work: Work, frame: int, sides: Sides) -> int:
    """Copy a frame's rays and joints into `sides`, and return the number of views."""
    cameras, views = span.detections.shape[1], 0
    for camera in range(cameras):
        if span.detections[frame, camera] >= 0:
            for pair in range(len(pairs)):
                for side in range(2):
                    joint = np.uint64(pairs[pair, side])
                    for row in range(4):
                        sides.rays[2 * views + side, row, pair] = work.rays[frame * cameras + camera, row, joint]
            sides.cameras[views] = camera
            views += 1
    for pair in range(len(pairs)):
        for side in range(2):
            for axis in range(3):
                sides.seeds[side, axis, pair] = span.points_m[frame, pairs[pair, side], axis] / scale
    return views


@routine
def find_candidates(centres: np.ndarray, sides: Sides, views: int, frame: int) -> None:
    """After `gather`. A candidate that two views do not agree on gets an infinite penalty."""
    for lane in range(0, sides.rays.shape[2], WIDTH):
        origin, left_ray, right_ray = _best_view(centres, sides, views, lane, (splat(0.0), splat(0.0), splat(0.0)))
        other, other_left, other_right = _best_view(centres, sides, views, lane, left_ray)
        left, right = load_vector(sides.seeds, 0, 0, lane), load_vector(sides.seeds, 1, 0, lane)
        settled = False
        for candidate in range(CANDIDATES):
            if candidate:
                left = closest_approach(origin, left_ray, other, other_left)[0]
                right = closest_approach(origin, right_ray, other, other_right)[0]
                other_left, other_right = other_right, other_left
            item = frame * CANDIDATES + candidate
            if candidate and settled:
                store(sides.candidates, (item, PENALTY, lane), np.inf)
                store(sides.candidates, (item, MIRRORED_PENALTY, lane), np.inf)
                continue
            poor = _grow(centres, sides, views, lane, left, right, item)
            if not candidate and views >= _MANY_VIEWS:
                settled = not any_of(poor & (dot(other_left, other_left) > 0.0))


@routine
def _best_view(
    centres: np.ndarray, sides: Sides, views: int, lane: int, along: Vector
) -> tuple[Vector, Vector, Vector]:
    """The origin and both rays of the view that has the least variance across the direction `along`."""
    best = zero = splat(0.0)
    origin = left = right = zero, zero, zero
    for view in range(views):
        ray = load_vector(sides.rays, 2 * view, 0, lane)
        variance = load(sides.rays, (2 * view, VARIANCE, lane)) + load(sides.rays, (2 * view + 1, VARIANCE, lane))
        information = (1.0 - dot(ray, along) * dot(ray, along)) / variance
        better = information > best
        best, origin = where(better, information, best), choose(better, as_vector(centres[sides.cameras[view]]), origin)
        left, right = choose(better, ray, left), choose(better, load_vector(sides.rays, 2 * view + 1, 0, lane), right)
    return origin, left, right


@inline
def penalties(
    centres: np.ndarray, sides: Sides, view: int, lane: int, left: Vector, right: Vector
) -> tuple[Lanes, Lanes]:
    """Of a view's two rays, as they are labelled and swapped."""
    origin, kept, swapped = as_vector(centres[sides.cameras[view]]), splat(1.0), splat(1.0)
    for side in range(2):
        ray, variance = (
            load_vector(sides.rays, 2 * view + side, 0, lane),
            load(sides.rays, (2 * view + side, VARIANCE, lane)),
        )
        kept *= penalty(towards_ray(left, origin, ray)[1], variance)
        swapped *= penalty(towards_ray(right, origin, ray)[1], variance)
        left, right = right, left
    return kept, swapped


@inline
def is_swapped(kept: Lanes, swapped: Lanes) -> Lanes:
    return swapped * _SWAP_PENALTY < kept


@routine
def _grow(centres: np.ndarray, sides: Sides, views: int, lane: int, left: Vector, right: Vector, item: int) -> Mask:
    """Store the candidate that grows from a seed, and return where it fits the rays poorly."""
    left_sums = right_sums = no_rays()
    for view in range(views):
        kept, swapped = penalties(centres, sides, view, lane, left, right)
        origin, crossed = as_vector(centres[sides.cameras[view]]), swapped < kept
        one, other = load_vector(sides.rays, 2 * view, 0, lane), load_vector(sides.rays, 2 * view + 1, 0, lane)
        first, second = load(sides.rays, (2 * view, VARIANCE, lane)), load(sides.rays, (2 * view + 1, VARIANCE, lane))
        left_sums = _add(left_sums, left, origin, choose(crossed, other, one), where(crossed, second, first))
        right_sums = _add(right_sums, right, origin, choose(crossed, one, other), where(crossed, first, second))
    left_covariance, right_covariance = inverse(hessian_of(left_sums), 1.0), inverse(hessian_of(right_sums), 1.0)
    left = plus_scaled(left, times(left_covariance, left_sums[2]), 1.0)
    right = plus_scaled(right, times(right_covariance, right_sums[2]), 1.0)
    fair = half = splat(1.0)
    rays = as_it_is = mirrored = where((left_sums[3] > 1.5) & (right_sums[3] > 1.5), 1.0, np.inf)
    for view in range(views):
        kept, swapped = penalties(centres, sides, view, lane, left, right)
        rays *= least(kept, swapped)
        for side in range(2):
            seen = load(sides.rays, (2 * view + side, VARIANCE, lane)) < np.inf
            fair, half = fair * where(seen, _FAIR_PENALTY, 1.0), half * where(seen, _SWAP_PENALTY**0.25, 1.0)
        as_it_is *= least(kept, swapped * _SWAP_PENALTY)
        mirrored *= least(swapped, kept * _SWAP_PENALTY)
    poor = rays > fair
    if item % CANDIDATES:  # Only the tracker's seed has more than two views behind it.
        as_it_is, mirrored = where(poor, np.inf, as_it_is), where(poor, np.inf, mirrored)
    store_vector(sides.candidates, item, LEFT, lane, left)
    store_vector(sides.candidates, item, RIGHT, lane, right)
    spread = dot(left_covariance[:3], (1.0, 1.0, 1.0)) + dot(right_covariance[:3], (1.0, 1.0, 1.0))
    store(sides.candidates, (item, SPREAD, lane), spread)
    store(sides.candidates, (item, HALF, lane), half)
    store(sides.candidates, (item, RAYS, lane), rays)
    store(sides.candidates, (item, PENALTY, lane), as_it_is)
    store(sides.candidates, (item, MIRRORED_PENALTY, lane), mirrored)
    return poor


@inline
def _add(sums: RaySums, point: Vector, origin: Vector, ray: Vector, variance: Lanes) -> RaySums:
    step, miss2, _ = towards_ray(point, origin, ray)
    return add_ray(sums, ray, step, weight(miss2, variance))


@inline
def place_of(sides: Sides, frame: int, state: int, side: int, pair: int) -> Vector:
    """Where a state has the left (0) or the right (1) joint."""
    item, row = frame * CANDIDATES + state // 2, LEFT if side == state % 2 else RIGHT
    return (
        sides.candidates[item, row, pair],
        sides.candidates[item, row + 1, pair],
        sides.candidates[item, row + 2, pair],
    )


@inline
def across_of(sides: Sides, frame: int, state: int, pair: int) -> Vector:
    return minus(place_of(sides, frame, state, 0, pair), place_of(sides, frame, state, 1, pair))


@inline
def least_step(one: Vector, other: Vector) -> Vector:
    """The difference of two vectors, whichever way round they are closer."""
    return plus_scaled(one, other, -1.0 if dot(one, other) > 0 else 1.0)


@inline
def cheapest(costs: np.ndarray) -> int:
    best = 0
    for state in range(STATES):
        if costs[state] < costs[best]:
            best = state
    return best
