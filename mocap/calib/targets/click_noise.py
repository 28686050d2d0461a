"""Each camera's click noise by variance component estimation, and an F test for cameras that are noisier."""

from dataclasses import dataclass

import numpy as np

from mocap.calib.bundle import POSE, BundleFit
from mocap.util.arrays import median

CLICK_PX = 1.0  # The prior standard deviation of a click, for when a few happen to fit.
CLICK_WEIGHT = 4.0  # That prior's degrees of freedom.

_NOISIER = 2.0  # Times the others' standard deviation. Sound cameras differ by less, through their lenses and views.
_CRITICAL_Z = 3.1  # The standard normal quantile that one sound camera in a thousand exceeds.


@dataclass(frozen=True, eq=False)
class ClickNoise:
    """By camera: the summed squared residuals, their degrees of freedom, and a pixel's size at the targets."""

    squares_px2: np.ndarray
    redundancy: np.ndarray
    pixel_m: np.ndarray

    @classmethod
    def of(cls, fit: BundleFit, weight: np.ndarray) -> "ClickNoise":
        """`trust` (camera,) is the factor that the fit gave each camera's residuals."""
        model, seen, count = fit.model, fit.seen, len(weight)
        # An unmeasured point takes its three degrees of freedom from its cameras, each by its leverage.
        by_point = fit.by_body[..., :3]
        own = by_point.mT @ by_point
        normal = np.zeros((len(model.positions_m), 3, 3))
        np.add.at(normal, seen.body, own)
        leverage = np.sum(np.linalg.inv(normal + 1e-9 * np.eye(3))[seen.body] * own, (1, 2))
        left = np.bincount(seen.camera, 2 - leverage * fit.free.bodies[seen.body], count)
        return cls(
            np.bincount(seen.camera, fit.errors_px**2, count) / weight**2,
            np.maximum(left - POSE - fit.free.lenses.sum(1), 0),
            model.ranges_m(seen) / model.focals_px,
        )

    @property
    def sigmas_px(self) -> np.ndarray:
        """Along each axis. NaN for a camera whose pose takes up all that its clicks say."""
        return np.sqrt(self.squares_px2 / np.where(self.redundancy >= 1, self.redundancy, np.nan))

    def pooled_px(self, cameras: np.ndarray) -> float:
        """The standard deviation of these cameras' clicks together."""
        squares_px2 = self.squares_px2[cameras].sum() + CLICK_WEIGHT * CLICK_PX**2
        return float(np.sqrt(squares_px2 / (self.redundancy[cameras].sum() + CLICK_WEIGHT)))

    def noisy(self) -> np.ndarray:
        """(camera,): the largest set, of up to half of them, in which each scatters clearly more than the rest."""
        ranks = np.argsort(np.argsort(-np.nan_to_num(self.sigmas_px)))
        for count in range(len(ranks) // 2, 0, -1):
            worst = ranks < count
            if all(self._exceeds(camera, ~worst) for camera in np.flatnonzero(worst).tolist()):
                return worst
        return np.zeros(len(ranks), bool)

    def _exceeds(self, camera: int, others: np.ndarray) -> bool:
        # A tape measure's error is more pixels in a camera that is closer or finer, which is not that camera's fault.
        finer = max(median(self.pixel_m[others]) / self.pixel_m[camera], 1)
        ratio = self.sigmas_px[camera] / max(self.pooled_px(others) * finer, CLICK_PX)
        if not ratio > _NOISIER:
            return False
        # The F test, in Paulson's normal approximation.
        mine, theirs = 2 / (9 * self.redundancy[camera]), 2 / (9 * (self.redundancy[others].sum() + CLICK_WEIGHT))
        root = ratio ** (2 / 3)
        return bool(((1 - theirs) * root - (1 - mine)) / np.sqrt(mine + theirs * root**2) > _CRITICAL_Z)
