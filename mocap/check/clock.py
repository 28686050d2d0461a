"""A camera's clock offset and drift against a reference: a grid search over lags, then sub-frame refinement."""

from dataclasses import dataclass, replace

import numpy as np

from mocap.calib.people.matching import GATE_M, MATCHED, Rays, Reference
from mocap.util.arrays import median, run_starts, spread

FURTHEST_S = 30.0  # The largest offset that is searched for.
COARSE_S = 0.1  # The step of that search, and the longest step of the refinement.
LEAST_FRAMES = 0.3  # Smaller offsets are no fault.
VAGUE_FRAMES = 0.25  # With a larger standard error, the motion does not determine the offset.

_SIGMAS = 4.0  # Standard errors from which an offset is significant. A drift needs one more.
_LEAST_DRIFTING_S = 8.0  # No drift is fitted to a shorter recording.
_BLOCK_S = 0.5  # Detector errors are correlated in time, so standard errors come from the scatter of such blocks.
_VARIANCE_INFLATION = 1.5  # For the correlation that is left between neighbouring blocks.
_DETREND_S = 1.5  # Residuals and velocities count from their mean over this time.
_LONG_OFFSET = 0.25  # The share of its agreement that an offset as long as the recording loses.
_MOST_PEAKS = 6
_RIVAL = 0.4  # A peak may be below the best by this share of the best's height above the median.
_SCANNED = 300  # Detections.


@dataclass(frozen=True)
class Timing:
    """As in Correction, with standard errors. `sigma_s` is that of the offset in the middle of the recording."""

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
    """The lags, in whole frames, at which agreement peaks, the best first. Periodic motion has several."""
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
    """To a fraction of a frame, with a drift if that is significant. `start` must be near a peak."""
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
    """Gauss-Newton with IRLS, for the delay at which residuals are uncorrelated with the joints' velocity.

    `terms` is 1 for an offset, or 2 with a drift. If nobody moves, the standard errors are infinite.
    """
    timeline = reference.scene.timeline
    period_s, middle_s = 1 / timeline.fps, np.ptp(timeline.times_s) / 2
    basis = (rays.times_s - timeline.times_s[0] - middle_s)[:, None] ** np.arange(terms)
    starts = run_starts(rays.times_s // _BLOCK_S)
    for _ in range(12):
        gradients, curvatures = _gradients(rays.earlier(timing.delays_s(reference, rays.times_s)), reference)
        normal = (basis.T * curvatures) @ basis
        if len(starts) <= terms or not np.linalg.eigvalsh(normal)[0] > 1e-9:
            return Timing()
        block_steps = np.add.reduceat(basis * gradients[:, None], starts) @ np.linalg.inv(normal)
        shares = np.add.reduceat(curvatures, starts)
        effective_blocks = shares.sum() ** 2 / np.sum(shares**2)
        sigmas = np.sqrt(
            _VARIANCE_INFLATION
            * np.sum(block_steps**2, 0)
            * (effective_blocks + 4)
            / max(effective_blocks - terms, 0.1)
        )
        offset_s, drift = np.append(block_steps.sum(0), 0.0)[:2]
        drift_sigma = sigmas[1] if terms == 2 else np.inf
        largest_s = abs(offset_s) + abs(drift) * middle_s
        damping = min(1.0, COARSE_S / (largest_s + 1e-12))
        offset_s, drift = timing.offset_s + damping * (offset_s - drift * middle_s), timing.drift + damping * drift
        timing = Timing(float(offset_s), float(sigmas[0]), float(drift), float(drift_sigma))
        if largest_s < max(0.02 * period_s, 0.3 * sigmas[0]):
            break
    # Noise in the reference passes for velocity and inflates the curvature, so a finite difference corrects the sigmas.
    trial_s = max(0.3 * period_s, min(3 * timing.sigma_s, COARSE_S))
    delays_s = timing.delays_s(reference, rays.times_s)
    early, late = (_gradients(rays.earlier(delays_s + each_s), reference)[0].sum() for each_s in (-trial_s, trial_s))
    inflation = max(float(curvatures.sum() * 2 * trial_s / max(early - late, 1e-30)), 1.0)
    return replace(timing, sigma_s=timing.sigma_s * inflation, drift_sigma=timing.drift_sigma * inflation)


def _gradients(rays: Rays, reference: Reference) -> tuple[np.ndarray, np.ndarray]:
    """For each detection: the dot product of its residuals and its joints' velocity, and how fast a delay lessens it.

    Both are detrended, since a poor calibration or a detector's bias also correlates with a steady walk. Minimising the
    residuals themselves would favour interpolated frames, whose noise is averaged.
    """
    closeness, rows = reference.closest(rays, 2 * GATE_M)
    person = reference.person[rows]
    step_s = max(1 / reference.scene.timeline.fps, 1 / 60)
    now, before, after = (reference.at(person, rays.times_s + lag_s) for lag_s in (0, -step_s, step_s))
    residuals_m, velocity = rays.across(now - rays.origins_m[..., None]), rays.across(after - before) / (2 * step_s)
    known = np.isfinite(residuals_m[:, :1] + velocity[:, :1]) & (closeness > MATCHED)[:, None, None]
    residuals_m, velocity = np.where(known, residuals_m, 0), np.where(known, velocity, 0)
    block = person + (person.max() + 1) * ((rays.times_s - rays.times_s[0]) // _DETREND_S).astype(int)
    order = np.argsort(block)
    _, block, counts = np.unique(block, return_inverse=True, return_counts=True)

    def cauchy_weights(vectors: np.ndarray) -> np.ndarray:
        squares = np.sum(vectors**2, 1, keepdims=True)
        return known / (1 + squares / (3 * median(squares[known]) + 1e-12)) if known.any() else 0.0 * known

    def detrended(vectors: np.ndarray, weights: np.ndarray) -> np.ndarray:
        sums, total = (
            np.add.reduceat(each[order], np.cumsum(counts) - counts) for each in (weights * vectors, weights)
        )
        return vectors - (sums / (total + 1e-12))[block]

    weights = cauchy_weights(detrended(residuals_m, cauchy_weights(residuals_m)))
    residuals_m, velocity = detrended(residuals_m, weights), detrended(velocity, weights)
    # A robust loss flattens along the residual. On average, its curvature is the square of its weight.
    return np.sum(weights * velocity * residuals_m, (1, 2)), np.sum((weights * velocity) ** 2, (1, 2))
