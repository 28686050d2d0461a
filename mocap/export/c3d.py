"""C3D: points as Intel floats, in millimetres.

A file is blocks of 512 bytes, numbered from 1: the header, the parameters in their groups, and the frames.
"""

import struct
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from mocap.errors import InputError
from mocap.export.take import PersonTake
from mocap.util.files import replacing

MOST_FRAMES = 65_000  # The header counts frames in 16 bits, and readers disagree on the ways round that.

_BLOCK_BYTES = 512
_FIRST_PARAMETER_BLOCK = 2
_KEY = 0x50  # The second byte of every C3D file.
_INTEL = 84  # The processor type: little-endian IEEE floats.
_SCALE = -1.0  # Negative for floats. Its size is the unit of residuals, in mm.
_MOST_RESIDUAL = 127  # It must fit the camera mask's 7 bits.
_MOST_LABELS = 255  # A dimension is one byte. Further labels go into LABELS2, LABELS3 and so on.
_MOST_LABEL_BYTES = 100  # So that a parameter's length fits 15 bits, and the count of blocks 8.
_FRAMES_AT_ONCE = 5000  # Bounds the memory used.

_Value = int | float | str | Sequence[str] | np.ndarray


def write_c3d(path: Path, take: PersonTake, up: str = "+Z") -> None:
    """A point's residual is its error bar; 0 marks an inferred or filled one, and -1 a gap. `up` is for viewers."""
    if long := [name for name in take.skeleton.joints if len(name.encode()) > _MOST_LABEL_BYTES]:
        raise InputError(f"C3D has no room for the joint name {long[0]!r}. Shorten it to {_MOST_LABEL_BYTES} bytes.")
    # The parameters say where they end, which does not change their length.
    data_block = _FIRST_PARAMETER_BLOCK + len(_parameter_blocks(_groups(take, up, 0))) // _BLOCK_BYTES
    with replacing(path) as temporary, temporary.open("wb") as file:
        file.write(_header(take, data_block) + _parameter_blocks(_groups(take, up, data_block)))
        for first in range(0, len(take), _FRAMES_AT_ONCE):
            file.write(_frames(take[first : first + _FRAMES_AT_ONCE]))
        file.write(bytes(-file.tell() % _BLOCK_BYTES))


def _header(take: PersonTake, data_block: int) -> bytes:
    first = take.first if take.first + len(take) <= MOST_FRAMES else 0
    analog_values = analog_samples = interpolation_gap = 0
    counts = len(take.skeleton), analog_values, first + 1, first + len(take), interpolation_gap
    fields = _FIRST_PARAMETER_BLOCK, _KEY, *counts, _SCALE, data_block, analog_samples, take.fps
    return struct.pack("<BB5HfHHf", *fields).ljust(_BLOCK_BYTES, b"\0")


def _groups(take: PersonTake, up: str, data_block: int) -> dict[str, dict[str, _Value]]:
    """Readers demand ANALOG and FORCE_PLATFORM even where there are none."""
    joints = take.skeleton.joints
    no_floats = np.zeros(0, "<f4")
    no_integers = np.zeros(0, "<u2")
    point: dict[str, _Value] = {
        "USED": len(joints),
        "FRAMES": len(take),
        "DATA_START": data_block,
        "SCALE": _SCALE,
        "RATE": float(take.fps),
        "UNITS": "mm",
        "X_SCREEN": "+Y" if "X" in up else "+X",
        "Y_SCREEN": up,
    }
    for number, first in enumerate(range(0, len(joints), _MOST_LABELS), 1):
        labels, ending = joints[first : first + _MOST_LABELS], number if number > 1 else ""
        point |= {f"LABELS{ending}": labels, f"DESCRIPTIONS{ending}": [""] * len(labels)}
    return {
        "POINT": point,
        "ANALOG": {
            "USED": 0,
            "RATE": 0.0,
            "GEN_SCALE": 1.0,
            "SCALE": no_floats,
            "OFFSET": no_integers,
            "LABELS": [],
            "DESCRIPTIONS": [],
            "UNITS": [],
        },
        "FORCE_PLATFORM": {
            "USED": 0,
            "TYPE": no_integers,
            "ZERO": np.array([1, 0], "<u2"),
            "CORNERS": no_floats,
            "ORIGIN": no_floats,
            "CHANNEL": no_integers,
        },
        "MOCAP": {"START_S": take.first / take.fps},
    }


def _parameter_blocks(groups: Mapping[str, Mapping[str, _Value]]) -> bytes:
    records = b""
    for number, (group, parameters) in enumerate(groups.items(), 1):
        records += _record(group, -number, b"")
        records += b"".join(_record(name, number, _encoded(value)) for name, value in parameters.items())
    blocks = (4 + len(records) + 2) // _BLOCK_BYTES + 1  # With the heading, and the zeros that end the list.
    return (bytes([1, _KEY, blocks, _INTEL]) + records).ljust(blocks * _BLOCK_BYTES, b"\0")


def _record(name: str, group: int, content: bytes) -> bytes:
    """A group, whose number is negative, or a parameter. After the name comes the distance to the next record."""
    rest = content + b"\0"  # The length of its description.
    return struct.pack("<bb", len(name), group) + name.encode() + struct.pack("<h", 2 + len(rest)) + rest


def _encoded(value: _Value) -> bytes:
    """The bytes of one element, or -1 for text; the dimensions; and the elements."""
    if isinstance(value, int | float):
        value = np.array(value, "<u2" if isinstance(value, int) else "<f4")
    if isinstance(value, np.ndarray):
        kind, dimensions, data = value.itemsize, value.shape, value.tobytes()
    elif isinstance(value, str):
        kind, dimensions, data = -1, (len(value),), value.encode()
    else:
        texts = [each.encode() for each in value]
        width = max(map(len, texts), default=0)
        kind, dimensions, data = -1, (width, len(texts)), b"".join(each.ljust(width) for each in texts)
    return struct.pack("<bB", kind, len(dimensions)) + bytes(dimensions) + data


def _frames(take: PersonTake) -> bytes:
    words = np.empty((*take.inferred.shape, 4), "<f4")
    words[..., :3] = 1000 * take.points_m
    residuals_mm = np.clip(np.nan_to_num(1000 * take.sigma_m), 1, _MOST_RESIDUAL).round()
    # ezc3d and other readers differ on which byte is the residual and which the cameras' mask, so both hold it.
    words[..., 3] = np.where(take.inferred | take.filled, 0, 0x101 * residuals_mm)
    words[take.missing] = 0, 0, 0, -1
    return words.tobytes()
