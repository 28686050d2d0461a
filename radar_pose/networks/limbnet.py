"""Our network: a per-frame encoder, then a temporal convolutional network (TCN) that gives every frame's pose.

It minimises the mean joint distance (MPJPE), with mirroring and time warping as augmentation.
"""

import math
from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from radar_pose.networks.blocks import ACTIVATIONS
from radar_pose.networks.encoders import Encoder, MapEncoder, PointEncoder, earlier
from radar_pose.networks.network import Design, Network, weighted_mean
from radar_pose.networks.recipes import Recipe

_WIDTH = 128  # Features of a frame; chosen.
_HEADING_S = 0.3  # The anchor's move over this time says which way somebody walks; chosen.
_UNIT_M = 0.3  # The scale of the head's outputs; chosen.


class _Temporal(nn.Module):
    def __init__(self, recipe: Recipe, dilation: int) -> None:
        super().__init__()
        self._dilation = dilation
        self._padding = (2 * dilation, 0) if recipe.causal else (dilation, dilation)
        self.norm = nn.LayerNorm(_WIDTH)
        self.mix = nn.Sequential(nn.Linear(3 * _WIDTH, _WIDTH), ACTIVATIONS[recipe.activation]())
        self.out = nn.Linear(_WIDTH, _WIDTH)

    def forward(self, frames: Tensor) -> Tensor:
        padded = functional.pad(self.norm(frames), (0, 0, *self._padding))
        length = frames.shape[1]
        mixed = self.mix(torch.cat([padded.narrow(1, tap * self._dilation, length) for tap in range(3)], -1))
        # A channel drops out for a whole clip, since neighbouring frames would stand in for it.
        return frames + self.out(mixed * functional.dropout(torch.ones_like(mixed[:, :1]), 0.1, self.training))


class LimbNet(Network):
    """`forward` takes (clip, time, ...) of any length, and gives (clip, time, joint, 3)."""

    other_side: Tensor

    def __init__(self, design: Design) -> None:
        super().__init__(design)
        recipe, grid = design.recipe, design.grid
        self.arrays = tuple(f"doppler_{view}" for view in grid.views) if recipe.reads == "maps" else ("points",)
        self.encoder: Encoder = (MapEncoder if recipe.reads == "maps" else PointEncoder)(design, _WIDTH)
        levels = round(math.log2(recipe.context_s / grid.frame_period_s + 1))
        dilations = [*(2**level for level in range(levels)), 1] if levels else [0] * 4
        self._heading = round(min(_HEADING_S, recipe.context_s) / grid.frame_period_s)
        reach = sum(dilations) + self.encoder.reach
        self.before = self._heading + (2 * reach if recipe.causal else reach)
        self.after = 0 if recipe.causal else reach
        self.whereabouts = nn.Linear(6, _WIDTH)
        self.trunk = nn.Sequential(*(_Temporal(recipe, each) for each in dilations), nn.LayerNorm(_WIDTH))
        self.head = nn.Linear(_WIDTH, 3 + self.mean_pose_m.numel())
        self.head.weight.data *= 0.1
        self.register_buffer("other_side", torch.tensor(design.skeleton.mirrored), persistent=False)

    def example(self) -> Tensor:
        grid = self.design.grid
        if self.design.recipe.reads == "points":
            return torch.ones(2, 5, grid.points, 5)
        maps = len(grid.views), grid.bands, len(grid.range_m), len(grid.angles_deg)
        return torch.zeros(2, 5, *maps, dtype=torch.uint8)

    def inputs(self, rows: Mapping[str, np.ndarray]) -> np.ndarray:
        return super().inputs(rows) if self.design.recipe.reads == "maps" else rows["points"].astype(np.float32)

    def prepare(self, inputs: Tensor) -> Tensor:
        return self.encoder.prepare(inputs)

    def _poses(self, features: Tensor, mirrored: int) -> Tensor:
        """The first `mirrored` clips are mirrored, and flagged so, as no radar is quite symmetric."""
        flipped = (torch.arange(features.shape[0], device=features.device) < mirrored)[:, None]
        side = torch.where(flipped, -1.0, 1.0)
        frames, range_m, azimuth_rad = self.encoder(features, side)
        moved = [4 * (range_m - earlier(range_m, self._heading))]
        moved.append(4 * range_m * (azimuth_rad - earlier(azimuth_rad, self._heading)))
        place = (range_m - 2.5, 2 * azimuth_rad, 3 / range_m.clamp(min=0.5) - 1, flipped.expand_as(range_m).float())
        made = self.head(self.trunk(frames + self.whereabouts(torch.stack([*moved, *place], -1))))
        # The root beside the anchor, and each joint beside the root, with y along the line of sight.
        shifts_m = _UNIT_M * made.float().unflatten(-1, (-1, 3))
        x, y, z = (shifts_m[..., :1, :] + shifts_m[..., 1:, :] + self.mean_pose_m).unbind(-1)
        x, y = x - self.mean_pose_m[:, 0].mean(), y - self.mean_pose_m[:, 1].mean() + range_m[..., None]
        cosine, sine = azimuth_rad.cos()[..., None], azimuth_rad.sin()[..., None]
        across_m = self.design.normalisation.middle_x_m + side[..., None] * (cosine * x + sine * y)
        poses_m = torch.stack([across_m, cosine * y - sine * x, z], -1)
        return torch.where(flipped[..., None, None], poses_m.index_select(2, self.other_side), poses_m)

    def forward(self, features: Tensor) -> Tensor:
        clips, mirror = features.shape[0], self.design.recipe.mirror
        if self.training or not mirror:
            return self._poses(features, clips // 2 if mirror else 0)
        return (self._poses(features, clips) + self._poses(features, 0)) / 2  # Test-time augmentation.

    def clip_offsets(self, clips: int, device: torch.device) -> tuple[Tensor, slice]:
        recipe = self.design.recipe
        pace = 1 + recipe.time_warp * (2 * torch.rand(clips, 1, device=device) - 1)
        return ((torch.arange(recipe.clip, device=device) - recipe.clip // 2) * pace).round().long(), slice(None)

    def loss(self, features: Tensor, labels_m: Tensor, weights: Tensor) -> Tensor:
        return weighted_mean((((self(features) - labels_m) ** 2).sum(-1) + 1e-5).sqrt(), weights)

    def predict_sequence(self, features: Tensor) -> Tensor:
        return self(features[None])[0, self.before : len(features) - self.after]
