"""Whether a track is a person, or two strangers whose rays happen to meet."""

from typing import Any

import numpy as np

from mocap.compiled.jit import inline, routine
from mocap.compiled.vectors import Vector, as_vector, dot, minus
from mocap.triangulate.online.associate import pair_affinity
from mocap.triangulate.online.state import Body, Cameras, Frame, Tracks

SURE = 2.0

_SIZES = 0.45, 1.4  # Beside an adult's. Rays that meet by chance do so at any depth, so at any size.
_USUAL_SIZES = 0.12  # Most adults are this close to the reference body.
_PER_SIZE = 0.5
_TIGHT_M = 0.01
# With no allowance but for noise, one person's views have an affinity of about 0.75.
# The bar lies below that, higher for each absent camera and lower for a third and a fourth view.
_CHANCE, _BY_ABSENT, _BY_VIEW = 0.5, 0.06, 0.12
PER_SECOND = 90.0
LONGEST_STEP_S = 1 / 6
_SCORE_MEMORY_S = 1.0
_MOST_DOUBT = 3  # Absent cameras beyond these add little: a wall can hide somebody from any number.


@routine
def weigh_evidence(cameras: Cameras, frame: Frame, tracks: Tracks, track: int, body: Body) -> None:
    """Many views prove a person. Few must meet tightly and for a while, more so if others see nobody there."""
    info, counters = tracks.info[track], tracks.counters[0]
    centre, joints = as_vector(info.centre_now), info.joints_now
    absent = 0 if 2 * info.views > len(cameras.lenses) + 2 else _absent(cameras, frame, tracks, track, centre)
    many = info.views > max(absent, 3)
    if many and info.person >= 0:
        margin = 1.0
    elif not many and info.size_now and not _SIZES[0] < info.size_now < _SIZES[1]:
        margin = -0.1
    else:
        margin = _BY_VIEW * min(info.views - 2, 2) - _CHANCE - _BY_ABSENT * min(absent, _MOST_DOUBT)
        for view in range(info.views):
            a, b = tracks.views[track, view], tracks.views[track, (view + 1) % info.views]
            margin += pair_affinity(frame, a, b, _TIGHT_M, body) / info.views
    share = min(joints / body.joints, 1.0)
    if len(body.rulers) and not info.size_now:
        share *= 0.25  # A fragment, whose size cannot be checked.
    info.score_now = share * margin * (info.views - 1) / (1 + min(absent, _MOST_DOUBT + absent / 4))
    step_s = min(counters.time_s - counters.previous_s, LONGEST_STEP_S)
    info.evidence = max(-0.5 * SURE, min(info.evidence + info.score_now * PER_SECOND * step_s, 2 * SURE))
    info.scored_s += step_s
    score = info.score_now - (size_penalty(info.size_now) if info.size_now else 0.0)
    info.score += (score - info.score) * step_s / min(info.scored_s, _SCORE_MEMORY_S)


@inline
def size_penalty(size: Any) -> Any:
    """What a track's score loses, against a rival's, for a size that few people have."""
    return _PER_SIZE * np.maximum(np.abs(size - 1.0) - _USUAL_SIZES, 0.0)


@inline
def _absent(cameras: Cameras, frame: Frame, tracks: Tracks, track: int, centre: Vector) -> int:
    """How many cameras face the point and have no detection in the track."""
    absent = 0
    for camera in range(len(cameras.lenses)):
        away, axes = minus(centre, as_vector(cameras.centres[camera])), cameras.lenses[camera].world_from_camera
        x, y = dot(away, as_vector(axes[:, 0])), dot(away, as_vector(axes[:, 1]))
        z = dot(away, as_vector(axes[:, 2]))
        facing = abs(x) < z * cameras.half_views[camera, 0] and abs(y) < z * cameras.half_views[camera, 1]
        for view in range(tracks.info[track].views):
            facing = facing and frame.camera[tracks.views[track, view]] != camera
        absent += facing
    return absent
