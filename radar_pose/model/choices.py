"""The choices that commands offer. This imports nothing heavy."""

from enum import StrEnum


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
