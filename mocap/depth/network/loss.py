"""YOLOv3's loss: smooth L1 on boxes and depths, cross-entropy on scores. Shapes are fixed, for CUDA graphs."""

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy
from torch.nn.functional import one_hot, smooth_l1_loss

from mocap.depth.boxes import iou
from mocap.depth.network.yolo import CLASSES, DEPTH, OBJECTNESS, SIZE, STRIDES, Yolo

_IGNORE_IOU = 0.7  # An unassigned prior with a box this good has no loss; as in Darknet's yolov3.cfg.
_CENTRE_WEIGHT = 4.0  # Relative to the size's loss; chosen.
_DEPTH_WEIGHT = 6.0  # Likewise.


class YoloWithLoss(nn.Module):
    def __init__(self, yolo: Yolo) -> None:
        super().__init__()
        self.yolo = yolo

    def loss(self, images: Tensor, boxes_px: Tensor, depths: Tensor, weights: Tensor) -> Tensor:
        """Targets are (image, target, ...), and weigh 0 where there is none. Of several classes, target k has k.

        A weight of -1 marks a class whose position is not known.
        """
        yolo, raw = self.yolo, self.yolo(images)
        priors = yolo.priors(*images.shape[1:])
        centre_px = (boxes_px[..., :2] + boxes_px[..., 2:]) / 2
        size_px = (boxes_px[..., 2:] - boxes_px[..., :2]).clamp(min=1)
        chosen = self._assigned_priors(centre_px, size_px, *images.shape[1:])
        shifts = (centre_px[:, :, None] - priors.centre_px[chosen]) / priors.stride_px[chosen]
        known = weights >= 0
        weights = weights.clamp(min=0)[..., None] * (shifts.abs().amax(-1) <= yolo.shape.reach)
        own = raw.gather(1, chosen.flatten(1)[..., None].expand(-1, -1, yolo.values)).view(*chosen.shape, -1)

        def regression(found: Tensor, wanted: Tensor) -> Tensor:
            return smooth_l1_loss(found, wanted.expand_as(found), reduction="none", beta=0.03)

        losses = (
            _CENTRE_WEIGHT * regression(yolo.shifts(own), shifts).sum(-1)
            + regression(own[..., SIZE], (size_px[:, :, None] / priors.anchor_px[chosen]).log()).sum(-1)
            + _DEPTH_WEIGHT * regression(own[..., DEPTH], depths[..., None])
        )
        present = torch.zeros_like(raw[..., 0]).scatter_reduce(1, chosen.flatten(1), weights.flatten(1), "amax")
        objectness = cross_entropy(raw[..., OBJECTNESS], present, reduction="none")
        if yolo.shape.anchors:
            classes = one_hot(torch.arange(chosen.shape[1], device=raw.device) % yolo.classes, yolo.classes).float()
            wanted = classes[:, None].expand_as(own[..., CLASSES])
            losses = losses + cross_entropy(own[..., CLASSES], wanted, reduction="none").sum(-1)
            ious = iou(yolo.boxes_px(raw.detach(), priors)[:, :, None], boxes_px[:, None])
            good = (ious * weights.amax(-1)[:, None]).amax(-1) > _IGNORE_IOU
            objectness = objectness * (~good | (present > 0))
        else:
            objectness = objectness.view(len(images), -1, yolo.classes) * known[:, None]
        return ((losses * weights).sum() + objectness.sum()) / len(images) / (2 * yolo.shape.reach) ** 2

    def _assigned_priors(self, centre_px: Tensor, size_px: Tensor, height: int, width: int) -> Tensor:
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
            columns = width // stride
            rows = height // stride
            cell = (centre_px / stride - 0.5).floor().long()
            u = cell[..., :1].clamp(0, columns - 2) + corner % 2
            v = cell[..., 1:].clamp(0, rows - 2) + corner // 2
            chosen = torch.where((anchor >= 0) & (anchor < count), first + (v * columns + u) * count + anchor, chosen)
            anchor, first = anchor - count, first + rows * columns * count
        return chosen
