"""Boxes (..., 4) as left, top, right and bottom, in NumPy or PyTorch."""

from typing import Any


def area(boxes: Any) -> Any:
    sides = (boxes[..., 2:] - boxes[..., :2]).clip(min=0)
    return sides[..., 0] * sides[..., 1]


def iou(first: Any, second: Any) -> Any:
    """Intersection over union, broadcast."""
    sides = (first[..., 2:].clip(max=second[..., 2:]) - first[..., :2].clip(min=second[..., :2])).clip(min=0)
    intersection = sides[..., 0] * sides[..., 1]
    return intersection / (area(first) + area(second) - intersection).clip(min=1e-9)
