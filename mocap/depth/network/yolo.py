"""YOLOv3: a backbone, a feature pyramid, and at each scale boxes relative to anchors.

Each box also has a depth. A prior is one anchor in one cell. Lengths are the input's pixels, from its corner.
"""

from dataclasses import dataclass
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn

from mocap.depth.network.darknet import Darknet, Layer
from mocap.depth.recipes import Architecture

STRIDES = (8, 16, 32)
# The channels of a prediction.
CENTRE = slice(0, 2)
SIZE = slice(2, 4)
DEPTH = 4
OBJECTNESS = 5
CLASSES = slice(6, None)
_OBJECTNESS_BIAS = -4.5  # The initial logit, a chance of 1 %: nearly every prior is background.


@dataclass(frozen=True)
class Priors:
    """Of one size of input. Each is (prior, ...)."""

    centre_px: Tensor
    stride_px: Tensor
    anchor_px: Tensor


class Yolo(nn.Module):
    """With `own_anchors_px`, each class has its own anchor at the finest scale, and no class is predicted."""

    anchors_px: Tensor

    def __init__(
        self, shape: Architecture, classes: int, own_anchors_px: list[tuple[float, float]], backbone: Any = None
    ) -> None:
        super().__init__()
        anchors = shape.anchors or (own_anchors_px, (), ())
        self.shape = shape
        self.classes = classes
        self.counts = [len(each) for each in anchors]
        self.values = CLASSES.start + (classes if shape.anchors else 0)
        self.register_buffer("anchors_px", torch.tensor(list(chain(*anchors)), dtype=torch.float32), persistent=False)
        self.backbone = backbone or Darknet(shape)
        self.necks = nn.ModuleList()
        self.lifts = nn.ModuleList()
        self.heads = nn.ModuleDict()
        for scale, width in enumerate(shape.widths[-3:]):
            narrow, lifted = width // 2, shape.widths[scale - 2] // 4 if scale < 2 else 0
            pairs = ((Layer(narrow, width, 3), Layer(width, narrow, 1)) for _ in range(shape.pairs - 1))
            self.necks.append(nn.Sequential(Layer(self.backbone.widths[scale] + lifted, narrow, 1), *chain(*pairs)))
            self.lifts.append(Layer(narrow, width // 4, 1) if scale else nn.Identity())
            if count := self.counts[scale]:
                last = nn.Conv2d(width, count * self.values, 1)
                assert last.bias is not None
                last.bias.data.zero_().view(count, -1)[:, OBJECTNESS] = _OBJECTNESS_BIAS
                self.heads[str(scale)] = nn.Sequential(Layer(narrow, width, 3), last)

    def forward(self, images: Tensor) -> Tensor:
        """(image, v, u) to (image, prior, value), ordered by scale from the finest, row, column and anchor."""
        features = self.backbone(images[..., None].expand(-1, -1, -1, self.shape.channels).permute(0, 3, 1, 2))
        above, outputs = list[Tensor](), list[Tensor]()
        for scale in (2, 1, 0):
            neck = self.necks[scale](torch.cat([*above, features[scale]], 1))
            above = [nn.functional.interpolate(self.lifts[scale](neck), scale_factor=2.0)] if scale else []
            if self.counts[scale]:
                outputs.insert(0, self.heads[str(scale)](neck).permute(0, 2, 3, 1).reshape(len(neck), -1, self.values))
        return torch.cat(outputs, 1).float()

    def priors(self, height: int, width: int) -> Priors:
        parts, device = [], self.anchors_px.device
        for stride, anchors_px in zip(STRIDES, self.anchors_px.split(self.counts), strict=True):
            v, u = (torch.arange(stride / 2, side, stride, device=device) for side in (height, width))
            centres_px = torch.cartesian_prod(v, u).flip(1)
            own_px = centres_px.repeat_interleave(len(anchors_px), 0)
            parts.append((own_px, torch.full_like(own_px[:, :1], stride), anchors_px.repeat(len(centres_px), 1)))
        return Priors(*(torch.cat(each) for each in zip(*parts, strict=True)))

    def shifts(self, raw: Tensor) -> Tensor:
        """Boxes' centres from their cells', in cells. Past its own cell a prior gets room to spare."""
        return (raw[..., CENTRE].sigmoid() - 0.5) * (4 * self.shape.reach - 1)

    def boxes_px(self, raw: Tensor, priors: Priors) -> Tensor:
        """(image, prior, 4), as left, top, right and bottom."""
        centre_px = priors.centre_px + self.shifts(raw) * priors.stride_px
        half_px = priors.anchor_px * raw[..., SIZE].clamp(max=4).exp() / 2
        return torch.cat([centre_px - half_px, centre_px + half_px], -1)

    def scores(self, raw: Tensor) -> Tensor:
        """(image, candidate, class). With own anchors the candidates are cells, and otherwise priors."""
        objectness = raw[..., OBJECTNESS, None].sigmoid()
        if self.shape.anchors:
            return objectness * raw[..., CLASSES].sigmoid()
        return objectness.view(len(raw), -1, self.classes)
