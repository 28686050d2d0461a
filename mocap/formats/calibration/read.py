"""A rig from any calibration file that we read, and the unit of its lengths."""

from pathlib import Path

from mocap.errors import InputError
from mocap.formats.calibration.calibration_toml import CalibrationFile, read_calibration_toml
from mocap.formats.calibration.opencv_yaml import read_opencv_yaml
from mocap.formats.calibration.qualisys import read_qualisys
from mocap.formats.panoptic import read_panoptic_calibration
from mocap.model.camera import Rig
from mocap.util.files import reading
from mocap.util.units import METRES_PER_UNIT

STATE_THE_UNIT = 'State the unit: add unit = "mm" (or "cm", "m") under [metadata] in that file, or give --unit.'

# Cameras further apart than this are more likely a table-top rig in centimetres than a hall in metres.
_LARGEST_SPAN_M = 20.0


def load_rig(path: Path | str, unit: str | None = None) -> Rig:
    """The rig in a calibration.toml, or in any file that `mocap convert` reads, in metres.

    `unit` is that of the file's lengths. Where neither it nor the file says, they are taken as metres
    only if the cameras then fit in a room.
    """
    rig, known = read_rig(Path(path), unit)
    if not known:
        with reading(path):
            require_room_size(rig)
    return rig


def read_rig(path: Path, unit: str | None = None) -> tuple[Rig, bool]:
    """The rig, and whether its unit was known. If not, its lengths are the file's."""
    file = read_calibration(path)
    with reading(path):
        return in_metres(file, unit)


def in_metres(file: CalibrationFile, unit: str | None) -> tuple[Rig, bool]:
    unit = file.metadata["unit"] if file.metadata.get("converted") else unit or file.metadata.get("unit")
    if unit is None:
        return file.rig, False
    factor = METRES_PER_UNIT.get(str(unit).strip().lower())
    if factor is None:
        raise InputError(f"{unit!r} is no unit that we know. Use one of {', '.join(METRES_PER_UNIT)}.")
    return file.rig.scaled(factor), True


def read_calibration(path: Path, size_px: tuple[int, int] | None = None) -> CalibrationFile:
    """By its suffix. `size_px` serves a file that gives no image size."""
    suffix = path.suffix.lower()
    if path.is_dir() or suffix in (".yml", ".yaml"):
        return read_opencv_yaml(path, size_px)
    with reading(path):
        if suffix == ".json":
            rig = read_panoptic_calibration(path)
        elif suffix in (".txt", ".qca", ".xml"):
            rig = read_qualisys(path)
        else:
            return read_calibration_toml(path)
    return CalibrationFile({camera.name: camera.lens for camera in rig}, rig.cameras, {"unit": "m", "converted": True})


def require_room_size(rig: Rig) -> None:
    if rig.span_m > _LARGEST_SPAN_M:
        raise InputError(
            f"states no unit, and in metres its cameras would be {rig.span_m:.0f} m apart. {STATE_THE_UNIT}"
        )
