"""Left/right swaps, resolved over time by the Viterbi algorithm, a pair of joints at a time from the trunk outwards.

A frame's states are its candidates (side_candidates.py), each as it is and mirrored. A path costs (side_costs.py) its
rays' residuals, its swapped views, the stretch of the bones to the parent pair, and the jumps of the vector between the
two joints. Two jumps outweigh all views for about three seconds; a longer swap in most views stands, unless bones tell
against it. Passes forward and backward give each state's best path, and so how clearly the best wins.
"""

import numpy as np

from mocap.compiled.jit import inline, routine
from mocap.compiled.vectors import ZERO, as_vector, copy_vector, dot, matvec, norm2
from mocap.triangulate.refine import rows
from mocap.triangulate.refine.side_candidates import exchange_rays, find_candidates
from mocap.triangulate.refine.side_costs import DISTINCT, JITTER_M, MAX_JUMP, NEW_TRACK_FRAMES, learn_steps, unary_costs
from mocap.triangulate.refine.side_state import STATES, SideArrays, across_of, cheapest, least_step, place_of
from mocap.triangulate.refine.state import MARGIN, BonePriors, PersonSpan, Workspace
from mocap.triangulate.refine.topology import Topology

_UNDECIDED = 1.5  # With a smaller lead in cost over another labelling, a joint is ambiguous.
_ERRATIC_RAD = 0.6  # A pair that turns this far a frame may turn right round between two, so no step is a jump.
_SPARSE_RAD = 0.3  # If the trunk turns this far a frame, that goes for all pairs.
_ABRUPT_COSINE = np.cos(np.radians(40))
_ONSET = 0.5  # A path that begins or ends with swapped views has no jump there, and pays this share of their cost.


@routine
def resolve_sides(topology: Topology, bones: BonePriors, span: PersonSpan, work: Workspace, sides: SideArrays) -> None:
    """Exchange the rays of swapped views, move the span's joints to match, and fill its `ambiguity`."""
    pairs = topology.pairs
    for frame in range(MARGIN, span.end):
        sides.relabelled[frame], sides.turns[frame] = False, 0
        find_candidates(pairs, span, work, frame, sides)
    sparse = False
    for pair in range(len(pairs)):
        count = unary_costs(topology, bones, span, sides, pair)
        free_cost, turn_rad = learn_steps(span, sides, pair, count)
        if pair == 0:
            sparse = turn_rad > _SPARSE_RAD
        if sparse or turn_rad > _ERRATIC_RAD:
            free_cost = np.inf
        for row in (rows.FORWARD, rows.BACKWARD):
            _viterbi_pass(span, sides, pair, count, row, free_cost)
        for index in range(count):
            _decide(topology, span, sides, pair, index, count)
        if pair == 0:
            _count_turns(pairs, span, sides)
    for frame in range(MARGIN, span.end):
        if sides.relabelled[frame]:
            exchange_rays(pairs, span, work, frame, sides)


@routine
def _count_turns(pairs: np.ndarray, span: PersonSpan, sides: SideArrays) -> None:
    """From the first pair, once resolved. Where the trunk turns abruptly, the other pairs' jumps are no swaps."""
    last, turns = ZERO, 0
    for frame in range(MARGIN, span.end):
        across = as_vector(span.points_m[frame, pairs[0, 0]]) - as_vector(span.points_m[frame, pairs[0, 1]])
        turns += dot(across, last) < _ABRUPT_COSINE * np.sqrt(norm2(across) * norm2(last))
        sides.turns[frame] = turns
        if across.x < np.inf:
            last = across


@inline
def _onset(sides: SideArrays, end: int, towards: int, count: int, state: int) -> float:
    swaps = 0.0
    for index in range(end, end + towards * min(NEW_TRACK_FRAMES, count), towards):
        if sides.costs[index, rows.UNARY, state] < np.inf:
            swaps = max(swaps, sides.costs[index, rows.SWAPS, state])
    return _ONSET * swaps


@routine
def _viterbi_pass(span: PersonSpan, sides: SideArrays, pair: int, count: int, row: int, free_cost: float) -> None:
    """Fill FORWARD or BACKWARD. Neither includes the state's own cost."""
    costs, towards = sides.costs, 1 if row == rows.FORWARD else -1
    for done in range(count):
        index = done if row == rows.FORWARD else count - 1 - done
        if span.stills or not done:
            for state in range(STATES):
                costs[index, row, state] = 0.0 if span.stills else _onset(sides, index, towards, count, state)
            continue
        last = index - towards
        frame, last_frame, stored = sides.frames[index], sides.frames[last], sides.precisions[max(index, last)]
        precision = stored[0], stored[1], stored[2], stored[3], stored[4], stored[5]
        max_jump = MAX_JUMP if sides.turns[frame] == sides.turns[last_frame] else 0.0
        for state in range(STATES):
            best = np.inf
            if costs[index, rows.UNARY, state] < np.inf:
                across = across_of(sides, frame, state, pair)
                for other in range(STATES):
                    if costs[last, rows.UNARY, other] < np.inf:
                        step = across - across_of(sides, last_frame, other, pair)
                        jump = min(max(dot(step, matvec(precision, step)) / 2 - free_cost, 0.0), max_jump)
                        best = min(best, costs[last, rows.UNARY, other] + costs[last, row, other] + jump)
            costs[index, row, state] = best


@routine
def _is_spike(sides: SideArrays, pair: int, index: int, state: int) -> bool:
    """Whether a state is far from the frames on both sides of it, as where two rays meet by chance."""
    before = across_of(sides, sides.frames[index - 1], cheapest(sides.costs[index - 1, rows.TOTAL]), pair)
    after = across_of(sides, sides.frames[index + 1], cheapest(sides.costs[index + 1, rows.UNARY]), pair)
    across = across_of(sides, sides.frames[index], state, pair)
    into, out, past = least_step(across, before), least_step(across, after), least_step(before, after)
    return min(norm2(into), norm2(out)) > DISTINCT * (norm2(past) + JITTER_M**2)


@routine
def _decide(topology: Topology, span: PersonSpan, sides: SideArrays, pair: int, index: int, count: int) -> None:
    """Take the state of the best path through a frame, and note how far away a state nearly as good is."""
    frame, costs, pairs = sides.frames[index], sides.costs[index], topology.pairs
    totals, swaps = costs[rows.TOTAL], costs[rows.SWAPS]
    for state in range(STATES):
        totals[state] = costs[rows.UNARY, state] + (costs[rows.FORWARD, state] + costs[rows.BACKWARD, state])
    best = cheapest(totals)
    if best > 1 and 0 < index < count - 1 and not span.stills and _is_spike(sides, pair, index, best):
        return
    found = sides.candidates[frame, best // 2, :, pair]
    own, other = (rows.MIRRORED_PENALTY, rows.PENALTY) if best % 2 else (rows.PENALTY, rows.MIRRORED_PENALTY)
    sides.overruled[frame, pairs[pair, 0]] = found[own] > 0.99 * found[other] and best != 0
    sides.relabelled[frame] |= found[own] > found[rows.RAY_PENALTY]
    parent = topology.parents[pair, 0]
    lead = np.inf if parent >= 0 and span.ambiguity[frame, parent] else _UNDECIDED  # A limb shares its ambiguity.
    for side in range(2):
        joint, place = pairs[pair, side], place_of(sides, frame, best, side, pair)
        for state in range(STATES):
            as_good = totals[state] < totals[best] + lead and swaps[state] < swaps[best] + _UNDECIDED
            if as_good and state != best and swaps[best] > _UNDECIDED:
                apart2 = norm2(place - place_of(sides, frame, state, side, pair))
                if apart2 > DISTINCT * found[rows.PAIR_ERROR2]:
                    span.ambiguity[frame, joint] = max(span.ambiguity[frame, joint], np.sqrt(apart2))
        # State 0 keeps the tracker's solution, which has had more steps, and left out what no body can reach.
        if best != 0 and frame >= span.free:
            span.sigma_m[frame, joint] = np.sqrt(found[rows.PAIR_ERROR2]) * span.scale
            copy_vector(span.points_m[frame, joint], place * span.scale)
