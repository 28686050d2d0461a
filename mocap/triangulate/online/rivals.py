"""Tracks that compete for a detection: multiple-hypothesis tracking, pruned greedily by track score.

With few cameras, a stranger's rays can meet the subject's. Such a pairing must not keep the subject's detection just
because it came first, so the other pairings are followed as tentative tracks, and the higher score wins.
"""

from mocap.compiled.jit import routine
from mocap.triangulate.online.associate import STALE_S
from mocap.triangulate.online.evidence import CONFIRMED
from mocap.triangulate.online.fit import claim, release
from mocap.triangulate.online.state import NOBODY, FrameRays, Tracks

_TRIAL_S = 0.3  # A rival is followed for this long before it can displace a confirmed track.
_LEAD = 0.03  # By which its score must then be higher.
_HOPELESS = 0.1  # A rival whose score is this far behind is given up.


@routine
def settle_rivals(frame: FrameRays, tracks: Tracks) -> None:
    """Let the tentative tracks claim their detections, the best score first."""
    slots, last = tracks.counters[0].slots, (1e300, 0)
    while True:
        best = -1e300, slots
        for track in range(slots):
            info = tracks.info[track]
            if info.measured and info.person < 0 and best < (info.score, track) < last:
                best = info.score, track
        if best[1] == slots:
            return
        _challenge(frame, tracks, best[1])
        last = best


@routine
def _challenge(frame: FrameRays, tracks: Tracks, track: int) -> None:
    info, views = tracks.info[track], tracks.views[track, : tracks.info[track].views]
    contested, to_beat = False, -1e300
    for row in views:
        if frame.owner[row] != NOBODY:
            contested, to_beat = True, max(to_beat, tracks.info[frame.owner[row]].score)
    if not contested:
        claim(frame, tracks, track)
    elif info.score < to_beat - _HOPELESS or info.evidence < 0:
        info.alive = info.measured = False
    elif info.score > to_beat + _LEAD and info.evidence >= CONFIRMED and info.scored_s >= _TRIAL_S:
        for row in views:
            owner = frame.owner[row]
            if owner != NOBODY:
                release(frame, tracks, owner)
                loser = tracks.info[owner]
                loser.measured, loser.views = False, 0
                loser.seen_s -= STALE_S  # It counts as lost: it can hand on its identity, but match nothing.
        claim(frame, tracks, track)
