"""poses3d.h5: one dataset for each field of Poses, with the skeleton and how they were made."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

import h5py
import msgspec

from mocap.errors import InputError
from mocap.formats.hdf5_reading import NUMBERS, checked_dataset, open_hdf5
from mocap.formats.hdf5_writing import creating_h5
from mocap.model.poses import ROW_FIELDS, Poses
from mocap.model.skeleton import Skeleton
from mocap.util.files import check_version

FORMAT = "mocap.poses3d"
VERSION = 1

_TYPES = dict(zip(ROW_FIELDS, ("i8", "f8", "i8", "f8", "f4", "u1", "?"), strict=True))
_CHUNK_ROWS = 256


def write_poses_h5(path: Path, parts: Iterable[Poses]) -> None:
    with creating_h5(path) as file:
        datasets: dict[str, h5py.Dataset] = {}
        for poses in parts:
            datasets = datasets or _begin(file, poses)
            for name, dataset in datasets.items():
                first = len(dataset)
                dataset.resize(first + len(poses), axis=0)
                dataset[first:] = getattr(poses, name).astype(dataset.dtype, copy=False)
            file.check_written()


def _begin(file: h5py.File, poses: Poses) -> dict[str, h5py.Dataset]:
    file.attrs.update(format=FORMAT, version=VERSION)
    file.attrs.update(skeleton=json.dumps(asdict(poses.skeleton)), provenance=json.dumps(poses.provenance))
    for name, kind in _TYPES.items():
        row = getattr(poses, name).shape[1:]
        file.create_dataset(name, (0, *row), kind, maxshape=(None, *row), chunks=(_CHUNK_ROWS, *row))
    return dict(file)


def read_poses_h5(path: Path) -> Poses:
    with open_hdf5(path, "Triangulate the scene again.") as file:
        if str(file.attrs.get("format")) != FORMAT:
            raise InputError("holds no 3D poses of mocap's. Give a file that `mocap triangulate` wrote.")
        check_version(int(file.attrs["version"]), VERSION)
        skeleton = msgspec.json.decode(file.attrs["skeleton"], type=Skeleton)
        provenance = msgspec.convert(json.loads(file.attrs["provenance"]), dict)
        empty = Poses.empty(skeleton)
        rows = len(checked_dataset(file, "frame", NUMBERS, None))
        fields = {}
        for name in ROW_FIELDS:
            like = getattr(empty, name)
            fields[name] = checked_dataset(file, name, NUMBERS, rows, *like.shape[1:]).astype(like.dtype)[()]
    return Poses(skeleton, **fields, provenance=provenance)
