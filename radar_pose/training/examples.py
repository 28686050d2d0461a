"""A training set's rows, as a network needs them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from mocap import InputError
from mocap.learn.splits import Take
from mocap.util.arrays import spread
from radar_pose.dataset.file import Dataset
from radar_pose.model.frames import MOST_LOST
from radar_pose.networks.network import Design, Grid, Network, Normalisation
from radar_pose.networks.recipes import Recipe

_READ_ROWS = 128  # Read from the file at once, to bound memory.
_RUN_FRAMES = 1024  # Given to the network at once, likewise.


def rows_of(takes: Sequence[Take]) -> np.ndarray:
    return np.concatenate([np.arange(take.first, take.end) for take in takes] or [np.zeros(0, int)])


def labels_of(dataset: Dataset, takes: Sequence[Take], name: str = "labels_m") -> np.ndarray:
    """(row, joint, ...) of the one person. NaN where the frame is lost, or has nobody or several."""
    rows = rows_of(takes)
    alone = ((dataset["person"][:] >= 0).sum(1) == 1) & (dataset["lost"][:] <= MOST_LOST)
    values = dataset[name][:, 0][rows]
    values[~alone[rows]] = np.nan
    return values


def grid_of(dataset: Dataset) -> Grid:
    period_s, points = dataset.contents.sensing.frame_period_s, dataset["points"].shape[1]
    if not dataset.views:
        return Grid(period_s, (), (), (), 0, points)
    range_m, angles_deg = (tuple(dataset[name][:].tolist()) for name in ("range_m", "azimuth_deg"))
    return Grid(period_s, dataset.views, range_m, angles_deg, dataset["doppler_azimuth"].shape[1], points)


def design_for(recipe: Recipe, dataset: Dataset, training: Sequence[Take]) -> Design:
    labels_m = labels_of(dataset, training).astype(float)
    rows = rows_of(training)
    grid = grid_of(dataset)
    if not np.isfinite(labels_m[..., 0]).any(0).all():
        raise InputError(f"{dataset.path}: no training frames show one person alone with every joint. Record some.")
    mean_m, spread_m = np.nanmean(labels_m, 0), np.nanstd(labels_m, (0, 1)).clip(0.05)
    sampled = rows[spread(len(rows), 200)]
    levels = np.array([dataset["range_azimuth"][row] for row in sampled]) if grid.views else np.arange(2)
    # Labels that no alignment brought into the radar's frame are taken to be centred like its view.
    middle_m = 0.0 if dataset.contents.sensing.radar else mean_m[:, 0].mean()
    normalisation = Normalisation(
        tuple(map(tuple, mean_m.round(5).tolist())),
        tuple(spread_m.round(5).tolist()),
        *(round(float(each), 5) for each in (middle_m, levels.mean(), max(levels.std(), 1))),
    )
    return Design(recipe, grid, normalisation, dataset.contents.skeleton)


def stored_blocks(dataset: Dataset, take: Take, names: Iterable[str]) -> Iterator[dict[str, np.ndarray]]:
    arrays = {name: dataset[name] for name in names}
    for first in range(take.first, take.end, _READ_ROWS):
        yield {name: each[first : min(first + _READ_ROWS, take.end)] for name, each in arrays.items()}


def features_of(network: Network, blocks: Iterable[Mapping[str, np.ndarray]]) -> Iterator[Tensor]:
    return (network.prepare(torch.from_numpy(network.inputs(rows)).to(network.mean_pose_m.device)) for rows in blocks)


@torch.no_grad()
def estimate(network: Network, features: Iterable[Tensor]) -> np.ndarray:
    """(frame, joint, 3) for consecutive blocks of one take, of which only a few are held. Its ends are repeated."""
    context = network.before + network.after
    held = list[Tensor]()
    poses = []
    for block in features:
        held += [block] if held else [block[:1].expand(network.before, *block.shape[1:]), block]
        if sum(map(len, held)) > context + _RUN_FRAMES:
            joined = torch.cat(held)
            poses.append(network.predict_sequence(joined[:-1]).cpu())
            held = [joined[-context - 1 :]]
    last = held[-1][-1:]
    poses.append(network.predict_sequence(torch.cat([*held, last.expand(network.after, *last.shape[1:])])).cpu())
    return torch.cat(poses).numpy()


def distances_m(found_m: np.ndarray, labels_m: np.ndarray, in_3d: bool) -> np.ndarray:
    """(row, joint). A network that gives no y is measured in x and z."""
    return np.linalg.norm((found_m - labels_m)[..., [0, 1, 2] if in_3d else [0, 2]], axis=-1)
