"""scene.toml: what a scene's other files cannot say."""

import os
from pathlib import Path
from typing import Annotated
from urllib.parse import quote, unquote_to_bytes

import msgspec

from mocap.errors import InputError
from mocap.util.files import read_versioned_toml, reading, write_toml

VERSION = 1

_Rate = Annotated[float, msgspec.Meta(ge=1e-6, le=10_000)]
_Side = Annotated[int, msgspec.Meta(gt=0, lt=1_000_000)]
_Margin = Annotated[int, msgspec.Meta(ge=0, lt=1_000_000)]
_Offset = Annotated[float, msgspec.Meta(gt=-1e9, lt=1e9)]
_BY_CAMERA = {"offset_s": "0.4", "offset_frames": "12", "crop": "[LEFT, TOP, WIDTH, HEIGHT]"}  # With an example.


class SceneSettings(msgspec.Struct, frozen=True):
    """`fps` and `image_size` hold for all cameras, or are tables by camera.

    offset_s, offset_frames: how much later a camera shows an event; frames are its own.
    crop: the left, top, width and height of a camera's images, in calibrated pixels.
    """

    fps: _Rate | dict[str, _Rate] | None = None
    skeleton: str | None = None
    image_size: tuple[_Side, _Side] | dict[str, tuple[_Side, _Side]] | None = None
    simulated: bool = False
    subject: str | None = None
    version: int = VERSION
    offset_s: dict[str, _Offset] | None = None
    offset_frames: dict[str, _Offset] | None = None
    crop: dict[str, tuple[_Margin, _Margin, _Side, _Side]] | None = None


def read_scene_settings(path: Path) -> SceneSettings:
    if not path.exists():
        return SceneSettings()
    with reading(path):
        table = read_versioned_toml(path, VERSION)
        known = SceneSettings.__struct_fields__
        if unknown := table.keys() - known:
            raise InputError(f"{min(unknown)!r} is no setting. Use {', '.join(known)}; keep remarks in # comments.")
        for key, example in _BY_CAMERA.items():
            if not isinstance(table.get(key, {}), dict):
                raise InputError(f"{key} names no camera. Write it like {key}.cam1 = {example}.")
        settings = msgspec.convert(table, SceneSettings, strict=False)
        if twice := set(settings.offset_s or ()) & set(settings.offset_frames or ()):
            raise InputError(f"camera {min(twice)} has both offset_s and offset_frames. Remove one.")
        return settings


class _Source(msgspec.Struct):
    scene: str


def read_source(path: Path) -> str:
    """A mirror's source.toml: the path to the scene whose inputs it reads."""
    with reading(path):
        return os.fsdecode(unquote_to_bytes(msgspec.convert(read_versioned_toml(path, VERSION), _Source).scene))


def write_source(path: Path, scene: str) -> None:
    """Percent-encoded, as TOML cannot hold a name that is not UTF-8."""
    write_toml(path, {"version": VERSION, "scene": quote(os.fsencode(scene))})


def write_scene_settings(path: Path, settings: SceneSettings) -> None:
    write_toml(path, {key: value for key, value in msgspec.structs.asdict(settings).items() if value is not None})
