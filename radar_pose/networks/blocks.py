"""The few pieces that the thesis's networks are made of."""

import operator
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from radar_pose.networks.norm import Norm

Size = int | tuple[int, ...]
Activation = Callable[[], nn.Module]

_ACTIVATIONS = (nn.ReLU, nn.RReLU, nn.PReLU, nn.GELU, nn.ELU)
ACTIVATIONS: dict[str, Activation] = {each.__name__.lower(): each for each in _ACTIVATIONS}


class Conv(nn.Conv3d):
    """Works round two faults of PyTorch's CPU kernels."""

    def forward(self, features: Tensor) -> Tensor:
        if not features.is_cpu:
            return super().forward(features)
        if self.groups == 1:
            return self._without_overhang(features)
        with torch.autocast("cpu", enabled=False):  # Grouped ones are three times slower in bfloat16.
            return self._without_overhang(features.float()).to(features.dtype)

    def _without_overhang(self, features: Tensor) -> Tensor:
        """A kernel that is longer than its input gives garbage gradients, or crashes."""
        if all(map(operator.ge, features.shape[2:], self.kernel_size)):
            return super().forward(features)
        weight, padding = self.weight, list[int]()
        for axis, each in enumerate(map(int, self.padding), 2):
            if features.shape[axis] == 1:  # Only the middle of the kernel meets anything.
                weight, each = weight.narrow(axis, each, 1), 0
            padding = [each, each, *padding]
        return functional.conv3d(functional.pad(features, padding), weight, self.bias, self.stride, 0, 1, self.groups)


def conv(
    inputs: int,
    outputs: int,
    kernel: Size,
    stride: Size = 1,
    act: Activation | None = None,
    groups: int = 1,
    padding: Size | None = None,
) -> nn.Sequential:
    """Over time, range and angle, with batch normalisation. By default it pads to keep the size."""
    same = kernel // 2 if isinstance(kernel, int) else tuple(each // 2 for each in kernel)
    layer = Conv(inputs, outputs, kernel, stride, same if padding is None else padding, groups=groups, bias=False)  # type: ignore[arg-type]
    nn.init.kaiming_normal_(layer.weight, mode="fan_out", nonlinearity="relu")
    return nn.Sequential(layer, Norm(outputs), *([act()] if act else []))


def factored(inputs: int, outputs: int, stride: int, act: Activation, last: bool = False) -> nn.Sequential:
    """A (2+1)D convolution: one in space and one in time, with about as many weights as a 3x3x3 one."""
    middle = 27 * inputs * outputs // (9 * inputs + 3 * outputs)
    space = conv(inputs, middle, (1, 3, 3), (1, stride, stride), act)
    return nn.Sequential(space, conv(middle, outputs, (3, 1, 1), (stride, 1, 1), None if last else act))


class Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: Size, act: Activation | None, *body: nn.Module) -> None:
        super().__init__()
        self.body, self.act = nn.Sequential(*body), act() if act else nn.Identity()
        self.shortcut = nn.Identity() if inputs == outputs and stride == 1 else conv(inputs, outputs, 1, stride)

    def forward(self, features: Tensor) -> Tensor:
        return self.act(self.body(features) + self.shortcut(features))


class Dense(nn.Sequential):
    """A DenseNet layer, which appends its channels to its input's."""

    def forward(self, features: Tensor) -> Tensor:
        return torch.cat([features, super().forward(features)], 1)


class Mean(nn.Module):
    def __init__(self, *axes: int) -> None:
        super().__init__()
        self.axes = axes

    def forward(self, features: Tensor) -> Tensor:
        return features.mean(self.axes, keepdim=True)


def halving() -> nn.Module:
    """An axis of length 1 stays so."""
    return nn.MaxPool3d(2, ceil_mode=True)
