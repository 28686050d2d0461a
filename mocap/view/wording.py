"""What the terminal and the report both say of a calibration."""

from collections.abc import Mapping

from mocap.calib.calibration import Calibration
from mocap.calib.intrinsics import LensFit

Table = tuple[list[str], list[list[str]]]

_FEW_VIEWS, _VAGUE_FOCAL = 5, 0.01


def headline(calibration: Calibration) -> str:
    figures = calibration.figures()
    checks = "".join(
        f" Triangulated, the {what} {'are' if what == 'targets' else 'is'} {mm:.1f} mm off."
        for what, mm in calibration.checks_mm.items()
    )
    redo = f" Redo camera {', '.join(calibration.noisy_cameras)}." * bool(calibration.noisy_cameras)
    return (
        f"{calibration.verdict.capitalize()}: "
        f"expect about {figures['expected_error_mm']:.1f} mm of error from this calibration."
        f"{checks} The residual is {figures['rms_px']:.2f} px over all {figures['observations']:,} observations."
        f"{redo}"
    )


def camera_table(calibration: Calibration) -> Table:
    rows = [
        [
            each["camera"],
            str(each["observations"]),
            f"{each['rms_px']:.2f}",
            *(f"{value:.3f}" for value in each["position_m"]),
            f"{each['position_sigma_mm']:.1f}",
            f"{each['rotation_sigma_deg']:.2f}",
        ]
        for each in calibration.figures()["cameras"]
    ]
    return ["camera", "observations", "RMS px", "x m", "y m", "z m", "+- mm", "+- deg"], rows


def lens_table(fits: Mapping[str, LensFit]) -> Table:
    rows = []
    for name, fit in fits.items():
        each = fit.figures()
        rows.append(
            [
                name,
                fit.model,
                str(each["views"]),
                f"{each['dropped_corners']}/{each['corners']}",
                f"{each['rms_px']:.3f}",
                f"{each['held_out_px']:.3f}",
                f"{each['focal_px']:.1f} +- {each['focal_sigma_px']:.1f}",
                f"{each['coverage']:.0%}",
                f"{each['bow_mm']:.1f}",
            ]
        )
    return ["camera", "model", "views", "dropped", "RMS px", "held out px", "focal px", "coverage", "bow mm"], rows


def lens_warnings(fits: Mapping[str, LensFit]) -> list[str]:
    warnings = []
    for name, fit in fits.items():
        each = fit.figures()
        if fit.is_thinly_covered:
            warnings.append(
                f"The board covered {each['coverage']:.0%} of the picture of {name}. "
                "Add views near its edges and corners."
            )
        if each["views"] < _FEW_VIEWS or each["focal_sigma_px"] > _VAGUE_FOCAL * each["focal_px"]:
            warnings.append(f"The focal length of {name} rests on little. Add views with the board close and tilted.")
    return warnings
