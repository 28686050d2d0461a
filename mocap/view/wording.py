"""What the terminal and the report both say of a calibration."""

from collections.abc import Mapping
from typing import Any

from mocap.calib.calibration import Calibration
from mocap.calib.intrinsics import LensFit

Table = tuple[list[str], list[list[str]]]

_FEW_VIEWS = 5
_MAX_FOCAL_SIGMA = 0.01  # Share of the focal length, from which it draws a warning. Chosen.


def headline(calibration: Calibration) -> str:
    figures = calibration.figures()
    checks = "".join(
        f" Triangulated, the {what} {'are' if what == 'targets' else 'is'} {mm:.1f} mm off."
        for what, mm in calibration.checks_mm.items()
    )
    redo = f" Redo camera {', '.join(calibration.noisy_cameras)}." if calibration.noisy_cameras else ""
    return (
        f"{calibration.verdict.capitalize()}: "
        f"expect about {figures['expected_error_mm']:.1f} mm of error from this calibration."
        f"{checks} The residual is {figures['rms_px']:.2f} px over all {figures['observations']:,} observations."
        f"{redo}"
    )


def _table(cells: Mapping[str, str], cameras: list[dict[str, Any]]) -> Table:
    """`cells` has each column's title, and its format of a camera's figures."""
    return ["camera", *cells], [[c["camera"], *(cell.format_map(c) for cell in cells.values())] for c in cameras]


def camera_table(calibration: Calibration) -> Table:
    cells = {
        "observations": "{observations}",
        "RMS px": "{rms_px:.2f}",
        "x m": "{position_m[0]:.3f}",
        "y m": "{position_m[1]:.3f}",
        "z m": "{position_m[2]:.3f}",
        "+- mm": "{position_sigma_mm:.1f}",
        "+- deg": "{rotation_sigma_deg:.2f}",
    }
    return _table(cells, calibration.figures()["cameras"])


def lens_table(fits: Mapping[str, LensFit]) -> Table:
    cells = {
        "model": "{model}",
        "views": "{views}",
        "dropped": "{dropped_corners}/{corners}",
        "RMS px": "{rms_px:.3f}",
        "held out px": "{held_out_px:.3f}",
        "focal px": "{focal_px:.1f} +- {focal_sigma_px:.1f}",
        "coverage": "{coverage:.0%}",
        "bow mm": "{bow_mm:.1f}",
    }
    return _table(cells, [{"camera": name} | fit.figures() for name, fit in fits.items()])


def lens_warnings(fits: Mapping[str, LensFit]) -> list[str]:
    warnings = []
    for name, fit in fits.items():
        each = fit.figures()
        if fit.is_thinly_covered:
            covered = f"The board covered {each['coverage']:.0%} of the picture of {name}."
            warnings.append(f"{covered} Add views near its edges and corners.")
        if each["views"] < _FEW_VIEWS or each["focal_sigma_px"] > _MAX_FOCAL_SIGMA * each["focal_px"]:
            warnings.append(f"The focal length of {name} rests on little. Add views with the board close and tilted.")
    return warnings
