"""The order of 16-bit words on a DCA1000's two or four lanes, after TI's SWRA581B."""

from dataclasses import dataclass

import numpy as np

from mocap import InputError
from radar_pose.model.radar import WORD_BITS, Radar

_LANES = 4  # The most LVDS lanes that a DCA1000 takes.


@dataclass(frozen=True, order=True)
class WordLayout:
    """How the chirps of so many `samples` lie in a stream of words."""

    lanes: int
    real: bool
    samples: int
    q_first: bool = False

    @classmethod
    def of(cls, radar: Radar) -> "WordLayout":
        return cls(radar.lanes, radar.real, radar.samples, radar.q_first)

    @property
    def chirp_words(self) -> int:
        """Of one receiver."""
        return self.samples * (1 if self.real else 2)

    @property
    def block_words(self) -> int:
        """These can be read alone: four receivers' on four lanes, and on two lanes an even number of samples."""
        return self.chirp_words * (_LANES if self.lanes == _LANES else 2)

    def chirps(self, words: np.ndarray) -> np.ndarray:
        """(chirp, sample) of the whole blocks, with a row for each receiver or lane in turn."""
        words = words[: len(words) // self.block_words * self.block_words]
        chirps = np.zeros((len(words) // self.chirp_words, self.samples), np.complex64)
        for part, place in self.places(chirps, words, _LANES, slice(None)):
            part[...] = place
        return chirps

    def places(
        self, samples: np.ndarray, words: np.ndarray, receivers: int, used: slice | np.ndarray
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """Views of the samples' parts, each with the words that hold it. `used` are those of four lanes."""
        chirps = samples.reshape(-1, receivers, self.samples) if self.lanes == _LANES else samples.reshape(-1)
        parts = [chirps.real] if self.real else [chirps.real, chirps.imag][:: -1 if self.q_first else 1]
        if self.lanes == _LANES:
            shaped = words.reshape(-1, self.samples, len(parts), _LANES)
            return [(part, shaped[:, :, index, used].mT) for index, part in enumerate(parts)]
        if self.real:
            return [(parts[0], words)]
        return [(part[odd::2], words[2 * index + odd :: 4]) for index, part in enumerate(parts) for odd in (0, 1)]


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


def loop_words(radar: Radar) -> int:
    return frame_bytes(radar) // radar.loops // 2


def from_words(words: np.ndarray, radar: Radar) -> np.ndarray:
    """Whole frames of int16, as (frame, loop, antenna, sample)."""
    samples = (np.zeros if radar.real else np.empty)((words.nbytes // frame_bytes(radar), *radar.shape), np.complex64)
    words = sign_extended(words, radar.bits)
    for part, place in WordLayout.of(radar).places(samples, words, len(radar.receivers), _lanes_in_use(words, radar)):
        part[...] = place
    return samples


def sign_extended(words: np.ndarray, bits: int) -> np.ndarray:
    """A DCA1000 leaves the upper bits of a narrower sample's word at zero."""
    return words if bits == WORD_BITS else words << WORD_BITS - bits >> WORD_BITS - bits


def to_words(samples: np.ndarray, radar: Radar) -> np.ndarray:
    """The inverse, for samples that are whole numbers within 16 bits."""
    words = np.zeros(len(samples) * frame_bytes(radar) // 2, "<i2")
    for part, place in WordLayout.of(radar).places(samples, words, len(radar.receivers), slice(len(radar.receivers))):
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
