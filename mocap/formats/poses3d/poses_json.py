"""3D poses as JSON: the skeleton, and a record for each person in each frame. Missing is null."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from mocap.errors import InputError
from mocap.model.poses import ROW_FIELDS, Poses
from mocap.model.skeleton import Skeleton
from mocap.util.files import check_version, decode_json, read_bytes

FORMAT = "mocap.poses3d"
VERSION = 1

_DECIMALS = 6  # Micrometres and microseconds.
_Number = float | None


class _Row(msgspec.Struct, gc=False):
    frame: int
    time_s: _Number
    person: int
    points_m: list[tuple[_Number, _Number, _Number]]
    sigma_m: list[_Number]
    views: list[int]
    inferred: list[bool]


class _Head(msgspec.Struct):
    format: str = ""
    version: int = 0


class _PosesFile(msgspec.Struct):
    skeleton: Skeleton
    provenance: dict[str, Any]
    poses: list[_Row]


def write_poses_json(path: Path, parts: Iterable[Poses]) -> None:
    with path.open("wb") as file:
        separator = b""
        for poses in parts:
            if not file.tell():
                head: dict[str, object] = {"format": FORMAT, "version": VERSION}
                head |= {"skeleton": poses.skeleton, "provenance": poses.provenance}
                file.write(msgspec.json.encode(head)[:-1] + b',"poses":[\n')
            columns = (getattr(poses, name) for name in ROW_FIELDS)
            values = ((each.round(_DECIMALS) if each.dtype.kind == "f" else each).tolist() for each in columns)
            for row in map(_Row, *values):
                file.write(separator + msgspec.json.encode(row))
                separator = b",\n"
        file.write(b"\n]}\n")


def read_poses_json(path: Path) -> Poses:
    data = read_bytes(path)
    head = decode_json(data, msgspec.json.Decoder(_Head))
    if head.format != FORMAT:
        raise InputError("holds no 3D poses of mocap's. Give a file that `mocap triangulate` wrote.")
    check_version(head.version, VERSION)
    file = decode_json(data, msgspec.json.Decoder(_PosesFile))
    for row in file.poses:
        if {len(row.points_m), len(row.sigma_m), len(row.views), len(row.inferred)} != {len(file.skeleton)}:
            raise InputError(f"frame {row.frame}, person {row.person}: give a value for each of the skeleton's joints.")
    empty = Poses.empty(file.skeleton)
    fields = {}
    for name in ROW_FIELDS:
        like = getattr(empty, name)
        fields[name] = np.array([getattr(row, name) for row in file.poses], like.dtype).reshape(-1, *like.shape[1:])
    return Poses(file.skeleton, **fields, provenance=file.provenance).in_order()
