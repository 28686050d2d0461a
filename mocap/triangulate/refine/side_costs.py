"""What the states of a left/right pair cost in each frame, and how far the pair may move between frames."""

import numpy as np

from mocap.compiled.jit import inline, routine
from mocap.compiled.vectors import as_vector, cross, dot, inverse, minus, plus_scaled, scaled, times
from mocap.triangulate.newton import TAIL
from mocap.triangulate.refine.side_candidates import (
    CANDIDATES,
    HALF,
    MIRRORED_PENALTY,
    OWN,
    PENALTY,
    RAYS,
    SPREAD,
    STATES,
    SWAPS,
    Sides,
    across_of,
    cheapest,
    least_step,
    place_of,
)
from mocap.triangulate.refine.state import MARGIN, Bones, Span
from mocap.triangulate.refine.topology import Topology

# Costs are negative logarithms of probabilities.
_PER_LOG_PENALTY = (TAIL + 2) / 2
_MOST_VOTES = 7.0  # Two views' worth. What misleads one view's detector misleads the others too.
_DOUBTED_VOTES = 1.0  # Of views that have the parent pair wrong.
_DECIDED = 1.5  # A view that fits better by this much has taken a side.
_MOST_STRETCH = 6.0  # Of one bone.
MOST_JUMP = 14.0
# A swap of the whole body looks like a half turn, but for the face.
_FACING_M = 0.03  # A nose is clearly in front of the shoulders, or behind them, from this far. It is 0.1 m at rest.
_BACKWARDS = 3.0  # Of a face that looks backwards.
_AGAINST_ALL = 0.7  # Of each frame that has the trunk against all views, unless the face bears that out,
_AGAINST_ALL_BACKWARDS = 15.0  # and if the face bears out the views.
_HOPELESS = 15.0  # A candidate whose rays cost this much more than another's is left out.
_TIE = 0.01  # Keeps one labelling throughout where two are as good.
_ALIKE_S = 0.8  # Swaps and errors last, so the frames within this time count as one.
_ORDINARY = 1.0  # A step is free up to this cost,
_ORDINARY_MEANS = 3.0  # plus so many times the pair's mean.
_TURNING_M_S = 0.6  # How fast the vector between two joints at rest may begin to change.
_TURNING_RAD_S = 4.0  # A brisk turn of the body.
_SIDEWAYS = 0.12  # The share of a step's variance that goes in any direction.
JITTER_M = 0.01  # The least noise on a step.
_STRETCH_M = 0.015  # Added to the standard deviation of a bone's length, for the parent's error.
DISTINCT = 3.0**2  # Two places are different if their squared distance is this many variances.
NEW_TRACK_FRAMES = 8  # For so long a new track may lack the views that have it mirrored.
_SURE_VIEWS = 3  # That agree on a joint.


@routine
def own_costs(scale: float, topology: Topology, bones: Bones, span: Span, sides: Sides, pair: int) -> int:
    """List the frames that have a candidate, with their states' costs, and return how many they are."""
    count, found, frames = 0, sides.candidates, len(span.times_s) - 2 * MARGIN
    share = 1.0 if span.stills else min(max(span.step_s / _ALIKE_S, 1 / frames), 1.0)
    split = False
    for frame in range(MARGIN, len(span.times_s) - MARGIN):
        costs, swaps = sides.costs[count, OWN], sides.costs[count, SWAPS]
        best, held = np.inf, frame < MARGIN + span.held
        # Detectors swap whole limbs, so views that have the parent wrong say little.
        parent = topology.parents[pair, 0]
        most_votes = _DOUBTED_VOTES if parent >= 0 and sides.overruled[frame, parent] else _MOST_VOTES
        sides.overruled[frame, topology.pairs[pair, 0]] = False
        for candidate in range(CANDIDATES):
            item, state = frame * CANDIDATES + candidate, 2 * candidate
            costs[state] = costs[state + 1] = np.inf
            swaps[state] = swaps[state + 1] = 0.0
            as_it_is, mirrored = found[item, PENALTY, pair], found[item, MIRRORED_PENALTY, pair]
            new = min(as_it_is, mirrored) < np.inf and not (held and candidate)
            new = new and not _moves_known_joint(scale, topology.pairs, span, sides, pair, frame, state)
            for earlier in range(0, state, 2):
                if new and costs[earlier] < np.inf:
                    step = least_step(across_of(sides, frame, state, pair), across_of(sides, frame, earlier, pair))
                    new = dot(step, step) > DISTINCT * found[frame * CANDIDATES + earlier // 2, SPREAD, pair] / 3
            if new:
                rays = _PER_LOG_PENALTY * np.log(min(as_it_is, mirrored))
                votes = _PER_LOG_PENALTY * np.log(mirrored / as_it_is)
                if rays < best + _HOPELESS:
                    least = min(rays - _PER_LOG_PENALTY * np.log(found[item, RAYS, pair]), _MOST_VOTES)
                    if best == np.inf:  # Views that are split stay so until one side has a majority.
                        majority = max(as_it_is, mirrored) > 1.01 * found[item, RAYS, pair] * found[item, HALF, pair]
                        split = (least > _DECIDED or (split and not span.stills)) and not majority
                        votes = 0.0 if split else votes
                    swaps[state] = least + min(max(-votes, 0.0), most_votes)
                    swaps[state + 1] = least + min(max(votes, 0.0), most_votes)
                    costs[state] = rays + min(max(-votes, 0.0), most_votes)
                    costs[state + 1] = np.inf if held else rays + min(max(votes, 0.0), most_votes) + _TIE
                    best = min(best, rays)
        if best == np.inf:
            continue
        sides.frames[count], shortest, shortest2 = frame, (0.0, 0.0, 0.0), np.inf
        for state in range(STATES):
            if costs[state] < np.inf:
                costs[state] += _stretch_cost(scale, topology, bones, span, sides, pair, frame, state) - best
                costs[state] *= share
                if pair == 0:
                    facing_m = _facing_m(scale, topology, span, sides, frame, state)
                    costs[state] += share * _BACKWARDS * (facing_m < -_FACING_M)
                    if swaps[state] > _DECIDED > swaps[state ^ 1] and not facing_m > _FACING_M:
                        all_views = not split and count >= NEW_TRACK_FRAMES
                        costs[state] += _AGAINST_ALL_BACKWARDS if facing_m < -_FACING_M else _AGAINST_ALL * all_views
                for last in range(0, STATES if count and state % 2 == 0 else 0, 2):
                    if sides.costs[count - 1, OWN, last] < np.inf:
                        before = across_of(sides, sides.frames[count - 1], last, pair)
                        step = least_step(across_of(sides, frame, state, pair), before)
                        if dot(step, step) < shortest2:
                            shortest, shortest2 = scaled(step, 1 / (frame - sides.frames[count - 1])), dot(step, step)
        sides.steps[count, 0], sides.steps[count, 1], sides.steps[count, 2] = shortest
        count += 1
    return count


@routine
def _facing_m(scale: float, topology: Topology, span: Span, sides: Sides, frame: int, state: int) -> float:
    """How far the nose is in front of the shoulders, if they are as in this state. NaN if unknown."""
    if not len(topology.landmarks):
        return np.nan
    left, right, points_m = (
        place_of(sides, frame, state, 0, 0),
        place_of(sides, frame, state, 1, 0),
        span.points_m[frame],
    )
    middle = scaled(plus_scaled(left, right, 1.0), 0.5)
    hips_m = plus_scaled(as_vector(points_m[topology.landmarks[1]]), as_vector(points_m[topology.landmarks[2]]), 1.0)
    forward = cross(minus(left, right), plus_scaled(middle, hips_m, -0.5 / scale))
    nose = minus(scaled(as_vector(points_m[topology.landmarks[0]]), 1 / scale), middle)
    return dot(nose, forward) / np.sqrt(dot(forward, forward))


@routine
def _moves_known_joint(
    scale: float, pairs: np.ndarray, span: Span, sides: Sides, pair: int, frame: int, state: int
) -> bool:
    """Whether a candidate finds a joint that the tracker lacks only by taking the rays of one that it is sure of."""
    left, right = as_vector(span.points_m[frame, pairs[pair, 0]]), as_vector(span.points_m[frame, pairs[pair, 1]])
    views = max(span.views[frame, pairs[pair, 0]], span.views[frame, pairs[pair, 1]])
    if (left[0] < np.inf) == (right[0] < np.inf) or views < _SURE_VIEWS:
        return False
    known, nearest2 = scaled(left if left[0] < np.inf else right, 1 / scale), np.inf
    for side in range(2):
        apart = minus(place_of(sides, frame, state, side, pair), known)
        nearest2 = min(nearest2, dot(apart, apart))
    return nearest2 > sides.candidates[frame * CANDIDATES + state // 2, SPREAD, pair]


@inline
def _stretch_cost(
    scale: float, topology: Topology, bones: Bones, span: Span, sides: Sides, pair: int, frame: int, state: int
) -> float:
    cost = 0.0
    for side in range(2):
        parent, bone = topology.parents[pair, side], topology.parent_bones[pair, side]
        if parent >= 0 and span.points_m[frame, parent, 0] < np.inf and span.ambiguity[frame, parent] == 0:
            apart = minus(
                place_of(sides, frame, state, side, pair), scaled(as_vector(span.points_m[frame, parent]), 1 / scale)
            )
            variance = bones.variances[bone] + _STRETCH_M**2
            variance += sides.candidates[frame * CANDIDATES + state // 2, SPREAD, pair] / 3
            cost += _bounded((np.sqrt(dot(apart, apart)) - bones.lengths[bone]) ** 2 / (2 * variance), _MOST_STRETCH)
    return cost


@inline
def _bounded(cost: float, most: float) -> float:
    """The Geman-McClure loss."""
    return most * cost / (most + cost)


@routine
def learn_steps(span: Span, sides: Sides, pair: int, count: int) -> tuple[float, float]:
    """Fill `precisions`: the steps around each say how fast the pair moves just then, and which way.

    Returns the cost up to which a step is ordinary. Only the rest counts, or a smoother path would win on many small
    gains. It is high where the steps are hard to predict, as between sparse frames. Second, the pair's RMS turn
    from frame to frame, in radians.
    """
    costs = steps2 = lengths2 = 0.0
    for index in range(1, count):
        frame, last = sides.frames[index], sides.frames[index - 1]
        a = scaled(as_vector(sides.steps[index - 1]), (frame - last) / np.sqrt(2))
        b = scaled(as_vector(sides.steps[min(index + 1, count - 1)]), (frame - last) / np.sqrt(2))
        xs, ys, zs = (a[0], b[0], 0.0), (a[1], b[1], 0.0), (a[2], b[2], 0.0)
        along = dot(xs, xs), dot(ys, ys), dot(zs, zs), dot(xs, ys), dot(xs, zs), dot(ys, zs)
        across = across_of(sides, frame, cheapest(sides.costs[index, OWN]), pair)
        speed2 = _TURNING_M_S**2 + _TURNING_RAD_S**2 * dot(across, across) / 3
        variance = JITTER_M**2 + speed2 * (span.times_s[frame] - span.times_s[last]) ** 2
        precision = inverse(along, variance + _SIDEWAYS * (dot(a, a) + dot(b, b)))
        for entry in range(6):
            sides.precisions[index, entry] = precision[entry]
        step = scaled(as_vector(sides.steps[index]), frame - last)
        costs += min(dot(step, times(precision, step)) / 2, MOST_JUMP)
        steps2, lengths2 = steps2 + dot(step, step), lengths2 + dot(across, across)
    return _ORDINARY + _ORDINARY_MEANS * costs / max(count - 1, 1), np.sqrt(steps2 / (lengths2 + 1e-12))
