"""Data association: detections are matched to tracks greedily, and the rest are clustered across cameras.

An affinity is 1 where rays fit exactly, and a half where their residuals are about a gate plus their noise.
Two strangers on one epipolar plane have a high one too, which is for evidence.py to find out.
"""

from typing import TypeAlias

import numpy as np

from mocap.compiled.jit import inline, routine
from mocap.compiled.simd import Simd, batches, splat, total, where
from mocap.compiled.vectors import XYZ, as_vector
from mocap.triangulate.online.state import NOBODY, BodyModel, FrameRays, Tracks
from mocap.triangulate.rays import VARIANCE, closest_approach, ray_residual

STALE_S = 0.3  # A prediction older than this would take other people's detections.
UNCONTESTED_VIEWS = 4  # So many rays do not meet by chance.
_MATCH_GATE_M = 0.12  # From a ray to a track's joint.
_PAIR_GATE_M = 0.04  # Between two rays.
_NOISE_ALLOWED = 3.0  # Variances that are added to a gate's square.
_MIN_DEPTH_M = 0.2  # Nobody stands this close to a lens.
# The least affinities.
_MIN_MATCH = 0.35
_MIN_MIRRORED = 0.6
_MIN_LINKAGE = 0.55

_Sums: TypeAlias = tuple[Simd, Simd, Simd]  # Over joints: weighted affinity, weight, and their number.


@inline
def _add_joints(sums: _Sums, residual2: Simd, variance: Simd, gate_m: float) -> _Sums:
    gate2 = gate_m * gate_m
    spread = gate2 + _NOISE_ALLOWED * variance
    return sums[0] + gate2 / (spread + residual2), sums[1] + gate2 / spread, sums[2] + where(spread < np.inf, 1.0, 0.0)


@inline
def _affinity(sums: _Sums, body: BodyModel) -> float:
    joints = total(sums[2])
    if joints < body.least_joints:
        return 0.0
    # A few joints agree by chance more easily than many.
    return total(sums[0]) / total(sums[1]) * joints / (joints + 0.04 * body.joints)


@routine
def point_affinity(joints: np.ndarray, frame: FrameRays, row: int, gate_m: float, body: BodyModel) -> float:
    """How well a detection's rays pass through one track's joints, from 0 to 1."""
    sums = splat(0.0), splat(0.0), splat(0.0)
    origin = as_vector(frame.origins[row])
    for batch in batches(body.joints):
        _, residual2 = ray_residual(joints[XYZ, batch], origin, frame.rays[row, XYZ, batch])
        sums = _add_joints(sums, residual2, joints[VARIANCE, batch] + frame.rays[row, VARIANCE, batch], gate_m)
    return _affinity(sums, body)


@routine
def mirrored_affinity(joints: np.ndarray, frame: FrameRays, row: int, gate_m: float, body: BodyModel) -> float:
    """As `point_affinity`, with left and right swapped."""
    for part in range(VARIANCE + 1):
        for joint in range(len(body.mirrored)):
            frame.mirrored[part, joint] = joints[part, body.mirrored[joint]]
    return point_affinity(frame.mirrored, frame, row, gate_m, body)


@routine
def pair_affinity(frame: FrameRays, a: int, b: int, gate_m: float, body: BodyModel) -> float:
    """How well two detections' rays meet, in front of both cameras."""
    sums = splat(0.0), splat(0.0), splat(0.0)
    rays, origin_a, origin_b = frame.rays, as_vector(frame.origins[a]), as_vector(frame.origins[b])
    for batch in batches(body.joints):
        _, gap2, depth_a, depth_b = closest_approach(origin_a, rays[a, XYZ, batch], origin_b, rays[b, XYZ, batch])
        gap2 = where((depth_a > _MIN_DEPTH_M) & (depth_b > _MIN_DEPTH_M), gap2, np.inf)
        sums = _add_joints(sums, gap2, rays[a, VARIANCE, batch] + rays[b, VARIANCE, batch], gate_m)
    return _affinity(sums, body)


@inline
def add_view(tracks: Tracks, track: int, row: int) -> None:
    tracks.views[track, tracks.info[track].views] = row
    tracks.info[track].views += 1


@inline
def has_camera(frame: FrameRays, tracks: Tracks, track: int, camera: int) -> bool:
    found = False
    for view in range(tracks.info[track].views):
        found |= frame.camera[tracks.views[track, view]] == camera
    return found


@routine
def match_confirmed(frame: FrameRays, tracks: Tracks, body: BodyModel) -> None:
    """Give each confirmed track at most one detection a camera, the best matches first."""
    counters, table = tracks.counters[0], frame.affinity
    for camera in range(len(frame.first) - 1):
        first, people = frame.first[camera], frame.first[camera + 1] - frame.first[camera]
        for track in range(counters.slots):
            info, predicted = tracks.info[track], tracks.motion[track]
            fresh = info.alive and info.person >= 0 and info.seen_s > counters.time_s - STALE_S
            # Of two tracks that fit alike, the one that more cameras have lately seen is likelier real.
            rank = 1.0 - 0.3 / (1.0 + info.mean_views)
            for person in range(people):
                affinity = point_affinity(predicted, frame, first + person, _MATCH_GATE_M, body) if fresh else 0.0
                table[track, person] = affinity * rank if affinity > _MIN_MATCH else 0.0
        for _ in range(people):
            best, best_track, best_person = 0.0, 0, 0
            for track in range(counters.slots):
                for person in range(people):
                    if table[track, person] > best and frame.owner[first + person] == NOBODY:
                        best, best_track, best_person = table[track, person], track, person
            if best == 0:
                break
            for person in range(people):
                table[best_track, person] = 0.0
            frame.owner[first + best_person] = best_track
            add_view(tracks, best_track, first + best_person)


@inline
def _open_to_rivals(frame: FrameRays, tracks: Tracks, row: int) -> bool:
    return frame.owner[row] == NOBODY or tracks.info[frame.owner[row]].views < UNCONTESTED_VIEWS


@routine
def match_tentative(frame: FrameRays, tracks: Tracks, track: int, body: BodyModel) -> None:
    """Give a tentative track its best detection in each camera, even one that another track has too."""
    for camera in range(len(frame.first) - 1):
        best, best_row = _MIN_MATCH, -1
        for row in range(frame.first[camera], frame.first[camera + 1]):
            if _open_to_rivals(frame, tracks, row):
                affinity = point_affinity(tracks.motion[track], frame, row, _MATCH_GATE_M, body)
                if affinity > best:
                    best, best_row = affinity, row
        if best_row >= 0:
            add_view(tracks, track, best_row)


@routine
def match_mirrored(frame: FrameRays, tracks: Tracks, track: int, body: BodyModel) -> None:
    """Give a solved track the detections that show it with left and right swapped, for the refined method to correct.

    They take no part in tracking: a track that was born mirrored would otherwise stay so.
    """
    for row in range(frame.first[-1]):
        spare = frame.owner[row] == NOBODY and not has_camera(frame, tracks, track, frame.camera[row])
        if spare and mirrored_affinity(tracks.fit[track], frame, row, _MATCH_GATE_M, body) > _MIN_MIRRORED:
            frame.owner[row] = track
            add_view(tracks, track, row)


@routine
def _fill_pool(frame: FrameRays, tracks: Tracks, rivals: bool) -> int:
    """With the detections that no track has or, for `rivals`, those of tracks with few views too."""
    for row in range(frame.first[-1]):
        frame.pooled[row] = 0 if _open_to_rivals(frame, tracks, row) else -1
    for track in range(tracks.counters[0].slots):
        if tracks.info[track].measured and not rivals:
            for row in tracks.views[track, : tracks.info[track].views]:
                frame.pooled[row] = -1
    count = 0
    for row in range(frame.first[-1]):
        if frame.pooled[row] == 0:
            frame.pool[count], frame.pooled[row] = row, count
            count += 1
    return count


@routine
def cluster(frame: FrameRays, tracks: Tracks, rivals: bool, body: BodyModel) -> int:
    """Agglomerative clustering of the pool by average linkage. Returns the pool's size."""
    pool, table, partner, members = frame.pool, frame.affinity, frame.partner, frame.members
    count = _fill_pool(frame, tracks, rivals)
    # Minus infinity survives averaging. It keeps apart two detections of one camera, and two that one track has.
    for i in range(count):
        frame.cluster[i], members[i], partner[i] = i, 1, -1
        for j in range(i + 1):
            same_camera = frame.camera[pool[j]] == frame.camera[pool[i]]
            affinity = -np.inf if same_camera else pair_affinity(frame, pool[j], pool[i], _PAIR_GATE_M, body)
            table[i, j] = table[j, i] = affinity if affinity != 0 else np.nan  # They share too few joints to tell.
    for track in range(tracks.counters[0].slots):
        views = tracks.views[track, : tracks.info[track].views]
        for one in views:
            if frame.pooled[one] >= 0:
                for other in views:
                    if frame.pooled[other] >= 0:
                        table[frame.pooled[one], frame.pooled[other]] = -np.inf
    while True:
        best, a, b = _MIN_LINKAGE, -1, -1
        for i in range(count):
            if members[i] and partner[i] < 0:
                partner[i] = i
                for j in range(count):
                    if members[j] and table[i, j] > table[i, partner[i]]:
                        partner[i] = j
            if members[i] and table[i, partner[i]] > best:
                best, a, b = table[i, partner[i]], min(i, partner[i]), max(i, partner[i])
        if a < 0:
            return count
        for i in range(count):
            with_a, with_b = table[a, i], table[b, i]
            mean = (members[a] * with_a + members[b] * with_b) / (members[a] + members[b])
            table[a, i] = table[i, a] = with_b if np.isnan(with_a) else with_a if np.isnan(with_b) else mean
            if partner[i] == a or partner[i] == b:
                partner[i] = -1
            if frame.cluster[i] == b:
                frame.cluster[i] = a
        members[a], members[b] = members[a] + members[b], 0
        frame.linkage[a], partner[a] = best, -1
