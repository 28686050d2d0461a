"""Whether a stream of words can have been recorded with some settings.

Almost any bytes divide into frames and give a heatmap with a peak. So the settings are held against their rivals,
and refused only where a rival explains the words clearly better. Noise, which nothing explains, passes.
"""

import functools
import math
from collections.abc import Iterator
from dataclasses import replace
from operator import itemgetter

import numpy as np
import scipy.fft

from mocap import InputError
from radar_pose.formats.lanes import Layout, frame_bytes, sign_extended
from radar_pose.radar import WORD_BITS, Radar

HEAD_WORDS = 1 << 18  # How much of a stream is tested.

_FEWEST_WORDS = 2048
_LAYOUT_WORDS = 1 << 15
_FEWEST_BLOCKS = 2
_GROUPS = (1, 4, 8)  # Chirps; a window on four lanes spans as many of two lanes.
_FEWEST_SAMPLES = 32  # For a spectrum.
_ROUNDING = 1 / 12  # The variance of rounding to whole counts.
_CLEARLY_NARROWER = 8  # A ratio of standard deviations.
_CLEARLY_PEAKIER_DB = 1.0  # No rival gained over 0.2 dB on the right layout of real or simulated captures.
_CHANNELS = (1, 2, 3, 4, 6, 8, 9, 12, 16)  # In a loop: up to four transmitters, times up to four receivers.
_SHORTEST_LOOP_WORDS = 32
_REPEATING = 0.5  # A correlation.
_STILL = 0.9  # A correlation.
_LONGER_BY = (2, 4)
_MOST_CLIPPED = 0.1
_LONGEST_RIVAL_LOOP = 24  # Three transmitters and four receivers, if the settings have half the samples.
_MOST_CHIRPS = 512
_OFFSET_BINS = 3  # A Blackman window's main lobe.
_FEWEST_ECHOES = 3
_ECHO_OVER_NOISE = 10.0  # In power.
_ECHO_UNDER_STRONGEST = 1e-4  # Above a Blackman window's sidelobes.
_SAME = 0.02  # One less a correlation: phases within 11 degrees.
_CLEARLY_CLOSER = 5  # A ratio of two such values.
_PLANE_WAVE = 0.8  # The share of an echo's power in the best beam.
_SINES = np.linspace(-1, 1, 65)


def check_words(words: np.ndarray, radar: Radar, size: int | None = None) -> list[str]:
    """Refuses a misfit, and returns what only casts doubt.

    `words` are int16, from the start of a loop on, with none lost. `size` is that of their file in bytes.
    """
    if len(words) < _FEWEST_WORDS:
        return []
    stored, words = words[: min(len(words) // 4 * 4, _LAYOUT_WORDS)], sign_extended(words[:HEAD_WORDS], radar.bits)
    full_scale = 1 << radar.bits - 1
    if (clipped := np.mean((words == -full_scale) | (words == full_scale - 1))) > _MOST_CLIPPED:
        return [
            f"{100 * clipped:.0f} % of its first samples are clipped, which makes ghosts. Lower the receivers' gain."
        ]
    echoes = _echoes(words, Layout.of(radar))
    why = next(_other_numbers(stored, radar.bits), None) or _other_layout(words, radar)
    if not why and echoes.shape[1] >= _FEWEST_ECHOES:
        why = _longer_chirps(words, radar)
    if not why and (chirps := _other_loop(echoes, radar)):
        why = _repeats(chirps * Layout.of(radar).chirp_words, radar)
        if chirps > _LONGEST_RIVAL_LOOP:
            return [f"its chirps may be in another order. {why}"]
    if why:
        each = frame_bytes(radar)
        held = f"has {size:,} bytes, which is {size / each:.2f} frames of {each:,}, but " if size else ""
        raise InputError(f"{held}does not fit the settings ({radar.described}). {why}")
    if not _too_alike(echoes, radar):
        return []
    return [
        "its echoes repeat within a loop, as if it had fewer transmitters or receivers than the settings. "
        "Its angles are then wrong: check which were on."
    ]


def _loop_words(radar: Radar) -> int:
    return frame_bytes(radar) // radar.loops // 2


def _other_numbers(words: np.ndarray, bits: int) -> Iterator[str]:
    """A receiver's samples swing about zero, and mostly stay well within their range."""
    remedy = "Give a DCA1000's own file, or save the samples as a .npy cube."
    if words.min() < -(1 << bits - 1) or int(words.max()) >= 1 << bits:
        yield f"Its words are too large for {bits} bits. Correct bits in radar.toml, or adcCfg."
    spread = sign_extended(words, bits).std()
    for narrower in (12, 14):
        inside = narrower < bits and words.min() >= 0 and words.max() < 1 << narrower
        if inside and 2 * sign_extended(words, narrower).std() < spread:
            yield f"Its words are samples of {narrower} bits. Set bits = {narrower} in radar.toml, or mend adcCfg."
    if bits < WORD_BITS or not spread:
        return
    if np.array_equal(words[1::2], words[::2] >> WORD_BITS - 1) and words.min() < 0:
        yield f"It holds integers of 32 bits. {remedy}"
    for kind in ("<f4", "<f8"):
        with np.errstate(invalid="ignore"):
            values = np.abs(words.view(kind))
            if ((values == 0) | ((values > 1e-12) & (values < 1e9))).all() and words.view(kind).min() < 0:
                yield f"It holds floating-point numbers. {remedy}"
    if _CLEARLY_NARROWER * words.byteswap().std() < spread:
        yield f"Its words are big-endian, or it begins in the middle of one. {remedy}"
    counts = np.bincount(words.view("<u2") >> WORD_BITS - 4, minlength=16)
    if np.ptp(counts) < 8 * counts.mean() ** 0.5:  # Counts vary by their square root.
        yield f"Its words fill their whole range evenly, as compressed data does. {remedy}"


def _other_layout(words: np.ndarray, radar: Radar) -> str | None:
    """Echoes are tones. Words in the wrong order, or a chirp's end inside a window, spread them over the spectrum."""
    own, period = replace(Layout.of(radar), q_first=False), _period(words, _loop_words(radar))
    lengths = {radar.samples, radar.samples // 2}
    if period:
        lengths |= {period // (each * parts) for each in _CHANNELS for parts in (1, 2) if not period % (each * parts)}
    words = words[: max(_LAYOUT_WORDS, _FEWEST_BLOCKS * _GROUPS[-1] * own.chirp_words)]
    rivals = [Layout(lanes, real, samples) for samples in sorted(lengths) for lanes in (2, 4) for real in (False, True)]
    levels_db = {
        each: _mean_level_db(words, each, radar.samples)
        for each in rivals
        if each.samples >= _FEWEST_SAMPLES and _FEWEST_BLOCKS * each.block_words <= len(words)
    }
    if own not in levels_db:
        return None
    for rival, level_db in sorted(levels_db.items(), key=itemgetter(1)):
        needed_db = level_db + _CLEARLY_PEAKIER_DB
        if levels_db[own] > needed_db and _level_beside_db(words, own, rival) > needed_db:
            return _told(rival, period, radar)
    return None


def _level_beside_db(words: np.ndarray, own: Layout, rival: Layout) -> float:
    """Of the rival's words. Its window may span several of our chirps, and gain if they are alike: so ours may too."""
    words = words[: len(words) // rival.block_words * rival.block_words]
    spans = (
        rival.lanes != own.lanes
        or replace(rival, samples=min(rival.samples, own.samples)).chirp_words > own.chirp_words
    )
    groups = [each for each in (_GROUPS if spans else [1]) if each * own.block_words <= len(words)]
    return min(_mean_level_db(words, own, own.samples, each) for each in groups)


def _told(best: Layout, period: int | None, radar: Radar) -> str:
    if (best.lanes, best.real) != (radar.lanes, radar.real):
        return (
            f"Its echoes are sharper as {'real' if best.real else 'complex'} samples on {best.lanes} lanes than as "
            f"{'real' if radar.real else 'complex'} ones on {radar.lanes}. Check the board, and lanes and real in "
            "radar.toml."
        )
    return _repeats(period, radar) if period else "Its chirps are shorter. Check the number of samples."


def _repeats(period_words: int, radar: Radar) -> str:
    return (
        f"Its echoes repeat every {2 * period_words:,} bytes, and a loop takes {2 * _loop_words(radar):,}. "
        "Give the samples, transmitters and receivers that it was recorded with."
    )


def _period(words: np.ndarray, loop: int) -> int | None:
    """After how many words the stream repeats, by autocorrelation; nothing if it is after a loop, or never."""
    centred = words[: max(_LAYOUT_WORDS, 16 * loop)].astype(np.float32)
    centred -= centred.mean()
    if loop < len(centred) and centred[loop:] @ centred[:-loop] > _STILL * (centred[loop:] @ centred[loop:]):
        return None
    longest = len(centred) // 3
    spectrum = scipy.fft.rfft(centred, size := scipy.fft.next_fast_len(len(centred) + longest + 1, True))
    sums = scipy.fft.irfft(np.abs(spectrum) ** 2, size)[: longest + 1] / (len(centred) - np.arange(longest + 1))
    likeness = sums / max(sums[0], _ROUNDING)
    likeness[:_SHORTEST_LOOP_WORDS] = 0
    period = int(np.argmax(likeness > (1 - _SAME) * likeness.max()))
    return period if likeness.max() > _REPEATING and period != loop else None


def _mean_level_db(words: np.ndarray, layout: Layout, most: int, group: int = 1) -> float:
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


def _longer_chirps(words: np.ndarray, radar: Radar) -> str | None:
    """Tones break off at a chirp's end. Where they run on at some ends and not at the others, those are no ends."""
    layout, together = Layout.of(radar), radar.lanes if radar.lanes == 4 else 1
    step = layout.chirp_words * together
    cycle = math.lcm(_loop_words(radar) // step, *_LONGER_BY)
    count = min(len(words) // step - 2, _MOST_CHIRPS // together) // cycle * cycle
    if count < 1:
        return None

    def levels_db(first: int) -> np.ndarray:
        chirps = layout.chirps(words[first : first + count * step])
        return _levels_db(chirps[:, None], layout.real).reshape(-1, cycle, together).mean((0, 2))

    within_db = levels_db(0)
    breaks_db = levels_db(step // 16 * 8) - (within_db + np.roll(within_db, -1)) / 2
    for times in _LONGER_BY:
        ends_db, inside_db = breaks_db[times - 1 :: times].min(), breaks_db.reshape(-1, times)[:, :-1].max()
        if ends_db > _CLEARLY_PEAKIER_DB + _CLEARLY_CLOSER * max(inside_db, 0):
            return f"Its echoes run on for {times * radar.samples} samples. Check the number of samples."
    return None


def _echoes(words: np.ndarray, layout: Layout) -> np.ndarray:
    """(chirp, echo): the range spectra at their peaks. Near zero lies the converter's offset, which never differs."""
    chirps = layout.chirps(words)[:_MOST_CHIRPS]
    if layout.samples < _FEWEST_SAMPLES or not len(chirps):
        return chirps[:, :0]
    spectra = scipy.fft.fft(chirps * np.blackman(layout.samples).astype(np.float32))
    spectra = spectra[:, _OFFSET_BINS : layout.samples // 2 if layout.real else 1 - _OFFSET_BINS]
    power = (np.abs(spectra) ** 2).mean(0)
    least = max(_ECHO_OVER_NOISE * np.quantile(power, 0.1), _ECHO_UNDER_STRONGEST * power.max())
    return spectra[:, 1 + np.flatnonzero(power[1:-1] > np.maximum(np.maximum(power[:-2], power[2:]), least))]


def _correlation(echoes: np.ndarray, lag: int) -> np.ndarray:
    """(echo,), between chirps that lie so far apart."""
    early, late = echoes[:-lag].T, echoes[lag:].T
    return 2 * np.vecdot(early, late) / (np.vecdot(early, early) + np.vecdot(late, late)).real.clip(_ROUNDING)


def _other_loop(echoes: np.ndarray, radar: Radar) -> int | None:
    """Most of a room's echoes are still. After how many chirps they come back alike, if not after a loop."""
    loop, needed = _loop_words(radar) // Layout.of(radar).chirp_words, max(_FEWEST_ECHOES, echoes.shape[1] / 2)
    if len(echoes) < 2 * loop:
        return None
    # A moving echo turns in phase from loop to loop, so only the size of its correlation counts.
    own = 1 - np.abs(_correlation(echoes, loop))
    if (own > _SAME).sum() < needed:
        return None
    apart = functools.cache(lambda lag: 1 - _correlation(echoes, lag).real)
    for period in range(1, min(2 * _CHANNELS[-1], len(echoes) // 3) + 1):
        # It must hold again and again: a walker's echoes, too, are more alike after a shorter time.
        lags = range(period, min(2 * max(loop, period), len(echoes) // 2) + 1, period)
        if period % (loop * radar.loops) and lags[-1] >= loop:
            closer = _CLEARLY_CLOSER * np.max(list(map(apart, lags)), 0) < own
            if (closer & (own > _SAME)).sum() >= needed:
                return period
    return None


def _too_alike(echoes: np.ndarray, radar: Radar) -> bool:
    """Whether most echoes repeat within a loop, though they come from no direction that would make them."""
    antennas, needed = radar.shape[1], max(_FEWEST_ECHOES, echoes.shape[1] / 2)
    if len(echoes) < 2 * antennas or antennas * Layout.of(radar).chirp_words != _loop_words(radar):
        return False
    for period in (each for each in range(1, antennas) if not antennas % each):
        if (alike := 1 - _correlation(echoes, period).real < _SAME).sum() >= needed:
            sines = np.stack(np.meshgrid(_SINES, _SINES)).reshape(2, -1)
            weights = np.exp(2j * np.pi * radar.virtual_m[:, [0, 2]] @ sines / radar.wavelength_m)
            snapshots = echoes[:antennas, alike].T * radar.gains
            best = (np.abs(snapshots @ weights) ** 2).max(1)
            return bool((best < _PLANE_WAVE * antennas * np.vecdot(snapshots, snapshots).real).sum() >= _FEWEST_ECHOES)
    return False
