"""The choices that commands offer. This imports nothing heavy."""

from enum import StrEnum
from typing import TypeVar

from mocap import InputError

Choice = TypeVar("Choice", bound=StrEnum)


class Beamformer(StrEnum):
    BARTLETT = "bartlett"
    CAPON = "capon"


class Window(StrEnum):
    HANN = "hann"
    HAMMING = "hamming"
    BLACKMAN = "blackman"
    NONE = "none"


class Clutter(StrEnum):
    NONE = "none"
    MEAN = "mean"
    EMPTY_ROOM = "empty-room"


class RawFormat(StrEnum):
    BIN = "bin"
    PACKETS = "packets"
    PCAP = "pcap"
    JSON = "json"
    NPY = "npy"


def chosen(choices: type[Choice], name: str) -> Choice:
    if str(name).lower() not in list(choices):
        raise InputError(f"there is no {choices.__name__.lower()} {name!r}. Choose from {', '.join(choices)}.")
    return choices(str(name).lower())
