"""TRC, as OpenSim reads it: markers in metres, with y up."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from mocap.export.take import PersonTake
from mocap.formats.tables import numbers_as_text
from mocap.util.files import replacing


def write_trc(path: Path, take: PersonTake) -> None:
    """A gap is NaN, which OpenSim's inverse kinematics passes over. Empty fields would mislead other readers."""
    joints, rate = take.skeleton.joints, f"{take.fps:.10g}"
    facts = {
        "DataRate": rate,
        "CameraRate": rate,
        "NumFrames": len(take),
        "NumMarkers": len(joints),
        "Units": "m",
        "OrigDataRate": rate,
        "OrigDataStartFrame": take.first + 1,
        "OrigNumFrames": len(take),
    }
    header: tuple[Iterable[object], ...] = (
        ["PathFileType", 4, "(X/Y/Z)", "_".join(path.name.split())],
        facts,
        facts.values(),
        ["Frame#", "Time", *(cell for joint in joints for cell in (joint, "", ""))],
        ["", "", *(f"{axis}{number}" for number in range(1, len(joints) + 1) for axis in "XYZ")],
        [],
    )
    frames = take.first + np.arange(len(take))
    table = np.column_stack([frames / take.fps, take.points_m.reshape(len(take), -1)]).round(6)
    with replacing(path) as temporary, temporary.open("wb") as file:
        file.write("".join("\t".join(map(str, line)) + "\n" for line in header).encode(errors="replace"))
        file.writelines(numbers_as_text([frames[:, None] + 1, table], "\t"))
