"""Keypoints as rays, and the distances that everything else is built on.

Kernels hold rays in an array (detection, 4, padded joints): a unit direction in rows 0 to 2, and in
row VARIANCE the variance of the ray's miss along each axis. Infinite variance means missing.
"""

import numpy as np

from mocap.camera import Rig
from mocap.compiled.jit import inline
from mocap.compiled.simd import Lanes, where
from mocap.compiled.vectors import Vector, dot, minus, plus_scaled
from mocap.detections import Chunk

VARIANCE = 3


@inline
def towards_ray(point: Vector, origin: Vector, direction: Vector) -> tuple[Vector, Lanes, Lanes]:
    """The step from a point to a ray's line, its squared distance to the ray, and that to the ray's origin."""
    offset = minus(origin, point)
    depth, range2 = 0.0 - dot(offset, direction), dot(offset, offset)
    step = plus_scaled(offset, direction, depth)
    return step, where(depth > 0.0, dot(step, step), range2), range2


@inline
def closest_approach(origin_a: Vector, a: Vector, origin_b: Vector, b: Vector) -> tuple[Vector, Lanes, Lanes, Lanes]:
    """Where two lines pass closest: the midpoint, the squared gap, and the depth along each.

    Takes lanes, or NumPy arrays whose first axis is x, y, z. Parallel lines get their true gap.
    """
    baseline = minus(origin_b, origin_a)
    cosine, along_a, along_b = dot(a, b), dot(baseline, a), dot(baseline, b)
    depth_a = (along_a - cosine * along_b) / (1.0 + 1e-12 - cosine * cosine)
    depth_b = cosine * depth_a - along_b
    on_a = plus_scaled(origin_a, a, depth_a)
    gap = minus(plus_scaled(origin_b, b, depth_b), on_a)
    return plus_scaled(on_a, gap, 0.5), dot(gap, gap), depth_a, depth_b


def chunk_rays(rig: Rig, chunk: Chunk) -> np.ndarray:
    """The world direction (detection, joint, 3) of every keypoint, for NumPy code."""
    spans = chunk.starts[:, [0, -1]]
    return np.concatenate(
        [camera.rays(chunk.keypoints[first:end, :, :2]) for camera, (first, end) in zip(rig, spans, strict=True)]
    )


def cross_pairs(
    origins: np.ndarray, directions: np.ndarray, first: np.ndarray, second: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For pairs of detections: each joint's midpoint (pair, joint, 3), gap, and smaller depth (pair, joint)."""
    a, b = (
        (tuple(origins[rows].T[..., None]), tuple(np.moveaxis(directions[rows], -1, 0))) for rows in (first, second)
    )
    midpoint, gap2, depth_a, depth_b = closest_approach(*a, *b)
    return np.stack(midpoint, -1), np.sqrt(gap2), np.minimum(depth_a, depth_b)
