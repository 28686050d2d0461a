"""One recording from start to collection, or the rest of one that was left unfinished."""

import asyncio
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from mocap.capture.client import Link, open_session, parse_address
from mocap.capture.collect import Follower
from mocap.capture.journal import Journal, Purpose, read_journal, write_journal
from mocap.capture.protocol import LONGEST_S, Info
from mocap.capture.start import start
from mocap.errors import InputError
from mocap.formats.scene.scene_folder import EMPTY_ROOM, JOURNAL_NAME
from mocap.model.choices import chosen

MOST_NODES = 64
_USUAL_S = {Purpose.SNAPSHOT: 0.5, Purpose.EMPTY_ROOM: 5.0}  # Default lengths; chosen.
_STOP_LEAD_S = 0.4  # From Ctrl-C to the end, for all nodes to learn of it; chosen.

Status = Callable[[Journal, Sequence[Follower]], None]


@dataclass(frozen=True)
class RecordingOutcome:
    """`problems` name the nodes that broke off, or are still to be collected."""

    journal: Journal
    resumed: bool
    problems: list[str]


def record(
    folder: Path | str,
    nodes: Sequence[str] = (),
    seconds: float | None = None,
    purpose: str = Purpose.SCENE,
    most_offset_s: float = 0.005,
    keep: bool = False,
    status: Status = lambda journal, followers: None,
) -> RecordingOutcome:
    """As `mocap record`. Without `seconds` it goes on until Ctrl-C. `keep` leaves the files on the nodes too."""
    folder, addresses = Path(folder), list(dict.fromkeys(map(parse_address, nodes)))
    aim = chosen(Purpose, purpose)
    if aim is Purpose.SCENE and folder.resolve().name == EMPTY_ROOM:
        aim = Purpose.EMPTY_ROOM
    if not (seconds is None or 0 < seconds <= LONGEST_S) or len(addresses) > MOST_NODES:
        raise InputError(f"a recording takes up to {LONGEST_S:,.0f} --seconds, and up to {MOST_NODES} nodes.")

    async def session() -> RecordingOutcome:
        async with open_session() as client:
            journal, links = read_journal(folder), [Link(client, each) for each in addresses]
            if journal and not journal.finished:
                # The token goes only to addresses that the user gives, since a scene may have come from anybody.
                links = await _recognised(links, journal, folder)
                return RecordingOutcome(journal, True, await _collect(folder, journal, links, keep, status))
            if not links:
                raise InputError("name the nodes, as --node pi1.local --node pi2.local, or in MOCAP_NODES.")
            journal = await start(folder, links, aim, seconds or _USUAL_S.get(aim), most_offset_s)
            links = [Link(client, each.address, each.name) for each in journal.nodes]
            return RecordingOutcome(journal, False, await _collect(folder, journal, links, keep, status))

    return asyncio.run(session())


async def _collect(folder: Path, journal: Journal, links: list[Link], keep: bool, status: Status) -> list[str]:
    """Follows all nodes to the end. Returns their problems."""
    followers = [Follower(folder, journal, *each, keep) for each in zip(journal.nodes, links, strict=True)]
    with _stopped_by_interrupt(folder, journal):
        following = asyncio.gather(*(each.follow() for each in followers))
        while not following.done():
            await asyncio.wait([following], timeout=0.25)
            status(journal, followers)
            if all(each.doing in ("broke off", "ended", "collected") for each in followers):
                journal.span.end_s = min(journal.span.end_s, time.time())
        following.result()
    if journal.finished and journal.purpose.by_camera:
        (folder / JOURNAL_NAME).unlink()
    return [problem for each in followers if (problem := _problem(each))]


async def _recognised(links: list[Link], journal: Journal, folder: Path) -> list[Link]:
    """Each member's link, by the name that it answers with, since its address may have changed."""
    answers = await asyncio.gather(*(each.ask("GET", "/", Info) for each in links), return_exceptions=True)
    named = {info.name: link for link, info in zip(links, answers, strict=True) if isinstance(info, Info)}
    placed, found = {link.address: link for link in links}, []
    for member in journal.nodes:
        link = named.get(member.name) or placed.get(member.address) or (member.collected and next(iter(links), None))
        if not link:
            raise InputError(f"{folder}: is still to be collected from {member.name}. Add --node {member.address}.")
        link.name = link.name if member.collected else member.name
        found.append(link)
    return found


def _problem(follower: Follower) -> str | None:
    recording = follower.member.recording
    if follower.problem or not recording:
        kept = " Its files are collected, and it may still hold its own copies." if follower.member.collected else ""
        return follower.problem and follower.problem + kept
    name = f"node {follower.member.name}"
    if recording.error:
        return f"{name} broke off after {recording.frames:,} frames, which are kept: {recording.error}"
    return None if recording.frames else f"{name} recorded nothing. Check its device."


@contextmanager
def _stopped_by_interrupt(folder: Path, journal: Journal) -> Iterator[None]:
    """The first Ctrl-C ends the recording, at one instant for all. Another leaves the collection for later."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    loop = asyncio.get_running_loop()

    def stop(*_: object) -> None:
        if (end_s := time.time() + _STOP_LEAD_S) >= journal.span.end_s:
            raise KeyboardInterrupt
        journal.span.end_s = round(end_s, 3)
        loop.call_soon_threadsafe(write_journal, folder, journal)

    before = signal.signal(signal.SIGINT, stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)
