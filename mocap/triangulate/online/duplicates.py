"""Merges two tracks on one person, as when cameras are calibrated too roughly to agree at once."""

from typing import Any

import numpy as np

from mocap.compiled.jit import inline, routine
from mocap.compiled.simd import batches, splat, total, where
from mocap.compiled.vectors import XYZ, as_vector, norm2
from mocap.triangulate.online.associate import add_view, has_camera, pair_affinity
from mocap.triangulate.online.fit import fit_track, release
from mocap.triangulate.online.state import NOBODY, BodyModel, FrameRays, Tracks
from mocap.triangulate.rays import VARIANCE

_NEAR_M = 0.8  # Between their centres.
_SAME_M = 0.2  # Between most joints.
_LOOSE_GATE_M = 0.15  # Between the rays of tracks that share no camera.


@routine
def merge_duplicates(frame: FrameRays, tracks: Tracks, body: BodyModel) -> None:
    """The older track takes the younger's views. A younger one that is confirmed is kept, as unseen."""
    for a in range(tracks.counters[0].slots):
        for b in range(a):
            one, other = tracks.info[a], tracks.info[b]
            if one.measured and other.measured and _one_person(frame, tracks, a, b, body):
                older, younger = (a, b) if _seniority(one) < _seniority(other) else (b, a)
                before, dropped = tracks.info[older].views, tracks.info[younger]
                release(frame, tracks, younger)
                for row in tracks.views[younger, : dropped.views]:
                    if frame.owner[row] == NOBODY and not has_camera(frame, tracks, older, frame.camera[row]):
                        add_view(tracks, older, row)
                dropped.alive = dropped.person >= 0
                dropped.measured, dropped.views = False, 0
                if tracks.info[older].views > before:
                    fit_track(frame, tracks, older, body)


@inline
def _seniority(info: Any) -> tuple[bool, int]:
    """Confirmed tracks come first, by their number, and then the others by birth."""
    return info.person < 0, info.serial if info.person < 0 else info.person


@inline
def _one_person(frame: FrameRays, tracks: Tracks, a: int, b: int, body: BodyModel) -> bool:
    one, other, fit = tracks.info[a], tracks.info[b], tracks.fit
    if norm2(as_vector(one.centre_now) - as_vector(other.centre_now)) > _NEAR_M**2:
        return False
    shared = 0
    for row in tracks.views[a, : one.views]:
        shared += has_camera(frame, tracks, b, frame.camera[row])
    if shared > 1 and min(one.person, other.person) >= 0:
        return False  # Several cameras tell them apart, as in an embrace.
    close = both = splat(0.0)
    for batch in batches(body.joints):
        known = where(fit[a, VARIANCE, batch] + fit[b, VARIANCE, batch] < np.inf, 1.0, 0.0)
        close += where(norm2(fit[a, XYZ, batch] - fit[b, XYZ, batch]) < _SAME_M**2, known, 0.0)
        both += known
    affinity = 0.0
    if not shared:
        for row in tracks.views[a, : one.views]:
            for other_row in tracks.views[b, : other.views]:
                affinity += pair_affinity(frame, row, other_row, _LOOSE_GATE_M, body)
    return total(close) > 0.5 * total(both) or affinity > 0.5 * one.views * other.views
