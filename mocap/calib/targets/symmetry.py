"""The symmetries of a layout of targets: rigid motions, found by matching a triangle, that carry some onto others."""

import numpy as np

from mocap.util.arrays import median
from mocap.util.rotations import rigid_fit

_EXTENT_TOLERANCE = 0.05  # Share of the targets' extent. Generous: the clicks decide afterwards whether a match fits.
_GAP_TOLERANCE = 0.3  # Share of the usual gap between targets: under a half, so that a match is to one target.
_MAX_TRIED = 2000  # Matches of the first pair, and of the first triangle. Bounds the time on a part of a large grid.


def relabellings(layout_m: np.ndarray, own: np.ndarray) -> np.ndarray:
    """(way, own): other targets of the layout (target, 3) that have the shape of those at `own`, without mirroring.

    A flat shape's mirror image is among them, because it is the shape turned over. `own` must not be collinear.
    """
    layout_m = layout_m - layout_m.mean(0)
    points_m, gaps_m = layout_m[own], _distances_m(layout_m, layout_m)
    among_m = gaps_m[np.ix_(own, own)]
    first, second = np.unravel_index(among_m.argmax(), among_m.shape)
    third = np.linalg.norm(np.cross(points_m - points_m[first], points_m[second] - points_m[first]), axis=1).argmax()
    slack_m = min(_EXTENT_TOLERANCE * among_m.max(), _GAP_TOLERANCE * median(np.partition(gaps_m, 1)[:, 1]))

    a, b = _closest(np.abs(gaps_m - among_m[first, second]), slack_m)
    to_third_m = np.maximum(np.abs(gaps_m[a] - among_m[first, third]), np.abs(gaps_m[b] - among_m[second, third]))
    pair, c = _closest(to_third_m, slack_m)
    triangles_m = layout_m[np.column_stack([a[pair], b[pair], c])]
    rotations, shifts_m = rigid_fit(points_m[[first, second, third]], triangles_m)
    labels = np.empty((len(c), 0), int)
    for point_m in points_m:
        errors_m = _distances_m(rotations @ point_m + shifts_m, layout_m)
        near = errors_m.min(1) <= slack_m
        labels = np.column_stack([labels, errors_m.argmin(1)])[near]
        rotations, shifts_m = rotations[near], shifts_m[near]
    one_to_one = (np.diff(np.sort(labels), axis=1) > 0).all(1)
    return labels[one_to_one & (labels != own).any(1)]


def _distances_m(some_m: np.ndarray, others_m: np.ndarray) -> np.ndarray:
    squares = np.sum(some_m**2, 1)[:, None] + np.sum(others_m**2, 1) - 2 * some_m @ others_m.T
    return np.sqrt(np.maximum(squares, 0))


def _closest(errors_m: np.ndarray, slack_m: float) -> tuple[np.ndarray, np.ndarray]:
    rows, columns = np.nonzero(errors_m <= slack_m)
    best = np.argsort(errors_m[rows, columns], kind="stable")[:_MAX_TRIED]
    return rows[best], columns[best]
