"""Training labels from poses of another skeleton: a joint that it lacks is the mean of some that it has."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from mocap.model.poses import Poses
from mocap.model.skeleton import Skeleton


def map_joints(
    poses: Poses, skeleton: Skeleton, sources: Mapping[str, Sequence[Sequence[str]]], partial: Collection[str] = ()
) -> Poses:
    """In each pose, a joint is the mean of its first complete set of `sources`. `partial` ones take any of a set."""
    shape = (len(poses), len(skeleton))
    points_m, sigma_m = np.full((*shape, 3), np.nan), np.full(shape, np.nan)
    views, inferred = np.zeros(shape, np.uint8), np.zeros(shape, bool)
    for index, joint in enumerate(skeleton.joints):
        for own in map(poses.skeleton.index, sources[joint]):
            missing = np.flatnonzero(np.isnan(points_m[:, index, 0]))
            cells = np.ix_(missing, own)
            count = poses.present[cells].sum(1)
            count = np.where(count >= (1 if joint in partial else len(own)), count, np.nan)
            points_m[missing, index] = np.nansum(poses.points_m[cells], 1) / count[:, None]
            sigma_m[missing, index] = np.where(np.isnan(count), np.nan, np.fmax.reduce(poses.sigma_m[cells], 1))
            views[missing, index] = poses.views[cells].max(1)
            inferred[missing, index] = poses.inferred[cells].any(1)
    return replace(poses, skeleton=skeleton, points_m=points_m, sigma_m=sigma_m, views=views, inferred=inferred)
