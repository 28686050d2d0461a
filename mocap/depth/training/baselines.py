"""Two baselines: the mean pose at the silhouette's centroid, and joints at a fixed depth behind the surface."""

from collections.abc import Sequence

import numpy as np

from mocap.depth.training.examples import Example
from mocap.util.arrays import row_medians


def centroids_m(example: Example) -> np.ndarray:
    """(person, 1, 3): the mean of each silhouette's points."""
    uvd = ([u, v, 1e-3 * example.depth_mm[v, u]] for v, u in map(np.nonzero, example.masks))
    return np.reshape([example.pinhole.unproject(np.transpose(each)).mean(0) for each in uvd], (-1, 1, 3))


def surfaces_m(example: Example, uvd: np.ndarray) -> np.ndarray:
    """The depth that the frame has at each joint's pixel, or NaN."""
    shown = example.pinhole.shows(uvd)
    u, v = np.moveaxis(np.where(shown[..., None], uvd[..., :2], 0).round().astype(int), -1, 0)
    return np.where(shown & (example.depth_mm[v, u] > 0), 1e-3 * example.depth_mm[v, u], np.nan)


def learn_baselines(examples: Sequence[Example]) -> dict[str, np.ndarray]:
    centred_m = np.concatenate([each.joints_m - centroids_m(each) for each in examples])
    behind_m = np.concatenate([each.uvd[..., 2] - surfaces_m(each, each.uvd) for each in examples])
    mean_pose_m = np.ma.masked_invalid(centred_m).mean(0).filled(0)
    return {"mean_pose_m": mean_pose_m, "behind_m": np.nan_to_num(row_medians(behind_m.T))}
