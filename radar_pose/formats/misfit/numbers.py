"""Whether words are samples of so many bits."""

from collections.abc import Iterator

import numpy as np

from radar_pose.formats.lanes import sign_extended
from radar_pose.model.radar import WORD_BITS

MOST_CLIPPED = 0.02  # A share of the words. With more, echoes are no longer tones.

_FLOATS = (1e-12, 1e9)  # The sizes of samples, scaled or not. Small integers read as floats lie far outside.
_CLEARLY_NARROWER = 8  # A ratio of standard deviations.
_STRAIGHT = 0.99  # A share of the words.
_EVEN_SIGMAS = 8  # 16 normal values span 3.5 on average.


def clipped_share(words: np.ndarray, bits: int) -> float:
    full_scale = 1 << bits - 1
    return float(np.mean((words == -full_scale) | (words == full_scale - 1)))


def is_ramp(words: np.ndarray) -> bool:
    """A counter, as a test pattern has it in place of echoes. It says nothing of a layout."""
    return bool(np.mean(np.diff(words, 2) == 0) > _STRAIGHT)


def other_numbers(words: np.ndarray, bits: int) -> Iterator[str]:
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
            if ((values == 0) | ((values > _FLOATS[0]) & (values < _FLOATS[1]))).all() and words.view(kind).min() < 0:
                yield f"It holds floating-point numbers. {remedy}"
    # Full scale, too, is small when its bytes are swapped.
    if _CLEARLY_NARROWER * words.byteswap().std() < spread and clipped_share(words, bits) < MOST_CLIPPED:
        yield f"Its words are big-endian, or it begins in the middle of one. {remedy}"
    counts = np.bincount(words.view("<u2") >> WORD_BITS - 4, minlength=16)
    if np.ptp(counts) < _EVEN_SIGMAS * counts.mean() ** 0.5:  # Counts vary by their square root.
        yield f"Its words fill their whole range evenly, as compressed data does. {remedy}"
