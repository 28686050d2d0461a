"""The names of the rows in the fit's arrays. One array for many quantities keeps a frame's together in memory."""

from mocap.compiled.vectors import Rows, SymmetricRows, VectorRows

# Of Workspace.joints.
ALPHA = 0  # The cost's weights on acceleration
BETA = 1  # and on speed.
ACCELERATION2 = 2  # Local means.
SPEED2 = 3
SURE_ACCELERATION2 = 4  # What stands out of the noise in the frame-by-frame solution.
ERROR2 = 5  # Of that solution.
AGE_S = 6  # The time to the joint's nearest measurement.
GUESS_VARIANCE = 7  # Of the initial position.
UNDETECTED = 8  # 1 where no camera reports the joint.
LOST = 9  # 1 where it has not been measured for too long to stay tied to its bones.
INLIERS = 10

# Of Workspace.system, the banded part of the normal equations, and its factors L D L'.
DIAGONAL: Rows = SymmetricRows(0)  # The 3x3 block, which `factorise` replaces by the inverse of D's.
L_X: Rows = VectorRows(6)  # The rows of L's block below it.
L_Y: Rows = VectorRows(9)
L_Z: Rows = VectorRows(12)
NEXT = 15  # The blocks for the next frame and the one after are these numbers times the identity.
AFTER_NEXT = 16

# Of SideArrays.candidates. Penalties are products over rays, as in newton.py.
LEFT: Rows = VectorRows(0)
RIGHT: Rows = VectorRows(3)
PAIR_ERROR2 = 6  # The sum of both joints' squared errors.
RAY_PENALTY = 7  # With each view labelled as fits best.
PENALTY = 8  # The same, times the prior on each view that is swapped,
MIRRORED_PENALTY = 9  # and that for the mirrored candidate.
HALF_SWAPPED = 10  # That prior, if half of the views are swapped.

# Of SideArrays.costs.
UNARY = 0  # A state's own cost,
SWAPS = 1  # and that of its swapped views.
FORWARD = 2  # The best path from the first frame to it,
BACKWARD = 3  # and from it to the last.
TOTAL = 4
