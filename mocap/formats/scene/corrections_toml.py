"""corrections.toml: what `mocap check --fix` found wrong with a scene's cameras."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
import numpy as np

from mocap.errors import InputError, located
from mocap.model.camera import Rig
from mocap.model.corrections import Correction, Corrections, Move
from mocap.util.files import lower_keys, read_versioned_toml, reading, write_toml
from mocap.util.rotations import matrix_from_rodrigues, rodrigues_from_matrix

VERSION = 2

T = TypeVar("T", bound=msgspec.Struct)
_Number = Annotated[float, msgspec.Meta(gt=-1e9, lt=1e9)]
Row = tuple[_Number, _Number, _Number]
_Side = Annotated[int, msgspec.Meta(gt=0, lt=1_000_000)]
_SAME_ROTATION = 1e-5  # Tolerance on the elements of a rotation matrix.
_REPAIRS = ("belongs_to", "image_size", "turn_deg", "offset_s", "drift", "moves")


class _Move(msgspec.Struct):
    frame: Annotated[int, msgspec.Meta(gt=-(10**18), lt=10**18)]
    rotation: Row
    translation_m: Row


class Inputs(msgspec.Struct, omit_defaults=True):
    """Digests of what a camera's repair was found from. `others` are the recordings that an offset is measured from."""

    recording: str
    calibration: str
    others: dict[str, str] = {}


class _CameraEntry(msgspec.Struct):
    belongs_to: str | None = None
    image_size: tuple[_Side, _Side] | None = None
    turn_deg: Annotated[int, msgspec.Meta(multiple_of=90)] = 0
    offset_s: _Number = 0.0
    drift: Annotated[float, msgspec.Meta(gt=-0.5, lt=0.5)] = 0.0
    calibrated_rotation: Row | None = None  # Shows whether the calibration is still the one that was corrected.
    inputs: Inputs | None = None  # From version 2.
    moves: list[dict[str, Any]] = []


class _CorrectionsFile(msgspec.Struct):
    version: int = VERSION
    cameras: dict[str, dict[str, Any]] = {}


def read_corrections(path: Path, rig: Rig) -> tuple[dict[str, Correction], list[str]]:
    """The corrections, if there is such a file, and the cameras whose calibration has changed since.

    Those lose their pose corrections and camera swaps, which are valid only for the calibration they came from.
    """
    corrections: dict[str, Correction] = {}
    outdated: list[str] = []
    for name, (found, moves) in _read(path, rig).items():
        corrections[name] = Correction(
            found.belongs_to,
            found.image_size,
            found.turn_deg // 90 % 4,
            found.offset_s,
            found.drift,
            tuple(Move(m.frame, matrix_from_rodrigues(m.rotation), np.array(m.translation_m)) for m in moves),
        )
        then, now = found.calibrated_rotation, rig[found.belongs_to or name].rotation
        if then and not np.allclose(matrix_from_rodrigues(then), now, atol=_SAME_ROTATION):
            corrections[name] = replace(corrections[name], belongs_to=None, moves=())
            outdated.append(name)
    return corrections, outdated


def read_inputs(path: Path, rig: Rig) -> dict[str, Inputs]:
    """Of the cameras whose entry has them."""
    return {name: found.inputs for name, (found, _) in _read(path, rig).items() if found.inputs}


def read_keys(path: Path, rig: Rig) -> dict[str, list[str]]:
    """Which repairs each camera has, whether or not they still hold."""
    return {name: [key for key in _REPAIRS if getattr(found, key)] for name, (found, _) in _read(path, rig).items()}


def _read(path: Path, rig: Rig) -> dict[str, tuple[_CameraEntry, list[_Move]]]:
    """With the cameras' names as the rig spells them."""
    spelled = {name.casefold(): name for name in rig.names} | {name: name for name in rig.names}

    def named(text: str) -> str:
        return rig[spelled.get(text) or spelled.get(text.casefold(), text)].name

    cameras = {}
    with reading(path):
        table = read_versioned_toml(path, VERSION) if path.exists() else {}
        for key, entries in convert(table, _CorrectionsFile).cameras.items():
            with located(f"[cameras.{key}]"):
                name, found = named(key), convert(entries, _CameraEntry)
                owner = found.belongs_to and named(found.belongs_to)
                found.belongs_to = owner if owner != name else None
                cameras[name] = found, sorted((convert(each, _Move) for each in found.moves), key=lambda m: m.frame)
    return cameras


def convert(table: dict[str, Any], kind: type[T]) -> T:
    table = lower_keys(table)
    if unknown := table.keys() - kind.__struct_fields__:
        raise InputError(f"{min(unknown)!r} is no entry here. Use {', '.join(kind.__struct_fields__)}.")
    try:
        return msgspec.convert(table, kind, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"{error}. Correct that entry.") from None


def write_corrections(
    path: Path, corrections: Corrections, rig: Rig, inputs: Mapping[str, Inputs] | None = None
) -> None:
    """`rig` is the calibration that they correct."""
    cameras = {}
    for name, each in sorted(corrections.items()):
        cameras[name] = table = each.entries()
        if each.moves or each.belongs_to:
            table["calibrated_rotation"] = rodrigues_from_matrix(rig[each.belongs_to or name].rotation).tolist()
        if inputs and name in inputs:
            table["inputs"] = msgspec.to_builtins(inputs[name])
    write_toml(path, {"version": VERSION, "cameras": cameras}, follow_link=False)
