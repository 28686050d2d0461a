"""limbnet's per-frame encoders, which describe the echoes relative to the anchor: their power-weighted centroid.

That makes the features invariant to where in the room a person is, so far fewer recordings teach as much.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from radar_pose.dataset.contents import STEPS_PER_DB
from radar_pose.model.radar import NEAREST_M
from radar_pose.networks.network import Design

_SMOOTHING_S = 0.2  # The half-width of the anchor's moving average; chosen.
_PER_DB = math.log(10) / 10  # From decibels to the natural logarithm of power.


def earlier(values: Tensor, frames: int) -> Tensor:
    """(clip, time, ...) as it was so many frames before; at first as it began."""
    return values[:, (torch.arange(values.shape[1], device=values.device) - frames).clamp(min=0)]


class Encoder(nn.Module):
    """`forward` gives (clip, time, width), and the anchor's range and azimuth. It looks `reach` frames either way.

    Its `side` (clip, 1) is -1 for mirrored clips, and else 1.
    """

    def __init__(self, design: Design) -> None:
        super().__init__()
        self.recipe = design.recipe
        self.reach = round(min(_SMOOTHING_S, self.recipe.context_s) / design.grid.frame_period_s)
        self._usual_m = sum(joint[1] for joint in design.normalisation.mean_pose_m) / len(design.skeleton)

    def prepare(self, inputs: Tensor) -> Tensor:
        raise NotImplementedError

    def anchor(self, weights: Tensor, range_m: Tensor, azimuth_rad: Tensor) -> tuple[Tensor, Tensor]:
        """The weighted mean over the last axis, smoothed over time. Frames without echoes do not count."""
        weights = weights * self.recipe.anchored / (weights.sum(-1, keepdim=True) + 1e-3)
        sums = torch.stack([weights * (range_m - self._usual_m), weights * azimuth_rad, weights], 1).sum(-1)
        padding = (2 * self.reach, 0) if self.recipe.causal else (self.reach, self.reach)
        smoothed = functional.avg_pool1d(functional.pad(sums, padding), 2 * self.reach + 1, 1)
        beyond_m, azimuth_rad, total = smoothed.unbind(1)
        return self._usual_m + beyond_m / (total + 1e-4), azimuth_rad / (total + 1e-4)


class MapEncoder(Encoder):
    """Each range's level, angle and angular spread, in each view and Doppler band, over 1.4 m of range."""

    _CELLS = 32  # Range cells about the anchor. These sizes are chosen, and fixed by stored weights.
    _NEARER = 12  # Of those cells, in front of the anchor.
    _HIDDEN = 32
    _SPAN_M = 1.4
    _NOISE_DB = 14.0  # Weaker cells are faded out.
    range_m: Tensor
    angles_rad: Tensor
    sideways: Tensor

    def __init__(self, design: Design, width: int) -> None:
        super().__init__(design)
        grid = design.grid
        self._first_m, self._step_m = grid.range_m[0], grid.range_m[1] - grid.range_m[0]
        self._stride = max(round(self._SPAN_M / self._CELLS / self._step_m), 1)
        self.register_buffer("range_m", torch.tensor(grid.range_m), persistent=False)
        self.register_buffer("angles_rad", torch.tensor(grid.angles_deg).deg2rad(), persistent=False)
        sideways = torch.tensor([[view == "azimuth"] for view in grid.views]).float()
        self.register_buffer("sideways", sideways, persistent=False)
        self.each_range = nn.Linear(3 * len(grid.views) * (grid.bands if self.recipe.doppler else 1), self._HIDDEN)
        self.place = nn.Parameter(torch.zeros(self._CELLS, self._HIDDEN))  # A learnt positional embedding.
        self.out = nn.Linear(self._CELLS * self._HIDDEN, width)

    def prepare(self, inputs: Tensor) -> Tensor:
        """(..., view, band, range, angle) to (..., range, 3, view, band). The angle is a soft argmax."""
        decibels = inputs.float() / STEPS_PER_DB
        decibels = decibels if self.recipe.doppler else decibels.amax(-3, keepdim=True)
        shares = torch.softmax(decibels * (2 * _PER_DB if self.recipe.soft_argmax else 100), -1)
        angle_rad, square = (shares @ torch.stack([self.angles_rad, self.angles_rad**2], -1)).unbind(-1)
        moments = torch.stack([decibels.amax(-1), angle_rad, (square - angle_rad**2).clamp(min=0).sqrt()], -4)
        return moments.movedim(-1, -4).half()

    def forward(self, features: Tensor, side: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        power = torch.exp(_PER_DB * features[:, :, :, 0, 0].float())
        profile = power.sum(-1)
        azimuth_rad = (power * features[:, :, :, 1, 0]).sum(-1) / profile
        # Squared, so that the body outweighs its ghosts.
        weights = ((profile - power.shape[-1]) * self.range_m**2 * (self.range_m > NEAREST_M)) ** 2
        range_m, azimuth_rad = self.anchor(weights, self.range_m, azimuth_rad)

        nearest = ((range_m - self._first_m) / self._step_m).round()
        range_m = (self._first_m + nearest * self._step_m).clamp(min=NEAREST_M)
        steps = torch.arange(self._CELLS, device=features.device) - self._NEARER
        cells = nearest.long()[..., None] + self._stride * steps
        inside = cells.clamp(0, len(self.range_m) - 1)
        frames = torch.arange(cells.shape[0] * cells.shape[1], device=cells.device).view_as(nearest)[..., None]
        level_db, angle_rad, spread_rad = features.flatten(0, 2)[frames * len(self.range_m) + inside].float().unbind(-3)

        cell_m = self.range_m[inside][..., None, None]
        heard = torch.sigmoid((level_db - self._NOISE_DB) / 2)
        level_db = level_db + 40 * torch.log10(range_m / 3)[..., None, None, None]  # Undoes the 1 / r^4 path loss.
        if self.training:  # Gain augmentation.
            level_db = level_db + 3 * torch.randn_like(level_db[:, :1, :1, :1, :1])
        across_m = (angle_rad - self.sideways * azimuth_rad[..., None, None, None]) * cell_m
        across = torch.where(self.sideways > 0, torch.tanh(4 * side[..., None, None, None] * across_m), across_m)
        gate = (heard * (cells == inside)[..., None, None])[..., None, :, :]
        seen = torch.stack([(level_db - 12) / 15, across, spread_rad * cell_m], -3) * gate
        embedded = functional.gelu(self.each_range(seen.flatten(3)) + self.place)
        return self.out(embedded.flatten(2)), range_m, side * azimuth_rad


class PointEncoder(Encoder):
    """As PointNet: the strongest points, each through one small MLP, then max and mean pooling."""

    _POINTS = 32  # For each radar. These sizes are chosen, and fixed by stored weights.
    _HIDDEN = 64
    _FEATURES = 8
    _WAVES = 16  # Random Fourier features.
    _DROPPED = 0.2  # The share of points that augmentation drops.
    waves: Tensor

    def __init__(self, design: Design, width: int) -> None:
        super().__init__(design)
        self._kept = min(self._POINTS * max(design.grid.points // 64, 1), design.grid.points)
        self.register_buffer("waves", 0.7 * torch.randn(self._FEATURES, self._WAVES))
        self.each_point = nn.Sequential(
            nn.Linear(self._FEATURES + 2 * self._WAVES, self._HIDDEN),
            nn.ReLU(),
            nn.Linear(self._HIDDEN, 2 * self._HIDDEN),
        )
        self.out = nn.Linear(4 * self._HIDDEN, width)

    def prepare(self, inputs: Tensor) -> Tensor:
        """(..., point, 5) to (..., point, 6): azimuth, range, z, velocity, strength, and which angles it has."""
        points = inputs.float()
        known, points = ~points.isnan(), points.nan_to_num(0)
        x, y, z, velocity, strength = points.unbind(-1)
        range_m = (x * x + y * y + z * z).sqrt().clamp(min=0.01)
        kind = known[..., 0].float() - known[..., 2].float()
        azimuth_rad = (x / range_m).clamp(-1, 1).asin()
        described = torch.stack([azimuth_rad, range_m, z, velocity * self.recipe.doppler, strength, kind], -1)
        strongest = strength.topk(self._kept, -1).indices
        return described.gather(-2, strongest[..., None].expand(*strongest.shape, 6))

    def forward(self, features: Tensor, side: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        angle_rad, far_m, z, velocity, strength, kind = features.unbind(-1)
        angle_rad = side[..., None] * angle_rad
        there, has_x = (strength > 0).float(), (kind >= 0).float()
        if self.training:
            there = there * (torch.rand_like(there) > self._DROPPED)
        weights = there * has_x * torch.exp(_PER_DB * strength) * far_m**2 * (far_m > NEAREST_M)
        range_m, azimuth_rad = self.anchor(weights, far_m, angle_rad)
        across_m, beyond_m = (angle_rad - azimuth_rad[..., None]) * far_m * has_x, far_m - range_m[..., None]
        places = 2 * across_m.clamp(-2, 2), 3 * beyond_m.clamp(-1.5, 1.5), 2 * z.clamp(-2, 2)
        levels = (strength - 15) / 8, (strength - strength[..., :1]) / 8
        seen = torch.stack([*places, 2 * velocity, torch.tanh(10 * velocity), *levels, kind], -1)
        phases = seen @ self.waves
        each = self.each_point(torch.cat([seen.to(phases.dtype), phases.sin(), phases.cos()], -1))
        each = each.relu() * there[..., None].to(each.dtype)
        pooled = torch.cat([each.max(2).values, each.sum(2) / (there.sum(2, keepdim=True) + 2)], -1)
        return self.out(pooled), range_m, azimuth_rad
