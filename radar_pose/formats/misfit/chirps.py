"""Whether words lie in such lanes, real or complex, in chirps of such a length."""

import math
from dataclasses import replace
from operator import itemgetter

import numpy as np
import scipy.fft

from radar_pose.formats.lanes import WordLayout, frame_bytes, loop_words
from radar_pose.formats.misfit.loops import FEWEST_SAMPLES, MOST_CHIRPS, repeats
from radar_pose.model.radar import Radar

_LAYOUT_WORDS = 1 << 15  # For each rival's spectrum.
_FEWEST_BLOCKS = 2
_GROUPS = (1, 4, 8)  # Chirps; a window on four lanes spans as many of two lanes.
_CHANNELS = (1, 2, 3, 4, 6, 8, 9, 12, 16)  # In a loop: up to four transmitters, times up to four receivers.
_LONGER_BY = (2, 4)
_SHORTEST_LOOP_WORDS = 32  # Shorter lags of the autocorrelation are ignored.
_ROUNDING = 1 / 12  # The variance of rounding to whole counts.
_CLEARLY_PEAKIER_DB = 1.0  # A chirp's end inside a window costs 5 to 19 dB in real captures.
_CLEARLY_GREATER = 5  # A ratio of two such costs.
_REPEATING = 0.5  # A correlation, at a period worth trying.
_STILL = 0.9  # A correlation, that leaves no room for another period.
_ALIKE = 0.8  # A correlation.
_UNLIKE = 0.3  # A correlation.
_STEADY = 0.2  # A share of a spectrum's strength.
_PERIOD_LOOPS = 16  # The least that the autocorrelation is taken over.
_NEARLY_BEST = 0.98  # A share of the best correlation, which a period's multiples reach too.


def other_layout(words: np.ndarray, radar: Radar) -> str | None:
    """Echoes are tones. Words in the wrong order, or a chirp's end inside a window, spread them over the spectrum."""
    own, period = replace(WordLayout.of(radar), q_first=False), _period(words, loop_words(radar))[0]
    lengths = {radar.samples, radar.samples // 2}
    if period:
        lengths |= {period // (each * parts) for each in _CHANNELS for parts in (1, 2) if not period % (each * parts)}
    words = words[: max(_LAYOUT_WORDS, _FEWEST_BLOCKS * _GROUPS[-1] * own.chirp_words)]
    rivals = [
        WordLayout(lanes, real, samples) for samples in sorted(lengths) for lanes in (2, 4) for real in (False, True)
    ]
    levels_db = {
        each: _mean_level_db(words, each, radar.samples)
        for each in rivals
        if each.samples >= FEWEST_SAMPLES and _FEWEST_BLOCKS * each.block_words <= len(words)
    }
    if own not in levels_db:
        return None
    for rival, level_db in sorted(levels_db.items(), key=itemgetter(1)):
        needed_db = level_db + _CLEARLY_PEAKIER_DB
        if levels_db[own] > needed_db and _level_beside_db(words, own, rival) > needed_db:
            return _told(rival, period, radar)
    return None


def _level_beside_db(words: np.ndarray, own: WordLayout, rival: WordLayout) -> float:
    """Of the rival's words. Its window may span several of our chirps, and gain if they are alike: so ours may too."""
    words = words[: len(words) // rival.block_words * rival.block_words]
    spans = (
        rival.lanes != own.lanes
        or replace(rival, samples=min(rival.samples, own.samples)).chirp_words > own.chirp_words
    )
    groups = [each for each in (_GROUPS if spans else [1]) if each * own.block_words <= len(words)]
    return min(_mean_level_db(words, own, own.samples, each) for each in groups)


def _told(best: WordLayout, period: int | None, radar: Radar) -> str:
    if (best.lanes, best.real) != (radar.lanes, radar.real):
        return (
            f"Its echoes are sharper as {'real' if best.real else 'complex'} samples on {best.lanes} lanes than as "
            f"{'real' if radar.real else 'complex'} ones on {radar.lanes}. Check the board, and lanes and real in "
            "radar.toml."
        )
    return repeats(period, radar) if period else "Its chirps are shorter. Check the number of samples."


def other_period(words: np.ndarray, radar: Radar) -> str | None:
    """Whether the whole stream repeats, again and again, out of step with the chirps."""
    loop = loop_words(radar)
    period, likeness = _period(words, loop)
    if not period or not period % WordLayout.of(radar).chirp_words or max(2 * period, loop) >= len(likeness):
        return None
    if radar.samples < FEWEST_SAMPLES or likeness[period::period].min() < _ALIKE or likeness[loop] > _UNLIKE:
        return None
    # Moving echoes change in phase, but hardly in strength, from one loop to the next.
    strength = np.abs(scipy.fft.rfft(words[: len(words) // loop * loop].reshape(-1, loop)))
    steady = np.linalg.norm(np.diff(strength, axis=0)) < _STEADY * np.linalg.norm(strength[1:])
    return None if steady else repeats(period, radar)


def _period(words: np.ndarray, loop: int) -> tuple[int | None, np.ndarray]:
    """After how many words the stream repeats, unless after a loop or never; and then its autocorrelation."""
    centred = words[: max(_LAYOUT_WORDS, _PERIOD_LOOPS * loop)].astype(np.float32)
    centred -= centred.mean()
    if loop < len(centred) and centred[loop:] @ centred[:-loop] > _STILL * (centred[loop:] @ centred[loop:]):
        return None, np.zeros(0)
    longest = len(centred) // 2
    spectrum = scipy.fft.rfft(centred, size := scipy.fft.next_fast_len(len(centred) + longest + 1, True))
    sums = scipy.fft.irfft(np.abs(spectrum) ** 2, size)[: longest + 1] / (len(centred) - np.arange(longest + 1))
    likeness = sums / max(sums[0], _ROUNDING)
    likeness[:_SHORTEST_LOOP_WORDS] = 0
    period = int(np.argmax(likeness > _NEARLY_BEST * likeness.max()))
    return period if likeness.max() > _REPEATING and period != loop else None, likeness


def _mean_level_db(words: np.ndarray, layout: WordLayout, most: int, group: int = 1) -> float:
    """The mean of the log spectrum: Whittle's likelihood, and so comparable between layouts of the same words.

    Longer chirps are cut into pieces of `most` samples, or they would win by their finer resolution. The spectrum is
    also taken across each `group` of chirps.
    """
    chirps, length = layout.chirps(words), min(layout.samples, most)
    firsts = np.linspace(0, layout.samples - length, -(-layout.samples // length)).astype(int)
    pieces = np.concatenate([chirps[: len(chirps) // group * group, first : first + length] for first in firsts])
    return float(_levels_db(pieces.reshape(-1, group, length), layout.real).mean())


def _levels_db(chirps: np.ndarray, real: bool) -> np.ndarray:
    """Of (group, chirp, sample), the mean of each group's log spectrum."""
    window = np.hanning(chirps.shape[2] + 1)[:-1].astype(np.float32)
    spectra = scipy.fft.fft2(chirps * window)
    power = (spectra.real**2 + spectra.imag**2) / (window @ window * chirps.shape[1] * (1 if real else 2))
    return 10 * np.log10(power + _ROUNDING).mean((1, 2))


def longer_chirps(words: np.ndarray, radar: Radar) -> str | None:
    """Tones break off at a chirp's end. Where they run on at some ends and not at the others, those are no ends."""
    layout, together = WordLayout.of(radar), radar.lanes if radar.lanes == 4 else 1
    step = layout.chirp_words * together
    cycle = math.lcm(loop_words(radar) // step, *_LONGER_BY)
    count = min(len(words) // step - 2, MOST_CHIRPS // together) // cycle * cycle
    if count < 1:
        return None

    def levels_db(first: int) -> np.ndarray:
        chirps = layout.chirps(words[first : first + count * step])
        return _levels_db(chirps[:, None], layout.real).reshape(-1, cycle, together).mean((0, 2))

    within_db = levels_db(0)
    breaks_db = levels_db(step // 16 * 8) - (within_db + np.roll(within_db, -1)) / 2
    for times in _LONGER_BY:
        ends_db, inside_db = breaks_db[times - 1 :: times].min(), breaks_db.reshape(-1, times)[:, :-1].max()
        within_frames = times * step < frame_bytes(radar) // 2  # At a frame's end, time passes.
        if within_frames and ends_db > _CLEARLY_PEAKIER_DB + _CLEARLY_GREATER * max(inside_db, 0):
            return f"Its echoes run on for {times * radar.samples} samples. Check the number of samples."
    return None
