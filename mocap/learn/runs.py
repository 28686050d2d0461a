"""A run's folder: run.json, the best weights, and while it is unfinished, what resuming needs. None is a pickle."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import msgspec

from mocap.errors import InputError
from mocap.util.files import check_version, encode_json, read_bytes, reading, visible_entries, write_json

VERSION = 1
RECORD = "run.json"
WEIGHTS = "weights.safetensors"
RESUME = "resume.safetensors"
CURVES = "curves.png"


@dataclass(frozen=True)
class Validation:
    """A point of the training curve: the mean loss since the last, and the error on the validation data."""

    step: int
    elapsed_s: float
    done: float
    rate: float
    loss: float | None
    error: float | None


Report = Callable[[Validation], None]


class RunRecord(msgspec.Struct):
    """`settings` are those of the program named by `format`.

    seen: digests of the data that it learnt from or was chosen on, by which that is known under any name.
    """

    format: str
    version: int
    settings: Any = None
    history: list[Validation] = []
    finished: bool = False
    seen: list[str] = []

    @property
    def best(self) -> Validation | None:
        scored = (each for each in self.history if each.error is not None)
        return min(scored, key=lambda each: each.error or 0, default=None)


def read_record(folder: Path, kind: str) -> RunRecord:
    if not (folder / RECORD).is_file():
        raise InputError(f"{folder}: has no {RECORD}. Give the folder that training wrote.")
    with reading(folder / RECORD):
        text = read_bytes(folder / RECORD, 64 << 20).decode()
        try:
            values = json.loads(text)  # msgspec's parser refuses the names that are not UTF-8.
        except ValueError as error:
            raise InputError(f"is cut off, or no JSON ({error}). Copy the run again.") from None
        record = msgspec.convert(values, RunRecord)
        if record.format != kind:
            raise InputError(f"is of the kind {record.format!r}, and this command takes {kind!r}. Give another run.")
        check_version(record.version, VERSION)
        return record


def write_record(folder: Path, record: RunRecord) -> None:
    write_json(folder / RECORD, record)


def claim_folder(wanted: Path | None, default: Path, kind: str, settings: Any, seen: Iterable[str] = ()) -> Path:
    """A new run's folder, or that of a run with the same settings, to go on with. No other run is written over."""
    plain = _plain(settings)
    numbered = (default.with_name(default.name + (f"-{n}" if n > 1 else "")) for n in count(1))
    for folder in [wanted] if wanted else numbered:
        if not folder.exists() or (folder.is_dir() and not visible_entries(folder)):
            write_record(folder, RunRecord(kind, VERSION, plain, seen=sorted(set(seen))))
            return folder
        if (folder / RECORD).is_file() and _has_settings(folder, kind, settings):
            return folder
    raise InputError(f"{wanted}: holds other files, or a run with other data or settings. Choose another --output.")


def _plain(settings: Any) -> Any:
    return json.loads(encode_json(settings, indent=0))


def _has_settings(folder: Path, kind: str, settings: Any) -> bool:
    """A setting that the run does not state has its default."""
    stated = read_record(folder, kind).settings
    with reading(folder / RECORD):
        return _plain(msgspec.convert(stated, type(settings))) == _plain(settings)
