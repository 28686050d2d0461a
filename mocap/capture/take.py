"""A recording as its source sees it: when to begin and end, where to write, and what to count."""

import shutil
import threading
import time
from pathlib import Path
from typing import Protocol

from mocap.capture.protocol import RESERVE_BYTES, Kind, NodeRecording, State
from mocap.errors import InputError

_PATIENCE_S = 60.0  # A prepared recording is cancelled if no start comes within this; chosen.
_DISK_EVERY_S = 0.25  # Between checks of the free space; chosen.


class ActiveRecording:
    """The server sets the recording's span, and may bring its end forward, while the source's thread runs."""

    def __init__(self, recording: NodeRecording, folder: Path, name: str) -> None:
        self.recording, self.folder, self.name = recording, folder, name
        self.decided = threading.Event()
        self._checked_s = 0.0

    def wait_for_start(self) -> bool:
        """Called once the device is ready. False if the recording was called off."""
        self.recording.state = State.READY
        if not (self.decided.wait(_PATIENCE_S) and (span := self.recording.span)):
            return False
        self.recording.state = State.RECORDING
        return span.end_s > span.start_s

    @property
    def start_s(self) -> float:
        assert self.recording.span
        return self.recording.span.start_s

    @property
    def end_s(self) -> float:
        assert self.recording.span
        return self.recording.span.end_s

    def check_disk(self) -> None:
        if (now_s := time.monotonic()) > self._checked_s + _DISK_EVERY_S:
            self._checked_s = now_s
            if shutil.disk_usage(self.folder).free < RESERVE_BYTES:
                raise InputError("its disk is full. Make room on it.")


def sleep_until(time_s: float) -> None:
    time.sleep(max(time_s - time.time(), 0))


class Source(Protocol):
    kind: Kind
    described: str
    settings: str
    bytes_per_s: float

    def record(self, take: ActiveRecording) -> None:
        """Readies the device, waits for the start, and writes files into the take's folder until its end."""

    def mend(self, folder: Path, name: str) -> int:
        """Makes the files of a recording that broke off agree with each other, and returns its count of frames."""
