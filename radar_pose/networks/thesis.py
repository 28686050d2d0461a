"""The networks of N. Cavagnero's thesis "Xpective Dataset: Towards Robust Pose Estimation with Radar Sensing" (2021).

Each has a branch for each view of a clip, and one head that regresses the last frame's pose.
"""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from radar_pose.networks import backbones
from radar_pose.networks.blocks import ACTIVATIONS, Mean, Residual, conv
from radar_pose.networks.network import Design, Network, weighted_mean
from radar_pose.signal.points import MATRIX_SIDE, point_matrices

_HUBER_M = 0.1  # The Huber loss's threshold; chosen.
_CLIPS_AT_ONCE = 32  # In inference, to bound memory.


class Regressor(Network):
    """`forward` takes (clip, time, view, range, angle), and gives (clip, joint, 3)."""

    spread_m: Tensor

    def __init__(self, design: Design) -> None:
        super().__init__(design)
        recipe, grid = design.recipe, design.grid
        self._offsets = range(0, -recipe.clip, -recipe.step)[::-1]
        self.arrays = tuple(f"range_{view}" for view in grid.views)
        self.before = -self._offsets[0]
        self.after = 0
        self.act = ACTIVATIONS[recipe.activation]
        self.register_buffer("spread_m", torch.tensor(design.normalisation.spread_m), persistent=False)
        example = self.example()
        self.branches = nn.ModuleList(nn.Sequential(*self.branch()) for _ in range(example.shape[2]))
        with torch.no_grad():
            self.head = nn.Sequential(*self.head_for(self.eval()._joined(example)))
        self.train()

    def example(self) -> Tensor:
        grid = self.design.grid
        shape = len(self._offsets), len(grid.views), len(grid.range_m), len(grid.angles_deg)
        return torch.zeros(2, *shape, dtype=torch.uint8)

    def branch(self) -> list[nn.Module]:
        return backbones.POOLED[self.design.recipe.model](self.act)

    def head_for(self, joined: Tensor) -> list[nn.Module]:
        return [nn.Flatten(), nn.Linear(joined[0].numel(), self.mean_pose_m.numel())]

    def _channels(self, view: Tensor) -> Tensor:
        levels = self.design.normalisation
        return (view[:, None].float() - levels.level_mean) / levels.level_spread

    def _joined(self, clips: Tensor) -> Tensor:
        return torch.cat([branch(self._channels(clips[:, :, view])) for view, branch in enumerate(self.branches)], 1)

    def forward(self, clips: Tensor) -> Tensor:
        return self.mean_pose_m + self.spread_m * self.head(self._joined(clips)).float().unflatten(1, (-1, 3))

    def clip_offsets(self, clips: int, device: torch.device) -> tuple[Tensor, slice]:
        return torch.arange(-self.before, 1, self._offsets.step, device=device)[None], slice(-1, None)

    def loss(self, features: Tensor, labels_m: Tensor, weights: Tensor) -> Tensor:
        recipe = self.design.recipe
        found_m = self(features)[:, None]
        noisy_m = labels_m + recipe.label_noise_m * torch.randn_like(labels_m)
        if recipe.loss == "huber":
            return weighted_mean(functional.huber_loss(found_m, noisy_m, "none", _HUBER_M).mean(-1), weights)
        losses = (found_m - noisy_m) ** 2
        return weighted_mean(losses.mean(-1), weights)

    def predict_sequence(self, features: Tensor) -> Tensor:
        last = torch.arange(self.before, len(features), device=features.device)
        frames = last[:, None] + self.clip_offsets(1, features.device)[0]
        return torch.cat([self(features[some]) for some in frames.split(_CLIPS_AT_ONCE)])


class R3dPose(Regressor):
    def branch(self) -> list[nn.Module]:
        return backbones.r3d_pose(self.act)

    def head_for(self, joined: Tensor) -> list[nn.Module]:
        width, flat, stride = joined.shape[1], (1, 3, 3), (1, 2, 2)
        body = conv(width, width, flat, stride, self.act), conv(width, width, flat)
        block = Residual(width, width, stride, self.act, *body)
        return [block, *super().head_for(block.eval()(joined))]


class MmPose(Regressor):
    def branch(self) -> list[nn.Module]:
        return [*backbones.mm_pose(self.act), Mean(2, 3, 4)]

    def head_for(self, joined: Tensor) -> list[nn.Module]:
        sizes = pairwise((joined[0].numel(), 512, 256, 128))
        hidden = (each for size in sizes for each in (nn.Linear(*size), self.act(), nn.Dropout(0.3)))
        return [nn.Flatten(), *hidden, nn.Linear(128, self.mean_pose_m.numel())]


class MmPoseOfPoints(MmPose):
    """As first published. `forward` takes (clip, time, plane, 16, 16, 3)."""

    def __init__(self, design: Design) -> None:
        super().__init__(design)
        self.arrays = ("points",)

    def example(self) -> Tensor:
        return torch.zeros(2, len(self._offsets), 2, MATRIX_SIDE, MATRIX_SIDE, 3)

    def inputs(self, rows: Mapping[str, np.ndarray]) -> np.ndarray:
        return point_matrices(rows["points"].astype(np.float32))

    def branch(self) -> list[nn.Module]:
        return backbones.mm_pose(self.act, 3)

    def _channels(self, view: Tensor) -> Tensor:
        return torch.stack([view[..., 0] / 3, view[..., 1], view[..., 2] / 30], 1)


class PoseCapture(Regressor):
    def branch(self) -> list[nn.Module]:
        return backbones.posecapture(self.act, len(self._offsets))


class PoseCaptureDecoder(PoseCapture):
    """As first published: a confidence map of each joint, seen from the front. Its poses have no y."""

    gives_3d = False

    def head_for(self, joined: Tensor) -> list[nn.Module]:
        sizes = pairwise((joined.shape[1], 64, 32, 16, len(self.mean_pose_m)))
        layers = [each for size in sizes for each in (nn.ConvTranspose3d(*size, (3, 6, 6), (1, 2, 2), 1), nn.PReLU())]
        nn.init.constant_(layers[-2].get_parameter("bias"), -5.0)  # Nearly every cell is empty.
        return [*layers[:-1]]

    def _logits(self, clips: Tensor) -> tuple[Tensor, Tensor]:
        """(clip, joint, cell), and the cells' x and z. The last frame's map depends on the last five steps alone."""
        joined = self._joined(clips)[:, :, -5:].float()
        with torch.autocast(clips.device.type, enabled=False):  # CPUs have no quick 16-bit form of these layers.
            logits = self.head(joined)[:, :, -1]
        ticks = torch.linspace(-3, 3, logits.shape[-1], device=logits.device)
        cells_m = self.mean_pose_m.mean(0)[::2] + self.spread_m[::2] * torch.cartesian_prod(ticks, ticks)
        return logits.flatten(2), cells_m

    def forward(self, clips: Tensor) -> Tensor:
        logits, cells_m = self._logits(clips)
        x, z = (torch.softmax(2 * logits, -1) @ cells_m).float().unbind(-1)
        return torch.stack([x, torch.full_like(x, torch.nan), z], -1)

    def loss(self, features: Tensor, labels_m: Tensor, weights: Tensor) -> Tensor:
        logits, cells_m = self._logits(features)
        offsets = (labels_m[:, 0, :, None, ::2] - cells_m) / (0.2 * self.spread_m[::2])
        gaussians = torch.exp(-0.5 * (offsets**2).sum(-1))
        losses = functional.binary_cross_entropy_with_logits(logits, gaussians, reduction="none")
        return weighted_mean(losses.mean(-1), weights[:, 0])
