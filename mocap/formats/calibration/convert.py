"""Writes any calibration that we read in our format, Caliscope's or EasyMocap's."""

from dataclasses import dataclass
from pathlib import Path

from mocap.formats.calibration.calibration_toml import save_lenses, save_rig
from mocap.formats.calibration.caliscope import caliscope_numbers, write_caliscope
from mocap.formats.calibration.opencv_yaml import write_easymocap
from mocap.formats.calibration.read import in_metres, read_calibration, require_room_size
from mocap.formats.scene.scene_folder import CALIBRATION_NAME, INTRINSICS_NAME
from mocap.model.camera import Rig
from mocap.model.choices import CalibrationFormat
from mocap.model.lens import Lens
from mocap.util.files import keeping_old, reading


@dataclass(frozen=True, eq=False)
class Conversion:
    """`rig` is None for a file of intrinsics alone. `notes` say what was assumed or left out."""

    to: CalibrationFormat
    lenses: dict[str, Lens]
    rig: Rig | None
    unit_known: bool
    notes: list[str]

    @classmethod
    def read(cls, path: Path, to: CalibrationFormat, unit: str | None, size_px: tuple[int, int] | None) -> "Conversion":
        file, notes = read_calibration(path, size_px), []
        if any(lens.size_guessed for lens in file.lenses.values()):
            notes.append("The file has no image size, so twice the principal point was taken. Give --image-size.")
        if not file.cameras and to is CalibrationFormat.TOML:
            return cls(to, file.lenses, None, False, notes)
        if file.unplaced:
            notes.append(f"Left out, for want of a rotation and translation: {', '.join(file.unplaced)}.")
        with reading(path):
            rig, known = in_metres(file, unit)
            if not known:
                require_room_size(rig)
                apart = f"{rig.span_m:.2f} m apart"
                notes.append(f"The file states no unit. It is taken as metres, which puts cameras up to {apart}.")
        if to is CalibrationFormat.CALISCOPE:
            numbers = ", ".join(map("{} is {}".format, rig.names, caliscope_numbers(rig)))
            notes.append(f"Caliscope's numbers: {numbers}.")
        return cls(to, file.lenses, rig, known, notes)

    @property
    def cameras(self) -> list[str]:
        return list(self.rig.names if self.rig else self.lenses)

    @property
    def file_names(self) -> list[str]:
        """The usual name of the file that `write` is given, and those of any that it writes beside it."""
        return {
            CalibrationFormat.TOML: [CALIBRATION_NAME if self.rig else INTRINSICS_NAME],
            CalibrationFormat.CALISCOPE: ["camera_array.toml"],
            CalibrationFormat.EASYMOCAP: ["extri.yml", "intri.yml"],
        }[self.to]

    def write(self, path: Path) -> None:
        if self.rig is None:
            save_lenses(self.lenses, path)
        elif self.to is CalibrationFormat.EASYMOCAP:
            with keeping_old(path.with_name("intri.yml")):
                write_easymocap(path.parent, self.rig)
        elif self.to is CalibrationFormat.CALISCOPE:
            write_caliscope(path, self.rig)
        else:
            save_rig(self.rig, path, state_unit=self.unit_known)
