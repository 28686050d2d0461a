"""Clutter removal, the range and Doppler FFTs, and TDM-MIMO Doppler phase compensation."""

from collections.abc import Callable, Iterable

import numpy as np
import scipy.fft

from radar_pose.model.choices import Window
from radar_pose.model.frames import Frames
from radar_pose.model.radar import Radar

_WINDOWS: dict[Window, Callable[[int], np.ndarray]] = {
    Window.HANN: np.hanning,
    Window.HAMMING: np.hamming,
    Window.BLACKMAN: np.blackman,
    Window.NONE: np.ones,
}
_FEWEST_WINDOWED_LOOPS = 4  # A Doppler window would leave too little of fewer.


class Transform:
    """Samples (frame, loop, antenna, sample) to spectra (frame, velocity, antenna, range), of the first `bins`.

    A tone of amplitude 1 has power 1 at its range, summed over velocities. `still` is the empty room's mean loop.
    Unless they are wanted `by_velocity` or must be corrected, the Doppler FFT is skipped: total power is the same.
    """

    def __init__(
        self,
        radar: Radar,
        window: Window,
        bins: int,
        remove_mean: bool = False,
        still: np.ndarray | None = None,
        correct_tdm: bool = True,
        by_velocity: bool = True,
    ) -> None:
        self._bins, self._remove_mean = bins, remove_mean
        self._still = None if still is None else still.astype(np.complex64)
        correct_tdm &= len(radar.transmitters) > 1
        self._doppler, self._first_late = by_velocity or correct_tdm, len(radar.receivers)
        fast, slow = _WINDOWS[window](radar.samples), np.full(1, 1 / radar.loops**0.5)
        if self._doppler:
            # A periodic window keeps still things within its main lobe.
            slow = _WINDOWS[window if radar.loops >= _FEWEST_WINDOWED_LOOPS else Window.NONE](radar.loops + 1)[:-1]
            centring = np.exp(2j * np.pi * np.arange(radar.loops) * (radar.loops // 2) / radar.loops)
            slow = centring * slow / np.sqrt(radar.loops * (slow**2).sum())
        self._taper = (slow[:, None, None] * radar.gains[:, None] * fast / fast.sum()).astype(np.complex64)
        # TDM-MIMO: a target moves between the transmitters' chirps, and that phase would look like an angle.
        late_s = np.repeat(np.arange(1, len(radar.transmitters)), len(radar.receivers)) * radar.chirp_period_s
        moved_rad = 4 * np.pi * radar.velocity_m_s[:, None] * late_s / radar.wavelength_m
        self._tdm_phase = np.exp(-1j * moved_rad)[..., None].astype(np.complex64) if correct_tdm else None

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        if self._remove_mean or self._still is not None:
            tapered = samples - self._clutter(samples)[:, None]
            tapered *= self._taper
        else:
            tapered = samples * self._taper
        by_range = scipy.fft.fft(tapered, overwrite_x=True)[..., : self._bins]
        spectra = np.ascontiguousarray(scipy.fft.fft(by_range, axis=1, overwrite_x=True) if self._doppler else by_range)
        if self._tdm_phase is not None:
            spectra[:, :, self._first_late :] *= self._tdm_phase
        return spectra

    def _clutter(self, samples: np.ndarray) -> np.ndarray:
        mean = samples.mean(1)
        if self._still is None:
            return mean
        # Gain and phase drift with temperature, and may jump when a radar restarts.
        gain = np.vecdot(self._still, mean) / np.maximum(np.vecdot(self._still, self._still).real, 1e-20)
        return gain[..., None] * self._still


def mean_loop(blocks: Iterable[Frames]) -> np.ndarray:
    """(antenna, sample): what does not move in a recording."""
    total, count = np.zeros((1, 1), complex), 0
    for block in blocks:
        total, count = total + block.samples[block.usable].mean(1).sum(0), count + block.usable.sum()
    return (total / max(count, 1)).astype(np.complex64)
