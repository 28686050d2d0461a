"""How much later than the others a camera shows what happens."""

from dataclasses import dataclass, replace

import numpy as np

from mocap.arrays import median, run_starts, spread
from mocap.calib.people.matching import GATE_M, MATCHED, Rays, Reference

FURTHEST_S = 30.0
LEAST_FRAMES = 0.3  # Smaller offsets are no fault.
VAGUE_FRAMES = 0.25  # With a larger error bar, the motion cannot tell.

_SIGMAS = 4.0
_LEAST_DRIFTING_S = 8.0
_ALIKE = 1.5  # Neighbouring stretches err alike, which adds about this much to the variance.
COARSE_S = 0.1
_LONG_OFFSET = 0.25  # What an offset as long as the recording loses.
_MOST_PEAKS = 6
_RIVAL = 0.4  # Of the best agreement's lead over the usual one.
_STEADY_S, _BLOCK_S = 1.5, 0.5
_SCANNED = 300


@dataclass(frozen=True)
class Timing:
    """As in Correction, with standard deviations. `sigma_s` is that of the offset in the middle of the recording."""

    offset_s: float = 0.0
    sigma_s: float = np.inf
    drift: float = 0.0
    drift_sigma: float = np.inf

    def delays_s(self, reference: Reference, times_s: np.ndarray) -> np.ndarray:
        return self.offset_s + self.drift * (times_s - reference.scene.timeline.times_s[0])

    def is_fault(self, fps: float) -> bool:
        return bool(self.drift) or abs(self.offset_s) > max(LEAST_FRAMES / fps, _SIGMAS * self.sigma_s)


def prior(lags_s: np.ndarray, length_s: float) -> np.ndarray:
    """A factor on agreement. Short offsets are likelier, and a long one can hide a fault by leaving frames out."""
    return 1 - _LONG_OFFSET * np.abs(lags_s) / min(max(length_s, 1e-9), 2 * FURTHEST_S)


def peaks_s(rays: Rays, reference: Reference) -> list[float]:
    """The offsets in whole frames at which the rays agree about as well as at any, the best first."""
    rays, timeline = rays[spread(len(rays.times_s), _SCANNED)], reference.scene.timeline
    reach_s = min(FURTHEST_S, 0.7 * np.ptp(timeline.times_s))
    step = max(round(COARSE_S * timeline.fps), 1)
    steps = int(reach_s * timeline.fps / step)
    lags_s = np.arange(-steps, steps + 1) * step / timeline.fps
    fits = np.array([reference.agreement(rays.earlier(lag_s), 1.5 * GATE_M) for lag_s in lags_s])
    length_s = np.ptp(timeline.times_s)
    likelihoods = fits * prior(lags_s, length_s)
    # Each stretch of lags that fit nearly as well as the best is one candidate.
    good = np.flatnonzero(fits >= fits.max() - _RIVAL * (fits.max() - median(fits)))
    runs = sorted(np.split(good, np.flatnonzero(np.diff(good) > 1) + 1), key=lambda run: -likelihoods[run].max())
    found = []
    for run in runs[:_MOST_PEAKS]:
        near_s = lags_s[run[fits[run].argmax()]] + np.arange(1 - step, step) / timeline.fps
        found.append(
            max((reference.agreement(rays.earlier(lag_s)) * prior(lag_s, length_s), float(lag_s)) for lag_s in near_s)
        )
    return [lag_s for _, lag_s in sorted(found, reverse=True)]


def refine(rays: Rays, reference: Reference, start: Timing) -> Timing:
    """To a fraction of a frame, with a drift if there clearly is one."""
    if len(reference.times_s) < 2:
        return Timing()
    timeline = reference.scene.timeline
    drifting = _solve(rays, reference, start, terms=2)
    change_s = abs(drifting.drift) * np.ptp(timeline.times_s)
    clear = abs(drifting.drift) > (_SIGMAS + 1) * drifting.drift_sigma and np.ptp(rays.times_s) > _LEAST_DRIFTING_S
    if clear and change_s > 2 * LEAST_FRAMES / timeline.fps:
        return drifting
    steady = _solve(rays, reference, start, terms=1)
    return Timing(steady.offset_s, steady.sigma_s, 0.0, drifting.drift_sigma)


def _solve(rays: Rays, reference: Reference, timing: Timing, terms: int) -> Timing:
    """Find the delay at which the misses no longer lean along the joints' velocity."""
    timeline = reference.scene.timeline
    period_s, middle_s = 1 / timeline.fps, np.ptp(timeline.times_s) / 2
    basis = (rays.times_s - timeline.times_s[0] - middle_s)[:, None] ** np.arange(terms)
    # Errors drift, so the error bar comes from the scatter between stretches of time.
    starts = run_starts(rays.times_s // _BLOCK_S)
    for _ in range(12):
        leans, slopes = _leans(rays.earlier(timing.delays_s(reference, rays.times_s)), reference)
        normal = (basis.T * slopes) @ basis
        if len(starts) <= terms or not np.linalg.eigvalsh(normal)[0] > 1e-9:
            return Timing()
        changes = np.add.reduceat(basis * leans[:, None], starts) @ np.linalg.inv(normal)
        shares = np.add.reduceat(slopes, starts)
        stretches = shares.sum() ** 2 / np.sum(shares**2)
        sigmas = np.sqrt(_ALIKE * np.sum(changes**2, 0) * (stretches + 4) / max(stretches - terms, 0.1))
        (offset_s, drift), drift_sigma = np.append(changes.sum(0), 0.0)[:2], np.append(sigmas, np.inf)[1]
        largest_s = abs(offset_s) + abs(drift) * middle_s
        part = min(1.0, COARSE_S / (largest_s + 1e-12))
        offset_s, drift = timing.offset_s + part * (offset_s - drift * middle_s), timing.drift + part * drift
        timing = Timing(float(offset_s), float(sigmas[0]), float(drift), float(drift_sigma))
        if largest_s < max(0.02 * period_s, 0.3 * sigmas[0]):
            break
    # Noise in the reference passes for velocity, and makes the slope look steeper than trying it shows.
    trial_s, delays_s = (
        max(0.3 * period_s, min(3 * timing.sigma_s, COARSE_S)),
        timing.delays_s(reference, rays.times_s),
    )
    early, late = (_leans(rays.earlier(delays_s + each_s), reference)[0].sum() for each_s in (-trial_s, trial_s))
    wider = max(float(slopes.sum() * 2 * trial_s / max(early - late, 1e-30)), 1.0)
    return replace(timing, sigma_s=timing.sigma_s * wider, drift_sigma=timing.drift_sigma * wider)


def _leans(rays: Rays, reference: Reference) -> tuple[np.ndarray, np.ndarray]:
    """For each detection: its misses along its joints' velocity, and how fast a delay lessens them.

    Both count from their means over a second or two. A poor calibration, or a detector's bias towards the way
    somebody faces, also leans along a steady walk. Unlike a least miss, this does not prefer interpolated frames.
    """
    closeness, rows = reference.closest(rays, 2 * GATE_M)
    person, step_s = reference.person[rows], max(1 / reference.scene.timeline.fps, 1 / 60)
    now, before, after = (reference.at(person, rays.times_s + lag_s) for lag_s in (0, -step_s, step_s))
    misses_m, velocity = rays.across(now - rays.origins_m[..., None]), rays.across(after - before) / (2 * step_s)
    known = np.isfinite(misses_m[:, :1] + velocity[:, :1]) & (closeness > MATCHED)[:, None, None]
    misses_m, velocity = np.where(known, misses_m, 0), np.where(known, velocity, 0)
    stretch = person + (person.max() + 1) * ((rays.times_s - rays.times_s[0]) // _STEADY_S).astype(int)
    order, (_, stretch, counts) = np.argsort(stretch), np.unique(stretch, return_inverse=True, return_counts=True)

    def tamed(vectors: np.ndarray) -> np.ndarray:
        squares = np.sum(vectors**2, 1, keepdims=True)
        return known / (1 + squares / (3 * median(squares[known]) + 1e-12)) if known.any() else 0.0 * known

    def changes(vectors: np.ndarray, weights: np.ndarray) -> np.ndarray:
        sums, total = (
            np.add.reduceat(each[order], np.cumsum(counts) - counts) for each in (weights * vectors, weights)
        )
        return vectors - (sums / (total + 1e-12))[stretch]

    weights = tamed(changes(misses_m, tamed(misses_m)))
    misses_m, velocity = changes(misses_m, weights), changes(velocity, weights)
    # Along its own miss, a robust loss gives way; on average it is as steep as the square of its weight.
    return np.sum(weights * velocity * misses_m, (1, 2)), np.sum((weights * velocity) ** 2, (1, 2))
