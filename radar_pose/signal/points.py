"""Point clouds by CFAR detection and Bartlett angle of arrival, and mm-Pose's matrices of them."""

import numpy as np

from radar_pose.model.radar import AXES, Radar
from radar_pose.signal.beams import steering
from radar_pose.signal.cfar import Cfar

COLUMNS = ("x_m", "y_m", "z_m", "velocity_m_s", "snr_db")
MATRIX_SIDE = 16  # Of mm-Pose's input matrices.

_SIDELOBES = 10**-2.8  # Just above a Hann window's.
_SINES = np.linspace(-1, 1, 257)  # Of the angles that are tried.


def cell_power(spectra: np.ndarray) -> np.ndarray:
    """(frame, velocity, range), as the mean of the antennas."""
    parts = spectra.view(np.float32)
    sums = np.einsum("fvar,fvar->fvr", parts, parts)
    return (sums[..., 0::2] + sums[..., 1::2]) / spectra.shape[2]


class PointDetector:
    """Spectra to the `most` strongest points of each frame, (frame, point, COLUMNS), by range and padded with NaN.

    A coordinate that the antennas cannot measure is NaN, and y then holds the rest of the range. A point peaks along
    range; with `peaks_only` along velocity too.
    """

    def __init__(self, radar: Radar, most: int, peaks_only: bool = False) -> None:
        self._radar, self._most, self._peaks_only = radar, most, peaks_only
        self._cfar = Cfar(radar.loops, radar.shape[1])
        axes = sorted(filter(radar.resolves, AXES), key=lambda axis: -radar.lines(axis).shape[1])
        # The better axis is searched line by line; knowing its angle, the other can use all antennas at once.
        everything = np.arange(radar.shape[1])[None]
        self._searches = [
            (axis, lines, _weights(radar, axis, lines[0]))
            for axis, lines in zip(axes, [*map(radar.lines, axes[:1]), everything], strict=False)
        ]

    def __call__(self, spectra: np.ndarray) -> np.ndarray:
        radar, power = self._radar, cell_power(spectra) + np.float32(1e-30)
        found, snr = self._cfar(power)
        found &= _peaks(power, 2) & (power > _SIDELOBES * power.max(1, keepdims=True))
        frame, velocity, bin_ = np.nonzero(found & _peaks(power, 1) if self._peaks_only else found)
        kept = np.sort(np.lexsort((-power[frame, velocity, bin_], frame))[_ranks(frame) < self._most])
        frame, velocity, bin_ = frame[kept], velocity[kept], bin_[kept]

        range_m = radar.range_m[bin_] + radar.range_step_m * _peak_offset(power, (frame, velocity, bin_), 2)
        between = _peak_offset(power, (frame, velocity, bin_), 1) if self._peaks_only else 0
        values = np.full((len(frame), len(COLUMNS)), np.nan, np.float32)
        values[:, [0, 2]] = self._sines(spectra[frame, velocity, :, bin_])[:, [0, 2]] * range_m[:, None]
        values[:, 1] = np.sqrt(np.maximum(range_m**2 - np.nansum(values[:, [0, 2]] ** 2, 1), 0))
        values[:, 3] = radar.velocity_m_s[velocity] + radar.velocity_step_m_s * between
        values[:, 4] = 10 * np.log10(snr[frame, velocity, bin_])
        points = np.full((len(spectra), self._most, len(COLUMNS)), np.nan, np.float32)
        points[frame, _ranks(frame)] = values[np.lexsort((range_m, frame))]
        return points

    def _sines(self, snapshots: np.ndarray) -> np.ndarray:
        sines = np.full((len(snapshots), 3), np.nan)
        for axis, lines, weights in self._searches:
            beams = np.abs(snapshots[:, lines].reshape(-1, len(weights)) @ weights).reshape(-1, len(lines), len(_SINES))
            found = sines[:, AXES[axis]] = _SINES[np.einsum("pls,pls->ps", beams, beams).argmax(1)]
            facing = steering(self._radar, axis, np.arange(snapshots.shape[1]), found).conj()
            snapshots = snapshots * facing.astype(np.complex64)
        return sines


def _weights(radar: Radar, axis: str, antennas: np.ndarray) -> np.ndarray:
    """(antenna, sine), and zero at the grating lobes."""
    weights = steering(radar, axis, antennas, _SINES).conj().T * (np.abs(_SINES) <= radar.widest_sine(axis) + 1e-9)
    return weights.astype(np.complex64)


def _peaks(power: np.ndarray, axis: int) -> np.ndarray:
    return (power >= np.roll(power, 1, axis)) & (power >= np.roll(power, -1, axis))


def _peak_offset(power: np.ndarray, cells: tuple[np.ndarray, ...], axis: int) -> np.ndarray:
    """How many bins beside its cell each peak lies, by a parabola through the logarithms."""
    before, at, after = (
        np.log(power[*cells[:axis], (cells[axis] + step) % power.shape[axis], *cells[axis + 1 :]])
        for step in (-1, 0, 1)
    )
    return (after - before) / np.maximum(2 * (2 * at - before - after), 1e-6)


def _ranks(frame: np.ndarray) -> np.ndarray:
    """Each row's place among those of its frame, for sorted frames."""
    return np.arange(len(frame)) - np.searchsorted(frame, frame)


def point_matrices(points: np.ndarray) -> np.ndarray:
    """Points (..., point, COLUMNS) as mm-Pose's input (..., plane, 16, 16, 3), for the planes xy and zy.

    An entry holds y, then x or z, then the strength in dB. The nearest come first, and the rest are zeros.
    """
    planes = points[..., [1, 0, 4, 1, 2, 4]].reshape(*points.shape[:-1], 2, 3).swapaxes(-2, -3)
    order = np.argsort(np.hypot(planes[..., 0], planes[..., 1]), -1, stable=True)[..., : MATRIX_SIDE**2]
    planes = np.take_along_axis(planes, order[..., None], -2)
    matrices = np.zeros((*planes.shape[:-2], MATRIX_SIDE**2, 3), np.float32)
    matrices[..., : planes.shape[-2], :] = np.where(np.isnan(planes).any(-1, keepdims=True), 0, planes)
    return matrices.reshape(*planes.shape[:-2], MATRIX_SIDE, MATRIX_SIDE, 3)
