"""Random rooms round people: floor, ceiling, walls, furniture and holes in the depth. All sizes are chosen."""

import numpy as np
from numpy.random import Generator

from mocap.depth.pinhole import FOCAL_PX
from mocap.depth.training.render import SOLID

_OBJECTS = 16
_PLANES = 5


def random_rooms(
    hips: np.ndarray, present: np.ndarray, height_m: np.ndarray, slope: np.ndarray, rng: Generator
) -> np.ndarray:
    """(scene, solid). `hips` (scene, person, 3) are uvd, and `slope` is the camera's downward pitch."""
    count = len(hips)
    furthest_m = np.where(present, hips[..., 2], hips[:, :1, 2]).max(1)
    wall_m = furthest_m + 0.3 + rng.exponential(1.3, count)
    aside_m = (hips[..., 0] * hips[..., 2] / FOCAL_PX * present).T
    left_m, right_m = (np.maximum(each.max(0), 0.2) + rng.uniform(0.7, 3, count) for each in (-aside_m, aside_m))
    ceiling_m = height_m - rng.uniform(2.5, 4, count)
    skew = rng.normal(0, 0.15, count)
    zero = np.zeros(count)
    planes = np.zeros((count, _PLANES), SOLID)
    inverses = [  # Each wall's normal (z, x, y) over its distance.
        np.array([slope, zero, zero + 1]) / height_m,
        np.array([slope, zero, zero + 1]) / ceiling_m,
        np.array([zero + 1, skew, -0.5 * slope]) / wall_m,
        np.array([skew, zero - 1, zero]) / left_m,
        np.array([-skew, zero + 1, zero]) / right_m,
    ]
    planes["inverse"] = np.transpose(inverses, (2, 0, 1)) / (1, FOCAL_PX, FOCAL_PX)
    planes["half_px"] = 1e4
    planes["used"] = rng.random((count, _PLANES)) < (0.95, 0.5, 0.9, 0.5, 0.5)
    planes["hole"][:, 0] = rng.random(count) < 0.15  # A shiny floor.
    return np.concatenate([planes, _objects(hips, present, height_m, slope, wall_m, rng)], 1)


def _objects(
    hips: np.ndarray, present: np.ndarray, height_m: np.ndarray, slope: np.ndarray, wall_m: np.ndarray, rng: Generator
) -> np.ndarray:
    shape = (len(hips), _OBJECTS)
    objects = np.zeros(shape, SOLID)

    def sometimes(chance: float) -> np.ndarray:
        return rng.random(shape) < chance

    depth_m = rng.uniform(np.maximum(0.5 * hips[:, :1, 2], 1.0), wall_m[:, None].clip(1.5), shape)
    half_m = np.exp(rng.uniform(np.log([0.03, 0.1]), np.log([0.7, 1.1]), (*shape, 2)))
    half_m[sometimes(0.12)] = (0.22, 0.85)  # A person's size, so that size alone tells nothing.
    half_px, standing = half_m * (FOCAL_PX / depth_m)[..., None], sometimes(0.6)
    floor_px = FOCAL_PX * (height_m[:, None] / depth_m - slope[:, None])
    u = rng.uniform(-190, 190, shape)
    v = np.where(standing, floor_px - half_px[..., 1], rng.uniform(-130, 130, shape))
    objects["centre_px"], objects["half_px"] = np.stack([u, v], -1), half_px
    objects["turn"] = rng.normal(0, np.where(standing, 0.03, 0.7))
    leaning = rng.normal(0, (0.6, 0.2), (*shape, 2)) / FOCAL_PX
    objects["inverse"] = np.concatenate([np.ones((*shape, 1)), leaning], -1) / depth_m[..., None]
    objects["round"], objects["hole"] = sometimes(0.35), sometimes(0.15)
    objects["bulge_m"] = half_m.min(-1).clip(max=0.25) * (objects["round"] | sometimes(0.25))
    objects["rough_px"] = np.where(sometimes(0.3), rng.uniform(2, 8, shape), rng.uniform(0, 1.2, shape))
    objects["rough_m"] = 0.012 * objects["rough_px"] * rng.random(shape)

    # Little stands in front of anybody, and then only low things.
    half_body_px = 0.35 * FOCAL_PX / hips[:, None, :, 2]
    beside_px = np.abs(u[..., None] - hips[:, None, :, 0]) - half_px[..., :1] - half_body_px
    hides = (beside_px < 0) & (depth_m[..., None] < hips[:, None, :, 2] + 0.45) & present[:, None]
    low = standing & (half_m[..., 1] < 0.4) & sometimes(0.15)
    objects["used"] = (rng.random(shape) < rng.random((len(hips), 1))) & (~hides.any(-1) | low)
    return objects
