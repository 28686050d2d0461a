"""The Viterbi algorithm's costs for one left/right pair, as negative log-probabilities: of states, and of steps."""

import numpy as np

from mocap.compiled.jit import inline, routine
from mocap.compiled.vectors import ZERO, Vector, as_vector, copy_vector, cross, dot, inverse, matvec, norm2
from mocap.triangulate.newton import RAY_DOF
from mocap.triangulate.refine import rows
from mocap.triangulate.refine.side_state import STATES, SideArrays, across_of, cheapest, least_step, place_of
from mocap.triangulate.refine.state import MARGIN, BonePriors, PersonSpan
from mocap.triangulate.refine.topology import Topology

DISTINCT = 3.0**2  # Two places are different if their squared distance is this many variances.
NEW_TRACK_FRAMES = 8  # For so long a new track may lack the views that have it mirrored.
_PER_LOG_PENALTY = (RAY_DOF + 2) / 2
_MAX_VOTES = 7.0  # Two views' worth. What misleads one view's detector misleads the others too.
_OVERRULED_VOTES = 1.0  # Of views that have the parent pair wrong. Detectors swap whole limbs.
_DECIDED = 1.5  # A view that fits better by this much has taken a side.
_SURE_VIEWS = 3  # That agree on a joint.
_HOPELESS = 15.0  # A candidate whose rays cost this much more than another's is left out.
_TIE = 0.01  # Keeps one labelling throughout where two are as good.
_CORRELATED_S = 0.8  # Swaps and errors last, so the frames within this time count as one.
_MAX_STRETCH = 6.0  # The most that one bone costs.
_STRETCH_M = 0.015  # Added to the standard deviation of a bone's length, for the parent's error.
# A swap of the whole body looks like a half turn, but for the face.
_FACING_M = 0.03  # A nose is clearly in front of the shoulders, or behind them, from this far. It is 0.1 m at rest.
_BACKWARDS = 3.0  # Of a face that looks backwards.
_AGAINST_ALL = 0.7  # Of each frame that has the trunk against all views, unless the face bears that out,
_AGAINST_ALL_BACKWARDS = 15.0  # and if the face bears out the views.
# Of steps.
MAX_JUMP = 14.0  # The most that one costs.
JITTER_M = 0.01  # The least noise on one.
_FREE_STEP = 1.0  # It is free up to this cost,
_FREE_MEANS = 3.0  # plus so many times the pair's mean.
_TURNING_M_S = 0.6  # How fast the vector between two joints at rest may begin to change.
_TURNING_RAD_S = 4.0  # A brisk turn of the body.
_ISOTROPIC = 0.12  # The share of a step's variance that goes in any direction.


@routine
def unary_costs(topology: Topology, bones: BonePriors, span: PersonSpan, sides: SideArrays, pair: int) -> int:
    """List the frames that have a candidate, with their UNARY, SWAPS and `steps`. Returns how many they are."""
    share = 1.0 if span.stills else min(max(span.step_s / _CORRELATED_S, 1 / (span.end - MARGIN)), 1.0)
    index, split = 0, False
    for frame in range(MARGIN, span.end):
        sides.frames[index] = frame
        sides.overruled[frame, topology.pairs[pair, 0]] = False
        best, split = _ray_costs(topology, span, sides, pair, index, split)
        if best == np.inf:
            continue
        costs, swaps = sides.costs[index, rows.UNARY], sides.costs[index, rows.SWAPS]
        for state in range(STATES):
            if costs[state] < np.inf:
                costs[state] += _stretch_cost(topology, bones, span, sides, pair, frame, state) - best
                costs[state] *= share
                if pair == 0:
                    facing_m = _facing_m(topology, span, sides, frame, state)
                    if facing_m < -_FACING_M:
                        costs[state] += share * _BACKWARDS
                    if swaps[state] > _DECIDED > swaps[state ^ 1]:  # All views are against it.
                        if facing_m < -_FACING_M:
                            costs[state] += _AGAINST_ALL_BACKWARDS
                        elif not (facing_m > _FACING_M or split or index < NEW_TRACK_FRAMES):
                            costs[state] += _AGAINST_ALL
        copy_vector(sides.steps[index], _shortest_step(sides, pair, index) if index else ZERO)
        index += 1
    return index


@inline
def _ray_costs(
    topology: Topology, span: PersonSpan, sides: SideArrays, pair: int, index: int, split: bool
) -> tuple[float, bool]:
    """Each state's residuals, and the views' votes against it. Infinite for a candidate that repeats an earlier one.

    Returns the least cost of the residuals, and whether the views are split. That lasts until one side has a majority.
    """
    frame, costs, swaps = sides.frames[index], sides.costs[index, rows.UNARY], sides.costs[index, rows.SWAPS]
    parent, held, best = topology.parents[pair, 0], frame < span.free, np.inf
    max_votes = _OVERRULED_VOTES if parent >= 0 and sides.overruled[frame, parent] else _MAX_VOTES
    for state in range(0, STATES, 2):
        costs[state] = costs[state + 1] = np.inf
        swaps[state] = swaps[state + 1] = 0.0
        found = sides.candidates[frame, state // 2, :, pair]
        as_it_is, mirrored = found[rows.PENALTY], found[rows.MIRRORED_PENALTY]
        new = min(as_it_is, mirrored) < np.inf and not (held and state)
        new = new and not _moves_known_joint(topology.pairs, span, sides, pair, frame, state)
        for earlier in range(0, state, 2):
            if new and costs[earlier] < np.inf:
                step = least_step(across_of(sides, frame, state, pair), across_of(sides, frame, earlier, pair))
                new = norm2(step) > DISTINCT * sides.candidates[frame, earlier // 2, rows.PAIR_ERROR2, pair] / 3
        rays = _PER_LOG_PENALTY * np.log(min(as_it_is, mirrored)) if new else np.inf
        if rays < best + _HOPELESS:
            votes = _PER_LOG_PENALTY * np.log(mirrored / as_it_is)
            minority = min(rays - _PER_LOG_PENALTY * np.log(found[rows.RAY_PENALTY]), _MAX_VOTES)
            if best == np.inf:
                majority = max(as_it_is, mirrored) > 1.01 * found[rows.RAY_PENALTY] * found[rows.HALF_SWAPPED]
                split = (minority > _DECIDED or (split and not span.stills)) and not majority
                votes = 0.0 if split else votes
            against, against_mirrored = min(max(-votes, 0.0), max_votes), min(max(votes, 0.0), max_votes)
            swaps[state], swaps[state + 1] = minority + against, minority + against_mirrored
            costs[state], costs[state + 1] = rays + against, np.inf if held else rays + against_mirrored + _TIE
            best = min(best, rays)
    return best, split


@inline
def _shortest_step(sides: SideArrays, pair: int, index: int) -> Vector:
    """From any candidate at the index before to any at this one, for each frame between them."""
    frame, last_frame = sides.frames[index], sides.frames[index - 1]
    shortest, shortest2 = ZERO, np.inf
    for state in range(0, STATES, 2):
        for last in range(0, STATES, 2):
            if sides.costs[index, rows.UNARY, state] < np.inf and sides.costs[index - 1, rows.UNARY, last] < np.inf:
                step = least_step(across_of(sides, frame, state, pair), across_of(sides, last_frame, last, pair))
                if norm2(step) < shortest2:
                    shortest, shortest2 = step, norm2(step)
    return shortest * (1 / (frame - last_frame))


@routine
def _facing_m(topology: Topology, span: PersonSpan, sides: SideArrays, frame: int, state: int) -> float:
    """How far the nose is in front of the shoulders, if they are as in this state. NaN if unknown."""
    if not len(topology.landmarks):
        return np.nan
    left, right = place_of(sides, frame, state, 0, 0), place_of(sides, frame, state, 1, 0)
    points_m, landmarks, middle = span.points_m[frame], topology.landmarks, (left + right) * 0.5
    hips = (as_vector(points_m[landmarks[1]]) + as_vector(points_m[landmarks[2]])) * (0.5 / span.scale)
    forward = cross(left - right, middle - hips)
    return dot(as_vector(points_m[landmarks[0]]) * (1 / span.scale) - middle, forward) / np.sqrt(norm2(forward))


@routine
def _moves_known_joint(
    pairs: np.ndarray, span: PersonSpan, sides: SideArrays, pair: int, frame: int, state: int
) -> bool:
    """Whether a candidate finds a joint that the tracker lacks only by taking the rays of one that it is sure of."""
    left, right = as_vector(span.points_m[frame, pairs[pair, 0]]), as_vector(span.points_m[frame, pairs[pair, 1]])
    views = max(span.views[frame, pairs[pair, 0]], span.views[frame, pairs[pair, 1]])
    if (left.x < np.inf) == (right.x < np.inf) or views < _SURE_VIEWS:
        return False
    known, nearest2 = (left if left.x < np.inf else right) * (1 / span.scale), np.inf
    for side in range(2):
        nearest2 = min(nearest2, norm2(place_of(sides, frame, state, side, pair) - known))
    return nearest2 > sides.candidates[frame, state // 2, rows.PAIR_ERROR2, pair]


@inline
def _stretch_cost(
    topology: Topology, bones: BonePriors, span: PersonSpan, sides: SideArrays, pair: int, frame: int, state: int
) -> float:
    """The Geman-McClure loss on the bones to the parent pair."""
    cost, error2 = 0.0, sides.candidates[frame, state // 2, rows.PAIR_ERROR2, pair]
    for side in range(2):
        parent, bone = topology.parents[pair, side], topology.parent_bones[pair, side]
        if parent >= 0 and span.points_m[frame, parent, 0] < np.inf and span.ambiguity[frame, parent] == 0:
            parent_place = as_vector(span.points_m[frame, parent]) * (1 / span.scale)
            apart = place_of(sides, frame, state, side, pair) - parent_place
            variance = bones.variances[bone] + _STRETCH_M**2 + error2 / 3
            quadratic = (np.sqrt(norm2(apart)) - bones.lengths[bone]) ** 2 / (2 * variance)
            cost += _MAX_STRETCH * quadratic / (_MAX_STRETCH + quadratic)
    return cost


@routine
def learn_steps(span: PersonSpan, sides: SideArrays, pair: int, count: int) -> tuple[float, float]:
    """Fill `precisions`: the steps around each say how fast the pair moves just then, and which way.

    Returns the cost up to which a step is free, lest a smoother path win on many small gains. It is high where steps
    are hard to predict, as between sparse frames. Second, the pair's RMS turn from frame to frame, in radians.
    """
    costs = steps2 = lengths2 = 0.0
    for index in range(1, count):
        frame, last = sides.frames[index], sides.frames[index - 1]
        a = as_vector(sides.steps[index - 1]) * ((frame - last) / np.sqrt(2))
        b = as_vector(sides.steps[min(index + 1, count - 1)]) * ((frame - last) / np.sqrt(2))
        xs, ys, zs = Vector(a.x, b.x, 0.0), Vector(a.y, b.y, 0.0), Vector(a.z, b.z, 0.0)
        scatter = dot(xs, xs), dot(ys, ys), dot(zs, zs), dot(xs, ys), dot(xs, zs), dot(ys, zs)
        length2 = norm2(across_of(sides, frame, cheapest(sides.costs[index, rows.UNARY]), pair))
        speed2 = _TURNING_M_S**2 + _TURNING_RAD_S**2 * length2 / 3
        variance = JITTER_M**2 + speed2 * (span.times_s[frame] - span.times_s[last]) ** 2
        precision = inverse(scatter, variance + _ISOTROPIC * (norm2(a) + norm2(b)))
        for entry in range(6):
            sides.precisions[index, entry] = precision[entry]
        step = as_vector(sides.steps[index]) * float(frame - last)
        costs += min(dot(step, matvec(precision, step)) / 2, MAX_JUMP)
        steps2 += norm2(step)
        lengths2 += length2
    return _FREE_STEP + _FREE_MEANS * costs / max(count - 1, 1), np.sqrt(steps2 / (lengths2 + 1e-12))
