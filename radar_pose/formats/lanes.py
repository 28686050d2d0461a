"""The order of 16-bit words on a DCA1000's two or four lanes, after TI's SWRA581B."""

import numpy as np

from mocap import InputError
from radar_pose.radar import WORD_BITS, Radar

_LANES = 4


def frame_bytes(radar: Radar) -> int:
    """Four lanes are written whole, however many receivers use them.

    Two lanes carry a chirp's samples in pairs. TI's driver sends one receiver's after another's without padding
    (hsiheader.c counts the words), so with an odd number of samples a pair spans two receivers.
    """
    receivers = _LANES if radar.lanes == _LANES else len(radar.receivers)
    if len(radar.receivers) > _LANES:
        raise InputError(f"a DCA1000 takes up to {_LANES} receivers, not {radar.described}. Check the settings.")
    if not radar.real and receivers * radar.samples % 2:
        raise InputError(
            f"two lanes carry samples in pairs, and a chirp of {radar.described} leaves one over. "
            "Check the settings, or record with an even number of samples."
        )
    return radar.loops * len(radar.transmitters) * receivers * radar.samples * (2 if radar.real else 4)


def from_words(words: np.ndarray, radar: Radar) -> np.ndarray:
    """Whole frames of int16, as (frame, loop, antenna, sample)."""
    samples = (np.zeros if radar.real else np.empty)((words.nbytes // frame_bytes(radar), *radar.shape), np.complex64)
    words = sign_extended(words, radar.bits)
    for part, place in _places(samples, words, radar, _lanes_in_use(words, radar)):
        part[...] = place
    return samples


def sign_extended(words: np.ndarray, bits: int) -> np.ndarray:
    """A DCA1000 leaves the upper bits of a narrower sample's word at zero."""
    return words if bits == WORD_BITS else words << WORD_BITS - bits >> WORD_BITS - bits


def to_words(samples: np.ndarray, radar: Radar) -> np.ndarray:
    """The inverse, for samples that are whole numbers within 16 bits."""
    words = np.zeros(len(samples) * frame_bytes(radar) // 2, "<i2")
    for part, place in _places(samples, words, radar, slice(len(radar.receivers))):
        place[...] = part
    return words


def _lanes_in_use(words: np.ndarray, radar: Radar) -> slice | np.ndarray:
    """Unused lanes hold zeros."""
    if radar.lanes == _LANES > len(radar.receivers):
        used = np.flatnonzero(words.reshape(-1, _LANES).any(0))
        if len(used) > len(radar.receivers):
            raise InputError(f"has {len(used)} lanes in use for {len(radar.receivers)} receivers. Check the settings.")
        if len(used) == len(radar.receivers):
            return used
    return slice(len(radar.receivers))


def _places(
    samples: np.ndarray, words: np.ndarray, radar: Radar, lanes: slice | np.ndarray
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Views of the samples' parts, each with the words that hold it."""
    chirps = samples.reshape(-1, len(radar.receivers), radar.samples) if radar.lanes == _LANES else samples.reshape(-1)
    parts = [chirps.real] if radar.real else [chirps.real, chirps.imag][:: -1 if radar.q_first else 1]
    if radar.lanes == _LANES:
        shaped = words.reshape(-1, radar.samples, len(parts), _LANES)
        return [(part, shaped[:, :, index, lanes].mT) for index, part in enumerate(parts)]
    if radar.real:
        return [(parts[0], words)]
    return [(part[odd::2], words[2 * index + odd :: 4]) for index, part in enumerate(parts) for odd in (0, 1)]
