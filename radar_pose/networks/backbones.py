"""The thesis's 3D CNN backbones. Each takes one view's clip (clip, channel, time, range, angle)."""

from collections.abc import Callable, Sequence
from functools import partial

from torch import nn

from radar_pose.networks.blocks import Activation, Conv, Dense, Mean, Residual, conv, factored, halving
from radar_pose.networks.norm import Norm

_WIDTHS = (8, 16, 32, 64)  # Channels by stage: an eighth of ResNet's.
_DEPTHS = {18: (2, 2, 2, 2), 34: (3, 4, 6, 3)}  # Blocks by stage, of ResNet-18 and ResNet-34.
_GROWTH = 4  # DenseNet's growth rate, in channels.
# MnasNet's stages at a quarter of the width: channels, kernel, stride, expansion and blocks.
_MNAS = ((8, 3, 2, 3, 3), (16, 5, 2, 3, 3), (24, 5, 2, 6, 3), (24, 3, 1, 6, 2), (48, 5, 2, 6, 4), (80, 3, 1, 6, 1))

Block = Callable[[int, int, int, Activation], tuple[nn.Module, int]]


def _basic(inputs: int, width: int, stride: int, act: Activation) -> tuple[nn.Module, int]:
    return Residual(inputs, width, stride, act, conv(inputs, width, 3, stride, act), conv(width, width, 3)), width


def _bottleneck(inputs: int, width: int, stride: int, act: Activation) -> tuple[nn.Module, int]:
    body = conv(inputs, width, 1, 1, act), conv(width, width, 3, stride, act), conv(width, 4 * width, 1)
    return Residual(inputs, 4 * width, stride, act, *body), 4 * width


def _factored(inputs: int, width: int, stride: int, act: Activation) -> tuple[nn.Module, int]:
    body = factored(inputs, width, stride, act), factored(width, width, 1, act, last=True)
    return Residual(inputs, width, stride, act, *body), width


def _stages(block: Block, depths: Sequence[int], act: Activation) -> list[nn.Module]:
    layers, channels = [], _WIDTHS[0]
    for stage, (width, depth) in enumerate(zip(_WIDTHS, depths, strict=True)):
        for index in range(depth):
            layer, channels = block(channels, width, 2 if stage and not index else 1, act)
            layers.append(layer)
    return layers


def _stem(act: Activation) -> list[nn.Module]:
    return [conv(1, _WIDTHS[0], 7, 2, act), nn.MaxPool3d(3, 2, 1)]


def resnet(block: Block, depths: Sequence[int], act: Activation) -> list[nn.Module]:
    return [*_stem(act), *_stages(block, depths, act), Mean(2, 3, 4)]


def resnet_2plus1d(act: Activation) -> list[nn.Module]:
    stem = conv(1, 6, (1, 7, 7), (1, 2, 2), act), conv(6, _WIDTHS[0], (3, 1, 1), 1, act)
    return [*stem, *_stages(_factored, _DEPTHS[18], act), Mean(2, 3, 4)]


def r3d_pose(act: Activation) -> list[nn.Module]:
    """Pools over time alone, so that where things are is not lost."""
    stem = conv(1, _WIDTHS[0], (3, 7, 7), (1, 2, 2), act), nn.MaxPool3d((3, 1, 1), (2, 1, 1), (1, 0, 0))
    return [*stem, *_stages(_basic, _DEPTHS[34], act), Mean(2)]


def densenet(depth: int, act: Activation) -> list[nn.Module]:
    layers, channels = _stem(act), _WIDTHS[0]
    for stage in range(3):
        for _ in range((depth - 4) // 6):
            narrow = conv(channels, 4 * _GROWTH, 1, 1, act)
            grow = Conv(4 * _GROWTH, _GROWTH, 3, 1, 1, bias=False)
            layers.append(Dense(Norm(channels), act(), narrow, grow))
            channels += _GROWTH
        layers += [Norm(channels), act()]
        if stage < 2:
            layers += [Conv(channels, channels // 2, 1, bias=False), halving()]
            channels //= 2
    return [*layers, Mean(2, 3, 4)]


def vgg16(act: Activation) -> list[nn.Module]:
    layers, channels = list[nn.Module](), 1
    for width, depth in zip((*_WIDTHS, _WIDTHS[-1]), (2, 2, 3, 3, 3), strict=True):
        layers += [*(conv(width if index else channels, width, 3, 1, act) for index in range(depth)), halving()]
        channels = width
    return [*layers, Mean(3, 4)]


def mnasnet(act: Activation) -> list[nn.Module]:
    layers = list[nn.Module]([conv(1, 8, 3, 2, act), conv(8, 8, 3, 1, act, 8), conv(8, 8, 1)])
    channels = 8
    for width, kernel, stride, expansion, depth in _MNAS:
        for index in range(depth):
            wide = expansion * channels
            expand = conv(channels, wide, 1, 1, act)
            depthwise = conv(wide, wide, kernel, 1 if index else stride, act, groups=wide)
            body = expand, depthwise, conv(wide, width, 1)
            layers.append(Residual(width, width, 1, None, *body) if index else nn.Sequential(*body))
            channels = width
    return [*layers, conv(channels, 1280, 1, 1, act), Mean(2, 3, 4)]


def posecapture(act: Activation, frames: int) -> list[nn.Module]:
    """Five 9x5x5 layers. The last two are unpadded, and take 9x9 cells to one; so is time, in clips that allow it."""
    time = 0 if frames > 40 else 4
    strided = (conv(*size, (9, 5, 5), (1, 2, 2), act, padding=(time, 2, 2)) for size in ((1, 8), (8, 8), (8, 16)))
    last = (conv(inputs, 2 * inputs, (9, 5, 5), 1, act, padding=(time, 0, 0)) for inputs in (16, 32))
    return [*strided, nn.Upsample((frames - 3 * (8 - 2 * time), 9, 9), mode="trilinear"), *last]


def mm_pose(act: Activation, channels: int = 1) -> list[nn.Module]:
    sizes = zip((channels, 16, 32), (16, 32, 64), strict=True)
    return [each for size in sizes for each in (Conv(*size, (1, 3, 3), padding=(0, 1, 1)), act(), nn.Dropout(0.2))]


POOLED: dict[str, Callable[[Activation], list[nn.Module]]] = {
    "resnet18": partial(resnet, _basic, _DEPTHS[18]),
    "resnet34": partial(resnet, _basic, _DEPTHS[34]),
    "resnet50": partial(resnet, _bottleneck, _DEPTHS[34]),
    "resnet18-2plus1d": resnet_2plus1d,
    "densenet40": partial(densenet, 40),
    "densenet76": partial(densenet, 76),
    "vgg16": vgg16,
    "mnasnet0.25": mnasnet,
}
