"""A finished rig calibration, and the verdict on it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from mocap.arrays import median
from mocap.calib.bundle import Fit, Observations
from mocap.calib.uncertainty import Uncertainty
from mocap.camera import Rig
from mocap.errors import InputError

_GOOD_MM, _FAIR_MM, _USELESS_MM = 10.0, 30.0, 100.0
_VAGUE = 0.05  # A camera's position error, over its distance from what it saw.
_ROUGH_RAD, _POOR_RAD = 0.003, 0.008  # RMS residuals.
_NOISY_MM = 50.0  # A noisy camera's position error that makes a rig rough. Careful clicks give 15 to 30 mm in a room.


@dataclass(frozen=True, eq=False)
class Calibration:
    """`residuals_px` (row, 2) are of all that was `seen`, whether the fit kept it or not.

    checks_mm: errors that were measured, not predicted, by what was measured.
    coarseness: how many times larger than a board's or a click's the residuals of a sound fit are.
    noise_px: (camera,), the scatter of clicks along each axis. noisy_cameras: those whose scatter stands out.
    """

    names: tuple[str, ...]
    fit: Fit
    seen: Observations
    residuals_px: np.ndarray
    uncertainty: Uncertainty
    checks_mm: dict[str, float]
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()
    rejected_targets: Sequence[str] = field(default_factory=tuple)
    coarseness: float = 1.0
    noise_px: np.ndarray | None = None
    noisy_cameras: Sequence[str] = ()

    @property
    def rig(self) -> Rig:
        return self.fit.model.rig(self.names)

    @property
    def verdict(self) -> str:
        """good, fair or rough."""
        error_mm = max(self.uncertainty.typical_mm, *self.checks_mm.values(), 0)
        noisy = np.isin(self.names, self.noisy_cameras)
        if not error_mm <= _FAIR_MM or (self.uncertainty.centres_mm[noisy] > _NOISY_MM).any():
            return "rough"
        return "fair" if error_mm > _GOOD_MM or self.warnings or self._ill_fitting().any() else "good"

    def with_advice(self, if_poor: str, if_vague: str) -> "Calibration":
        """With a note on what keeps it from being good, where no warning says so. The arguments are the remedies."""
        if self.noisy_cameras:
            return self
        if (poor := self._ill_fitting()).any():
            advice = f"The residuals of camera {self._listed(poor)} are too large for a good calibration. {if_poor}"
        elif max(self.uncertainty.typical_mm, *self.checks_mm.values(), 0) > _GOOD_MM:
            worst = int(self.uncertainty.centres_mm.argmax())
            advice = (
                f"Camera {self.names[worst]} is placed least surely, to "
                f"{self.uncertainty.centres_mm[worst]:.0f} mm. {if_vague}"
            )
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
            "kept_rms_px": rms(self.fit.linearised.residuals_px),
            "kept_observations": len(self.fit.seen),
            "checks_mm": self.checks_mm,
            "cameras": cameras,
            "rejected_targets": list(self.rejected_targets),
            "noisy_cameras": list(self.noisy_cameras),
            "notes": list(self.notes),
            "warnings": list(self.warnings),
        }

    def require_sound(self, if_poor: str, if_vague: str) -> None:
        """Refuse a calibration that does not fit, or that the sightings do not fix. The arguments are the remedies."""
        model, seen = self.fit.model, self.fit.seen
        if (poor := self._kept_rad() > _POOR_RAD * self.coarseness).any():
            worst = int(self._kept_rad().argmax())
            error_px = self._kept_rad()[worst] * model.lenses[worst].focal_px
            raise InputError(f"no pose fits camera {self._listed(poor)}: {error_px:.0f} px are left. {if_poor}")
        ranges_m = np.linalg.norm(model.points_m(seen) - model.centres_m[seen.camera], axis=1)
        limits_mm = [1000 * _VAGUE * median(ranges_m[rows]) for rows in seen.by_camera(len(self.names))]
        if (vague := ~(self.uncertainty.centres_mm <= limits_mm)).any():
            raise InputError(
                f"the pose of camera {self._listed(vague)} is too uncertain: it may be "
                f"{self.uncertainty.centres_mm[vague].max():.0f} mm off, however small the residuals. {if_vague}"
            )
        if self.uncertainty.typical_mm > _USELESS_MM:
            raise InputError(
                f"the rig is too uncertain: points would be {self.uncertainty.typical_mm:.0f} mm off. {if_vague}"
            )

    def _ill_fitting(self) -> np.ndarray:
        return self._kept_rad() > _ROUGH_RAD * self.coarseness

    def _kept_rad(self) -> np.ndarray:
        by_camera = zip(self.fit.model.lenses, self.fit.seen.by_camera(len(self.names)), strict=True)
        return np.array([rms(self.fit.linearised.residuals_px[rows]) / lens.focal_px for lens, rows in by_camera])

    def _listed(self, cameras: np.ndarray) -> str:
        return ", ".join(np.array(self.names)[cameras])


def rms(vectors: np.ndarray) -> float:
    """sqrt(mean(du² + dv²)), as OpenCV reports it."""
    return float(np.sqrt(np.sum(vectors**2) / len(vectors))) if len(vectors) else np.nan
