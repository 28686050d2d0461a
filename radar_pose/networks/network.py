"""The interface of every network, and the `Design` that it is built from."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from mocap import Skeleton
from radar_pose.networks.recipes import Recipe


@dataclass(frozen=True)
class Grid:
    """The shape of the inputs. `views` are the axes that have maps, none in a set of points."""

    frame_period_s: float
    views: tuple[str, ...]
    range_m: tuple[float, ...]
    angles_deg: tuple[float, ...]
    bands: int
    points: int


@dataclass(frozen=True)
class Normalisation:
    """Of the training frames alone. `middle_x_m` is where labels mirror when echoes do about x = 0."""

    mean_pose_m: tuple[tuple[float, float, float], ...]
    spread_m: tuple[float, float, float]
    middle_x_m: float = 0.0
    level_mean: float = 0.0
    level_spread: float = 1.0


@dataclass(frozen=True)
class Design:
    recipe: Recipe
    grid: Grid
    normalisation: Normalisation
    skeleton: Skeleton


class Network(nn.Module):
    """A frame's stored arrays go through `inputs` and `prepare`, which learn nothing, and clips of that to `forward`.

    A frame's pose depends on so many frames `before` and `after` it.
    """

    arrays: tuple[str, ...]
    before: int
    after: int
    gives_3d = True
    mean_pose_m: Tensor

    def __init__(self, design: Design) -> None:
        super().__init__()
        self.design = design
        self.register_buffer("mean_pose_m", torch.tensor(design.normalisation.mean_pose_m), persistent=False)

    def example(self) -> Tensor:
        """Two clips of `inputs`, as the exported network takes them."""
        raise NotImplementedError

    def inputs(self, rows: Mapping[str, np.ndarray]) -> np.ndarray:
        """(frame, ...)"""
        return np.stack([rows[name] for name in self.arrays], 1)

    def prepare(self, inputs: Tensor) -> Tensor:
        return inputs

    def clip_offsets(self, clips: int, device: torch.device) -> tuple[Tensor, slice]:
        """(clip, time): a training clip's frames, relative to the one sampled; and which of them have a loss."""
        raise NotImplementedError

    def loss(self, features: Tensor, labels_m: Tensor, weights: Tensor) -> Tensor:
        """Labels are (clip, scored frame, joint, 3), and a missing one has no weight."""
        raise NotImplementedError

    def predict_sequence(self, features: Tensor) -> Tensor:
        """The poses of consecutive frames, but for the first `before` and the last `after`."""
        raise NotImplementedError

    @property
    def parameter_count(self) -> int:
        return sum(each.numel() for each in self.parameters())


def weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum().clamp(min=1e-6)
