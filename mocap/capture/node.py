"""A node's recordings: a folder each, with the source's files and recording.json."""

import logging
import re
import shutil
import threading
import time
from pathlib import Path

import filelock
import msgspec

from mocap.capture.protocol import LONGEST_S, NAME, VERSION, File, Info, NodeRecording, State, TimeSpan
from mocap.capture.take import ActiveRecording, Source
from mocap.errors import InputError
from mocap.util.files import check_version, decode_json, read_bytes, reading, sha256, visible_entries, write_json

_RECORD = "recording.json"
_FURTHEST_START_S = 60.0  # A later start is taken for a wrong clock; chosen.
_log = logging.getLogger("mocap")


class Node:
    """Its methods are for one thread. The source runs in another."""

    def __init__(self, name: str, source: Source, folder: Path) -> None:
        self.name = check_name(name)
        self._source = source
        self._folder = folder
        self.recordings: dict[str, NodeRecording] = {}
        self._running: tuple[ActiveRecording, threading.Thread] | None = None
        folder.mkdir(parents=True, exist_ok=True)
        self._lock = filelock.FileLock(folder / ".lock")
        try:
            self._lock.acquire(blocking=False)
        except filelock.Timeout:
            raise InputError(f"{folder}: another node records here. Give another --name or --output.") from None
        for path in sorted(folder.glob(f"*/{_RECORD}")):
            try:
                self._reopen(path)
            except InputError as error:
                _log.warning("%s It is left as it is.", error)

    def _reopen(self, path: Path) -> None:
        with reading(path):
            recording = decode_json(read_bytes(path, 1 << 20), msgspec.json.Decoder(NodeRecording))
            check_version(recording.version, VERSION)
            if recording.id != path.parent.name:
                raise InputError(f"belongs in a folder named {recording.id}.")
        self.recordings[recording.id] = recording
        if recording.state is not State.DONE:
            recording.error = "it was stopped while it recorded. Check its power."
            self._finish(recording)

    @property
    def info(self) -> Info:
        source, free = self._source, shutil.disk_usage(self._folder).free
        busy = next((each.scene for each in self.recordings.values() if each.state is not State.DONE), None)
        return Info(VERSION, self.name, source.kind, source.described, source.settings, source.bytes_per_s, free, busy)

    def prepare(self, identity: str, scene: str) -> NodeRecording:
        """Asking twice changes nothing, so that a request can be repeated."""
        if identity not in self.recordings:
            if (busy := self.info.busy) is not None:
                raise InputError(f"it is recording {busy}. Run `mocap record` on that scene to end it.")
            (folder := self._folder / identity).mkdir()
            write_json(folder / _RECORD, recording := NodeRecording(identity, scene))
            self.recordings[identity] = recording
            take = ActiveRecording(recording, folder, self.name)
            self._running = take, threading.Thread(target=self._run, args=(take,))
            self._running[1].start()
        return self.recordings[identity]

    def schedule(self, recording: NodeRecording, span: TimeSpan) -> None:
        """Starts it, or brings its end forward. An empty span calls it off."""
        if recording.state is State.DONE or not self._running:
            return
        if recording.span:
            recording.span.end_s = min(recording.span.end_s, span.end_s)
        elif span.end_s > span.start_s:
            if not (0 < span.start_s - time.time() < _FURTHEST_START_S and span.end_s <= span.start_s + LONGEST_S):
                raise InputError("the start had passed when it was told, or is far off. Check the network, and retry.")
            recording.span = span
            write_json(self._folder / recording.id / _RECORD, recording)
        self._running[0].decided.set()

    def _run(self, take: ActiveRecording) -> None:
        try:
            self._source.record(take)
        except OSError as error:
            take.recording.error = f"{error.strerror or error}. Check its disk and its device."
        except Exception as error:  # A device's library may raise anything, and the frames so far must be kept.
            take.recording.error = str(error) if isinstance(error, InputError) else f"{error!r}. Check its device."
        self._finish(take.recording)

    def _finish(self, recording: NodeRecording) -> None:
        folder = self._folder / recording.id
        try:
            if recording.error:
                _log.warning("%s: %s", recording.scene, recording.error)
                recording.frames = self._source.mend(folder, self.name)
            paths = (each for each in visible_entries(folder) if each.name != _RECORD and not each.is_symlink())
            recording.files = {each.name: File(each.stat().st_size, sha256(each)) for each in paths if each.is_file()}
            write_json(folder / _RECORD, msgspec.structs.replace(recording, state=State.DONE))
        except (InputError, OSError) as error:
            recording.error = recording.error or str(error)
        recording.state = State.DONE

    def path(self, recording: NodeRecording, name: str) -> Path | None:
        return self._folder / recording.id / name if name in recording.files else None

    def delete(self, recording: NodeRecording, verified: dict[str, File]) -> None:
        """Only for someone who shows the checksum of every file."""
        if recording.state is not State.DONE or verified != recording.files:
            raise InputError("its recording has not been copied whole, so it is kept.")
        folder = self._folder / recording.id
        for name in (*verified, _RECORD):
            (folder / name).unlink(missing_ok=True)
        del self.recordings[recording.id]
        if not any(folder.iterdir()):
            folder.rmdir()

    def close(self) -> None:
        """Ends a running recording in good order."""
        if self._running and (recording := self._running[0].recording).state is not State.DONE:
            recording.error = "it was shut down while it recorded."
            self.schedule(recording, TimeSpan(now_s := time.time(), now_s))
            self._running[1].join()
        self._lock.release()


def check_name(name: str) -> str:
    if not re.fullmatch(NAME, name):
        raise InputError(f"{name!r} cannot name a node's files. Use up to 64 ASCII letters, digits, - and _.")
    return name
