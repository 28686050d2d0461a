"""The arrays in which left/right swaps are resolved, and what a Viterbi state means in them."""

from typing import NamedTuple

import numpy as np

from mocap.compiled.jit import inline
from mocap.compiled.simd import aligned, padded
from mocap.compiled.vectors import Vector, dot
from mocap.triangulate.refine import rows

CANDIDATES = 3
STATES = 2 * CANDIDATES  # State 2 c is candidate c as it is, and 2 c + 1 the same mirrored.


class SideArrays(NamedTuple):
    """SIMD batches run over pairs of joints. An `index` counts the frames in which one pair has a candidate."""

    rays: np.ndarray  # (view * side, 4, padded pair): one frame's.
    cameras: np.ndarray  # (view,): whose they are.
    origins: np.ndarray  # (3, view)
    seeds: np.ndarray  # (side, 3, padded pair): the tracker's solution in that frame.
    candidates: np.ndarray  # (frame, candidate, row, padded pair)
    frames: np.ndarray  # (index,)
    costs: np.ndarray  # (index, row, state)
    steps: np.ndarray  # (index, 3): the pair's least step from the index before, for each frame between them.
    precisions: np.ndarray  # (index, 6): the inverse covariance of that step.
    turns: np.ndarray  # (frame,): how often the trunk has turned abruptly so far, as at a cut.
    relabelled: np.ndarray  # (frame,): whether any view is swapped.
    overruled: np.ndarray  # (frame, joint): whether it is labelled otherwise than most views have it.

    @classmethod
    def allocate(cls, frames: int, cameras: int, joints: int, pairs: int) -> "SideArrays":
        return cls(
            np.tile([[0.0], [0.0], [0.0], [np.inf]], (2 * cameras, 1, padded(pairs))),
            np.zeros(cameras, np.int64),
            np.zeros((3, cameras)),
            np.zeros((2, 3, padded(pairs))),
            aligned(frames, CANDIDATES, rows.HALF_SWAPPED + 1, padded(pairs)),
            np.zeros(frames, np.int64),
            np.zeros((frames, rows.TOTAL + 1, STATES)),
            np.zeros((frames, 3)),
            np.zeros((frames, 6)),
            np.zeros(frames, np.int64),
            np.zeros(frames, np.bool_),
            np.zeros((frames, joints), np.bool_),
        )


@inline
def place_of(sides: SideArrays, frame: int, state: int, side: int, pair: int) -> Vector:
    """Where a state has the left (0) or the right (1) joint."""
    return sides.candidates[frame, state // 2, rows.LEFT if side == state % 2 else rows.RIGHT, pair]


@inline
def across_of(sides: SideArrays, frame: int, state: int, pair: int) -> Vector:
    """From the right joint to the left."""
    return place_of(sides, frame, state, 0, pair) - place_of(sides, frame, state, 1, pair)


@inline
def least_step(one: Vector, other: Vector) -> Vector:
    """The difference of two vectors, whichever way round they are closer."""
    return one - other if dot(one, other) > 0 else one + other


@inline
def cheapest(costs: np.ndarray) -> int:
    best = 0
    for state in range(STATES):
        if costs[state] < costs[best]:
            best = state
    return best
