"""Whether a stream of words can have been recorded with some settings."""

import numpy as np
import scipy.fft

from mocap import InputError
from radar_pose.formats.lanes import frame_bytes
from radar_pose.radar import Radar

_ALIKE, _UNLIKE = 0.8, 0.3


def check_period(words: np.ndarray, radar: Radar, size: int | None) -> None:
    """A room's still echoes repeat with every loop. Refuses words that repeat at some other length, and not at that.

    A file of whole frames passes: it has borne the settings out, and may hold nothing but moving things.
    """
    loop, longest = frame_bytes(radar) // radar.loops // 2, len(words) // 3
    if loop > longest or (size and not size % frame_bytes(radar)):
        return
    centred = words - words.mean(dtype=np.float32)
    spectrum = scipy.fft.rfft(centred, scipy.fft.next_fast_len(len(words) + longest + 1, True))
    sums = scipy.fft.irfft(np.abs(spectrum) ** 2)[: longest + 1] / (len(words) - np.arange(longest + 1))
    likeness = sums / max(sums[0], 1e-9)
    likeness[:32] = 0
    # One moving target turns in phase from loop to loop, and is then most alike near the loop's length.
    if likeness.max() < _ALIKE or likeness[loop] > _UNLIKE or _steady_spectrum(centred, loop):
        return
    period = np.argmax(likeness > 0.97 * likeness.max())
    held = (
        f"has {size:,} bytes, which is {size / frame_bytes(radar):.2f} frames of {frame_bytes(radar):,}. "
        if size
        else ""
    )
    raise InputError(
        f"{held}Its echoes repeat every {2 * period:,} bytes, and a loop of these settings ({radar.described}) takes "
        f"{2 * loop:,}. Give the settings and the board that it was recorded with."
    )


def _steady_spectrum(words: np.ndarray, loop: int) -> bool:
    """Moving echoes change in phase, but hardly in strength, from one loop to the next."""
    strength = np.abs(scipy.fft.rfft(words[: len(words) // loop * loop].reshape(-1, loop)))
    return bool(np.linalg.norm(np.diff(strength, axis=0)) < 0.2 * np.linalg.norm(strength[1:]))
