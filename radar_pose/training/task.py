"""Random clips of a training set, sampled on the device, so that no step waits for loading."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mocap import InputError
from mocap.learn.splits import Take
from mocap.util.arrays import row_medians
from radar_pose.dataset.file import Dataset, open_dataset
from radar_pose.networks.network import Network
from radar_pose.training.examples import distances_m, estimate, features_of, labels_of, stored_blocks

_RADAR_ERROR_M = 0.04  # About the network's own error. A label that is less certain gets less weight.


class PoseTask:
    def __init__(self, network: Network, dataset: Dataset, takes: Sequence[Take]) -> None:
        self.network, self._path = network, Path(dataset.path)
        self._training = [take for take in takes if take.split == "train"]
        self._validation = [take for take in takes if take.split == "validate"]
        self.error_name = "error (mm, simulated)" if dataset.contents.simulated else "error (mm)"
        self._validation_m = labels_of(dataset, self._validation)
        if not np.isfinite(self._validation_m).any():
            raise InputError(f"{dataset.path}: no validation frame has one person alone. Name others with --validate.")

    def set_up(self, device: torch.device) -> None:
        dataset = open_dataset(self._path)
        network = self.network
        takes = self._training
        self._features = self._loaded(dataset, takes)
        self._validation_features = self._loaded(dataset, self._validation).split(list(map(len, self._validation)))
        labels_m = labels_of(dataset, takes)
        weights = np.isfinite(labels_m[..., 0]).astype("f4")
        if network.design.recipe.weigh_sigma:
            weights /= np.hypot(1, excess_error_m(labels_of(dataset, takes, "sigma_m")) / _RADAR_ERROR_M)
        lengths = np.array(list(map(len, takes)))
        ends = np.cumsum(lengths).repeat(lengths)
        self._labels_m = torch.as_tensor(np.nan_to_num(labels_m), device=device)
        self._weights = torch.as_tensor(weights, device=device)
        self._labelled = torch.as_tensor(np.flatnonzero(weights.any(1)), device=device)
        self._first = torch.as_tensor(ends - lengths.repeat(lengths), device=device)  # Of each row's take.
        self._last = torch.as_tensor(ends - 1, device=device)

    def _loaded(self, dataset: Dataset, takes: Sequence[Take]) -> Tensor:
        blocks = (block for take in takes for block in stored_blocks(dataset, take, self.network.arrays))
        whole, filled = torch.empty(0), 0
        for part in features_of(self.network, blocks):
            whole = whole if filled else part.new_empty(sum(map(len, takes)), *part.shape[1:])
            whole[filled : filled + len(part)] = part
            filled += len(part)
        return whole

    def batch(self, processes: int) -> tuple[Tensor, Tensor, Tensor]:
        """Clips stay within their take, by repeating its ends."""
        device = self._labelled.device
        clips = max(self.network.design.recipe.batch // processes, 2)
        drawn = self._labelled[torch.randint(len(self._labelled), (clips, 1), device=device)]
        offsets, scored = self.network.clip_offsets(clips, device)
        rows = (drawn + offsets).clamp(self._first[drawn], self._last[drawn])
        weights = self._weights[rows[:, scored]] * (rows == drawn + offsets)[:, scored, None]
        features = self._features.index_select(0, rows.flatten()).unflatten(0, rows.shape)
        return features, self._labels_m[rows[:, scored]], weights

    def validate(self) -> tuple[float, Any]:
        """The notes are each joint's RMS error, which predictions give as their sigma."""
        found_m = np.concatenate([estimate(self.network, each.split(256)) for each in self._validation_features])
        known = np.isfinite(self._validation_m[..., 0])
        errors_m = np.where(known, distances_m(found_m, self._validation_m, self.network.gives_3d), 0)
        sigma_m = np.sqrt((errors_m**2).sum(0) / known.sum(0).clip(1))
        return 1e3 * float(errors_m.sum() / known.sum()), {"sigma_m": sigma_m.round(4).tolist()}


def excess_error_m(sigma_m: np.ndarray) -> np.ndarray:
    """How far each label's sigma (frame, joint) exceeds its joint's median, in quadrature; 0 where unknown.

    Most of the usual error is the 2D detector's bias, which all labels of a joint share: no reason to neglect a joint.
    """
    return np.sqrt(np.fmax(sigma_m**2 - row_medians(sigma_m.T) ** 2, 0))
