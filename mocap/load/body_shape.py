"""Whether 2D poses show a human body with its joints in a skeleton's order.

Poses are pixels (person, joint, 2), NaN where the detector was unsure: it puts joints outside the picture anywhere.
"""

import numpy as np

from mocap.model.anatomy import long_bones, rest_pose_m, rigid_pairs
from mocap.model.skeleton import Skeleton
from mocap.util.arrays import row_medians

_LEAST_PAIRS = 10  # Those of five joints, such as a head's.
_LEAST_LINKS = 3  # Bones that must be seen to compare their lengths.
_OFTEN = 0.1  # Of the commonest pair's detections. Rarer pairs are false positives.
_LENGTH_SLACK_M = 0.1  # Added to lengths, so that a detector's error does not count on the short ones of a face.
_UNFORESHORTENED = 0.75  # The quantile of a pose's links that gives its scale. Most are foreshortened somewhat.

# A standing dog in the order of AP-10K, which animal detectors share. It has as many joints as COCO's people.
AP10K_REST_M = np.array(
    [
        *[(0.48, 0.04, 0.70), (0.48, -0.04, 0.70), (0.58, 0, 0.63)],  # Eyes and nose.
        *[(0.32, 0, 0.58), (-0.35, 0, 0.53)],  # Neck and root of the tail.
        *[(x, y, z) for x in (0.25, -0.28) for y in (0.08, -0.08) for z in (0.46, 0.26, 0.03)],  # Leg by leg.
    ]
)


def shape_correlation(rest_m: np.ndarray, poses_px: np.ndarray) -> float:
    """Pearson correlation of the log distances between joints with a rest pose's (joint, 3); NaN if too few are seen.

    Joints that are close on a body are close in pictures of it, from whichever side. A folded body scores low.
    """
    known = np.flatnonzero(np.isfinite(rest_m[:, 0]))
    pairs = known[np.column_stack(np.triu_indices(len(known), 1))]
    apart_px, expected_m = _distances(rest_m, poses_px, pairs)
    if len(expected_m) < _LEAST_PAIRS:
        return np.nan
    observed, expected = np.log(apart_px), np.log(expected_m)
    mean_log_distance = np.nanmean(observed - np.nanmean(observed - expected, 1, keepdims=True), 0)
    with np.errstate(invalid="ignore"):
        return float(np.corrcoef(mean_log_distance, expected)[0, 1])


def bone_stretch(skeleton: Skeleton, poses_px: np.ndarray) -> float:
    """The worst bone's median length over its expected one, at each pose's scale; NaN if too few are seen.

    A picture may shorten a bone but not lengthen it, so this is near 1 for a human in any posture.
    """
    rigid = {(min(pair), max(pair)) for pair in np.r_[rigid_pairs(skeleton), long_bones(skeleton)[0]].tolist()}
    apart_px, expected_m = _distances(rest_pose_m(skeleton), poses_px, np.array(sorted(rigid)))
    if len(expected_m) < _LEAST_LINKS:
        return np.nan
    px_per_m = _weighted_quantiles(apart_px / expected_m, np.isfinite(apart_px) * expected_m, _UNFORESHORTENED)
    return float(row_medians(((apart_px / px_per_m + _LENGTH_SLACK_M) / (expected_m + _LENGTH_SLACK_M)).T).max())


def _distances(rest_m: np.ndarray, poses_px: np.ndarray, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """In the poses (person, pair) and on the reference body (pair,), for the pairs that both have."""
    (a, b), (u, v) = pairs.T, np.moveaxis(poses_px, -1, 0)
    apart_px = np.sqrt((u[:, a] - u[:, b]) ** 2 + (v[:, a] - v[:, b]) ** 2)
    expected_m = np.linalg.norm(rest_m[a] - rest_m[b], axis=-1)
    seen = (apart_px > 0) & (expected_m > 0)
    usable = seen.sum(0) > _OFTEN * seen.sum(0).max()
    return np.where(seen, apart_px, np.nan)[np.ix_(seen[:, usable].any(1), usable)], expected_m[usable]


def _weighted_quantiles(values: np.ndarray, weights: np.ndarray, share: float) -> np.ndarray:
    """(row, 1). NumPy's own goes row by row, and takes no NaN."""
    order = np.argsort(values, 1)
    below = np.take_along_axis(weights, order, 1).cumsum(1)
    rank = (below >= share * below[:, -1:]).argmax(1, keepdims=True)
    return np.take_along_axis(values, np.take_along_axis(order, rank, 1), 1)
