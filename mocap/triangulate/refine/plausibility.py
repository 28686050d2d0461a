"""Drops what no body can do, however many cameras agree on it: stretched limbs, and jumps."""

import numpy as np

from mocap.compiled.jit import inline, routine
from mocap.compiled.vectors import XYZ, ZERO, Vector, dot, norm2
from mocap.triangulate.refine.state import MARGIN, BonePriors, PersonSpan, Workspace
from mocap.triangulate.refine.topology import Topology
from mocap.util.arrays import median

_MAX_STRETCH = 0.22  # Of a bone's length: under a quarter, since the length is an estimate too.
_UNCONFIRMED_STRETCH = 0.16  # Where fewer than three views agree on an end, though more show the person.
_INFERRED_STRETCH = 0.12  # Where an end is inferred.
_OTHER_BONES = 4.5  # Those that are no human's limb may flex, by so many of their own standard deviations.
_EXTREMITY = 0.6  # A bone this much shorter than a limb belongs to the hand or the foot at its end.

# Generous bounds on a wrist or a foot in a throw or a kick, relative to the body.
_FASTEST_M_S = 45.0
_ACCELERATION_M_S2 = 300.0
_ALWAYS_M_S = 6.0  # At high frame rates, noise and impacts change the speed by this much from one frame to the next.
_USUAL_SPEEDS = 4.0  # The frame rate may be wrong, so this many times a joint's mean speed is always allowed.
_SAMPLED_FRAMES = 100
_UNCERTAIN_M = 0.05  # In a still, two views do not measure a joint whose error is above this,
_UNCERTAIN_MEDIANS = 1.35  # and so many times the person's usual one.
_JUMPED = 0  # The row of Workspace.scratch.


def drop_uncertain(span: PersonSpan) -> None:
    """Two views cannot expose an error along their epipolar line, and in a still no neighbouring frame does."""
    limit_m = max(_UNCERTAIN_M * span.scale, _UNCERTAIN_MEDIANS * median(span.sigma_m))
    uncertain = (span.views <= 2) & (span.sigma_m > limit_m)
    span.sigma_m[uncertain], span.views[uncertain] = np.nan, 0


@routine
def drop_impossible(topology: Topology, bones: BonePriors, span: PersonSpan, work: Workspace) -> None:
    for frame in range(MARGIN, span.end):
        for bone in range(len(bones.lengths)):
            if _stretched(topology, bones, span, work, frame, bone):
                _drop_one_end(topology, bones, span, work, frame, bone)
    if span.stills:
        return
    for frame in range(MARGIN, span.end - 1):
        _mark_jumps(span, work, frame)
    for frame in range(MARGIN, span.end - 1):
        for joint in range(span.sigma_m.shape[1]):
            if work.scratch[frame, _JUMPED, joint]:
                _drop(span, frame, joint)
                _drop(span, frame + 1, joint)


@inline
def _drop(span: PersonSpan, frame: int, joint: int) -> None:
    span.sigma_m[frame, joint], span.views[frame, joint] = np.nan, 0


@routine
def _stretched(topology: Topology, bones: BonePriors, span: PersonSpan, work: Workspace, frame: int, bone: int) -> bool:
    a, b = bones.joints[bone, 0], bones.joints[bone, 1]
    stretch2 = (np.sqrt(norm2(work.points[frame, XYZ, a] - work.points[frame, XYZ, b])) - bones.lengths[bone]) ** 2
    limb = topology.limbs_m[bone] > 0
    views, known = min(span.views[frame, a], span.views[frame, b]), bones.variances[bone] < np.inf
    if known and not stretch2 > (_INFERRED_STRETCH * bones.lengths[bone]) ** 2:
        return False
    if not span.sigma_m[frame, a] + span.sigma_m[frame, b] < np.inf:
        return False
    if not known:  # Without a limb's length, nothing checks an inferred end.
        return limb and views < 2
    cameras = 0
    for detection in span.detections[frame]:
        cameras += detection >= 0
    limit = _INFERRED_STRETCH if views < 2 else _UNCONFIRMED_STRETCH if views < min(cameras, 3) else _MAX_STRETCH
    beyond_flex = limb or stretch2 > _OTHER_BONES**2 * bones.variances[bone]
    return stretch2 > (limit * bones.lengths[bone]) ** 2 and beyond_flex


@routine
def _drop_one_end(
    topology: Topology, bones: BonePriors, span: PersonSpan, work: Workspace, frame: int, bone: int
) -> None:
    """An inferred joint goes first, then one with more stretched bones, with fewer views, or further from the trunk."""
    a, b, more = bones.joints[bone, 0], bones.joints[bone, 1], 0
    for other in range(len(bones.lengths)):
        if _stretched(topology, bones, span, work, frame, other):
            for end in bones.joints[other]:
                more += 1 if end == a else -1 if end == b else 0
    views_a, views_b = np.int64(span.views[frame, a]), np.int64(span.views[frame, b])
    first = (views_a < 2, more, -views_a, topology.depths[a]) > (views_b < 2, 0, -views_b, topology.depths[b])
    joint, views = (a, views_a) if first else (b, views_b)
    for other in range(len(bones.lengths)):  # A foot that fits its misplaced ankle is misplaced too.
        for side in range(2):
            child = bones.joints[other, side]
            if (
                bones.joints[other, 1 - side] == joint
                and topology.depths[child] > topology.depths[joint]
                and bones.lengths[other] < _EXTREMITY * bones.lengths[bone]
                and span.views[frame, child] <= max(views, 2)
                and not _stretched(topology, bones, span, work, frame, other)
            ):
                _drop(span, frame, child)
    _drop(span, frame, joint)


@inline
def _velocity(span: PersonSpan, work: Workspace, frame: int, joint: int) -> Vector:
    """From a frame to the next."""
    step = work.points[frame + 1, XYZ, joint] - work.points[frame, XYZ, joint]
    return step * (1.0 / (span.times_s[frame + 1] - span.times_s[frame]))


@inline
def _has_velocity(span: PersonSpan, frame: int, joint: int) -> bool:
    return span.sigma_m[frame, joint] + span.sigma_m[frame + 1, joint] < np.inf


@routine
def _usual_speed(span: PersonSpan, work: Workspace, joint: int) -> float:
    speeds, count = 0.0, 1e-9
    for frame in range(MARGIN, span.end - 1, 1 + len(span.times_s) // _SAMPLED_FRAMES):
        if _has_velocity(span, frame, joint):
            speeds += np.sqrt(norm2(_velocity(span, work, frame, joint)))
            count += 1
    return speeds / count


@routine
def _mark_jumps(span: PersonSpan, work: Workspace, frame: int) -> None:
    """A fast step is a jump unless the step before it leads up to it, or the one after carries it on."""
    velocities, count = ZERO, 1e-9
    for joint in range(span.sigma_m.shape[1]):
        if _has_velocity(span, frame, joint):
            velocities += _velocity(span, work, frame, joint)
            count += 1
    body = velocities * (1.0 / count)
    gain_m_s = max(_ACCELERATION_M_S2 * (span.times_s[frame + 1] - span.times_s[frame]), _ALWAYS_M_S)
    for joint in range(span.sigma_m.shape[1]):
        velocity, jumped = _velocity(span, work, frame, joint) - body, False
        if norm2(velocity) > gain_m_s**2 and _has_velocity(span, frame, joint):
            speed, along = np.sqrt(norm2(velocity)), 0.0
            for other in (frame - 1, frame + 1):
                if MARGIN <= other < span.end - 1:
                    along = max(along, dot(_velocity(span, work, other, joint) - body, velocity) / speed)
            too_fast = speed > min(along + gain_m_s, _FASTEST_M_S)
            jumped = too_fast and speed > _USUAL_SPEEDS * _usual_speed(span, work, joint)
        work.scratch[frame, _JUMPED, joint] = jumped
