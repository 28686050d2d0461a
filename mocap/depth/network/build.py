"""A stage's network, new or from weights that were trained on colour images."""

from pathlib import Path
from typing import Any

import torch
from torch.nn.utils import fuse_conv_bn_eval

from mocap.depth.body import BOX_PX
from mocap.depth.network.darknet import Layer, load_darknet_weights
from mocap.depth.network.hub import HubBackbone
from mocap.depth.network.loss import YoloWithLoss
from mocap.depth.network.yolo import Yolo
from mocap.depth.recipes import Architecture
from mocap.learn.hardware import channels_last

_USUAL_WINDOW_PX = (100, 200)  # A person's box at 3 m, to which the joints' anchors are scaled.


def build_network(shape: Architecture, classes: int, seed: int = 0, pretrained: str | None = None) -> YoloWithLoss:
    """`pretrained` is the name of the shape's backbone, or else a Darknet file."""
    scale_u, scale_v = (own / usual for own, usual in zip(shape.input_px, _USUAL_WINDOW_PX, strict=True))
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        backbone = HubBackbone(shape.backbone, shape.channels, pretrained) if shape.backbone else None
        yolo = Yolo(shape, classes, [(side * scale_u, side * scale_v) for side in BOX_PX], backbone)
    if pretrained and not shape.backbone:
        load_darknet_weights(yolo.backbone, Path(pretrained))
    return YoloWithLoss(yolo)


def for_inference(yolo: Yolo, device: str) -> Yolo:
    """Folds each batch normalisation into its convolution."""
    for layer in [each for each in yolo.eval().modules() if isinstance(each, Layer)]:
        layer[0] = fuse_conv_bn_eval(*list[Any](layer)[:2])
        del layer[1]
    channels_last(yolo.to(device), device)
    return yolo
