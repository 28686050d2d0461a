"""Which of some people, or of another camera's detections, a detection's rays pass closest to."""

import numpy as np

from mocap.compiled.jit import kernel
from mocap.compiled.simd import WIDTH, splat, total, where
from mocap.compiled.vectors import as_vector, load_vector
from mocap.triangulate.rays import closest_approach, towards_ray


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
    have origins. Each detection is held against the others from `spans[0]` to `spans[1]`.

    Closeness is 1 for no miss and a half where joints miss by `gate_m`; NaN where there was nobody to compare with.
    """
    gate2 = gate_m * gate_m
    for item in range(len(directions)):
        origin, closeness[item], rows[item] = as_vector(origins[item]), np.nan, -1
        for row in range(spans[0, item], spans[1, item]):
            close = joints = splat(0.0)
            for lane in range(0, directions.shape[2], WIDTH):
                direction, other = load_vector(directions, item, 0, lane), load_vector(others, row, 0, lane)
                if len(other_origins):
                    _, miss2, depth, other_depth = closest_approach(
                        origin, direction, as_vector(other_origins[row]), other
                    )
                    miss2 = where((depth > 0.0) & (other_depth > 0.0), miss2, np.inf)
                else:
                    miss2 = towards_ray(other, origin, direction)[1]
                both = direction[0] + other[0] < np.inf
                close, joints = close + where(both, gate2 / (gate2 + miss2), 0.0), joints + where(both, 1.0, 0.0)
            if total(joints) >= least_joints and not total(close) / total(joints) <= closeness[item]:
                closeness[item], rows[item] = total(close) / total(joints), row
