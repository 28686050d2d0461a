"""Which of the tracker's competing tracks are people, decided from the frames before and after.

It is the selection step of track-oriented multiple-hypothesis tracking: a maximum-weight independent set, found
greedily. It fails where two strangers move alike for seconds, on the floor, and nobody else explains their detections.
"""

import numpy as np

from mocap.model.anatomy import rest_pose_m
from mocap.model.scene import Scene
from mocap.model.skeleton import Skeleton
from mocap.triangulate.online.associate import UNCONTESTED_VIEWS
from mocap.triangulate.online.evidence import CONFIRMED, EVIDENCE_PER_S, size_penalty
from mocap.triangulate.refine.history import TrackHistory, TrackSums
from mocap.util.arrays import distinct, row_medians

CONTEXT_S = 2.5  # A pairing must hold for this long before and after a frame,
_NEARBY_S = 0.7  # and for this long on its own.
_SHORT_S = 0.2  # A track of this length has half the rank of a long one with its score.
_MAX_SCORE = 0.5  # More is certainty, which must not vouch for the frames around it.

# The rays of two strangers who stand on the floor meet in a small person who hangs above it.
_SMALL = 0.9  # Of an adult's size.
_ABOVE_FLOOR_M = 0.6  # Times how much smaller than an adult it is. The cameras' height is what it should be.
_UPRIGHT_M = 0.1  # The median residual of the joints' heights to a standing adult's.
_STRANGERS = 0.8, 1.25  # The sizes of those whom it is made of, if they stand on the floor.
_FLOATING_PENALTY = 2.0  # Off the score, times how much smaller than _SMALL it is.
_ADULTS = 0.85, 1.2  # The sizes of tracks that explain their detections.
_CROWDED = 1.3  # Ghosts are suspected from this many unexplained detections in each camera and frame. A child is one.
_CROWDED_EVIDENCE = 10.0  # What few views need there, in place of CONFIRMED.
_GROUNDED_SIZES = 0.6, 1.15  # Of people whose feet show the floor.
_FLOOR_QUANTILE = 0.15  # Of the heights at which they stand.
_LEVEL_COSINE = np.cos(np.radians(15))  # People who stand this close to a world axis are taken to stand along it.


def select(history: TrackHistory, times_s: np.ndarray, weights_s: np.ndarray, scene: Scene) -> np.ndarray:
    """The measured rows that show people, in order of serial and then of time. `times_s` and `weights_s` are by row."""
    rows = np.flatnonzero(history.measured)
    rows = rows[np.argsort(history.serial[rows], kind="stable")]
    detections = history.detections[rows]
    doubtful = ((detections >= 0).sum(1) < UNCONTESTED_VIEWS) | (history.person[rows] < 0)
    if not doubtful.any():
        return rows
    sums = TrackSums(history.serial[rows], times_s[rows])
    weights_s = weights_s[rows]
    sizes, sized = sums.around(np.array([history.size[rows], history.size[rows] > 0]), _NEARBY_S, _NEARBY_S)
    sizes = np.where(sized > 0, sizes / np.maximum(sized, 1), 1.0)
    scores = np.minimum(history.score[rows], _MAX_SCORE)
    adults = (sizes > _ADULTS[0]) & (sizes < _ADULTS[1]) & (sums.around(scores, CONTEXT_S, CONTEXT_S) > 0)
    crowded = _crowded(history.instant[rows], detections, adults, scene)
    if (crowded & (sizes < _SMALL)).any():
        points, centres = history.points_m[rows] / scene.subject_scale, scene.rig.centres_m / scene.subject_scale
        cameras = (detections >= 0) @ centres / (detections >= 0).sum(1, keepdims=True)
        scores -= crowded * _floating_penalty(points, cameras, sizes, scores, scene.skeleton)
    evidence_s, span_s = sums.around(np.array([scores * weights_s, weights_s]), CONTEXT_S, CONTEXT_S)
    nearby = sums.around(scores * weights_s, _NEARBY_S, _NEARBY_S) > 0
    holds = nearby & (evidence_s * EVIDENCE_PER_S > np.where(crowded, _CROWDED_EVIDENCE, CONFIRMED))
    # A confirmed track had enough evidence, or continues one that had.
    holds |= (history.person[rows] >= 0) & ~crowded & (nearby | (evidence_s > 0))
    ranks = np.where(doubtful, evidence_s / (span_s + _SHORT_S) - size_penalty(sizes), np.inf)
    candidates = np.flatnonzero(holds | ~doubtful)
    return rows[candidates[_independent(detections[candidates], ranks[candidates])]]


def _crowded(instants: np.ndarray, detections: np.ndarray, adults: np.ndarray, scene: Scene) -> np.ndarray:
    """The rows of few views whose cameras see several people whom no adult's track explains, as chance pairs need."""
    used = detections >= 0
    few_views = used.sum(1) < UNCONTESTED_VIEWS
    paired = [len(distinct(column[column >= 0])) for column in detections[adults | ~few_views].T]
    frames = distinct(instants)
    unexplained = (scene.counts[:, frames].sum(1) - paired) / len(frames)
    return few_views & (used @ unexplained >= _CROWDED * used.sum(1))


def _independent(detections: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """Which rows get all their detections, if the rows take them in order of rank."""
    place = np.argsort(np.argsort(ranks, kind="stable"))
    won, open_rows = np.zeros(len(ranks), bool), np.arange(len(ranks))
    while len(open_rows):
        wanted, places = detections[open_rows], place[open_rows, None]
        best = np.full(wanted.max() + 2, -1)  # The last is for -1.
        np.maximum.at(best, wanted.ravel(), np.broadcast_to(places, wanted.shape).ravel())
        winners = ((best[wanted] == places) | (wanted < 0)).all(1)
        taken = np.zeros(len(best), bool)
        taken[wanted[winners]] = True
        won[open_rows[winners]] = True
        open_rows = open_rows[~(taken[wanted] & (wanted >= 0)).any(1)]
    return won


def _floating_penalty(
    points: np.ndarray, cameras: np.ndarray, sizes: np.ndarray, scores: np.ndarray, skeleton: Skeleton
) -> np.ndarray:
    """What each row's score loses for floating where two adults' ghost would. `cameras` is its cameras' middle."""
    rest_heights_m = rest_pose_m(skeleton)[:, 2]
    voters = (scores > 0) & (sizes > _GROUNDED_SIZES[0]) & (sizes < _GROUNDED_SIZES[1])
    # Up is where the joints' positions grow with their height on a standing body.
    known = np.isfinite(points[voters, :, 0] + rest_heights_m)
    heights_m = np.where(known, rest_heights_m, 0)
    heights_m -= known * heights_m.sum(1, keepdims=True) / np.maximum(known.sum(1, keepdims=True), 1)
    up = np.einsum("rj,rjx->x", heights_m, np.nan_to_num(points[voters]))
    if not up.any():
        return np.zeros(len(sizes))
    up /= np.linalg.norm(up)
    if np.abs(up).max() > _LEVEL_COSINE:
        up = np.round(up)
    floors_m = points @ up - sizes[:, None] * rest_heights_m  # Under each joint, if they stand.
    floor_m = row_medians(floors_m)
    upright = row_medians(np.abs(floors_m - floor_m[:, None])) < _UPRIGHT_M * sizes
    standing_m = np.sort(floor_m[voters & upright])
    if not len(standing_m):
        return np.zeros(len(sizes))
    level_m = standing_m[int(_FLOOR_QUANTILE * len(standing_m))]
    # Moved along its rays until it stands on the floor, it grows by this much.
    with np.errstate(divide="ignore", invalid="ignore"):
        grown = sizes * (cameras @ up - level_m) / (cameras @ up - floor_m)
    floating = upright & (floor_m > level_m + _ABOVE_FLOOR_M * (1 - sizes))
    floating &= (grown > _STRANGERS[0]) & (grown < _STRANGERS[1])
    return floating * _FLOATING_PENALTY * np.maximum(_SMALL - sizes, 0)
