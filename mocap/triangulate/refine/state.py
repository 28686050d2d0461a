"""The arrays in which one person's span of frames is solved. Lengths are metres on an adult, as in tracking.

Each has MARGIN idle frames at both ends, so that differences in time need no branch.
"""

from typing import NamedTuple

import numpy as np

from mocap.compiled.simd import aligned, padded

MARGIN = 2
BONE_TAIL = 6.0  # Degrees of freedom of the Student-t loss on a bone's length.
GAP_S = 0.5  # The longest that is bridged.

# Rows of Work.motion.
ACCELERATION2, SPEED2, BEND_WEIGHT, SPEED_WEIGHT, AGE, DOUBT, UNSEEN, ERROR2, SURE2, VIEWS = range(10)
# Rows of Work.system: the diagonal block or its inverse, a 3x3 factor, and the weights of the next two frames.
DIAGONAL, FACTOR, NEXT, AFTER_NEXT = 0, 6, 15, 16


class Span(NamedTuple):
    """What is known of a person, frame by frame. The fit leaves its result in `points_m`, `sigma_m` and `views`.

    The first `held` frames were solved before, and stay as they are.
    """

    times_s: np.ndarray
    step_s: float  # The usual time between frames.
    stills: bool  # The frames are unrelated.
    rig: np.ndarray  # Which of the cameras' placements holds.
    detections: np.ndarray  # (frame, camera): rows of the keypoints, or -1.
    points_m: np.ndarray
    sigma_m: np.ndarray  # NaN where a joint is not to be reported.
    views: np.ndarray
    ambiguity: np.ndarray  # How far away a joint would be if left and right are the other way round, or 0 if sure.
    held: int


class Bones(NamedTuple):
    """Pairs of joints that keep their distance. Its variance is infinite where the length is unknown."""

    joints: np.ndarray  # Unsigned, which spares each use the test for a negative index.
    lengths: np.ndarray
    variances: np.ndarray


class NoiseShares(NamedTuple):
    """Of a span's noise. `excess` multiplies the rays' variances, where those are far too large.

    The others are shares of the variance: what changes at once, what does so within a second or two, and the rest.
    """

    excess: float
    jitter: float
    drift: float
    bias: float


class Work(NamedTuple):
    """Axes are (frame, row, padded joint), but for `rays`, `jacobians` and the last three."""

    rays: np.ndarray  # (frame * camera, 4, padded joint)
    points: np.ndarray
    agreed: np.ndarray  # The motion on which the cameras agree, m in the cost.
    motion: np.ndarray
    system: np.ndarray
    # Of the conjugate gradients: the residual (at first minus half the gradient), the same after preconditioning,
    # the search direction, and the matrix times that.
    residual: np.ndarray
    preconditioned: np.ndarray
    direction: np.ndarray
    product: np.ndarray
    temporary: np.ndarray  # For any step, which names the rows that it uses. Nothing in it lasts to the next.
    jacobians: np.ndarray  # (frame, 3, bone): each bone's direction, times the root of its weight.
    carried: np.ndarray  # (1, 3, padded joint): the last frame of the forward substitution.
    variances: np.ndarray  # (padded joint,): of one frame.
    bins: np.ndarray  # (padded joint,): of one detection's scores.

    @classmethod
    def allocate(cls, frames: int, cameras: int, joints: int, bones: int) -> "Work":
        width = padded(joints)
        points, agreed, residual, preconditioned, direction, product = aligned(6, frames, 3, width)
        return cls(
            aligned(frames * cameras, 4, width),
            points,
            agreed,
            aligned(frames, VIEWS + 1, width),
            aligned(frames, AFTER_NEXT + 1, width),
            residual,
            preconditioned,
            direction,
            product,
            aligned(frames, 6, width),
            aligned(frames, 3, bones),
            np.zeros((1, 3, width)),
            np.zeros(width),
            np.zeros(width, np.uint8),
        )

    def cleared(self, frames: int) -> "Work":
        """Its first frames, with their margins idle."""
        work = Work._make([self.rays, *(each[:frames] for each in self[1:-3]), *self[-3:]])
        for each in (work.points, work.preconditioned, work.motion, work.system, work.temporary):
            each[:MARGIN] = each[-MARGIN:] = 0.0
        work.carried[:] = work.agreed[:] = 0.0
        return work
