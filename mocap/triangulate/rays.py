"""Keypoints as rays, and the point-to-ray and ray-to-ray distances that everything else is built on.

Kernels hold rays in an array (detection, 4, padded joint): a unit direction in the rows XYZ, and in the
row VARIANCE the variance of the ray's residual along each axis. Infinite variance means missing.
"""

import numpy as np

from mocap.compiled.jit import inline
from mocap.compiled.simd import Simd, where
from mocap.compiled.vectors import Vector, dot, norm2
from mocap.model.camera import Rig
from mocap.model.detections import Chunk

VARIANCE = 3


@inline
def ray_residual(point: Vector, origin: Vector, direction: Vector) -> tuple[Vector, Simd]:
    """The step from a point to a ray's line, and its squared distance to the ray: to the origin, if it is behind."""
    offset = origin - point
    depth = -dot(offset, direction)
    residual = offset + direction * depth
    return residual, where(depth > 0.0, norm2(residual), norm2(offset))


@inline
def closest_approach(origin_a: Vector, a: Vector, origin_b: Vector, b: Vector) -> tuple[Vector, Simd, Simd, Simd]:
    """Midpoint triangulation of two lines: the midpoint, the squared gap, and the depth along each.

    Takes SIMD vectors or NumPy arrays. Parallel lines get their true gap.
    """
    baseline = origin_b - origin_a
    cosine, along_a, along_b = dot(a, b), dot(baseline, a), dot(baseline, b)
    depth_a = (along_a - cosine * along_b) / (1.0 + 1e-12 - cosine * cosine)
    depth_b = cosine * depth_a - along_b
    on_a = origin_a + a * depth_a
    gap = origin_b + b * depth_b - on_a
    return on_a + gap * 0.5, norm2(gap), depth_a, depth_b


def chunk_rays(rig: Rig, chunk: Chunk) -> np.ndarray:
    """The world direction (detection, joint, 3) of every keypoint, for NumPy code."""
    spans = chunk.starts[:, [0, -1]]
    return np.concatenate(
        [camera.rays(chunk.keypoints[first:end, :, :2]) for camera, (first, end) in zip(rig, spans, strict=True)]
    )


def triangulate_pairs(
    origins: np.ndarray, directions: np.ndarray, first: np.ndarray, second: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For pairs of detections: each joint's midpoint (pair, joint, 3), gap, and smaller depth (pair, joint)."""
    origin_a, origin_b = (Vector(*origins[rows].T[..., None]) for rows in (first, second))
    a, b = (Vector(*np.moveaxis(directions[rows], -1, 0)) for rows in (first, second))
    midpoint, gap2, depth_a, depth_b = closest_approach(origin_a, a, origin_b, b)
    return np.stack(midpoint, -1), np.sqrt(gap2), np.minimum(depth_a, depth_b)
