"""PLY: every joint of every frame as a point in its person's colour, and every bone as an edge."""

from pathlib import Path

import numpy as np

from mocap.model.poses import Poses
from mocap.util.files import replacing
from mocap.util.palette import colours_of

_TYPES = {"<f4": "float", "<i4": "int", "|u1": "uchar"}
_VERTEX = np.dtype(
    [
        *((axis, "<f4") for axis in "xyz"),
        *((colour, "u1") for colour in ("red", "green", "blue")),
        *((name, "<i4") for name in ("frame", "person", "joint")),
        ("sigma_m", "<f4"),
        ("inferred", "u1"),
    ]
)
_EDGE = np.dtype([("vertex1", "<i4"), ("vertex2", "<i4")])
_BLOCK_ROWS = 5000  # Poses written at once, to bound the memory used.


def write_ply(path: Path, poses: Poses) -> None:
    present, bones = poses.present, poses.skeleton.bone_pairs
    blocks = [slice(first, first + _BLOCK_ROWS) for first in range(0, len(poses), _BLOCK_ROWS)]
    numbers = present.cumsum(dtype="<i4").reshape(present.shape) - 1
    drawn = present[:, bones[:, 0]] & present[:, bones[:, 1]]
    header = ["ply", "format binary_little_endian 1.0", f"comment joints {' '.join(poses.skeleton.joints)}"]
    for element, kind, count in (("vertex", _VERTEX, present.sum()), ("edge", _EDGE, drawn.sum())):
        header += [f"element {element} {count}", *(f"property {_TYPES[code]} {name}" for name, code, *_ in kind.descr)]
    with replacing(path) as temporary, temporary.open("wb") as file:
        file.write("\n".join([*header, "end_header\n"]).encode("ascii", "backslashreplace"))
        for block in blocks:
            part, (rows, joints) = poses[block], np.nonzero(present[block])
            columns = *part.points_m[rows, joints].T, *colours_of(part.person)[rows].T, part.frame[rows]
            about = part.person[rows], joints, part.sigma_m[rows, joints], part.inferred[rows, joints]
            file.write(np.rec.fromarrays([*columns, *about], _VERTEX).tobytes())  # `tofile` loses the cause of errors.
        for block in blocks:
            file.write(numbers[block][:, bones][drawn[block]].tobytes())
