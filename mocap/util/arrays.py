"""Small array helpers."""

import numpy as np


def spread(count: int, most: int) -> np.ndarray:
    """At most `most` indices below `count`, evenly spaced."""
    taken = min(count, most)
    return (2 * np.arange(taken) + 1) * count // max(2 * taken, 1)


def distinct(numbers: np.ndarray) -> np.ndarray:
    """np.unique, without the import of numpy.ma that its first call costs."""
    ordered = np.sort(numbers)
    return ordered[np.diff(ordered, prepend=ordered[:1] - 1) != 0]


def run_starts(values: np.ndarray) -> np.ndarray:
    """Where each run of equal values begins."""
    return np.flatnonzero(np.diff(values, prepend=values[:1] - 1))


def row_medians(values: np.ndarray) -> np.ndarray:
    """The upper median of each row, NaN left out. Quicker than np.nanmedian, and silent on an empty row."""
    ordered = np.sort(np.column_stack([values, np.full(len(values), np.nan)]))
    return ordered[np.arange(len(values)), (~np.isnan(values)).sum(1) // 2]


def median(values: np.ndarray) -> float:
    """As `row_medians`, over all values."""
    return float(row_medians(np.reshape(values, (1, -1)))[0])


def pair_within(distances: np.ndarray, limit: float) -> list[tuple[int, int]]:
    """Pair rows with columns one to one, closer than `limit`, at the least total distance (linear assignment)."""
    from scipy.optimize import linear_sum_assignment  # Slow to import, and the online method needs none.

    near = distances < limit
    pairs = zip(*linear_sum_assignment(np.where(near, distances, limit)), strict=True)
    return [(row, column) for row, column in pairs if near[row, column]]


def finite_mean(values: np.ndarray) -> np.ndarray:
    """Over the last axis, NaN left out; infinite where nothing is left."""
    counts = np.isfinite(values).sum(-1)
    return np.where(counts > 0, np.nansum(values, -1) / np.maximum(counts, 1), np.inf)


def nearest(rising: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """For each wanted value, the index of the nearest."""
    return np.searchsorted((rising[1:] + rising[:-1]) / 2, wanted)
