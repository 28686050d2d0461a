"""Left/right swaps, resolved over time by the Viterbi algorithm, a pair of joints at a time from the trunk outwards.

A frame's states are its candidates, each as it is and mirrored. A path costs what its rays miss by, its swapped views,
the stretch of the bones to the parent pair, and the changes of the vector from the right joint to the left. Two
jumps outweigh all views for about three seconds; a longer swap in most views stands, unless bones tell against it.
"""

import numpy as np

from mocap.compiled.jit import inline, routine
from mocap.compiled.simd import WIDTH, store, where
from mocap.compiled.vectors import as_vector, dot, load_vector, minus, times
from mocap.triangulate.refine.side_candidates import (
    AFTER,
    BEFORE,
    CANDIDATES,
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
    find_candidates,
    gather,
    is_swapped,
    least_step,
    penalties,
    place_of,
)
from mocap.triangulate.refine.side_costs import DISTINCT, JITTER_M, MOST_JUMP, NEW_TRACK_FRAMES, learn_steps, own_costs
from mocap.triangulate.refine.state import MARGIN, Bones, Span, Work
from mocap.triangulate.refine.topology import Topology

_UNDECIDED = 1.5  # With a smaller lead over another labelling, a joint is ambiguous.
_ERRATIC_RAD = 0.6  # A pair that turns this far a frame may turn right round between two, so no step is a jump.
_SPARSE_RAD = 0.3  # If the trunk turns this far a frame, that goes for all pairs.
_ABRUPT_COSINE = np.cos(np.radians(40))
_ONSET = 0.5  # A path that begins or ends with swapped views pays this share of their highest cost there.


@routine
def resolve_sides(
    centres: np.ndarray, scale: float, topology: Topology, bones: Bones, span: Span, work: Work, sides: Sides
) -> None:
    """Exchange the rays of swapped views, move the span's joints to match, and fill its `ambiguity`."""
    pairs, end = topology.pairs, len(span.times_s) - MARGIN
    for frame in range(MARGIN, end):
        sides.relabelled[frame], sides.turns[frame] = False, 0
        find_candidates(centres[span.rig[frame]], sides, gather(pairs, scale, span, work, frame, sides), frame)
    sparse = False
    for pair in range(len(pairs)):
        count = own_costs(scale, topology, bones, span, sides, pair)
        ordinary, turn_rad = learn_steps(span, sides, pair, count)
        if pair == 0:
            sparse = turn_rad > _SPARSE_RAD
        if sparse or turn_rad > _ERRATIC_RAD:
            ordinary = np.inf
        for row in range(BEFORE, AFTER + 1):
            _sweep(span, sides, pair, count, row, ordinary)
        for index in range(count):
            _decide(scale, topology, span, sides, pair, index, count)
        if pair == 0:
            _count_turns(pairs, span, sides)
    for frame in range(MARGIN, end):
        if sides.relabelled[frame]:
            _exchange_rays(centres[span.rig[frame]], scale, pairs, span, work, frame, sides)


@routine
def _count_turns(pairs: np.ndarray, span: Span, sides: Sides) -> None:
    """From the first pair, once resolved. Where the trunk turns abruptly, the other pairs' jumps are no swaps."""
    last = 0.0, 0.0, 0.0
    for frame in range(MARGIN, len(span.times_s) - MARGIN):
        across = minus(as_vector(span.points_m[frame, pairs[0, 0]]), as_vector(span.points_m[frame, pairs[0, 1]]))
        turned = dot(across, last) < _ABRUPT_COSINE * np.sqrt(dot(across, across) * dot(last, last))
        sides.turns[frame] = (sides.turns[frame - 1] if frame > MARGIN else 0) + turned
        if across[0] < np.inf:
            last = across


@inline
def _onset(sides: Sides, end: int, towards: int, count: int, state: int) -> float:
    swaps = 0.0
    for index in range(end, end + towards * min(NEW_TRACK_FRAMES, count), towards):
        if sides.costs[index, OWN, state] < np.inf:
            swaps = max(swaps, sides.costs[index, SWAPS, state])
    return _ONSET * swaps


@routine
def _sweep(span: Span, sides: Sides, pair: int, count: int, row: int, ordinary: float) -> None:
    """For each state, the cost of the best path from the first frame to it, or from it to the last."""
    costs, towards = sides.costs, 1 if row == BEFORE else -1
    for done in range(count):
        index = done if row == BEFORE else count - 1 - done
        last = index - towards
        for state in range(STATES):
            # A path that begins or ends with swapped views has no jump to show for it.
            costs[index, row, state] = (
                0.0 if span.stills else np.inf if done else _onset(sides, index, towards, count, state)
            )
        if not done or span.stills:
            continue
        frame, last_frame, step = sides.frames[index], sides.frames[last], sides.precisions[max(index, last)]
        precision = as_vector(step) + as_vector(step[3:])
        most = MOST_JUMP if sides.turns[frame] == sides.turns[last_frame] else 0.0
        for state in range(STATES):
            if costs[index, OWN, state] < np.inf:
                across = across_of(sides, frame, state, pair)
                for other in range(STATES):
                    if costs[last, OWN, other] < np.inf:
                        change = minus(across, across_of(sides, last_frame, other, pair))
                        path = costs[last, OWN, other] + costs[last, row, other]
                        path += min(max(dot(change, times(precision, change)) / 2 - ordinary, 0.0), most)
                        costs[index, row, state] = min(costs[index, row, state], path)


@routine
def _is_spike(sides: Sides, pair: int, index: int, state: int) -> bool:
    """Whether a state is far from the frames on both sides of it, as where two rays meet by chance."""
    before = across_of(sides, sides.frames[index - 1], cheapest(sides.costs[index - 1, OWN]), pair)
    after = across_of(sides, sides.frames[index + 1], cheapest(sides.costs[index + 1, OWN]), pair)
    across = across_of(sides, sides.frames[index], state, pair)
    into, out, past = least_step(across, before), least_step(across, after), least_step(before, after)
    return min(dot(into, into), dot(out, out)) > DISTINCT * (dot(past, past) + JITTER_M**2)


@routine
def _decide(scale: float, topology: Topology, span: Span, sides: Sides, pair: int, index: int, count: int) -> None:
    """Take the state of the best path through a frame, and note how far away a state nearly as good is."""
    frame, costs, pairs = sides.frames[index], sides.costs[index], topology.pairs
    for state in range(STATES):
        costs[OWN, state] += costs[BEFORE, state] + costs[AFTER, state]
    best = cheapest(costs[OWN])
    if best > 1 and 0 < index < count - 1 and not span.stills and _is_spike(sides, pair, index, best):
        return
    found = sides.candidates[frame * CANDIDATES + best // 2]
    own, other = (MIRRORED_PENALTY, PENALTY) if best % 2 else (PENALTY, MIRRORED_PENALTY)
    sides.overruled[frame, pairs[pair, 0]] = found[own, pair] > 0.99 * found[other, pair] and best != 0
    sides.relabelled[frame] |= found[own, pair] > found[RAYS, pair]
    spread, disputed = found[SPREAD, pair], costs[SWAPS, best] > _UNDECIDED
    parent = topology.parents[pair, 0]
    lead = np.inf if parent >= 0 and span.ambiguity[frame, parent] else _UNDECIDED  # A limb shares its doubt.
    for side in range(2):
        joint, place = pairs[pair, side], place_of(sides, frame, best, side, pair)
        for state in range(STATES):
            as_good = costs[OWN, state] < costs[OWN, best] + lead
            if state != best and disputed and as_good and costs[SWAPS, state] < costs[SWAPS, best] + _UNDECIDED:
                apart = minus(place, place_of(sides, frame, state, side, pair))
                if dot(apart, apart) > DISTINCT * spread:
                    span.ambiguity[frame, joint] = max(span.ambiguity[frame, joint], np.sqrt(dot(apart, apart)))
        # The tracker's solution has had more steps, and it left out what no body can reach.
        if best != 0 and frame >= MARGIN + span.held:
            span.sigma_m[frame, joint] = np.sqrt(spread) * scale
            for axis in range(3):
                span.points_m[frame, joint, axis] = place[axis] * scale


@routine
def _exchange_rays(
    centres: np.ndarray, scale: float, pairs: np.ndarray, span: Span, work: Work, frame: int, sides: Sides
) -> None:
    for view in range(gather(pairs, scale, span, work, frame, sides)):
        rays = work.rays[frame * span.detections.shape[1] + sides.cameras[view]]
        for lane in range(0, len(pairs), WIDTH):
            left, right = load_vector(sides.seeds, 0, 0, lane), load_vector(sides.seeds, 1, 0, lane)
            kept, swapped = penalties(centres, sides, view, lane, left, right)
            store(sides.swapped, (lane,), where(is_swapped(kept, swapped), 1.0, 0.0))
        for pair in range(len(pairs)):
            if sides.swapped[pair]:
                a, b = pairs[pair, 0], pairs[pair, 1]
                for row in range(4):
                    rays[row, a], rays[row, b] = rays[row, b], rays[row, a]
