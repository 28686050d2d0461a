"""The fit's prior on motion: how strong it is for each joint and moment, and its terms."""

import numpy as np

from mocap.compiled.jit import inline, routine
from mocap.compiled.simd import WIDTH, Lanes, least, load, most, splat, store, where
from mocap.compiled.vectors import (
    Vector,
    dot,
    load_vector,
    minus,
    plus_scaled,
    scaled,
    store_vector,
)
from mocap.triangulate.refine.state import (
    ACCELERATION2,
    AFTER_NEXT,
    AGE,
    BEND_WEIGHT,
    DIAGONAL,
    ERROR2,
    MARGIN,
    NEXT,
    SPEED2,
    SPEED_WEIGHT,
    SURE2,
    NoiseShares,
    Span,
    Work,
)

_BEYOND_NOISE = 4.0**2  # Times the variance. Smaller motion is for `spectrum.py` to find.
_HELD = 1e14  # The weight that keeps a frame where it is.
_LOOSE = 1e-3  # Keeps a joint that nothing holds solvable.
_LOCAL_S = 0.05  # How far in time a joint's liveliness is averaged.
# Added to a joint's acceleration and speed: what a still body has, and what may go on where nothing is measured.
_STILL_M_S2 = 0.6
_STILL_M_S = 0.02
_UNSEEN_M_S2 = 6.0
_UNSEEN_M_S = 0.3
# How much of the noise passes for acceleration, and for speed. A lasting bias passes for neither.
_AS_BEND = 0.3
_JITTER_AS_SPEED = 0.1
_DRIFT_AS_SPEED = 0.35
# Above this speed a joint is past the drift's frequencies, and only a part of the noise is left to remove.
_BRISK_M_S = 1.3
_WHEN_BRISK = 0.2


@inline
def _differences(times_s: np.ndarray, before: int, frame: int, after: int) -> tuple[float, float, float]:
    """Velocity is `rate` times the next step; acceleration is `fore` times that step, less `back` times the last."""
    last_s, next_s = times_s[frame] - times_s[before], times_s[after] - times_s[frame]
    return 1.0 / next_s, 2.0 / (next_s * (last_s + next_s)), 2.0 / (last_s * (last_s + next_s))


@inline
def _steps(points: np.ndarray, before: int, frame: int, after: int, lane: int) -> tuple[Vector, Vector]:
    here = load_vector(points, frame, 0, lane)
    return minus(load_vector(points, after, 0, lane), here), minus(here, load_vector(points, before, 0, lane))


@inline
def _free_steps(work: Work, frame: int, lane: int) -> tuple[Vector, Vector]:
    """To the next frame and from the last, less the motion on which the cameras agree."""
    ahead, behind = _steps(work.points, frame - 1, frame, frame + 1, lane)
    agreed_ahead, agreed_behind = _steps(work.agreed, frame - 1, frame, frame + 1, lane)
    return minus(ahead, agreed_ahead), minus(behind, agreed_behind)


@routine
def find_sure_motion(span: Span, work: Work, widest: int, excess: float) -> None:
    """Fill SURE2: the squared acceleration that the frame-by-frame solution shows beyond any noise.

    It is judged from frames 1, 2, 4 and up to `widest` apart, so no frequency hides in an alias. It must recur a little
    earlier or later, which one wild keypoint does not.
    """
    motion, excesses, end, stride = work.motion, work.temporary, len(span.times_s) - MARGIN, 1
    for frame in range(MARGIN, end):
        for lane in range(0, motion.shape[2], WIDTH):
            store(motion, (frame, SURE2, lane), 0.0)
    while stride <= widest:
        first, last = MARGIN + stride, end - 1 - stride
        for frame in range(first, last + 1):
            before, after = frame - stride, frame + stride
            _, fore, back = _differences(span.times_s, before, frame, after)
            for lane in range(0, motion.shape[2], WIDTH):
                ahead, behind = _steps(work.points, before, frame, after, lane)
                bend = plus_scaled(scaled(ahead, fore), behind, -back)
                noise2 = load(motion, (before, ERROR2, lane)) * back**2 + load(motion, (after, ERROR2, lane)) * fore**2
                noise2 += load(motion, (frame, ERROR2, lane)) * (fore + back) ** 2
                store(excesses, (frame, 0, lane), dot(bend, bend) - noise2 * (_BEYOND_NOISE * excess))
        for frame in range(first, last + 1):
            for lane in range(0, motion.shape[2], WIDTH):
                recurring = splat(0.0)
                for strides in (-4, -3, 3, 4):
                    if first <= frame + strides * stride <= last:
                        recurring = most(load(excesses, (frame + strides * stride, 0, lane)), recurring)
                sure2 = least(recurring, load(excesses, (frame, 0, lane)))
                store(motion, (frame, SURE2, lane), most(sure2, load(motion, (frame, SURE2, lane))))
        stride *= 2


@routine
def weigh_motion(span: Span, work: Work, stride: int, noise: NoiseShares) -> None:
    """Make the prior as strong as each joint is calm just then, judged from frames `stride` apart.

    Each weight is a share of the noise over the joint's local mean square of acceleration, or of speed. Motion that
    stands out of the noise is then kept, however fast, and what does not is smoothed away.
    """
    motion, times_s, end = work.motion, span.times_s, len(span.times_s) - MARGIN
    stride = min(stride, (end - MARGIN - 1) // 2)
    for frame in range(MARGIN, end):
        middle = max(MARGIN + stride, min(frame, end - 1 - stride))
        rate, fore, back = (
            _differences(times_s, middle - stride, middle, middle + stride) if stride else (0.0, 0.0, 0.0)
        )
        keep = _LOCAL_S / (_LOCAL_S + times_s[frame] - times_s[frame - 1]) if frame > MARGIN else 0.0
        for lane in range(0, motion.shape[2], WIDTH):
            ahead, behind = _steps(work.points, middle - stride, middle, middle + stride, lane)
            bend = plus_scaled(scaled(ahead, fore), behind, -back)
            guessed = load(motion, (frame, AGE, lane)) > (0.0 if stride else -1.0)
            sure2 = load(motion, (frame, SURE2, lane))
            bend2 = most(dot(bend, bend), sure2) + where(guessed, _UNSEEN_M_S2**2, _STILL_M_S2**2)
            speed2 = (dot(ahead, ahead) + dot(behind, behind)) * (0.5 * rate * rate) + where(
                guessed, _UNSEEN_M_S**2, _STILL_M_S**2
            )
            speed2 = most(speed2, sure2 * span.step_s**2)
            _follow(motion, frame, frame - 1, ACCELERATION2, lane, bend2, keep)
            _follow(motion, frame, frame - 1, SPEED2, lane, speed2, keep)
    for frame in range(end - 1, MARGIN - 1, -1):
        keep = _LOCAL_S / (_LOCAL_S + times_s[frame + 1] - times_s[frame]) if frame < end - 1 else 0.0
        related = 0.0 if span.stills else 3.0  # Variances are of one axis, and squares of three.
        bend_share = related * _AS_BEND * (noise.jitter + noise.drift) if MARGIN < frame < end - 1 else 0.0
        speed_share = (
            related * (_JITTER_AS_SPEED * noise.jitter + _DRIFT_AS_SPEED * noise.drift) if frame < end - 1 else 0.0
        )
        for lane in range(0, motion.shape[2], WIDTH):
            bend2 = _follow(
                motion, frame, frame + 1, ACCELERATION2, lane, load(motion, (frame, ACCELERATION2, lane)), keep
            )
            speed2 = _follow(motion, frame, frame + 1, SPEED2, lane, load(motion, (frame, SPEED2, lane)), keep)
            calm = _BRISK_M_S**2 / (_BRISK_M_S**2 + speed2)
            store(motion, (frame, BEND_WEIGHT, lane), bend_share * (_WHEN_BRISK + (1.0 - _WHEN_BRISK) * calm) / bend2)
            store(motion, (frame, SPEED_WEIGHT, lane), speed_share * calm / speed2)


@inline
def _follow(motion: np.ndarray, frame: int, neighbour: int, row: int, lane: int, value: Lanes, keep: float) -> Lanes:
    """One step of an exponential average."""
    mean = value + (load(motion, (neighbour, row, lane)) - value) * keep
    store(motion, (frame, row, lane), mean)
    return mean


@routine
def add_motion(span: Span, work: Work, frame: int) -> None:
    """The terms of this frame and of both its neighbours that touch it."""
    motion, system, times_s = work.motion, work.system, span.times_s
    last_rate, last_fore, last_back = _differences(times_s, frame - 2, frame - 1, frame)
    rate, fore, back = _differences(times_s, frame - 1, frame, frame + 1)
    _, next_fore, next_back = _differences(times_s, frame, frame + 1, frame + 2)
    floor = _HELD if frame < MARGIN + span.held else _LOOSE
    for lane in range(0, motion.shape[2], WIDTH):
        last_w, w = load(motion, (frame - 1, BEND_WEIGHT, lane)), load(motion, (frame, BEND_WEIGHT, lane))
        next_w = load(motion, (frame + 1, BEND_WEIGHT, lane))
        drag_behind = load(motion, (frame - 1, SPEED_WEIGHT, lane)) * last_rate**2
        drag_ahead = load(motion, (frame, SPEED_WEIGHT, lane)) * rate**2
        behind, further_behind = _free_steps(work, frame - 1, lane)
        further_ahead, ahead = _free_steps(work, frame + 1, lane)
        pull = plus_scaled(
            plus_scaled(load_vector(work.residual, frame, 0, lane), ahead, drag_ahead), behind, 0.0 - drag_behind
        )
        pull = plus_scaled(
            pull, plus_scaled(scaled(behind, last_fore), further_behind, -last_back), last_w * -last_fore
        )
        pull = plus_scaled(pull, plus_scaled(scaled(ahead, fore), behind, -back), w * (fore + back))
        pull = plus_scaled(pull, plus_scaled(scaled(further_ahead, next_fore), ahead, -next_back), next_w * -next_back)
        store_vector(work.residual, frame, 0, lane, pull)
        own = last_w * last_fore**2 + w * (fore + back) ** 2 + next_w * next_back**2 + drag_behind + drag_ahead + floor
        store_vector(
            system, frame, DIAGONAL, lane, plus_scaled(load_vector(system, frame, DIAGONAL, lane), (1.0, 1.0, 1.0), own)
        )
        coupling = w * (fore * (fore + back)) + next_w * (next_back * (next_fore + next_back)) + drag_ahead
        store(system, (frame, NEXT, lane), 0.0 - coupling)
        store(system, (frame, AFTER_NEXT, lane), next_w * (next_back * next_fore))
