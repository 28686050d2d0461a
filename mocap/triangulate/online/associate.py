"""Which detections show one person: against tracks first, then against each other."""

import numpy as np

from mocap.compiled.jit import inline, routine
from mocap.compiled.simd import WIDTH, Lanes, load, splat, total, where
from mocap.compiled.vectors import as_vector, load_vector
from mocap.triangulate.online.state import NOBODY, Body, Frame, Tracks
from mocap.triangulate.rays import VARIANCE, closest_approach, towards_ray

# An affinity is 1 for no miss, and a half where joints miss by about this much plus their noise.
_MATCH_M, _PAIR_M = 0.12, 0.04
_LEAST_MATCH, _LEAST_MIRRORED, _LEAST_PAIR = 0.35, 0.6, 0.55
_NOISE_ALLOWED = 3.0  # Times the variance.
_NEAREST_M = 0.2  # Nobody stands this close to a lens.
STALE_S = 0.3  # A prediction older than this would take other people's detections.
UNCONTESTED_VIEWS = 4  # So many rays do not meet by chance.


@inline
def _add_joints(
    sums: tuple[Lanes, Lanes, Lanes], miss2: Lanes, variance: Lanes, gate2: float
) -> tuple[Lanes, Lanes, Lanes]:
    """Add to the running sums of weighted closeness, weight and joints."""
    spread = gate2 + _NOISE_ALLOWED * variance
    return (sums[0] + gate2 / (spread + miss2), sums[1] + gate2 / spread, sums[2] + where(spread < np.inf, 1.0, 0.0))


@inline
def _affinity(sums: tuple[Lanes, Lanes, Lanes], body: Body) -> float:
    joints = total(sums[2])
    if joints < body.least_joints:
        return 0.0
    # A few joints agree by chance more easily than many.
    return total(sums[0]) / total(sums[1]) * joints / (joints + 0.04 * body.joints)


@routine
def point_affinity(points: np.ndarray, track: int, frame: Frame, row: int, gate_m: float, body: Body) -> float:
    """How well a detection's rays pass through a track's joints, from 0 to 1."""
    sums = splat(0.0), splat(0.0), splat(0.0)
    origin = as_vector(frame.origins[row])
    for lane in range(0, body.joints, WIDTH):
        _, miss2, _ = towards_ray(load_vector(points, track, 0, lane), origin, load_vector(frame.rays, row, 0, lane))
        variance = load(points, (track, VARIANCE, lane)) + load(frame.rays, (row, VARIANCE, lane))
        sums = _add_joints(sums, miss2, variance, gate_m * gate_m)
    return _affinity(sums, body)


@routine
def mirrored_affinity(points: np.ndarray, track: int, frame: Frame, row: int, gate_m: float, body: Body) -> float:
    """As `point_affinity`, with left and right exchanged."""
    for part in range(VARIANCE + 1):
        for joint in range(len(body.mirrored)):
            frame.twin[0, part, joint] = points[track, part, body.mirrored[joint]]
    return point_affinity(frame.twin, 0, frame, row, gate_m, body)


@routine
def pair_affinity(frame: Frame, a: int, b: int, gate_m: float, body: Body) -> float:
    """How well two detections' rays meet, in front of both cameras."""
    sums = splat(0.0), splat(0.0), splat(0.0)
    rays, origin_a, origin_b = frame.rays, as_vector(frame.origins[a]), as_vector(frame.origins[b])
    for lane in range(0, body.joints, WIDTH):
        ray_a, ray_b = load_vector(rays, a, 0, lane), load_vector(rays, b, 0, lane)
        _, gap2, depth_a, depth_b = closest_approach(origin_a, ray_a, origin_b, ray_b)
        gap2 = where((depth_a > _NEAREST_M) & (depth_b > _NEAREST_M), gap2, np.inf)
        sums = _add_joints(
            sums, gap2, load(rays, (a, VARIANCE, lane)) + load(rays, (b, VARIANCE, lane)), gate_m * gate_m
        )
    return _affinity(sums, body)


@routine
def match(frame: Frame, tracks: Tracks, body: Body) -> None:
    """Give each named track at most one detection a camera, the best matches first."""
    counters, table = tracks.counters[0], frame.affinity
    for camera in range(len(frame.first) - 1):
        first, people = frame.first[camera], frame.first[camera + 1] - frame.first[camera]
        for track in range(counters.slots):
            info = tracks.info[track]
            fresh = info.alive and info.person >= 0 and info.seen_s > counters.time_s - STALE_S
            # Of two tracks that fit alike, the one that more cameras have lately seen is likelier real.
            rank = 1.0 - 0.3 / (1.0 + info.support)
            for person in range(people):
                affinity = point_affinity(tracks.motion, track, frame, first + person, _MATCH_M, body) if fresh else 0.0
                table[track, person] = affinity * rank if affinity > _LEAST_MATCH else 0.0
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
            tracks.views[best_track, tracks.info[best_track].views] = first + best_person
            tracks.info[best_track].views += 1


@inline
def _open_to_rivals(frame: Frame, tracks: Tracks, row: int) -> bool:
    return frame.owner[row] == NOBODY or tracks.info[frame.owner[row]].views < UNCONTESTED_VIEWS


@routine
def match_unnamed(frame: Frame, tracks: Tracks, track: int, body: Body) -> None:
    """Give an unnamed track its best detection in each camera, even one that another track has too."""
    info = tracks.info[track]
    for camera in range(len(frame.first) - 1):
        best, best_row = _LEAST_MATCH, -1
        for row in range(frame.first[camera], frame.first[camera + 1]):
            if _open_to_rivals(frame, tracks, row):
                affinity = point_affinity(tracks.motion, track, frame, row, _MATCH_M, body)
                if affinity > best:
                    best, best_row = affinity, row
        if best_row >= 0:
            tracks.views[track, info.views] = best_row
            info.views += 1


@inline
def has_camera(frame: Frame, tracks: Tracks, track: int, row: int) -> bool:
    found = False
    for view in range(tracks.info[track].views):
        found |= frame.camera[tracks.views[track, view]] == frame.camera[row]
    return found


@routine
def match_mirrored(frame: Frame, tracks: Tracks, track: int, body: Body) -> None:
    """Give a solved track the detections that show it with left and right exchanged, for hindsight to mend.

    They take no part in tracking: a track that was born mirrored would otherwise stay so.
    """
    info = tracks.info[track]
    for row in range(frame.first[-1]):
        spare = frame.owner[row] == NOBODY and not has_camera(frame, tracks, track, row)
        if spare and mirrored_affinity(tracks.fit, track, frame, row, _MATCH_M, body) > _LEAST_MIRRORED:
            frame.owner[row], tracks.views[track, info.views] = track, row
            info.views += 1


@routine
def _fill_pool(frame: Frame, tracks: Tracks, rivals: bool) -> int:
    for row in range(frame.first[-1]):
        frame.place[row] = 0 if _open_to_rivals(frame, tracks, row) else -1
    if not rivals:
        for track in range(tracks.counters[0].slots):
            if tracks.info[track].measured:
                for view in range(tracks.info[track].views):
                    frame.place[tracks.views[track, view]] = -1
    count = 0
    for row in range(frame.first[-1]):
        if frame.place[row] == 0:
            frame.pool[count], frame.place[row] = row, count
            count += 1
    return count


@routine
def cluster(frame: Frame, tracks: Tracks, rivals: bool, body: Body) -> int:
    """Cluster detections by average linkage, and return how many there are.

    They are those that no track has or, for `rivals`, those of tracks with few views too, paired in other ways.
    `frame.cluster` then names each one's cluster by its first member. That member's `frame.weight` is the
    cluster's size plus, to order clusters of one size, the affinity of its last merge.
    """
    pool, table, partner, weight = frame.pool, frame.affinity, frame.partner, frame.weight
    count = _fill_pool(frame, tracks, rivals)
    for i in range(count):
        frame.cluster[i], weight[i], partner[i] = i, 1.0, -1
        for j in range(i + 1):
            # Minus infinity survives averaging, so no cluster gets two detections of one camera,
            same_camera = frame.camera[pool[j]] == frame.camera[pool[i]]
            affinity = -np.inf if same_camera else pair_affinity(frame, pool[j], pool[i], _PAIR_M, body)
            table[i, j] = table[j, i] = affinity if affinity != 0 else np.nan
    for track in range(tracks.counters[0].slots):  # nor two that a track has paired already.
        views = tracks.views[track, : tracks.info[track].views]
        for one in views:
            if frame.place[one] >= 0:
                for other in views:
                    if frame.place[other] >= 0:
                        table[frame.place[one], frame.place[other]] = -np.inf
    while True:
        best, a, b = _LEAST_PAIR, -1, -1
        for i in range(count):
            if weight[i] > 0:
                if partner[i] < 0:
                    partner[i] = i
                    for j in range(count):
                        if weight[j] > 0 and table[i, j] > table[i, partner[i]]:
                            partner[i] = j
                if table[i, partner[i]] > best:
                    best, a, b = table[i, partner[i]], min(i, partner[i]), max(i, partner[i])
        if a < 0:
            return count
        size_a, size_b = np.floor(weight[a]), np.floor(weight[b])
        for i in range(count):
            with_a, with_b = table[a, i], table[b, i]  # NaN: they share too few joints to tell.
            mean = (size_a * with_a + size_b * with_b) / (size_a + size_b)
            table[a, i] = table[i, a] = with_b if np.isnan(with_a) else with_a if np.isnan(with_b) else mean
            if partner[i] == a or partner[i] == b:
                partner[i] = -1
            if frame.cluster[i] == b:
                frame.cluster[i] = a
        weight[a], weight[b], partner[a] = size_a + size_b + 0.5 * best, 0.0, -1
