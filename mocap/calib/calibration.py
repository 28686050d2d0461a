"""A finished rig calibration, and the verdict on it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mocap.calib.bundle import BundleFit, Observations
from mocap.calib.uncertainty import Uncertainty
from mocap.errors import InputError
from mocap.model.camera import Rig

REFINED_NOTE = "The observations clearly improve on the given lenses, so those were refined."
CHECK_SYNC = "Check that the cameras are in sync, that none moved, and that the intrinsics are theirs."

_GOOD_MM = 10.0  # The largest 3D error of each verdict.
_FAIR_MM = 30.0
_ROUGH_MM = 100.0
_MAX_POSITION_ERROR = 0.05  # A camera's position error, over its distance from what it saw.
_GOOD_RAD = 0.003  # A camera's largest RMS reprojection error in a good calibration.
_MAX_RAD = 0.008  # The same, in one that is not refused.
_NOISY_MM = 50.0  # A noisy camera's position error that makes a rig rough. Careful clicks give 15 to 30 mm in a room.


@dataclass(frozen=True, eq=False)
class Calibration:
    """`residuals_px` (row, 2) are of all that was `seen`, outliers too; `fit` has the inliers.

    checks_mm: errors that were measured, not predicted, by what was measured.
    noise_factor: how many times larger than a board's or a click's the residuals of a sound fit are.
    noise_px: (camera,), the scatter of clicks along each axis. noisy_cameras: those whose scatter stands out.
    """

    names: tuple[str, ...]
    fit: BundleFit
    seen: Observations
    residuals_px: np.ndarray
    uncertainty: Uncertainty
    checks_mm: dict[str, float]
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()
    rejected_targets: Sequence[str] = ()
    noise_factor: float = 1.0
    noise_px: np.ndarray | None = None
    noisy_cameras: Sequence[str] = ()

    def __repr__(self) -> str:
        error = f"expected error {self.uncertainty.typical_mm:.1f} mm, reprojection {rms(self.residuals_px):.2f} px"
        return f"<Calibration: {self.verdict}, {len(self.names)} cameras, {error}, warnings: {len(self.warnings)}>"

    @property
    def rig(self) -> Rig:
        return self.fit.model.rig(self.names)

    @property
    def verdict(self) -> str:
        """good, fair or rough."""
        noisy = np.isin(self.names, self.noisy_cameras)
        if not self._error_mm() <= _FAIR_MM or (self.uncertainty.centres_mm[noisy] > _NOISY_MM).any():
            return "rough"
        fits_poorly = (self._rms_rad() > _GOOD_RAD * self.noise_factor).any()
        return "fair" if self._error_mm() > _GOOD_MM or self.warnings or fits_poorly else "good"

    def with_advice(self, if_poor: str, if_vague: str) -> "Calibration":
        """With a note on what keeps it from being good, where no warning says so. The arguments are the remedies."""
        if self.noisy_cameras:
            return self
        errors_mm = self.uncertainty.centres_mm
        if (poor := self._rms_rad() > _GOOD_RAD * self.noise_factor).any():
            advice = f"The residuals of camera {self._listed(poor)} are too large for a good calibration. {if_poor}"
        elif self._error_mm() > _GOOD_MM:
            worst = self.names[errors_mm.argmax()]
            advice = f"Camera {worst} is placed least surely, to {errors_mm.max():.0f} mm. {if_vague}"
        else:
            return self
        return replace(self, notes=[*self.notes, advice])

    def figures(self) -> dict[str, Any]:
        cameras = [
            {
                "camera": name,
                "observations": rows.stop - rows.start,
                "rms_px": rms(self.residuals_px[rows]),
                "position_m": self.fit.model.centres_m[index].tolist(),
                "position_sigma_mm": float(self.uncertainty.centres_mm[index]),
                "rotation_sigma_deg": float(self.uncertainty.turns_deg[index]),
            }
            | ({} if self.noise_px is None else {"noise_px": float(self.noise_px[index])})
            for index, (name, rows) in enumerate(zip(self.names, self.seen.by_camera(len(self.names)), strict=True))
        ]
        return {
            "verdict": self.verdict,
            "expected_error_mm": self.uncertainty.typical_mm,
            "rms_px": rms(self.residuals_px),
            "observations": len(self.seen),
            "kept_rms_px": rms(self.fit.residuals_px),
            "kept_observations": len(self.fit.seen),
            "checks_mm": self.checks_mm,
            "cameras": cameras,
            "rejected_targets": list(self.rejected_targets),
            "noisy_cameras": list(self.noisy_cameras),
            "notes": list(self.notes),
            "warnings": list(self.warnings),
        }

    def require_sound(self, if_poor: str, if_vague: str) -> None:
        """Refuse a calibration that does not fit, or that is ill-conditioned. The arguments are the remedies."""
        model, rms_rad, typical_mm = self.fit.model, self._rms_rad(), self.uncertainty.typical_mm
        if (poor := rms_rad > _MAX_RAD * self.noise_factor).any():
            error_px = (rms_rad * model.focals_px)[rms_rad.argmax()]
            raise InputError(f"no pose fits camera {self._listed(poor)}: {error_px:.0f} px are left. {if_poor}")
        limits_mm = 1000 * _MAX_POSITION_ERROR * model.ranges_m(self.fit.seen)
        if (vague := ~(self.uncertainty.centres_mm <= limits_mm)).any():
            raise InputError(
                f"the pose of camera {self._listed(vague)} is too uncertain: it may be "
                f"{self.uncertainty.centres_mm[vague].max():.0f} mm off, however small the residuals. {if_vague}"
            )
        if typical_mm > _ROUGH_MM:
            raise InputError(f"the rig is too uncertain: points would be {typical_mm:.0f} mm off. {if_vague}")

    def _error_mm(self) -> float:
        return max(self.uncertainty.typical_mm, *self.checks_mm.values(), 0)

    def _rms_rad(self) -> np.ndarray:
        spans = self.fit.seen.by_camera(len(self.names))
        return np.array([rms(self.fit.residuals_px[rows]) for rows in spans]) / self.fit.model.focals_px

    def _listed(self, cameras: np.ndarray) -> str:
        return ", ".join(np.array(self.names)[cameras])


def rms(vectors: np.ndarray) -> float:
    """sqrt(mean(du² + dv²)), as OpenCV reports it."""
    return float(np.sqrt(np.sum(vectors**2) / len(vectors))) if len(vectors) else np.nan
