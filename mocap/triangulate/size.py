"""How large the subjects are in the rig's own lengths, before anything is known of their unit."""

import numpy as np

from mocap.model.anatomy import long_bones
from mocap.model.camera import Rig
from mocap.model.detections import Chunk
from mocap.model.skeleton import Skeleton
from mocap.triangulate.rays import chunk_rays, triangulate_pairs
from mocap.util.arrays import distinct, median, row_medians

ATTESTED = 0.5  # With less support the rays may meet by chance.

_ADULT_RADIUS_M = 0.45  # The median distance of a standing adult's joints from their middle.
_TIGHT = 0.12  # Median ray gap over that radius, for two detections that surely show one subject.
_MAX_DETECTIONS = 40  # Of a frame.


def subject_size(rig: Rig, skeleton: Skeleton, chunk: Chunk) -> tuple[float, float]:
    """The subjects' size over an adult's in metres (NaN if unknown), and the share of detections that support it.

    Humans are measured by their bones and others by their extent, on pairs of detections whose rays
    meet closely for their size. That test has no unit.
    """
    body = skeleton.body_joints
    first, second, midpoints, gaps, depths = _crossings(rig, body, chunk)
    met = depths > 0
    enough = met.sum(1) >= max(body // 2, 3)
    midpoints, gaps, met = midpoints[enough], gaps[enough], met[enough]
    midpoints[~met] = gaps[~met] = np.nan
    radii = row_medians(np.linalg.norm(midpoints - np.nanmean(midpoints, 1, keepdims=True), axis=-1))
    looseness = row_medians(gaps) / np.maximum(radii, 1e-300)
    # Each detection votes once at most, with its tightest partner.
    tightest = np.full(len(chunk.keypoints), _TIGHT)
    np.minimum.at(tightest, first[enough], looseness)
    np.minimum.at(tightest, second[enough], looseness)
    sure = (looseness == tightest[first[enough]]) & (looseness == tightest[second[enough]])
    bones, lengths_m = long_bones(skeleton)
    if len(bones):
        ends = midpoints[sure][:, bones]
        sizes = row_medians(np.linalg.norm(ends[:, :, 0] - ends[:, :, 1], axis=-1) / lengths_m)
    else:
        sizes = radii[sure] / _ADULT_RADIUS_M
    return median(sizes), np.sum(tightest < _TIGHT) / max(len(distinct(np.r_[first, second])), 1)


def share_behind(rig: Rig, skeleton: Skeleton, chunk: Chunk) -> float:
    """Of all pairs of rays to one joint, the share that pass closest behind a camera, by more than their gap."""
    *_, gaps, depths = _crossings(rig, skeleton.body_joints, chunk)
    return np.sum(depths < -gaps) / max(np.isfinite(depths).sum(), 1)


def _crossings(rig: Rig, body: int, chunk: Chunk) -> tuple[np.ndarray, ...]:
    """The rows of every two detections of one frame in different cameras, and their `triangulate_pairs`."""
    directions = chunk_rays(rig, chunk)[:, :body]
    cameras = np.repeat(np.arange(len(rig)), chunk.counts.sum(1))
    pairs = [np.zeros((2, 0), np.int64)]
    for index in range(len(chunk.frames)):
        rows = chunk.rows(index)[0]
        rows = rows[np.argsort(-np.nansum(chunk.keypoints[rows, :body, 2], 1), kind="stable")[:_MAX_DETECTIONS]]
        pairs.append(rows[np.array(np.nonzero(cameras[rows, None] < cameras[rows]))])
    first, second = np.concatenate(pairs, 1)
    return first, second, *triangulate_pairs(rig.centres_m[cameras], directions, first, second)
