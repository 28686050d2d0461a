"""What nodes and the coordinator tell each other, as JSON. Times are seconds since 1970 on the common clock."""

import os
from enum import StrEnum
from typing import Annotated, Literal

import msgspec

from mocap.errors import InputError

VERSION = 1
TOKEN_VARIABLE = "MOCAP_TOKEN"
DEFAULT_PORT = 8470
LONGEST_S = 4 * 3600.0  # Of a recording; chosen.
RESERVE_BYTES = 64 << 20  # A node leaves this free, so that it can always finish a recording.

NAME = r"[A-Za-z0-9_][A-Za-z0-9_-]{0,63}"
Name = Annotated[str, msgspec.Meta(pattern=rf"^{NAME}\Z")]
FileName = Annotated[str, msgspec.Meta(pattern=rf"^{NAME}(\.[a-z0-9]{{1,12}}){{1,2}}\Z")]
Kind = Literal["camera", "radar"]


class State(StrEnum):
    PREPARING = "preparing"
    READY = "ready"
    RECORDING = "recording"
    DONE = "done"


class Info(msgspec.Struct):
    """Nodes of one kind can record together only if their `settings` are equal."""

    version: int
    name: Name
    kind: Kind
    source: str
    settings: str
    bytes_per_s: float
    free_bytes: int
    busy: str | None


class PrepareRequest(msgspec.Struct):
    scene: Annotated[str, msgspec.Meta(max_length=1000)]


class TimeSpan(msgspec.Struct):
    start_s: float
    end_s: float


class File(msgspec.Struct):
    size: Annotated[int, msgspec.Meta(ge=0)]
    sha256: str


class NodeRecording(msgspec.Struct):
    """Also a node's recording.json. A camera drops frames; a radar loses packets, or gets them out of order."""

    id: Name
    scene: str
    state: State = State.PREPARING
    span: TimeSpan | None = None
    frames: int = 0
    dropped: int = 0
    reordered: int = 0
    error: str | None = None
    files: dict[FileName, File] = {}
    version: int = VERSION


def token() -> str:
    found = os.environ.get(TOKEN_VARIABLE, "").strip()
    if not (found and found.isascii() and found.isprintable()):
        raise InputError(
            f"set {TOKEN_VARIABLE} to one secret of ASCII letters and digits, on all nodes and where you record. "
            "`openssl rand -hex 16` makes one."
        )
    return found
