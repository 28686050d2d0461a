"""Nearest-neighbour matching of detections to 3D poses, or to another camera's detections, by ray distance."""

import numpy as np

from mocap.compiled.jit import kernel
from mocap.compiled.simd import batches, splat, total, where
from mocap.compiled.vectors import XYZ, as_vector
from mocap.triangulate.rays import closest_approach, ray_residual


@kernel
def find_closest(
    origins: np.ndarray,
    directions: np.ndarray,
    spans: np.ndarray,
    others: np.ndarray,
    other_origins: np.ndarray,
    gate_m: float,
    least_joints: int,
    closeness: np.ndarray,
    rows: np.ndarray,
) -> None:
    """`directions` and `others` are (row, 3, padded joint), NaN where missing. The others are points, unless they
    have origins. Each detection is compared with the others from `spans[0]` to `spans[1]`.

    Closeness is 1 for an exact fit, a half where residuals are `gate_m`, and NaN where there is nobody to compare with.
    """
    gate2 = gate_m * gate_m
    for item in range(len(directions)):
        origin = as_vector(origins[item])
        closeness[item], rows[item] = np.nan, -1
        for row in range(spans[0, item], spans[1, item]):
            close = joints = splat(0.0)
            for batch in batches(directions.shape[2]):
                ray, other = directions[item, XYZ, batch], others[row, XYZ, batch]
                if len(other_origins):
                    _, gap2, depth, other_depth = closest_approach(origin, ray, as_vector(other_origins[row]), other)
                    residual2 = where((depth > 0.0) & (other_depth > 0.0), gap2, np.inf)
                else:
                    _, residual2 = ray_residual(other, origin, ray)
                both = ray.x + other.x < np.inf
                close += where(both, gate2 / (gate2 + residual2), 0.0)
                joints += where(both, 1.0, 0.0)
            if total(joints) >= least_joints and (rows[item] < 0 or total(close) / total(joints) > closeness[item]):
                closeness[item], rows[item] = total(close) / total(joints), row
