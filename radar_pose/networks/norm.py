"""Batch normalisation that is quick on a CPU for few channels."""

import math
from typing import Any

import torch
from torch import Tensor, nn

_SIMD_WIDTH = 16  # The float32 values in an AVX-512 vector.
_FEWEST_VALUES = 200_000  # Below this, the extra calls cost more than they save.


class Norm(nn.BatchNorm3d):
    """PyTorch's channels-last kernel is several times slower unless the channels fill whole SIMD vectors.

    Here it sees neighbouring cells as further channels, whose statistics are then pooled, for the same result.
    """

    def forward(self, features: Tensor) -> Tensor:
        cells = features.permute(0, 2, 3, 4, 1)
        fold = _SIMD_WIDTH // math.gcd(_SIMD_WIDTH, self.num_features)
        suits = fold > 1 and cells.numel() > _FEWEST_VALUES and not cells.numel() % (fold * self.num_features)
        if not (suits and self.training and features.is_cpu and cells.is_contiguous()):
            return super().forward(features)
        wide = cells.view(-1, fold * self.num_features)
        return _Folded.apply(wide, self.weight, self.bias, self).view(cells.shape).permute(0, 4, 1, 2, 3)


class _Folded(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, wide: Tensor, weight: Tensor, bias: Tensor, norm: Any) -> Tensor:
        fold, count = wide.shape[1] // len(weight), wide.numel() // len(weight)
        means, variances = torch.zeros(2, wide.shape[1])
        torch.batch_norm_update_stats(wide, means, variances, 1.0)
        variances *= 1 - 1 / len(wide)
        spread, mean = torch.var_mean(means.view(fold, -1), 0, correction=0)
        variance = spread + variances.view(fold, -1).mean(0)
        norm.running_mean.lerp_(mean, norm.momentum)
        norm.running_var.lerp_(variance * count / (count - 1), norm.momentum)
        norm.num_batches_tracked += 1
        weight, bias, mean, variance = (each.repeat(fold) for each in (weight, bias, mean, variance))
        context.fold, context.eps = fold, norm.eps
        context.save_for_backward(wide, weight, mean, variance)
        return torch.batch_norm(wide, weight, bias, mean, variance, False, 0.0, norm.eps, False)

    @staticmethod
    def backward(context: Any, *gradients: Any) -> tuple[Tensor, Tensor, Tensor, None]:
        (wide, weight, mean, variance), fold = context.saved_tensors, context.fold
        # As if the statistics were fixed; what goes by way of them is linear in the input.
        by_input, *by_column = torch.ops.aten.native_batch_norm_backward(
            gradients[0].contiguous(), wide, weight, mean, variance, None, None, False, context.eps, [True] * 3
        )
        by_weight, by_bias = (each.view(fold, -1).sum(0) for each in by_column)
        share = -weight * (variance + context.eps).rsqrt() / (fold * len(wide))
        scale, shift = (share * each.repeat(fold) for each in (by_weight, by_bias))
        by_input += torch.batch_norm(wide, scale, shift, mean, variance, False, 0.0, context.eps, False)
        return by_input, by_weight, by_bias, None
