"""Follows each node to the end of its recording, and brings its files into the scene."""

import asyncio
import time
from dataclasses import dataclass
from pathlib import Path

from mocap.capture.client import Corrupt, Link, Unreachable
from mocap.capture.journal import Journal, Member, Purpose, write_journal
from mocap.capture.protocol import NodeRecording, State
from mocap.errors import InputError
from mocap.util.files import replacing, sha256, sync_folder

_POLL_S = 0.2  # Between requests for a node's state; chosen.
_TRIES = 3  # For a copy that fails its checksum; chosen.
_HEADERS_BYTES = 4096  # A smaller file holds headers alone.
_PATIENCE_S = 8.0  # With a node that gives nothing, once the recording has ended; chosen.


@dataclass
class Follower:
    """One node. `doing` is for the live status, and `problem` says why it was not collected."""

    folder: Path
    journal: Journal
    member: Member
    link: Link
    keep: bool
    doing: str = "starting"
    problem: str | None = None
    _heard_s: float = 0.0
    _most_bytes: int = 0
    _finished: bool = False

    async def follow(self) -> None:
        self._heard_s, tries = time.time(), 0
        self._finished = self.member.collected
        while not self._finished:
            try:
                await (self._release() if self.member.collected else self._step())
            except Unreachable as error:
                if isinstance(error, Corrupt) and (tries := tries + 1) < _TRIES:
                    self._most_bytes, self._heard_s = 0, time.time()
                self.doing = "not answering"
                if time.time() > max(self.journal.span.end_s, self._heard_s) + _PATIENCE_S:
                    self.problem = str(error)
                    return
            except InputError as error:
                self.doing, self.problem = "failed", str(error)
                return
            if not self.member.collected or self.doing == "not answering":
                await asyncio.sleep(_POLL_S)
        self.doing = "collected"

    async def _step(self) -> None:
        """Each time it repeats the span, so that a node which missed the stop learns of it."""
        path, member = f"/recordings/{self.journal.id}", self.member
        member.recording = recording = await self.link.ask("PUT", f"{path}/span", NodeRecording, self.journal.span)
        if recording.state is not State.DONE:
            self.doing = "recording" if time.time() < self.journal.span.end_s else "finishing"
            self._heard_s = time.time()
            return
        if time.time() < self.journal.span.end_s:  # Copying would take the network from the others' clocks.
            self.doing = "broke off" if recording.error else "ended"
            return
        await self._copy(path, recording)
        member.collected, self._heard_s = True, time.time()
        write_journal(self.folder, self.journal)

    async def _release(self) -> None:
        """Files without a whole frame were not copied, so they stay unless they are mere headers."""
        recording = self.member.recording
        assert recording
        if not self.keep and (recording.frames or all(each.size < _HEADERS_BYTES for each in recording.files.values())):
            await self.link.ask("DELETE", f"/recordings/{self.journal.id}", type(None), recording.files)
        self._finished = True

    async def _copy(self, path: str, recording: NodeRecording) -> None:
        files, done = recording.files if recording.frames else {}, 0
        total = max(sum(each.size for each in files.values()), 1)

        def arrived(size: int) -> None:
            self.doing = f"copying, {(done + size) / total:.0%}"
            if done + size > self._most_bytes:
                self._most_bytes, self._heard_s = done + size, time.time()

        for name, file in files.items():
            place = self.folder / self.journal.place(self.member, name)
            if not place.exists():
                part = place.with_name(f".{name}.{self.journal.id}.part")
                part.parent.mkdir(exist_ok=True)
                await self.link.fetch(f"{path}/files/{name}", file, part, arrived)
                part.rename(place)
                sync_folder(place.parent)
            elif await asyncio.to_thread(sha256, place) != file.sha256:
                raise InputError(f"{place}: is not {self.link}'s file, and is never written over. Move it away.")
            done += file.size
        if files and self.journal.purpose is Purpose.SNAPSHOT:
            _keep_last_frame([self.folder / name for name in files], recording.frames)


def _keep_last_frame(paths: list[Path], frames: int) -> None:
    """A snapshot is taken from a short video, so that it has just the geometry of the camera's other videos."""

    import cv2

    from mocap.formats.video import decode

    for path in (each for each in paths if each.suffix == ".mp4"):
        for _, image in decode(path, [frames - 1], colour=True):
            with replacing(path.with_suffix(".png")) as temporary:
                temporary.write_bytes(cv2.imencode(".png", image)[1].tobytes())
    for path in paths:
        path.unlink()
