"""YOLOv3's loss, in tensors of fixed shapes, so that a GPU can replay it as a graph."""

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy
from torch.nn.functional import one_hot, smooth_l1_loss

from mocap.depth.boxes import overlap
from mocap.depth.network.yolo import CLASSES, DEPTH, PRESENCE, SIZE, STRIDES, Yolo

_IGNORED_OVERLAP = 0.7
_CENTRE_WEIGHT, _DEPTH_WEIGHT = 4.0, 6.0


class Learner(nn.Module):
    def __init__(self, yolo: Yolo) -> None:
        super().__init__()
        self.yolo = yolo

    def loss(self, images: Tensor, boxes_px: Tensor, depths: Tensor, weights: Tensor) -> Tensor:
        """Targets are (image, target, ...), and weigh 0 where there is none. Of several classes, target k has k.

        A weight of -1 marks a class whose place is not known.
        """
        yolo, raw = self.yolo, self.yolo(images)
        slots, centre_px = yolo.slots(*images.shape[1:]), (boxes_px[..., :2] + boxes_px[..., 2:]) / 2
        size_px = (boxes_px[..., 2:] - boxes_px[..., :2]).clamp(min=1)
        chosen = self._nearest_slots(centre_px, size_px, *images.shape[1:])
        shifts = (centre_px[:, :, None] - slots.centre_px[chosen]) / slots.stride_px[chosen]
        known, weights = weights >= 0, weights.clamp(min=0)[..., None] * (shifts.abs().amax(-1) <= yolo.shape.reach)
        own = raw.gather(1, chosen.flatten(1)[..., None].expand(-1, -1, yolo.values)).view(*chosen.shape, -1)

        def miss(found: Tensor, wanted: Tensor) -> Tensor:
            return smooth_l1_loss(found, wanted.expand_as(found), reduction="none", beta=0.03)

        misses = (
            _CENTRE_WEIGHT * miss(yolo.shifts(own), shifts).sum(-1)
            + miss(own[..., SIZE], (size_px[:, :, None] / slots.anchor_px[chosen]).log()).sum(-1)
            + _DEPTH_WEIGHT * miss(own[..., DEPTH], depths[..., None])
        )
        present = torch.zeros_like(raw[..., 0]).scatter_reduce(1, chosen.flatten(1), weights.flatten(1), "amax")
        presence = cross_entropy(raw[..., PRESENCE], present, reduction="none")
        if yolo.shape.anchors:
            kinds = one_hot(torch.arange(chosen.shape[1], device=raw.device) % yolo.classes, yolo.classes).float()
            wanted = kinds[:, None].expand_as(own[..., CLASSES])
            misses = misses + cross_entropy(own[..., CLASSES], wanted, reduction="none").sum(-1)
            # A good box from a slot that was not asked for it is no mistake.
            overlaps = overlap(yolo.boxes_px(raw.detach(), slots)[:, :, None], boxes_px[:, None])
            good = (overlaps * weights.amax(-1)[:, None]).amax(-1) > _IGNORED_OVERLAP
            presence = presence * (~good | (present > 0))
        else:
            presence = presence.view(len(images), -1, yolo.classes) * known[:, None]
        return ((misses * weights).sum() + presence.sum()) / len(images) / (2 * yolo.shape.reach) ** 2

    def _nearest_slots(self, centre_px: Tensor, size_px: Tensor, height: int, width: int) -> Tensor:
        """(image, target, 4): the anchor that suits each target, in the four cells round its centre."""
        yolo, anchors_px = self.yolo, self.yolo.anchors_px
        if yolo.shape.anchors:
            shared = size_px[:, :, None].minimum(anchors_px).prod(-1)
            anchor = (shared / (size_px.prod(-1, keepdim=True) + anchors_px.prod(-1) - shared)).argmax(-1, True)
        else:
            anchor = torch.arange(yolo.classes, device=size_px.device)[:, None]
        corner = torch.arange(4, device=size_px.device)
        chosen, first = torch.zeros_like(centre_px[..., :1], dtype=torch.long), 0
        for stride, count in zip(STRIDES, yolo.counts, strict=True):
            columns, rows, cell = width // stride, height // stride, (centre_px / stride - 0.5).floor().long()
            u = cell[..., :1].clamp(0, columns - 2) + corner % 2
            v = cell[..., 1:].clamp(0, rows - 2) + corner // 2
            chosen = torch.where((anchor >= 0) & (anchor < count), first + (v * columns + u) * count + anchor, chosen)
            anchor, first = anchor - count, first + rows * columns * count
        return chosen
