"""Two tracks on one person, as when cameras are calibrated too roughly to agree at once."""

from typing import Any

import numpy as np

from mocap.compiled.jit import inline, routine
from mocap.compiled.simd import WIDTH, load, splat, total, where
from mocap.compiled.vectors import as_vector, dot, load_vector, minus
from mocap.triangulate.online.associate import has_camera, pair_affinity
from mocap.triangulate.online.fit import fit_track, release
from mocap.triangulate.online.state import NOBODY, Body, Frame, Tracks
from mocap.triangulate.rays import VARIANCE

_SAME_M = 0.2  # Between most joints.
_NEAR_M, _LOOSE_M = 0.8, 0.15  # Between the middles, and between the rays, of tracks that share no camera.


@routine
def merge_doubles(frame: Frame, tracks: Tracks, body: Body) -> None:
    """The older track takes the younger's views. A younger one that has a name is kept, as unseen."""
    for a in range(tracks.counters[0].slots):
        for b in range(a):
            one, other = tracks.info[a], tracks.info[b]
            if one.measured and other.measured and _one_person(frame, tracks, a, b, body):
                older, younger = (a, b) if _seniority(one) < _seniority(other) else (b, a)
                kept, dropped = tracks.info[older], tracks.info[younger]
                before = kept.views
                release(frame, tracks, younger)
                for row in tracks.views[younger, : dropped.views]:
                    if frame.owner[row] == NOBODY and not has_camera(frame, tracks, older, row):
                        tracks.views[older, kept.views] = row
                        kept.views += 1
                dropped.alive, dropped.measured, dropped.views = dropped.person >= 0, False, 0
                if kept.views > before:
                    fit_track(frame, tracks, older, body)


@inline
def _seniority(info: Any) -> tuple[bool, int]:
    """Named tracks come first, by their number, and then the others by birth."""
    return info.person < 0, info.serial if info.person < 0 else info.person


@inline
def _one_person(frame: Frame, tracks: Tracks, a: int, b: int, body: Body) -> bool:
    one, other, fit = tracks.info[a], tracks.info[b], tracks.fit
    between = minus(as_vector(one.centre_now), as_vector(other.centre_now))
    if dot(between, between) > _NEAR_M**2:
        return False
    shared = 0
    for view in range(one.views):
        shared += has_camera(frame, tracks, b, tracks.views[a, view])
    if shared > 1 and min(one.person, other.person) >= 0:
        return False  # Several cameras tell them apart, as in an embrace.
    close = both = splat(0.0)
    for lane in range(0, body.joints, WIDTH):
        known = where(load(fit, (a, VARIANCE, lane)) + load(fit, (b, VARIANCE, lane)) < np.inf, 1.0, 0.0)
        apart = minus(load_vector(fit, a, 0, lane), load_vector(fit, b, 0, lane))
        close, both = close + where(dot(apart, apart) < _SAME_M**2, known, 0.0), both + known
    affinity = 0.0
    for i in range(0 if shared else one.views):
        for j in range(other.views):
            affinity += pair_affinity(frame, tracks.views[a, i], tracks.views[b, j], _LOOSE_M, body)
    return total(close) > 0.5 * total(both) or affinity > 0.5 * one.views * other.views
