"""One person's rows, cut into the spans of frames that are solved together."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from mocap.model.scene import Scene
from mocap.triangulate.continuity import UNRELATED_S
from mocap.triangulate.refine.history import TrackHistory
from mocap.triangulate.refine.state import GAP_S, MARGIN, PersonSpan
from mocap.util.arrays import median


def stretches(
    rows: np.ndarray, instants: np.ndarray, times_s: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray, bool]]:
    """The rows of each stretch of related frames, all its instants, and False. Then the frames that stand alone,
    together, and True. `times_s` are the recording's motion times."""
    first, later = instants[0], instants[1:]
    breaks = np.cumsum(np.diff(times_s[first : instants[-1] + 1], prepend=times_s[first]) > UNRELATED_S)
    related = (np.diff(breaks[instants - first]) == 0) & (times_s[later - 1] - times_s[instants[:-1]] < GAP_S * 1.001)
    edges = np.flatnonzero(np.r_[True, ~related, True])
    for begin, end in pairwise(edges.tolist()):
        if end - begin > 1:
            yield rows[begin:end], np.arange(instants[begin], instants[end - 1] + 1), False
    alone = edges[:-1][np.diff(edges) == 1]
    if len(alone):
        yield rows[alone], instants[alone], True


def make_span(
    scene: Scene, times_s: np.ndarray, seen: TrackHistory, instants: np.ndarray, stills: bool, held_m: np.ndarray
) -> PersonSpan:
    """`held_m` are the joints in its first frames, where those are final."""
    count, joints = len(instants) + 2 * MARGIN, len(scene.skeleton)
    own_s = times_s[instants] - times_s[instants[0]]
    step_s = median(np.diff(own_s)) if len(instants) > 1 else 1.0
    idle_s = step_s * np.arange(1, MARGIN + 1)
    rigs = np.zeros(count, np.int64)
    rigs[MARGIN:-MARGIN] = scene.rig_numbers(scene.timeline.frames[instants])
    span = PersonSpan(
        free=MARGIN + len(held_m),
        end=MARGIN + len(instants),
        times_s=np.concatenate([-idle_s[::-1], own_s, own_s[-1] + idle_s]),
        step_s=step_s,
        stills=stills,
        scale=float(scene.subject_scale),
        rig=rigs,
        centres=(np.stack([rig.centres_m for rig in scene.rigs]) / scene.subject_scale)[rigs],
        detections=np.full((count, len(scene.rig)), -1),
        points_m=np.full((count, joints, 3), np.nan),
        sigma_m=np.full((count, joints), np.nan),
        views=np.zeros((count, joints), np.uint8),
        ambiguity=np.zeros((count, joints)),
    )
    rows = MARGIN + np.searchsorted(instants, seen.instant)
    span.points_m[rows], span.sigma_m[rows], span.views[rows] = seen.points_m, seen.sigma_m, seen.views
    span.detections[rows] = seen.detections
    span.points_m[MARGIN : span.free] = held_m
    return span
