"""Options that several commands share."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mocap.errors import InputError
from mocap.model.choices import Format, Linkage, Method, chosen
from mocap.util.units import parse_length_m

if TYPE_CHECKING:
    from mocap.detect.choice import ModelChoice

JsonOption = Annotated[bool, typer.Option("--json", help="Print only JSON on standard output.")]
MethodOption = Annotated[Method, typer.Option(case_sensitive=False, help="How to reconstruct.")]
LinkageOption = Annotated[Linkage, typer.Option(case_sensitive=False, help="The thesis method's clustering.")]
CalibrationOption = Annotated[Path | None, typer.Option(help="A calibration to use in place of the scene's.")]
UnitOption = Annotated[str | None, typer.Option(help="The unit of the calibration's lengths: m, cm, mm, in or ft.")]
CamerasOption = Annotated[str | None, typer.Option(help="Use only these cameras, as cam0,cam2.")]
SkeletonOption = Annotated[str | None, typer.Option(help="The detector's skeleton: a name, or a .toml file.")]
FpsOption = Annotated[float | None, typer.Option(min=1e-3, help="The frame rate, where there are no timestamps.")]
ModelOption = Annotated[
    str | None, typer.Option(help="rtmpose (the default), blazepose, a folder of either's files, or an MMPose config.")
]
CheckpointOption = Annotated[Path | None, typer.Option(help="The weights of an MMPose config.")]
FinderOption = Annotated[
    str | None, typer.Option(help="Whose person detector serves an MMPose config: a name or a folder, as --model.")
]
FormatsOption = Annotated[
    list[str] | None,
    typer.Option("--format", help="trc, c3d, bvh, csv, json or ply; or several, as trc,csv. Default: trc,c3d,csv."),
]
FramesOption = Annotated[str | None, typer.Option(help="Only these frames, both ends included: 100:250, 100: or 100.")]
IntrinsicsOption = Annotated[
    Path | None, typer.Option(help="The lenses. Default: the intrinsics.toml that lies there.")
]
ImageSizeOption = Annotated[str | None, typer.Option(help="As 1920x1080, where no file gives it.")]


def model_choice(model: str | None, checkpoint: Path | None, finder: str | None) -> "ModelChoice | None":
    if not (model or checkpoint or finder):
        return None
    from mocap.detect.choice import DEFAULT_MODEL, ModelChoice

    return ModelChoice(model or DEFAULT_MODEL, checkpoint, finder or DEFAULT_MODEL)


def listed(texts: list[str] | None) -> list[str]:
    """Of an option that is repeated, or has commas."""
    return [name.strip() for text in texts or () for name in text.split(",")]


def parse_formats(texts: list[str] | None) -> list[Format]:
    names = [name.strip(" .").lower() for name in listed(texts or ["trc,c3d,csv"])]
    return [chosen(Format, name) for name in dict.fromkeys(names)]


def parse_frames(text: str | None) -> tuple[float, float]:
    """The first and the last."""
    found = re.fullmatch(r"\s*(-?\d+)?\s*(:)?\s*(-?\d+)?\s*", text or ":")
    if not found or not (found[2] or (found[1] and not found[3])):
        raise InputError(f"{text!r} is no range of frames. Write it like 100:250, 100: or 100.")
    return float(found[1] or "-inf"), float((found[3] or "inf") if found[2] else found[1])


def parse_names(text: str | None) -> list[str] | None:
    return listed([text]) if text else None


def parse_length(text: str) -> float:
    if (length_m := parse_length_m(text)) is None:
        raise InputError(f"{text!r} is no length with a unit. Write it like 1.75m or 175cm.")
    return length_m


def parse_distance(text: str) -> tuple[str, str, float]:
    parts = [part.strip() for part in text.split(",", 2)]
    if len(parts) < 3:
        raise InputError(f"{text!r} is no distance between cameras. Write it like cam0,cam1,3.2m.")
    return parts[0], parts[1], parse_length(parts[2])


def parse_size(text: str | None) -> tuple[int, int] | None:
    found = re.fullmatch(r"\s*(\d+)\s*[x,]\s*(\d+)\s*", text.lower()) if text else None
    if text and not found:
        raise InputError(f"{text!r} is no image size. Write it like 1920x1080.")
    return (int(found[1]), int(found[2])) if found else None
