"""Camps: groups of cameras that watch one place, and each triangulate people whom the others do not see there.

Swapped files, or groups that are out of sync or were calibrated apart, cause that. Residuals stay small all the same.
"""

from collections import Counter
from itertools import permutations
from typing import NamedTuple

import numpy as np

from mocap.model.detections import Chunk
from mocap.model.poses import Poses
from mocap.model.scene import Scene
from mocap.util.arrays import finite_mean, median

_SAMPLES_HZ = 10  # Who confirms whom changes little in a tenth of a second.
_MIN_INSTANTS = 40  # A shorter clip is sampled more densely.
_MAX_DETECTIONS = 500_000  # Over the sampled instants, which keeps the sample to a few MB.
_FARTHER = 1.5  # Times a camera's usual range. People beyond that may be too small to detect, or behind a wall.

_MIN_POSES = 10  # Of a lasting camp.
_TOGETHER = 0.4  # Of a camera's poses, shared with another of its camp.
_MISSED = 0.3  # Of a camp's poses, in plain view of another camp and not confirmed by it.

_WINDOW = 20  # Sampled instants: 2 s.
_EACH_WAY = 4  # Instants of a window at which a camp's pose is disputed. Sound real rigs reach 1.
_EITHER_WAY = 8  # Instants of a window at which either camp's is. Sound real rigs reach 2.
_SYSTEMATIC = 0.8  # Of a window's disputes, between the camps. Chance in simulated crowds reaches 0.6, camps 0.9.
_STILL_AT_ODDS = 0.5  # The same share, for other windows of camps that one window has shown: most disputes.
_MAX_SPLITS = 64  # Tried, of the 2 ** cameras. All that there are, up to 6 cameras.

Groups = list[tuple[int, ...]]


class CampSplit(NamedTuple):
    """Each camp's cameras, and the first and last frame of each stretch in which they are at odds."""

    camps: tuple[tuple[str, ...], ...] = ()
    frames: tuple[tuple[int, int], ...] = ()


class CampFinder:
    """Finds them from the poses at evenly spaced instants, and the cameras that took part in each."""

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        step = min(round(scene.timeline.fps / _SAMPLES_HZ), len(scene) // _MIN_INSTANTS)
        self._step = max(step, 1 + int(scene.counts.sum()) // _MAX_DETECTIONS)
        self._samples: list[tuple[np.ndarray, ...]] = []

    def add(self, chunk: Chunk, poses: Poses, used: np.ndarray) -> None:
        """The poses of the chunk's frames. used: (pose, camera), whether it was triangulated from that camera."""
        scene, rig = self._scene, self._scene.rig_at(chunk.frames[0])
        instants, between = np.divmod(np.searchsorted(scene.timeline.frames, poses.frame), self._step)
        rows = np.flatnonzero((between == 0) & (used.sum(1) > 1))
        middles_m = finite_mean(poses.points_m[rows, : scene.skeleton.body_joints].swapaxes(1, 2))
        placed = np.isfinite(middles_m[:, 0])
        rows, middles_m = rows[placed], middles_m[placed]
        ranges_m = np.linalg.norm(middles_m[:, None] - rig.centres_m, axis=-1).astype(np.float32)
        in_image = used[rows]
        lacking = (~in_image).sum(1) > 1  # Only these can lack a whole camp, and projecting is most of the cost.
        if lacking.any():
            in_image[lacking] = np.column_stack([each.lens.contains(each.project(middles_m[lacking])) for each in rig])
        self._samples.append((instants[rows], used[rows], in_image, ranges_m))

    def found(self) -> CampSplit:
        """Empty for a sound rig, also if its groups watch different areas."""
        instants, used, in_image, ranges_m = map(np.concatenate, zip(*self._samples, strict=True))
        usual_m = np.array([median(each[own]) for each, own in zip(ranges_m.T, used.T, strict=True)])
        # (pose, camera): it takes no part, though the pose is in its image and about as near as those that it sees.
        missed = ~used & in_image & (ranges_m < _FARTHER * usual_m)
        groups, disputed = _brief_camps(instants, used, missed, self._scene.counts[:, :: self._step].T)
        lasting, unconfirmed = _lasting_camps(used, missed)
        if lasting:
            groups = lasting
            disputed[instants[unconfirmed].min() : instants[unconfirmed].max() + 1] = True
        names, frames, step = self._scene.rig.names, self._scene.timeline.frames, self._step
        # A stretch may reach up to the sampled instants before and after it.
        reach = np.clip(_stretches(disputed) * step + [1 - step, step - 1], 0, len(frames) - 1)
        camps = tuple(tuple(names[index] for index in group) for group in sorted(groups))
        return CampSplit(camps, tuple((first, last) for first, last in frames[reach].tolist()))


def _lasting_camps(used: np.ndarray, missed: np.ndarray) -> tuple[Groups, np.ndarray]:
    """Camps that seldom share a pose in the whole recording, and which poses another of them misses."""
    at_odds, unconfirmed = set[tuple[int, ...]](), np.zeros(len(used), bool)
    for group, other in permutations(_groups(used), 2):
        theirs = used[:, other].sum(1) > 1
        lost = theirs & (missed[:, group].sum(1) > 1) & ~used[:, group].any(1)
        if lost.sum() > _MISSED * theirs.sum():
            at_odds |= {group, other}
            unconfirmed |= lost
    return list(at_odds), unconfirmed


def _brief_camps(
    instants: np.ndarray, used: np.ndarray, missed: np.ndarray, counts: np.ndarray
) -> tuple[Groups, np.ndarray]:
    """The two camps that dispute each other's poses most, if only for seconds, and at which instants any camps do.

    A camera disputes a pose that it misses while it has a detection to spare: it sees somebody elsewhere.
    Poses on which the cameras agree do not count against that, as people who stand still agree out of sync too.
    counts: (instant, camera) detections.
    """
    agreed = missed.sum(1) < 2
    confirmed = np.column_stack([np.bincount(instants[agreed & each], minlength=len(counts)) for each in used.T])
    disputes = missed & (counts > confirmed)[instants]
    rows = np.flatnonzero(disputes.any(1))
    instants, used, disputes = instants[rows], used[rows], disputes[rows]
    groups: Groups = []
    anywhere, most = np.zeros(len(counts), bool), 0
    for cameras, _ in Counter(map(bytes, used[disputes.sum(1) > 1])).most_common(_MAX_SPLITS):
        camp = np.frombuffer(cameras, bool)
        sides = [~used[:, other].any(1) & (disputes[:, other].sum(1) > 1) for other in (~camp, camp)]
        if min(side.sum() for side in sides) < _EACH_WAY:
            continue
        mixed = used[:, camp].any(1) & used[:, ~camp].any(1)
        at_odds = _disputed_instants(*(np.bincount(instants[each], minlength=len(counts)) for each in (*sides, mixed)))
        anywhere |= at_odds
        ours, theirs = (used[side & at_odds[instants]] for side in sides)
        if len(ours) + len(theirs) > most:
            most = len(ours) + len(theirs)
            groups = [tuple(np.flatnonzero(each.any(0)).tolist()) for each in (ours, theirs)]
    return groups, anywhere


def _disputed_instants(ours: np.ndarray, theirs: np.ndarray, mixed: np.ndarray) -> np.ndarray:
    """The instants at which either camp is disputed, in windows in which both often are, and little else.

    Each argument counts disputed poses by instant: of one camp, of the other, and of cameras from both.
    It takes both camps, as somebody behind a pillar is disputed one way, by cameras that see a bystander.
    Crowds and poor detectors give disputes both ways, but as many that mix the camps.
    """
    window, between = np.ones(_WINDOW), ours + theirs
    each_way = np.minimum(np.convolve(ours > 0, window), np.convolve(theirs > 0, window))
    often = (each_way >= _EACH_WAY) & (np.convolve(between > 0, window) >= _EITHER_WAY)
    share = often * np.convolve(between, window) / np.maximum(np.convolve(between + mixed, window), 1)
    at_odds = (share > _STILL_AT_ODDS) & (share.max() >= _SYSTEMATIC)
    return (between > 0) & (np.convolve(at_odds, window, "valid") > 0)


def _stretches(disputed: np.ndarray) -> np.ndarray:
    """(stretch, 2): the first and last instant, with gaps of up to a window bridged."""
    instants = np.flatnonzero(disputed)
    runs = np.split(instants, np.flatnonzero(np.diff(instants) > _WINDOW) + 1)
    return np.array([run[[0, -1]] for run in runs if len(run)], int).reshape(-1, 2)


def _groups(used: np.ndarray) -> Groups:
    """The connected components of cameras that often take part in one pose, but for lone cameras."""
    together = used.T.astype(float) @ used
    poses = together.diagonal()
    linked = together >= np.maximum(_TOGETHER * np.maximum.outer(poses, poses), _MIN_POSES)
    for via in range(len(linked)):  # Warshall's transitive closure.
        linked |= linked[:, via, None] & linked[via]
    return sorted({tuple(np.flatnonzero(row).tolist()) for row in linked if row.sum() > 1})
