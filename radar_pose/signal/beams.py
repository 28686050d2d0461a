"""Range-angle heatmaps by beamforming: Bartlett's a^H R a, or Capon's (MVDR) 1 / (a^H R^-1 a).

R is the covariance of a line of virtual antennas, and a the steering vector. Capon's peaks are sharper, but coherent
echoes, such as multipath, can cancel in it.
"""

import numpy as np

from radar_pose.model.choices import Beamformer
from radar_pose.model.radar import AXES, Radar
from radar_pose.signal.covariance import accumulate, invert


def steering(radar: Radar, axis: str, antennas: np.ndarray, sines: np.ndarray) -> np.ndarray:
    """Steering vectors (..., antenna): the phases of an echo from each angle."""
    return np.exp(-2j * np.pi * sines[..., None] * radar.virtual_m[antennas, AXES[axis]] / radar.wavelength_m)


class Beams:
    """Spectra to power (frame, band, range, angle). `band` says, for each velocity, which band it counts towards.

    Both methods are linear in a packed matrix, the covariance or its inverse, so one product gives all angles.
    """

    def __init__(
        self, radar: Radar, axis: str, angles_rad: np.ndarray, method: Beamformer, loading: float, band: np.ndarray
    ) -> None:
        self._lines, self._band, self._method, self._loading = radar.lines(axis), band, method, loading
        line = self._lines[0]
        steps_m = np.diff(radar.virtual_m[line, AXES[axis]])
        self._symmetric = bool(np.allclose(steps_m, steps_m[::-1], atol=1e-6))
        phases = steering(radar, axis, line, np.sin(angles_rad)).T
        pairs = phases.conj()[:, None] * phases
        i, j = np.indices(pairs.shape[:2])[..., None]
        weights = np.where(i < j, 2 * pairs.real, np.where(i > j, 2 * pairs.imag, 1)).reshape(len(line) ** 2, -1)
        # The covariance is summed over lines.
        weights = weights * len(self._lines) if method is Beamformer.CAPON else weights / self._lines.size / len(line)
        self._weights = weights.astype(np.float32)

    def __call__(self, spectra: np.ndarray, bands: int = 1) -> np.ndarray:
        size, bins = self._lines.shape[1], spectra.shape[-1]
        packed = np.zeros((len(spectra), bands, size, size, bins), np.float32)
        accumulate(spectra.view(np.float32), self._band, self._lines, np.empty((2, size, bins), np.float32), packed)
        matrices = packed.reshape(-1, size, size, bins)
        if self._method is Beamformer.CAPON:
            scale = np.empty((len(matrices), bins), np.float32)
            invert(matrices, self._loading, self._symmetric, np.empty((size + 2, size, bins)), scale)
        power = matrices.reshape(-1, size * size, bins).mT @ self._weights
        np.abs(power, out=power)  # Rounding may leave a null just below zero.
        if self._method is Beamformer.CAPON:
            np.divide(scale[..., None], power, out=power)
        return power.reshape(len(spectra), bands, bins, power.shape[-1])
