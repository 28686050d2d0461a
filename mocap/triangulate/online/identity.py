"""Track management: birth from a cluster, confirmation, re-identification after an occlusion, and deletion."""

import numpy as np

from mocap.compiled.jit import inline, routine
from mocap.compiled.simd import batches
from mocap.compiled.vectors import XYZ, ZERO, as_vector, copy_vector, dot, norm2
from mocap.triangulate.online.associate import add_view
from mocap.triangulate.online.evidence import CONFIRMED
from mocap.triangulate.online.state import MAX_TRACKS, VELOCITY, FrameRays, Tracks
from mocap.triangulate.rays import VARIANCE

_SIZE_NOISE = 0.04  # The standard deviation of the logarithm of one person's size over their size before.
_OTHER_SIZE = 0.3  # Beyond this logarithm, it is somebody else.
_NEAR_M = 0.6  # Somebody may reappear this far from their path,
_WANDER_M_S = 0.7  # and further with time,
_FURTHEST_M = 3.5  # up to this.
_TENTATIVE_S = 0.1  # How long a tentative track outlives its last measurement,
_ONE_VIEW_S = 15.0  # a confirmed one that one camera still sees,
_HIDDEN_S = 3.0  # and one that none sees.


@routine
def start_track(frame: FrameRays, tracks: Tracks, pooled: int) -> int:
    """Start a track from the largest, and then tightest, cluster that is left. Returns its slot.

    That is -1 if no cluster is left, and MAX_TRACKS if no slot is free.
    """
    counters = tracks.counters[0]
    largest = track = 0
    for i in range(pooled):
        if (frame.members[i], frame.linkage[i]) > (frame.members[largest], frame.linkage[largest]):
            largest = i
    if frame.members[largest] < 2:
        return -1
    while track < counters.slots and tracks.info[track].alive:
        track += 1
    if track == MAX_TRACKS:
        return track
    frame.members[largest] = 0
    counters.slots = max(counters.slots, track + 1)
    info = tracks.info[track]
    info.alive, info.person, info.serial, info.views = True, -1, counters.born, 0
    counters.born += 1
    info.evidence = info.score = info.scored_s = info.size = info.mean_views = 0.0
    info.seen_s = info.measured_s = counters.previous_s
    copy_vector(info.velocity, ZERO)
    for i in range(pooled):
        if frame.cluster[i] == largest:
            add_view(tracks, track, frame.pool[i])
    for batch in batches(tracks.motion.shape[2]):
        tracks.motion[track, XYZ, batch] = as_vector(frame.origins[frame.pool[largest]])
        tracks.motion[track, VELOCITY, batch] = ZERO
        tracks.motion[track, VARIANCE, batch] = np.inf
    return track


@routine
def confirm_tracks(tracks: Tracks) -> None:
    """Give tentative tracks the identity of somebody who was lost nearby or, with evidence enough, a new one."""
    counters = tracks.counters[0]
    for _ in range(counters.slots):
        best, best_new, best_lost = np.inf, -1, -1
        for new in range(counters.slots):
            if tracks.info[new].owns and tracks.info[new].person < 0 and tracks.info[new].evidence > 0:
                for lost in range(counters.slots):
                    missing = tracks.info[lost]
                    if missing.alive and missing.person >= 0 and not missing.measured:
                        cost = _reappearance_cost(tracks, new, lost)
                        if cost < best:
                            best, best_new, best_lost = cost, new, lost
        if best_new < 0:
            break
        info, missing = tracks.info[best_new], tracks.info[best_lost]
        info.person, info.size = missing.person, missing.size
        info.evidence = max(info.evidence, 0.5 * missing.evidence)
        copy_vector(info.velocity, as_vector(missing.velocity))
        missing.alive = False
    for track in range(counters.slots):
        info = tracks.info[track]
        if info.owns and info.person < 0 and info.evidence >= CONFIRMED:
            info.person = counters.people
            counters.people += 1


@inline
def _reappearance_cost(tracks: Tracks, new: int, lost: int) -> float:
    """A Student-t negative log-likelihood, on position and size, that a new track is a lost one. Infinite if gated."""
    info, missing, now_s = tracks.info[new], tracks.info[lost], tracks.counters[0].time_s
    away = as_vector(info.centre_now) - as_vector(missing.centre)
    velocity, hidden_s = as_vector(missing.velocity), now_s - missing.seen_s
    # They may have stopped anywhere on their path, though walking on is likelier.
    walked_s = max(0.0, min(dot(away, velocity) / (norm2(velocity) + 1e-9), hidden_s))
    off_path2, off_end2 = norm2(away - velocity * walked_s), norm2(away - velocity * hidden_s)
    wander_m_s = _WANDER_M_S + 0.5 * np.sqrt(norm2(velocity))
    reach = min(_NEAR_M + wander_m_s * (now_s - missing.measured_s), _FURTHEST_M)
    size_change = abs(np.log(info.size_now / missing.size)) if info.size_now and missing.size else _SIZE_NOISE
    if off_path2 > reach**2 or size_change > _OTHER_SIZE:
        return np.inf
    if info.evidence < CONFIRMED and (missing.evidence < CONFIRMED or off_path2 > _NEAR_M**2):
        return np.inf
    variance = (reach / 4) ** 2
    chi2 = (0.7 * off_path2 + 0.3 * off_end2) / variance
    return 3.0 * np.log((1.0 + chi2 / 4) * (1.0 + (size_change / _SIZE_NOISE) ** 2 / 4)) + np.log(variance)


@routine
def delete_lost_tracks(tracks: Tracks) -> None:
    counters = tracks.counters[0]
    used = 0
    for track in range(counters.slots):
        info = tracks.info[track]
        limit_s = _TENTATIVE_S if info.person < 0 else _ONE_VIEW_S
        if counters.previous_s - info.measured_s > limit_s or counters.time_s - info.seen_s > _HIDDEN_S:
            info.alive = False
        if info.alive:
            used = track + 1
    counters.slots = used
