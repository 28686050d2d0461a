"""Track scores: whether a track is a person, or a ghost of two strangers whose rays happen to meet.

As in a sequential test, each frame's score adds to a bounded sum, the evidence, until that confirms the track.
"""

from typing import Any

import numpy as np

from mocap.compiled.jit import inline, routine
from mocap.compiled.vectors import as_vector, dot
from mocap.triangulate.online.associate import has_camera, pair_affinity
from mocap.triangulate.online.state import BodyModel, FrameRays, PackedRig, Tracks

CONFIRMED = 2.0  # The evidence that confirms a track.
EVIDENCE_PER_S = 90.0  # At a score of 1.
LONGEST_STEP_S = 1 / 6  # No frame counts for longer.

_SIZES = 0.45, 1.4  # Over an adult's. Rays that meet by chance do so at any depth, so at any size.
_USUAL_SIZES = 0.12  # Most adults are this close to the reference body.
_PER_SIZE = 0.5  # The score that is lost for each unit of size beyond that.
_TIGHT_GATE_M = 0.01  # With this, one person's views have an affinity of about 0.75.
_CHANCE = 0.5  # The affinity that scores 0,
_BY_ABSENT = 0.06  # which is higher for each camera that faces the track and does not see it,
_BY_VIEW = 0.12  # and lower for a third and a fourth view.
_MAX_ABSENT = 3  # More add little: a wall can hide somebody from any number.
_SCORE_MEMORY_S = 1.0


@routine
def score_track(rig: PackedRig, frame: FrameRays, tracks: Tracks, track: int, body: BodyModel) -> None:
    """Many views prove a person. Few must meet tightly and for a while, more so if others see nobody there."""
    info, counters = tracks.info[track], tracks.counters[0]
    absent = 0 if 2 * info.views > len(rig.lenses) + 2 else _absent_cameras(rig, frame, tracks, track)
    many = info.views > max(absent, 3)
    if many and info.person >= 0:
        margin = 1.0
    elif not many and info.size_now and not _SIZES[0] < info.size_now < _SIZES[1]:
        margin = -0.1
    else:
        margin = _BY_VIEW * min(info.views - 2, 2) - _CHANCE - _BY_ABSENT * min(absent, _MAX_ABSENT)
        for view in range(info.views):
            a, b = tracks.views[track, view], tracks.views[track, (view + 1) % info.views]
            margin += pair_affinity(frame, a, b, _TIGHT_GATE_M, body) / info.views
    share = min(info.joints_now / body.joints, 1.0)
    if len(body.long_bones) and not info.size_now:
        share *= 0.25  # A fragment, whose size cannot be checked.
    info.score_now = share * margin * (info.views - 1) / (1 + min(absent, _MAX_ABSENT + absent / 4))
    step_s = min(counters.time_s - counters.previous_s, LONGEST_STEP_S)
    info.evidence = max(-0.5 * CONFIRMED, min(info.evidence + info.score_now * EVIDENCE_PER_S * step_s, 2 * CONFIRMED))
    info.scored_s += step_s
    score = info.score_now - (size_penalty(info.size_now) if info.size_now else 0.0)
    info.score += (score - info.score) * step_s / min(info.scored_s, _SCORE_MEMORY_S)


@inline
def size_penalty(size: Any) -> Any:
    """What a track's score loses, against a rival's, for a size that few people have."""
    return _PER_SIZE * np.maximum(np.abs(size - 1.0) - _USUAL_SIZES, 0.0)


@inline
def _absent_cameras(rig: PackedRig, frame: FrameRays, tracks: Tracks, track: int) -> int:
    """How many have the track's centre in their field of view, and no detection in it."""
    absent = 0
    for camera in range(len(rig.lenses)):
        away = as_vector(tracks.info[track].centre_now) - as_vector(rig.centres[camera])
        axes = rig.lenses[camera].world_from_camera
        x, y, z = dot(away, as_vector(axes[:, 0])), dot(away, as_vector(axes[:, 1])), dot(away, as_vector(axes[:, 2]))
        facing = abs(x) < z * rig.half_views[camera, 0] and abs(y) < z * rig.half_views[camera, 1]
        absent += facing and not has_camera(frame, tracks, track, camera)
    return absent
