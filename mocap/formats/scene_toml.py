"""scene.toml: what a scene's other files cannot say."""

from pathlib import Path
from typing import Annotated

import msgspec

from mocap.errors import InputError
from mocap.formats.files import read_versioned_toml, reading, replacing

VERSION = 1

_Rate = Annotated[float, msgspec.Meta(gt=0, le=10_000)]
_Side = Annotated[int, msgspec.Meta(gt=0, lt=1_000_000)]


class SceneSettings(msgspec.Struct, frozen=True):
    """`fps` and `image_size` hold for all cameras, or are tables by camera."""

    fps: _Rate | dict[str, _Rate] | None = None
    skeleton: str | None = None
    image_size: tuple[_Side, _Side] | dict[str, tuple[_Side, _Side]] | None = None
    simulated: bool = False
    subject: str | None = None
    version: int = VERSION


def read_scene_settings(path: Path) -> SceneSettings:
    if not path.exists():
        return SceneSettings()
    with reading(path):
        table = read_versioned_toml(path, VERSION)
        known = SceneSettings.__struct_fields__
        if unknown := table.keys() - known:
            raise InputError(f"{min(unknown)!r} is no setting. Use {', '.join(known)}; keep remarks in # comments.")
        return msgspec.convert(table, SceneSettings, strict=False)


def write_scene_settings(path: Path, settings: SceneSettings) -> None:
    import tomli_w

    table = {key: value for key, value in msgspec.structs.asdict(settings).items() if value is not None}
    with replacing(path) as temporary:
        temporary.write_text(tomli_w.dumps(table), "utf-8")
