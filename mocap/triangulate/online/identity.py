"""The life of a track: born from a cluster, named once it is sure, known again after hiding, and forgotten."""

import numpy as np

from mocap.compiled.jit import inline, routine
from mocap.compiled.simd import WIDTH, store
from mocap.compiled.vectors import as_vector, dot, minus, plus_scaled, store_vector
from mocap.triangulate.online.evidence import SURE
from mocap.triangulate.online.state import MAX_TRACKS, VELOCITY, Frame, Tracks
from mocap.triangulate.rays import VARIANCE

_SIZE_NOISE, _OTHER_SIZE = 0.04, 0.3  # Logarithms of a size over the size before.
_NEAR_M, _WANDER_M_S, _FURTHEST_M = 0.6, 0.7, 3.5  # How far from their path somebody may reappear.
_UNNAMED_S, _HIDDEN_S, _ONE_VIEW_S = 0.1, 3.0, 15.0  # How long a track outlives its sightings.


@routine
def found_track(frame: Frame, tracks: Tracks, pooled: int) -> int:
    """Start a track from the largest cluster that is left, and return its slot.

    That is -1 if no cluster is left, and MAX_TRACKS if no slot is free.
    """
    counters = tracks.counters[0]
    largest = track = 0
    for i in range(pooled):
        if frame.weight[i] > frame.weight[largest]:
            largest = i
    while track < counters.slots and tracks.info[track].alive:
        track += 1
    if pooled == 0 or frame.weight[largest] < 2:
        return -1
    if track == MAX_TRACKS:
        return track
    counters.slots, frame.weight[largest] = max(counters.slots, track + 1), 0.0
    info = tracks.info[track]
    info.alive, info.person, info.serial, info.views = True, -1, counters.born, 0
    counters.born += 1
    info.evidence = info.size = info.support = info.velocity[0] = info.velocity[1] = info.velocity[2] = 0.0
    info.score = info.scored_s = 0.0
    info.seen_s = info.measured_s = counters.previous_s
    for i in range(pooled):
        if frame.cluster[i] == largest:
            tracks.views[track, info.views] = frame.pool[i]
            info.views += 1
    for lane in range(0, tracks.motion.shape[2], WIDTH):
        store_vector(tracks.motion, track, 0, lane, as_vector(frame.origins[frame.pool[largest]]))
        store_vector(tracks.motion, track, VELOCITY, lane, (0.0, 0.0, 0.0))
        store(tracks.motion, (track, VARIANCE, lane), np.inf)
    return track


@routine
def name_tracks(tracks: Tracks) -> None:
    """Give unnamed tracks the identity of somebody who went missing nearby, or, once they are sure, a new one."""
    counters = tracks.counters[0]
    for _ in range(counters.slots):
        best, best_new, best_lost = np.inf, -1, -1
        for new in range(counters.slots):
            if tracks.info[new].owns and tracks.info[new].person < 0 and tracks.info[new].evidence > 0:
                for lost in range(counters.slots):
                    missing = tracks.info[lost]
                    if missing.alive and missing.person >= 0 and not missing.measured:
                        cost = _reappearance(tracks, new, lost)
                        if cost < best:
                            best, best_new, best_lost = cost, new, lost
        if best_new < 0:
            break
        info, missing = tracks.info[best_new], tracks.info[best_lost]
        info.person, info.size, missing.alive = missing.person, missing.size, False
        info.evidence = max(info.evidence, 0.5 * missing.evidence)
        info.velocity[0], info.velocity[1], info.velocity[2] = as_vector(missing.velocity)
    for track in range(counters.slots):
        info = tracks.info[track]
        if info.owns and info.person < 0 and info.evidence >= SURE:
            info.person = counters.people
            counters.people += 1


@inline
def _reappearance(tracks: Tracks, new: int, lost: int) -> float:
    """How unlikely it is that a new track is a lost one: infinite if it cannot be."""
    info, missing, now_s = tracks.info[new], tracks.info[lost], tracks.counters[0].time_s
    away = minus(as_vector(info.centre_now), as_vector(missing.centre))
    velocity, hidden_s = as_vector(missing.velocity), now_s - missing.seen_s
    # They may have stopped anywhere on their path, though walking on is likelier.
    walked_s = max(0.0, min(dot(away, velocity) / (dot(velocity, velocity) + 1e-9), hidden_s))
    off_path, off_end = plus_scaled(away, velocity, -walked_s), plus_scaled(away, velocity, -hidden_s)
    wander_m_s = _WANDER_M_S + 0.5 * np.sqrt(dot(velocity, velocity))
    reach = min(_NEAR_M + wander_m_s * (now_s - missing.measured_s), _FURTHEST_M)
    unlike = abs(np.log(info.size_now / missing.size)) if info.size_now and missing.size else _SIZE_NOISE
    if dot(off_path, off_path) > reach**2 or unlike > _OTHER_SIZE:
        return np.inf
    if info.evidence < SURE and (missing.evidence < SURE or dot(off_path, off_path) > _NEAR_M**2):
        return np.inf
    spread2 = (reach / 4) ** 2
    misfit = (0.7 * dot(off_path, off_path) + 0.3 * dot(off_end, off_end)) / spread2
    return 3.0 * np.log((1.0 + misfit / 4) * (1.0 + (unlike / _SIZE_NOISE) ** 2 / 4)) + np.log(spread2)


@routine
def forget(tracks: Tracks) -> None:
    counters = tracks.counters[0]
    used = 0
    for track in range(counters.slots):
        info = tracks.info[track]
        unmeasured_s = counters.previous_s - info.measured_s
        if unmeasured_s > (_UNNAMED_S if info.person < 0 else _ONE_VIEW_S) or counters.time_s - info.seen_s > _HIDDEN_S:
            info.alive = False
        if info.alive:
            used = track + 1
    counters.slots = used
