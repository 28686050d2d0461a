"""intrinsics.toml, with each lens's figures and covariance under [metadata]."""

from collections.abc import Mapping
from pathlib import Path

import msgspec
import numpy as np

from mocap.calib.intrinsics import KnownLens, LensFit
from mocap.errors import InputError
from mocap.formats.calibration.calibration_toml import save_lenses
from mocap.formats.calibration.read import read_calibration
from mocap.model.lens import LENS_PARAMETERS
from mocap.util.files import reading


class _Figures(msgspec.Struct):
    covariance: str = ""  # 13 by 13 numbers on one line, to keep the file readable.


def read_lenses(path: Path) -> dict[str, KnownLens]:
    """From any calibration file; its poses are passed over."""
    file = read_calibration(path)
    with reading(path):
        figures = msgspec.convert(file.metadata.get("lenses", {}), dict[str, _Figures])
        return {
            name: KnownLens(lens, _covariance(name, figures.get(name, _Figures()).covariance))
            for name, lens in file.lenses.items()
        }


def save_lens_fits(fits: Mapping[str, LensFit], path: Path) -> None:
    figures = {
        name: {
            "model": fit.model,
            "rms_px": fit.rms_px,
            "views": len(fit.views),
            "covariance": " ".join(f"{v:.9g}" for v in fit.covariance.flat),
        }
        for name, fit in fits.items()
    }
    save_lenses({name: fit.lens for name, fit in fits.items()}, path, {"lenses": figures})


def _covariance(name: str, text: str) -> np.ndarray | None:
    try:
        return np.asarray_chkfinite(text.split(), float).reshape(LENS_PARAMETERS, LENS_PARAMETERS) if text else None
    except ValueError:
        raise InputError(
            f"the covariance of camera {name} is damaged. Remove it, or run `mocap intrinsics` again."
        ) from None
