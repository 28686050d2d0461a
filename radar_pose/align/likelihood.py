"""How likely each echo is, if it comes from some spot of a body or from nowhere, and which way that grows."""

import math

import numpy as np

from mocap.kit.compiled import kernel

# An echo's gradient is by the radar's turn and shift in its own frame, then these.
GIRTH, OFFSET, SLOPES = 6, 7, 8

_FAR = 25.0  # Squared deviations, beyond which a spot adds nothing.


@kernel
def explain(
    echoes: np.ndarray,
    moment: np.ndarray,
    spots: np.ndarray,
    shares: np.ndarray,
    girth: float,
    period_m_s: float,
    likelihood: np.ndarray,
    slopes: np.ndarray,
    credit: np.ndarray,
) -> None:
    """`echoes` has rows of range, velocity and two sines, then the inverse deviations of those, 0 if unmeasured.

    Each belongs to a `moment` of `spots` (moment, spot, 13), which have place, velocity, acceleration, direction and
    radius in the radar's frame. `likelihood` comes holding that of a stray echo.
    `credit` (echo, spot) gets each spot's part of it, and `slopes` its gradient.
    """
    for n in range(len(echoes)):
        echo, slope = echoes[n], slopes[n]
        for k in range(spots.shape[1]):
            x, y, z, vx, vy, vz, ax, ay, az, dx, dy, dz, radius_m = spots[moment[n], k]
            far_m = math.sqrt(x * x + y * y + z * z)
            nx, ny, nz = x / far_m, y / far_m, z / far_m
            depth_m = radius_m * math.sqrt(max(1 - (nx * dx + ny * dy + nz * dz) ** 2, 0.0))
            speed = nx * vx + ny * vy + nz * vz
            wrapped = (echo[1] - speed) / period_m_s
            e_r = (echo[0] - far_m + girth * depth_m) * echo[4]
            e_v = (wrapped - np.rint(wrapped)) * period_m_s * echo[5]
            e_x, e_z = (echo[2] - nx) * echo[6], (echo[3] - nz) * echo[7]
            squares = e_r * e_r + e_v * e_v + e_x * e_x + e_z * e_z
            if not squares < _FAR:
                continue
            part = credit[n, k] = shares[k] * math.exp(-0.5 * squares)
            likelihood[n] += part
            g_r, g_v, g_x, g_z = part * e_r * echo[4], part * e_v * echo[5], part * e_x * echo[6], part * e_z * echo[7]
            # By the spot's place. The velocity and the sines change only with a step across the line of sight.
            along = g_r - (g_v * speed + g_x * nx + g_z * nz) / far_m
            px, py, pz = (
                along * nx + (g_v * vx + g_x) / far_m,
                along * ny + g_v * vy / far_m,
                along * nz + (g_v * vz + g_z) / far_m,
            )
            slope[0] += ny * g_z
            slope[1] += nz * g_x - nx * g_z
            slope[2] -= ny * g_x
            slope[3] += px
            slope[4] += py
            slope[5] += pz
            slope[GIRTH] -= g_r * depth_m
            slope[OFFSET] += px * vx + py * vy + pz * vz + g_v * (nx * ax + ny * ay + nz * az)
