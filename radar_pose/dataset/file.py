"""dataset.h5: a row for each radar frame, take after take."""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import h5py
import msgspec
import numpy as np

from mocap import InputError
from mocap.formats.hdf5_reading import NUMBERS, checked_dataset, open_hdf5
from mocap.formats.hdf5_writing import NewH5File, creating_h5
from mocap.learn.splits import Take, split_takes
from mocap.util.files import check_version, fingerprint, reading, replacing
from radar_pose.dataset.contents import MAPS, Contents
from radar_pose.formats.tables_h5 import Rows
from radar_pose.model.radar import AXES
from radar_pose.signal.points import COLUMNS

NAME = "dataset.h5"
FORMAT = "radar_pose.dataset"
VERSION = 1


@dataclass(frozen=True, eq=False)
class Dataset:
    """`contents.takes` are whole recordings, and `splits` the same, cut and marked. Index it by an array's name."""

    path: Path
    contents: Contents
    splits: tuple[Take, ...]
    file: h5py.File = field(repr=False)

    @cached_property
    def fingerprint(self) -> str:
        """Of all its labels and settings, and samples of the rest."""
        digest = hashlib.blake2b((fingerprint(self.path) + self.file.attrs["contents"]).encode(), digest_size=12)
        for name in ("labels_m", "sigma_m", "time_s", "lost"):
            digest.update(self.file[name][:].tobytes())
        return digest.hexdigest()

    @property
    def views(self) -> tuple[str, ...]:
        """The angular axes that have heatmaps: none in a set of points."""
        return tuple(axis for axis in AXES if f"range_{axis}" in self)

    def __getitem__(self, name: str) -> h5py.Dataset:
        return self.file[name]

    def __contains__(self, name: str) -> bool:
        return name in self.file

    def __len__(self) -> int:
        return len(self.file["frame"])


def open_dataset(path: Path | str) -> Dataset:
    """From the file, or a folder with dataset.h5. Arrays are read as they are indexed."""
    path = Path(path) / NAME if Path(path).is_dir() else Path(path)
    with reading(path):
        with open_hdf5(path, "Build it again with `radar-pose dataset`.") as file:
            if file.attrs.get("format") != FORMAT:
                raise InputError("is no training set. Give a file that `radar-pose dataset` wrote.")
            check_version(int(file.attrs["version"]), VERSION)
            contents = msgspec.json.decode(str(file.attrs["contents"]), type=Contents)
            splits = msgspec.json.decode(str(file.attrs["splits"]), type=tuple[Take, ...])
            _check_arrays(file, contents, splits)
        return Dataset(path, contents, splits, h5py.File(path, "r"))


def _check_arrays(file: h5py.File, contents: Contents, splits: tuple[Take, ...]) -> None:
    rows, people = checked_dataset(file, "person", NUMBERS, None, None).shape
    joints, maps = (rows, people, len(contents.skeleton)), [name for name in MAPS if name in file]
    shapes: dict[str, tuple[int | None, ...]] = dict.fromkeys(("frame", "time_s", "lost"), (rows,))
    shapes |= {"labels_m": (*joints, 3), "sigma_m": joints, "points": (rows, None, len(COLUMNS))}
    for name in maps:
        kind, axis = name.split("_")
        cells = (len(checked_dataset(file, each, NUMBERS, None)) for each in ("range_m", f"{axis}_deg"))
        shapes[name] = (rows, None, *cells) if kind == "doppler" else (rows, *cells)
    for name, shape in shapes.items():
        checked_dataset(file, name, NUMBERS, *shape)
    if not all(0 <= take.first <= take.end <= rows for take in (*contents.takes, *splits)):
        raise ValueError(f"a take reaches beyond its {rows} rows")


class Writer:
    def __init__(self, file: NewH5File) -> None:
        self._file, self._rows = file, Rows(file)
        self.takes: list[Take] = []

    @contextmanager
    def take(self, scene: str, subject: str) -> Iterator[Callable[[Mapping[str, np.ndarray]], None]]:
        first = len(self)
        yield self._rows.append
        self.takes.append(Take(scene, subject, first, len(self)))

    def __len__(self) -> int:
        return len(self._rows)

    def finish(self, contents: Contents, fixed: Mapping[str, np.ndarray], made: object = None) -> None:
        """`fixed` are the arrays without a row a frame, such as axes. `made` tells a later run what is up to date."""
        splits = split_takes(contents.takes, *contents.held_out, contents.sensing.frame_period_s)
        self._rows.flush()
        self._file.update(fixed)
        records = {"contents": contents, "splits": splits, "made": made}
        texts = {name: msgspec.json.encode(each).decode() for name, each in records.items() if each}
        self._file.attrs.update(format=FORMAT, version=VERSION, simulated=contents.simulated, **texts)


def require_replaceable(path: Path) -> None:
    if path.suffix.lower() not in (".h5", ".hdf5"):
        raise InputError(f"{path}: a training set is written as HDF5. Give an --output that ends in .h5.")
    if path.exists():
        try:
            open_dataset(path).file.close()
        except InputError:
            raise InputError(f"{path}: is there already, and is no training set. Choose another --output.") from None


@contextmanager
def writing(path: Path) -> Iterator[Writer]:
    require_replaceable(path)
    with replacing(path) as temporary, creating_h5(temporary) as file:
        yield Writer(file)
