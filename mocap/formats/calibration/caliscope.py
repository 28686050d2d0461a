"""Caliscope's own camera_array.toml: metres, and cameras that have numbers, not names."""

import re
from pathlib import Path

from mocap.formats.calibration.calibration_toml import camera_table
from mocap.model.camera import Rig
from mocap.util.files import write_toml


def caliscope_numbers(rig: Rig) -> list[int]:
    """Each camera's last number, if those all differ; else its place."""
    found = [re.search(r"(\d{1,6})\D*$", name) for name in rig.names]
    numbers = [int(each[1]) for each in found if each]
    return numbers if len(set(numbers)) == len(rig) else list(range(len(rig)))


def write_caliscope(path: Path, rig: Rig) -> None:
    cameras = {}
    for number, camera in zip(caliscope_numbers(rig), rig, strict=True):
        cameras[str(number)] = {"cam_id": number, "rotation_count": 0} | camera_table(camera.name, camera.lens, camera)
    write_toml(path, {"cameras": cameras})
