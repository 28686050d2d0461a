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
from mocap.kit.files import check_version, fingerprint, reading, replacing
from mocap.learn.splits import Take, split_takes
from radar_pose.dataset.contents import Contents
from radar_pose.formats.tables_h5 import Rows
from radar_pose.radar import AXES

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
        path.stat()
        file = h5py.File(path, "r")
        if file.attrs.get("format") != FORMAT:
            raise InputError("is no training set. Give a file that `radar-pose dataset` wrote.")
        check_version(int(file.attrs["version"]), VERSION)
        contents = msgspec.json.decode(file.attrs["contents"], type=Contents)
        return Dataset(path, contents, msgspec.json.decode(file.attrs["splits"], type=tuple[Take, ...]), file)


class Writer:
    def __init__(self, file: h5py.File) -> None:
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
    with replacing(path) as temporary, h5py.File(temporary, "w") as file:
        yield Writer(file)
