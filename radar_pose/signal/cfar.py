"""Which cells of a range-Doppler map stand out of the noise, at a constant false-alarm rate (CFAR)."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import betaincinv, fdtri, gammaincinv

FALSE_ALARMS = 1e-5  # For each cell.

_GUARD = 4  # Range bins on each side of a cell: a Hann window's main lobe, twice.
_TRAINING = 16  # Range bins beyond those.
_REACH = _GUARD + _TRAINING
# The share of the training cells that count as independent: windowed neighbours are correlated, and both
# estimates are less certain than a mean. Found by simulating white noise.
_SMALLEST_OF_SHARE = 0.25
_ORDERED_SHARE = 0.08


class Cfar:
    """A cell must pass two tests.

    Smallest-of cell averaging (SO-CFAR) along range finds echoes in clutter, without a body masking its own limbs.
    But a receiver's filters make its noise fall at both ends of the range, where the smaller side is then too low.
    So an ordered-statistic test (OS-CFAR) compares each cell with the noise floor at its own range.
    """

    def __init__(self, loops: int, antennas: int) -> None:
        self._smallest_of = _threshold(antennas, _SMALLEST_OF_SHARE * _TRAINING)
        # Zero velocity holds the clutter, or less than the noise once the mean is removed.
        self._moving = np.delete(np.arange(loops), loops // 2) if loops > 1 else np.arange(1)
        cells = len(self._moving)
        self._rank = cells // 3  # Echoes may fill the other two thirds.
        # Noise of mean 1 has a gamma distribution, in which the cell of that rank lies at a beta quantile.
        usual = gammaincinv(antennas, betaincinv(self._rank + 1, cells - self._rank, 0.5)) / antennas
        self._ordered = _threshold(antennas, _ORDERED_SHARE * cells * (2 * _REACH + 1)) / float(usual)

    def __call__(self, power: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of power (frame, velocity, range): the cells that pass, and each one's ratio to its smaller side."""
        snr, floor = power / _smaller_side(power), _floor(power[:, self._moving], self._rank)
        return (snr > self._smallest_of) & (power > self._ordered * floor[:, None]), snr


def _threshold(antennas: int, cells: float) -> float:
    """On the ratio of a cell to the mean of so many others, which for noise has an F distribution."""
    return float(fdtri(2 * antennas, 2 * antennas * cells, 1 - FALSE_ALARMS))


def _smaller_side(power: np.ndarray) -> np.ndarray:
    """The lesser mean of the training cells before and beyond each."""
    bins = power.shape[-1]
    sums = np.cumsum(np.pad(power, ((0, 0), (0, 0), (_REACH + 1, _REACH)), "wrap"), -1, np.float64)
    runs = sums[..., _TRAINING:] - sums[..., :-_TRAINING]
    smaller = np.minimum(runs[..., :bins], runs[..., -bins:]) / _TRAINING
    return np.maximum(smaller, 1e-9 * power.max((1, 2), keepdims=True))


def _floor(power: np.ndarray, rank: int) -> np.ndarray:
    """(frame, range). Noise is flat in velocity. A running median drops bodies, and follows a filter's slope."""
    by_range = np.pad(np.sort(power, 1)[:, rank], ((0, 0), (_REACH, _REACH)), "edge")
    return np.sort(sliding_window_view(by_range, 2 * _REACH + 1, 1))[..., _REACH]
