"""One person's rows, cut into the spans of frames that are solved together."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from mocap.arrays import median
from mocap.recording import Scene
from mocap.triangulate.continuity import UNRELATED_S
from mocap.triangulate.refine.history import Sightings
from mocap.triangulate.refine.state import GAP_S, MARGIN, Span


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
    scene: Scene, times_s: np.ndarray, seen: Sightings, instants: np.ndarray, stills: bool, held_m: np.ndarray
) -> Span:
    """`held_m` are the joints in its first frames, where those are final."""
    count, joints = len(instants) + 2 * MARGIN, len(scene.skeleton)
    rows, own_s = np.searchsorted(instants, seen.instant) + MARGIN, times_s[instants] - times_s[instants[0]]
    step_s = median(np.diff(own_s)) if len(instants) > 1 else 1.0
    idle_s = step_s * np.arange(1, MARGIN + 1)
    rigs, detections = np.zeros(count, np.int64), np.full((count, len(scene.rig)), -1)
    points_m, sigma_m = np.full((count, joints, 3), np.nan), np.full((count, joints), np.nan)
    rigs[MARGIN:-MARGIN] = scene.rig_numbers(scene.timeline.frames[instants])
    detections[rows], points_m[rows], sigma_m[rows] = seen.detections, seen.points_m, seen.sigma_m
    views = np.zeros((count, joints), np.uint8)
    views[rows] = seen.views
    points_m[MARGIN : MARGIN + len(held_m)] = held_m
    return Span(
        np.concatenate([-idle_s[::-1], own_s, own_s[-1] + idle_s]),
        step_s,
        stills,
        rigs,
        detections,
        points_m,
        sigma_m,
        views,
        ambiguity=np.zeros((count, joints)),
        held=len(held_m),
    )
