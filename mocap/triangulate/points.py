"""Triangulation of points whose correspondence is known."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import ArrayLike

from mocap.compiled.jit import kernel
from mocap.compiled.simd import WIDTH, batches, splat
from mocap.compiled.vectors import XYZ, Vector, as_vector, choose, copy_vector, splat_vector
from mocap.errors import InputError
from mocap.model.camera import Rig
from mocap.model.lens import cast_rays
from mocap.triangulate.newton import Views, solve
from mocap.triangulate.rays import VARIANCE
from mocap.util.cores import cores

_BLOCK = 8 * WIDTH  # Points that are undistorted at a time.
_POINTS_PER_THREAD = 10_000
_NOISE_RAD = 0.004  # A good detector's: 6 px at a focal length of 1,400.


def triangulate_points(
    rig: Rig, pixels: ArrayLike, scores: ArrayLike | None = None, noise_px: float | None = None
) -> np.ndarray:
    """World points (..., 3) in metres from distorted pixels (camera, ..., 2), NaN where missing.

    `scores` (camera, ...) weigh the views of a point against each other, on any scale; 0 is missing.
    A view is dropped if its residual is over 8 times `noise_px` (default: 0.4 % of the focal length),
    and a point that is left with fewer than two views is NaN.
    """
    pixels = np.asarray(pixels, np.float64)
    if pixels.ndim < 2 or pixels.shape[0] != len(rig) or pixels.shape[-1] != 2:
        raise InputError(
            f"pixels has shape {pixels.shape}. This rig needs ({len(rig)}, points, 2), in the order of rig.names."
        )
    if scores is not None and np.shape(scores) != pixels.shape[:-1]:
        raise InputError(f"scores has shape {np.shape(scores)}. These pixels need {pixels.shape[:-1]}.")
    if noise_px is not None and not 0 < noise_px < np.inf:
        raise InputError(f"noise_px is {noise_px}. Give a number of pixels above 0.")
    flat = np.require(pixels.reshape(len(rig), -1, 2), float, ["C", "W"])
    count = flat.shape[1]
    weights = np.empty((0, 0)) if scores is None else np.require(np.reshape(scores, flat.shape[:2]), float, ["C", "W"])
    noise_rad = np.array([noise_px / camera.lens.focal_px if noise_px else _NOISE_RAD for camera in rig])
    points_m = np.empty((count, 3))

    def work(first: int, end: int) -> None:
        room = np.arange(len(rig)), np.zeros((len(rig), 4, _BLOCK)), np.zeros(_BLOCK), np.zeros((3, _BLOCK))
        _triangulate(rig.packed_lenses, rig.centres_m, noise_rad, flat, weights, first, end, room, points_m)

    threads = min(count // _POINTS_PER_THREAD, cores())
    if threads < 2:
        work(0, count)
    else:
        edges = [count * part // threads for part in range(threads + 1)]
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(work, edges, edges[1:]))
    return points_m.reshape(*pixels.shape[1:-1], 3)


@kernel
def _triangulate(
    lenses: np.ndarray,
    centres: np.ndarray,
    noise_rad: np.ndarray,
    pixels: np.ndarray,
    scores: np.ndarray,
    first: int,
    end: int,
    room: tuple[np.ndarray, ...],
    points: np.ndarray,
) -> None:
    cameras, rays, top_scores, solved = room
    anywhere = splat_vector(as_vector(centres[0]))  # With infinite variance, the prior is only where to linearise.
    for start in range(first, end, _BLOCK):
        size = min(_BLOCK, end - start)
        for i in range(size):
            top_scores[i] = 0.0
        for camera in range(len(scores)):
            for i in range(size):
                if scores[camera, start + i] > top_scores[i] and np.isfinite(pixels[camera, start + i, 0]):
                    top_scores[i] = scores[camera, start + i]
        for camera in range(len(lenses)):
            for i in range(size):
                rays[camera, 0, i], rays[camera, 1, i] = pixels[camera, start + i, 0], pixels[camera, start + i, 1]
                share = scores[camera, start + i] / top_scores[i] if len(scores) else 1.0
                rays[camera, VARIANCE, i] = (noise_rad[camera] / share) ** 2 if share > 0 else np.inf
            for i in range(size, _BLOCK):
                rays[camera, 0, i] = np.nan
            cast_rays(lenses[camera], rays, camera)
        for batch in batches(size):
            point, _, inliers = solve(Views(rays, centres, cameras, batch, True), anywhere, splat(np.inf))
            solved[XYZ, batch] = choose(inliers > 1.5, point, Vector(np.nan, np.nan, np.nan))
        for i in range(size):
            copy_vector(points[start + i], solved[XYZ, i])
