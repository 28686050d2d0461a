"""Whether echoes repeat after so many transmitters and receivers."""

import functools

import numpy as np
import scipy.fft

from radar_pose.formats.lanes import WordLayout, loop_words
from radar_pose.model.radar import Radar

FEWEST_SAMPLES = 32  # For a spectrum.
FEWEST_ECHOES = 3  # One or two may repeat by chance, at some speed or angle.
MOST_CHIRPS = 512  # Of single receivers, to be tested.

_LONGEST_PERIOD = 32  # Chirps: twice a loop of four transmitters and four receivers.
_OFFSET_BINS = 3  # A Blackman window's main lobe.
_ECHO_OVER_NOISE = 10.0  # In power.
_ECHO_UNDER_STRONGEST = 1e-4  # In power; above a Blackman window's sidelobes.
_SAME = 0.02  # One less a correlation: phases within 11 degrees.
_CLEARLY_CLOSER = 5  # A ratio of two such values.
_PLANE_WAVE = 0.8  # The share of an echo's power in the best beam.
_SINES = np.linspace(-1, 1, 65)


def echoes_in(words: np.ndarray, layout: WordLayout) -> np.ndarray:
    """(chirp, echo): the range spectra at their peaks. Near zero lies the converter's offset, which never differs."""
    chirps = layout.chirps(words)[:MOST_CHIRPS]
    if layout.samples < FEWEST_SAMPLES or not len(chirps):
        return chirps[:, :0]
    spectra = scipy.fft.fft(chirps * np.blackman(layout.samples).astype(np.float32))
    spectra = spectra[:, _OFFSET_BINS : layout.samples // 2 if layout.real else 1 - _OFFSET_BINS]
    power = (np.abs(spectra) ** 2).mean(0)
    noise = max(np.quantile(power, 0.1), layout.samples)  # Without noise, rounding makes tones of up to a count.
    least = max(_ECHO_OVER_NOISE * noise, _ECHO_UNDER_STRONGEST * power.max())
    return spectra[:, 1 + np.flatnonzero(power[1:-1] > np.maximum(np.maximum(power[:-2], power[2:]), least))]


def _correlation(echoes: np.ndarray, lag: int) -> np.ndarray:
    """(echo,), between chirps that lie so far apart."""
    early, late = echoes[:-lag].T, echoes[lag:].T
    return 2 * np.vecdot(early, late) / (np.vecdot(early, early) + np.vecdot(late, late)).real.clip(1)


def other_loop(echoes: np.ndarray, radar: Radar) -> int | None:
    """Most of a room's echoes are still. After how many chirps they come back alike, if not after a loop."""
    loop, needed = loop_words(radar) // WordLayout.of(radar).chirp_words, max(FEWEST_ECHOES, echoes.shape[1] / 2)
    if len(echoes) < 2 * loop:
        return None
    # A moving echo turns in phase from loop to loop, so only the size of its correlation counts.
    own = 1 - np.abs(_correlation(echoes, loop))
    if (own > _SAME).sum() < needed:
        return None
    apart = functools.cache(lambda lag: 1 - _correlation(echoes, lag).real)
    for period in range(1, min(_LONGEST_PERIOD, len(echoes) // 3) + 1):
        # It must hold again and again: a walker's echoes, too, are more alike after a shorter time.
        lags = range(period, min(2 * max(loop, period), len(echoes) // 2) + 1, period)
        if period % (loop * radar.loops) and lags[-1] >= loop:
            closer = _CLEARLY_CLOSER * np.max(list(map(apart, lags)), 0) < own
            if (closer & (own > _SAME)).sum() >= needed:
                return period
    return None


def too_alike(echoes: np.ndarray, radar: Radar) -> bool:
    """Whether most echoes repeat within a loop, though they come from no direction that would make them."""
    antennas, needed = radar.shape[1], max(FEWEST_ECHOES, echoes.shape[1] / 2)
    if len(echoes) < 2 * antennas or antennas * WordLayout.of(radar).chirp_words != loop_words(radar):
        return False
    for period in (each for each in range(1, antennas) if not antennas % each):
        if (alike := 1 - _correlation(echoes, period).real < _SAME).sum() >= needed:
            sines = np.stack(np.meshgrid(_SINES, _SINES)).reshape(2, -1)
            weights = np.exp(2j * np.pi * radar.virtual_m[:, [0, 2]] @ sines / radar.wavelength_m)
            snapshots = echoes[:antennas, alike].T * radar.gains
            best = (np.abs(snapshots @ weights) ** 2).max(1)
            return bool((best < _PLANE_WAVE * antennas * np.vecdot(snapshots, snapshots).real).sum() >= FEWEST_ECHOES)
    return False


def repeats(period_words: int, radar: Radar) -> str:
    return (
        f"Its echoes repeat every {2 * period_words:,} bytes, and a loop takes {2 * loop_words(radar):,}. "
        "Give the samples, transmitters and receivers that it was recorded with."
    )
