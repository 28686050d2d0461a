"""The choices that commands offer. Light enough for the command line to import."""

from enum import StrEnum
from typing import TypeVar

from mocap.errors import InputError

Choice = TypeVar("Choice", bound=StrEnum)


class Method(StrEnum):
    REFINED = "refined"
    ONLINE = "online"
    THESIS = "thesis"


class Linkage(StrEnum):
    """How the thesis method measures the distance between clusters."""

    AVERAGE = "average"
    COMPLETE = "complete"
    SINGLE = "single"


class Layout(StrEnum):
    """Of 2D poses: MMPose's one file a video, or OpenPose's one a frame."""

    MMPOSE = "mmpose"
    OPENPOSE = "openpose"


class Format(StrEnum):
    TRC = "trc"
    C3D = "c3d"
    BVH = "bvh"
    CSV = "csv"
    JSON = "json"
    PLY = "ply"


class CalibrationFormat(StrEnum):
    TOML = "toml"
    CALISCOPE = "caliscope"
    EASYMOCAP = "easymocap"


def chosen(choices: type[Choice], name: str) -> Choice:
    if str(name).lower() not in list(choices):
        raise InputError(f"there is no {choices.__name__.lower()} {name!r}. Choose from {', '.join(choices)}.")
    return choices(str(name).lower())


DEFAULT_METHOD = Method.REFINED
