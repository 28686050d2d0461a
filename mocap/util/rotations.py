"""Rotations. SciPy has these, but importing it takes longer than triangulating a scene."""

import numpy as np
from numpy.typing import ArrayLike

Rigid = tuple[np.ndarray, np.ndarray]  # A rotation and a translation: x_new = rotation @ x + translation.

_IDENTITY = np.eye(3)
_SKEW_AXES = np.array([[0, 2, 1], [2, 0, 0], [1, 0, 0]])  # With the signs, a vector's cross-product matrix.
_SKEW_SIGNS = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]])


def matrix_from_rodrigues(vector: ArrayLike) -> np.ndarray:
    """Rotation vectors (..., 3) to matrices (..., 3, 3), by Rodrigues' formula."""
    vector = np.asarray(vector, float)
    angle = np.linalg.norm(vector, axis=-1)[..., None, None]
    skew, half = vector[..., _SKEW_AXES] * _SKEW_SIGNS, np.maximum(angle / 2, 1e-100)
    scaled = np.sin(half) / half * skew
    return _IDENTITY + np.cos(half) * scaled + scaled @ scaled / 2


def rodrigues_from_matrix(rotation: np.ndarray) -> np.ndarray:
    """(3, 3) to (3,), through the quaternion that fits best, which is sound at half a turn too."""
    trace, skew = np.trace(rotation), (rotation - rotation.T)[[2, 0, 1], [1, 2, 0]]
    form = np.block([[rotation + rotation.T - trace * np.eye(3), skew[:, None]], [skew, trace]])
    quaternion = np.linalg.eigh(form)[1][:, -1]
    axis, cosine = np.copysign(1, quaternion[3]) * quaternion[:3], abs(quaternion[3])
    return 2 * axis / np.sinc(np.arctan2(np.linalg.norm(axis), cosine) / np.pi)


def rigid_fit(source: np.ndarray, goal: np.ndarray) -> Rigid:
    """The Kabsch algorithm: least squared distance of points (..., point, 3) from others. Not unique if collinear."""
    source_mean, goal_mean = source.mean(-2, keepdims=True), goal.mean(-2, keepdims=True)
    left, _, right = np.linalg.svd((goal - goal_mean).mT @ (source - source_mean))
    left[..., 2] *= np.linalg.det(left @ right)[..., None]
    rotation = left @ right
    return rotation, (goal_mean - source_mean @ rotation.mT)[..., 0, :]
