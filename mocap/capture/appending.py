"""Files that grow as a recording runs, and stay usable if it breaks off."""

import os
import queue
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from io import BufferedWriter
from pathlib import Path

from mocap.errors import InputError
from mocap.formats.scene import timestamps

_MOST_WAITING_BYTES = 256 << 20  # Queued for the disk before a recording is given up; chosen.
_SYNC_EVERY_S = 2.0  # Between calls of fsync, so the most that a power cut loses; chosen.


class Appender:
    """A data file and its timestamps. A thread writes them, in order, so that a slow card holds up no device."""

    def __init__(self, data: Path, stamps: Path) -> None:
        self._paths = data, stamps
        self._queue = queue.SimpleQueue[tuple[int, bytes | bytearray] | None]()
        self._queued = self._written = 0
        self._error: OSError | None = None
        self._thread = threading.Thread(target=self._run)
        self._thread.start()
        self._put(1, timestamps.HEADER.encode())

    def write(self, data: bytes | bytearray) -> int:
        self._put(0, data)
        return len(data)

    def stamp(self, frame: int, time_s: float) -> None:
        """Call it once the frame is written."""
        self._put(1, timestamps.row(frame, time_s).encode())

    def _put(self, index: int, data: bytes | bytearray) -> None:
        if not self._error:
            self._queued += len(data)
            self._queue.put((index, data))

    def check(self) -> None:
        if self._error:
            raise self._error
        if self._queued - self._written > _MOST_WAITING_BYTES:
            raise InputError("its disk is too slow for this stream. Record to a faster one.")

    def _run(self) -> None:
        try:
            with ExitStack() as stack:
                files = [stack.enter_context(path.open("xb")) for path in self._paths]
                synced_s = time.monotonic()
                for index, data in iter(self._queue.get, None):
                    files[index].write(data)
                    files[index].flush()
                    self._written += len(data)
                    if time.monotonic() > synced_s + _SYNC_EVERY_S:
                        synced_s = _sync(files)
                _sync(files)
        except OSError as error:
            self._error = error

    def close(self) -> None:
        self._queue.put(None)
        self._thread.join()
        self.check()


def _sync(files: list[BufferedWriter]) -> float:
    for file in files:
        os.fsync(file.fileno())
    return time.monotonic()


@contextmanager
def appending(data: Path) -> Iterator[Appender]:
    appender = Appender(data, stamps_of(data))
    try:
        yield appender
    finally:
        appender.close()


def stamps_of(data: Path) -> Path:
    return data.with_suffix(timestamps.SUFFIX)


def cut_stamps(data: Path, most: int | None = None) -> int:
    """Keeps only whole rows, and at most so many. Returns their count."""
    path = stamps_of(data)
    text = path.read_bytes().partition(b"\0")[0] if path.is_file() else b""  # A power cut leaves zeros.
    if kept := text.split(b"\n")[:-1][: None if most is None else most + 1]:
        os.truncate(path, sum(len(line) + 1 for line in kept))
    return max(len(kept) - 1, 0)
