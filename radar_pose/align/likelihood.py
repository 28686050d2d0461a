"""The likelihood of each echo under a Gaussian mixture over a body's scatterers plus outliers, and its gradient."""

import math

import numpy as np

from mocap.compiled.jit import kernel

# A gradient's columns: 0 to 2 are the radar's rotation vector and 3 to 5 its translation, both in its own frame.
GIRTH = 6
OFFSET = 7
PARAMETERS = 8

_GATE = 25.0  # The squared Mahalanobis distance beyond which a scatterer is ignored: 5 sigma.


@kernel
def mixture_likelihood(
    echoes: np.ndarray,
    frame: np.ndarray,
    scatterers: np.ndarray,
    mixture_weights: np.ndarray,
    girth: float,
    period_m_s: float,
    likelihood: np.ndarray,
    gradients: np.ndarray,
    components: np.ndarray,
) -> None:
    """Adds to `likelihood`, which starts as an outlier's, and fills `gradients` and its `components`.

    `echoes` has rows of range, radial velocity and two direction sines, then 1 / sigma of each, 0 if unmeasured.
    `scatterers` (frame, scatterer, 13) have position, velocity, acceleration, bone direction and radius in the radar's
    frame. Doppler aliases with `period_m_s`. Below, e is a whitened residual and g the gradient by its prediction.
    """
    for n in range(len(echoes)):
        echo, gradient = echoes[n], gradients[n]
        for k in range(scatterers.shape[1]):
            x, y, z, vx, vy, vz, ax, ay, az, dx, dy, dz, radius_m = scatterers[frame[n], k]
            range_m = math.sqrt(x * x + y * y + z * z)
            nx, ny, nz = x / range_m, y / range_m, z / range_m
            depth_m = radius_m * math.sqrt(max(1 - (nx * dx + ny * dy + nz * dz) ** 2, 0.0))
            speed = nx * vx + ny * vy + nz * vz
            wrapped = (echo[1] - speed) / period_m_s
            e_r = (echo[0] - range_m + girth * depth_m) * echo[4]
            e_v = (wrapped - np.rint(wrapped)) * period_m_s * echo[5]
            e_x, e_z = (echo[2] - nx) * echo[6], (echo[3] - nz) * echo[7]
            mahalanobis2 = e_r * e_r + e_v * e_v + e_x * e_x + e_z * e_z
            if not mahalanobis2 < _GATE:
                continue
            density = components[n, k] = mixture_weights[k] * math.exp(-0.5 * mahalanobis2)
            likelihood[n] += density
            g_r, g_v = density * e_r * echo[4], density * e_v * echo[5]
            g_x, g_z = density * e_x * echo[6], density * e_z * echo[7]
            # By the scatterer's position. The velocity and the sines change only with a step across the line of sight.
            along = g_r - (g_v * speed + g_x * nx + g_z * nz) / range_m
            px = along * nx + (g_v * vx + g_x) / range_m
            py = along * ny + g_v * vy / range_m
            pz = along * nz + (g_v * vz + g_z) / range_m
            gradient[0] += ny * g_z
            gradient[1] += nz * g_x - nx * g_z
            gradient[2] -= ny * g_x
            gradient[3] += px
            gradient[4] += py
            gradient[5] += pz
            gradient[GIRTH] -= g_r * depth_m
            gradient[OFFSET] += px * vx + py * vy + pz * vz + g_v * (nx * ax + ny * ay + nz * az)
