"""The arrays in which one person's span of frames is solved. Lengths without a unit are metres on an adult.

Each has MARGIN idle frames at both ends, so that differences in time need no branch.
"""

from typing import NamedTuple

import numpy as np

from mocap.compiled.simd import aligned, padded
from mocap.triangulate.refine import rows

MARGIN = 2
SCRATCH_ROWS = 9
BONE_DOF = 6.0  # Degrees of freedom of the Student-t loss on a bone's length.
GAP_S = 0.5  # The longest that is bridged.


class PersonSpan(NamedTuple):
    """What is known of a person, frame by frame. The fit leaves its result in `points_m`, `sigma_m` and `views`."""

    free: int  # The frames from MARGIN to this one were solved before, and are held.
    end: int  # Where the last margin begins.
    times_s: np.ndarray
    step_s: float  # The usual time between frames.
    stills: bool  # The frames are unrelated.
    scale: float  # The subjects' size over an adult's.
    rig: np.ndarray  # Which of the scene's rigs holds. In the margins, the first.
    centres: np.ndarray  # (frame, camera, 3)
    detections: np.ndarray  # (frame, camera): rows of the keypoints, or -1.
    points_m: np.ndarray
    sigma_m: np.ndarray  # NaN where a joint is not to be reported.
    views: np.ndarray
    ambiguity: np.ndarray  # How far away a joint would be if left and right are the other way round, or 0 if sure.


class BonePriors(NamedTuple):
    """Pairs of joints that keep their distance. Its variance is infinite where the length is unknown."""

    joints: np.ndarray  # Unsigned, which spares each use the test for a negative index.
    lengths: np.ndarray
    variances: np.ndarray


class NoiseShares(NamedTuple):
    """Of a span's variance: what changes at once, what does so within a second or two, and the rest."""

    jitter: float
    drift: float
    bias: float
    rescale: float  # Divides the rays' weights, where their variances are far too large.


class Workspace(NamedTuple):
    """Axes are (frame, row, padded joint), unless stated. Kernels allocate nothing, so Python makes these."""

    points: np.ndarray  # x in the cost.
    agreed: np.ndarray  # m in the cost.
    # Of the conjugate gradients: the residual (at first minus half the gradient), the same after preconditioning,
    # the search direction, and the matrix times that.
    residual: np.ndarray
    preconditioned: np.ndarray
    direction: np.ndarray
    product: np.ndarray
    joints: np.ndarray
    system: np.ndarray
    scratch: np.ndarray  # For any stage, which names the rows that it uses. Nothing in it lasts to the next.
    rays: np.ndarray  # (frame, camera, 4, padded joint)
    jacobians: np.ndarray  # (frame, 3, bone): each bone's direction, times the root of its weight.
    carried: np.ndarray  # (3, padded joint): the last frame of the forward substitution.
    bins: np.ndarray  # (padded joint,): of one detection's scores.
    width: int  # The padded number of joints.

    @classmethod
    def allocate(cls, frames: int, cameras: int, joints: int, bones: int) -> "Workspace":
        width = padded(joints)
        vectors = aligned(6, frames, 3, width)
        tables = [aligned(frames, count, width) for count in (rows.INLIERS + 1, rows.AFTER_NEXT + 1, SCRATCH_ROWS)]
        by_frame = [*vectors, *tables, aligned(frames, cameras, 4, width), aligned(frames, 3, bones)]
        return cls._make([*by_frame, np.zeros((3, width)), np.zeros(width, np.uint8), width])

    def clear(self, frames: int) -> None:
        """Make it ready for a span of so many frames."""
        for each in (self.points, self.preconditioned, self.joints, self.system, self.scratch):
            each[:MARGIN] = each[frames - MARGIN : frames] = 0.0
        self.carried[:] = self.agreed[:frames] = 0.0
