"""Darknet's backbone, and its files of weights."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from mocap.depth.recipes import Architecture
from mocap.errors import InputError
from mocap.util.files import read_bytes, reading


class Layer(nn.Sequential):
    def __init__(self, inputs: int, outputs: int, size: int, stride: int = 1) -> None:
        convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
        super().__init__(convolution, nn.BatchNorm2d(outputs), nn.LeakyReLU(0.1, inplace=True))


class _Residual(nn.Sequential):
    def __init__(self, width: int) -> None:
        super().__init__(Layer(width, width // 2, 1), Layer(width // 2, width, 3))

    def forward(self, input: Tensor) -> Tensor:
        return input + super().forward(input)


class Darknet(nn.Module):
    """Gives the features at the strides 8, 16 and 32."""

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.widths = shape.widths[-3:]
        self.stem = Layer(shape.channels, shape.stem, 3) if shape.stem else nn.Identity()
        inputs = (shape.stem or shape.channels, *shape.widths)
        self.stages = nn.ModuleList(
            nn.Sequential(Layer(before, width, 3, 2), *(_Residual(width) for _ in range(blocks)))
            for before, width, blocks in zip(inputs, shape.widths, shape.blocks, strict=False)
        )

    def forward(self, images: Tensor) -> list[Tensor]:
        features = [self.stem(images)]
        for stage in self.stages:
            features.append(stage(features[-1]))
        return features[-3:]


def load_darknet_weights(backbone: nn.Module, path: Path) -> None:
    """From darknet53.conv.74, or a whole network that begins with it, such as yolov3.weights.

    After a header, each layer has its norm's bias, scale, mean and variance, and then its kernels, as float32.
    """
    layers = [each for each in backbone.modules() if isinstance(each, Layer)]
    wanted: list[Any] = []
    for convolution, norm, _ in layers:
        wanted += [norm.bias, norm.weight, norm.running_mean, norm.running_var, convolution.weight]
    sizes = [tensor.numel() for tensor in wanted]
    with reading(path):
        data = read_bytes(path, 1 << 30)
        if len(data) < 20 + 4 * sum(sizes):
            raise InputError(f"is too short for Darknet-53's {sum(sizes):,} numbers. Give all of darknet53.conv.74.")
        major, minor = np.frombuffer(data, "<u4", 2).tolist()
        header = 20 if 10 * major + minor >= 2 else 16  # The count of images seen grew to 64 bits.
        values = torch.from_numpy(np.frombuffer(data, "<f4", sum(sizes), header).copy()).split(sizes)
        sound = all(each.isfinite().all() for each in values) and all((each >= 0).all() for each in values[3::5])
        if max(major, minor) >= 1000 or not sound:
            raise InputError("holds no weights of Darknet-53. Give darknet53.conv.74 or yolov3.weights.")
    with torch.no_grad():
        for tensor, value in zip(wanted, values, strict=True):
            tensor.copy_(value.view(tensor.shape))
