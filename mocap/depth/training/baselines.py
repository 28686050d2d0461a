"""Two simpler ways to place joints, for the networks' figures to stand beside."""

from collections.abc import Sequence

import numpy as np

from mocap.arrays import row_medians
from mocap.depth.training.examples import Example


def middles_m(example: Example) -> np.ndarray:
    """(person, 1, 3): the mean of each silhouette's points."""
    spots = ([u, v, 1e-3 * example.depth_mm[v, u]] for v, u in map(np.nonzero, example.masks))
    return np.reshape([example.pinhole.points_m(np.transpose(each)).mean(0) for each in spots], (-1, 1, 3))


def surfaces_m(example: Example, spots: np.ndarray) -> np.ndarray:
    """The depth that the frame has at each spot's pixel, or NaN."""
    shown = example.pinhole.shows(spots)
    u, v = np.moveaxis(np.where(shown[..., None], spots[..., :2], 0).round().astype(int), -1, 0)
    return np.where(shown & (example.depth_mm[v, u] > 0), 1e-3 * example.depth_mm[v, u], np.nan)


def learn_baselines(examples: Sequence[Example]) -> dict[str, np.ndarray]:
    centred_m = np.concatenate([each.joints_m - middles_m(each) for each in examples])
    behind_m = np.concatenate([each.spots[..., 2] - surfaces_m(each, each.spots) for each in examples])
    mean_pose_m = np.ma.masked_invalid(centred_m).mean(0).filled(0)
    return {"mean_pose_m": mean_pose_m, "behind_m": np.nan_to_num(row_medians(behind_m.T))}
