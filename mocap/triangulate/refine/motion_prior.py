"""The cost's smoothness term: its adaptive weights alpha and beta, and its normal equations."""

import numpy as np

from mocap.compiled.jit import inline, routine
from mocap.compiled.simd import Batch, Simd, batches, maximum, minimum, splat, where
from mocap.compiled.vectors import XYZ, Vector, norm2
from mocap.triangulate.refine import rows
from mocap.triangulate.refine.state import MARGIN, NoiseShares, PersonSpan, Workspace

_BEYOND_NOISE = 4.0**2  # Times the variance. Smaller motion is for `spectrum.py` to find.
_HELD = 1e14  # The weight that keeps a frame where it is.
_DAMPING = 1e-3  # Keeps a joint that nothing holds solvable.
_LOCAL_S = 0.05  # The time constant of the local means.
# Added to a joint's acceleration and speed: what a still body has, and what may go on where nothing is measured.
_STILL_M_S2 = 0.6
_STILL_M_S = 0.02
_UNSEEN_M_S2 = 6.0
_UNSEEN_M_S = 0.3
# How much of the noise passes for acceleration, and for speed. A lasting bias passes for neither.
_AS_ACCELERATION = 0.3
_JITTER_AS_SPEED = 0.1
_DRIFT_AS_SPEED = 0.35
_FAST_M_S = 1.3  # Above this speed a joint is past the drift's frequencies,
_WHEN_FAST = 0.2  # and only this share of the noise is left to remove.
_EXCESS2 = 0  # The row of Workspace.scratch: squared acceleration beyond the noise.


@inline
def _coefficients(times_s: np.ndarray, frame: int, stride: int) -> tuple[float, float, float]:
    """Of finite differences. Velocity is `rate * ahead`, and acceleration `fore * ahead - back * behind`."""
    last_s, next_s = times_s[frame] - times_s[frame - stride], times_s[frame + stride] - times_s[frame]
    return 1.0 / next_s, 2.0 / (next_s * (last_s + next_s)), 2.0 / (last_s * (last_s + next_s))


@inline
def _steps(points: np.ndarray, frame: int, stride: int, batch: Batch) -> tuple[Vector, Vector]:
    """The steps `ahead` of a frame and `behind` it."""
    here = points[frame, XYZ, batch]
    return points[frame + stride, XYZ, batch] - here, here - points[frame - stride, XYZ, batch]


@inline
def _steps_of_u(work: Workspace, frame: int, batch: Batch) -> tuple[Vector, Vector]:
    ahead, behind = _steps(work.points, frame, 1, batch)
    agreed_ahead, agreed_behind = _steps(work.agreed, frame, 1, batch)
    return ahead - agreed_ahead, behind - agreed_behind


@routine
def find_sure_motion(span: PersonSpan, work: Workspace, widest: int, rescale: float) -> None:
    """Fill SURE_ACCELERATION2, from frames 1, 2, 4 and up to `widest` apart, so that no frequency hides in an alias.

    It must recur a little earlier or later, which one wild keypoint does not.
    """
    joints, scratch = work.joints, work.scratch
    for frame in range(MARGIN, span.end):
        for batch in batches(work.width):
            joints[frame, rows.SURE_ACCELERATION2, batch] = 0.0
    stride = 1
    while stride <= widest:
        first, end = MARGIN + stride, span.end - stride
        for frame in range(first, end):
            _, fore, back = _coefficients(span.times_s, frame, stride)
            for batch in batches(work.width):
                ahead, behind = _steps(work.points, frame, stride, batch)
                before2, after2 = joints[frame - stride, rows.ERROR2, batch], joints[frame + stride, rows.ERROR2, batch]
                noise2 = before2 * back**2 + after2 * fore**2 + joints[frame, rows.ERROR2, batch] * (fore + back) ** 2
                acceleration2 = norm2(ahead * fore - behind * back)
                scratch[frame, _EXCESS2, batch] = acceleration2 - noise2 * (_BEYOND_NOISE * rescale)
        for frame in range(first, end):
            for batch in batches(work.width):
                recurring2 = splat(0.0)
                for strides in (-4, -3, 3, 4):
                    if first <= frame + strides * stride < end:
                        recurring2 = maximum(scratch[frame + strides * stride, _EXCESS2, batch], recurring2)
                sure2, so_far2 = scratch[frame, _EXCESS2, batch], joints[frame, rows.SURE_ACCELERATION2, batch]
                joints[frame, rows.SURE_ACCELERATION2, batch] = maximum(minimum(recurring2, sure2), so_far2)
        stride *= 2


@routine
def weigh_motion(span: PersonSpan, work: Workspace, stride: int, noise: NoiseShares) -> None:
    """Set ALPHA and BETA: each a share of the noise over the joint's local mean square of acceleration, or of speed.

    Motion that stands out of the noise is then kept, however fast, and what does not is smoothed away.
    The means are exponential, forward and then backward, of differences between frames `stride` apart.
    """
    joints, times_s, last = work.joints, span.times_s, span.end - 1
    stride = min(stride, (last - MARGIN) // 2)
    for frame in range(MARGIN, span.end):
        middle = max(MARGIN + stride, min(frame, last - stride))
        rate, fore, back = _coefficients(times_s, middle, stride) if stride else (0.0, 0.0, 0.0)
        keep = _LOCAL_S / (_LOCAL_S + times_s[frame] - times_s[frame - 1]) if frame > MARGIN else 0.0
        for batch in batches(work.width):
            ahead, behind = _steps(work.points, middle, stride, batch)
            unseen = joints[frame, rows.AGE_S, batch] > (0.0 if stride else -1.0)  # All, in too short a span.
            sure2 = joints[frame, rows.SURE_ACCELERATION2, batch]
            acceleration2 = maximum(norm2(ahead * fore - behind * back), sure2)
            acceleration2 += where(unseen, _UNSEEN_M_S2**2, _STILL_M_S2**2)
            speed2 = (norm2(ahead) + norm2(behind)) * (0.5 * rate * rate) + where(unseen, _UNSEEN_M_S**2, _STILL_M_S**2)
            joints[frame, rows.ACCELERATION2, batch] = acceleration2
            joints[frame, rows.SPEED2, batch] = maximum(speed2, sure2 * span.step_s**2)
            _average(joints, frame, frame - 1, batch, keep)
    related = 0.0 if span.stills else 3.0  # Variances are of one axis, and squares of three.
    for frame in range(last, MARGIN - 1, -1):
        keep = alpha_share = beta_share = 0.0
        if frame < last:
            keep = _LOCAL_S / (_LOCAL_S + times_s[frame + 1] - times_s[frame])
            alpha_share = related * _AS_ACCELERATION * (noise.jitter + noise.drift) if frame > MARGIN else 0.0
            beta_share = related * (_JITTER_AS_SPEED * noise.jitter + _DRIFT_AS_SPEED * noise.drift)
        for batch in batches(work.width):
            acceleration2, speed2 = _average(joints, frame, frame + 1, batch, keep)
            slow = _FAST_M_S**2 / (_FAST_M_S**2 + speed2)
            joints[frame, rows.ALPHA, batch] = alpha_share * (_WHEN_FAST + (1.0 - _WHEN_FAST) * slow) / acceleration2
            joints[frame, rows.BETA, batch] = beta_share * slow / speed2


@inline
def _average(joints: np.ndarray, frame: int, neighbour: int, batch: Batch, keep: float) -> tuple[Simd, Simd]:
    """One step of both local means, in place."""
    for row in (rows.ACCELERATION2, rows.SPEED2):
        joints[frame, row, batch] += (joints[neighbour, row, batch] - joints[frame, row, batch]) * keep
    return joints[frame, rows.ACCELERATION2, batch], joints[frame, rows.SPEED2, batch]


@routine
def add_motion(span: PersonSpan, work: Workspace, frame: int) -> None:
    """Add a frame's row of the normal equations: of its own differences, and its neighbours' that touch it."""
    joints, system = work.joints, work.system
    last_rate, last_fore, last_back = _coefficients(span.times_s, frame - 1, 1)
    rate, fore, back = _coefficients(span.times_s, frame, 1)
    _, next_fore, next_back = _coefficients(span.times_s, frame + 1, 1)
    damping = _HELD if frame < span.free else _DAMPING
    for batch in batches(work.width):
        last_alpha, alpha = joints[frame - 1, rows.ALPHA, batch], joints[frame, rows.ALPHA, batch]
        next_alpha = joints[frame + 1, rows.ALPHA, batch]
        w_behind = joints[frame - 1, rows.BETA, batch] * last_rate**2
        w_ahead = joints[frame, rows.BETA, batch] * rate**2
        behind, further_behind = _steps_of_u(work, frame - 1, batch)
        further_ahead, ahead = _steps_of_u(work, frame + 1, batch)
        rhs = work.residual[frame, XYZ, batch] + ahead * w_ahead - behind * w_behind
        rhs -= (behind * last_fore - further_behind * last_back) * (last_alpha * last_fore)
        rhs += (ahead * fore - behind * back) * (alpha * (fore + back))
        rhs -= (further_ahead * next_fore - ahead * next_back) * (next_alpha * next_back)
        work.residual[frame, XYZ, batch] = rhs
        own = last_alpha * last_fore**2 + alpha * (fore + back) ** 2 + next_alpha * next_back**2
        for axis in range(3):
            system[frame, rows.DIAGONAL.first + axis, batch] += own + w_behind + w_ahead + damping
        coupling = alpha * (fore * (fore + back)) + next_alpha * (next_back * (next_fore + next_back)) + w_ahead
        system[frame, rows.NEXT, batch] = -coupling
        system[frame, rows.AFTER_NEXT, batch] = next_alpha * (next_back * next_fore)
