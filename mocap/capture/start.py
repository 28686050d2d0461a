"""Checks the nodes, readies their devices, and gives all one instant to start at."""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from mocap.capture.client import Link
from mocap.capture.journal import Journal, Member, Purpose, require_free, write_journal
from mocap.capture.protocol import (
    LONGEST_S,
    RESERVE_BYTES,
    VERSION,
    Info,
    NodeRecording,
    PrepareRequest,
    State,
    TimeSpan,
)
from mocap.errors import InputError
from mocap.formats.scene.scene_folder import JOURNAL_NAME
from mocap.util.files import as_text, free_bytes

T = TypeVar("T")

_LEAD_S = 1.0  # From the order to the start, for it to reach all nodes; chosen.
_READY_WITHIN_S = 30.0  # For a device to open; chosen.
_LEAST_OPEN_ENDED_S = 60.0  # The disk space that a recording without a length needs; chosen.


async def of_all(tasks: Iterable[Awaitable[T]]) -> list[T]:
    """One error names every node that failed."""
    results = await asyncio.gather(*tasks, return_exceptions=True)
    if errors := [each for each in results if isinstance(each, BaseException)]:
        other = next((each for each in errors if not isinstance(each, InputError)), None)
        raise other or InputError("\n".join(map(str, errors)))
    return results  # type: ignore[return-value]


async def start(
    folder: Path, links: Sequence[Link], purpose: Purpose, seconds: float | None, most_offset_s: float
) -> Journal:
    """If anything is wrong, no node records, and nothing is written."""
    nodes = _fitting(list(zip(links, await of_all(each.ask("GET", "/", Info) for each in links), strict=True)), purpose)
    require_free(folder, purpose, [info.name for _, info in nodes])
    length_s, one_at_a_time = _length_s(folder, nodes, seconds), asyncio.Lock()

    async def member(link: Link, info: Info) -> Member:
        async with one_at_a_time:
            offset = await link.offset(most_offset_s)
        ahead_ms, error_ms, most_ms = (1e3 * each for each in (offset.ahead_s, offset.uncertainty_s, most_offset_s))
        if abs(ahead_ms) > most_ms and abs(ahead_ms) > error_ms:
            raise InputError(
                f"{link}: its clock is {abs(ahead_ms):.1f} ms {'ahead of' if ahead_ms > 0 else 'behind'} this "
                f"computer's, over the limit of {most_ms:g}. Synchronise it with chrony, and see `chronyc tracking`."
            )
        if error_ms > most_ms:
            raise InputError(
                f"{link}: answers in {2 * error_ms:.0f} ms at best, too slowly to check its clock to {most_ms:g} ms. "
                "Use a cable, or give a larger --max-offset-ms."
            )
        return Member(info.name, link.address, info.kind, info.source, round(ahead_ms, 3), round(error_ms, 3))

    members = await of_all(member(*each) for each in nodes)
    identity = time.strftime("%Y%m%d-%H%M%S-") + secrets.token_hex(3)
    links = [link for link, _ in nodes]
    path, made = f"/recordings/{identity}", False
    try:
        await of_all(_prepare(link, path, as_text(folder.resolve().name)) for link in links)
        start_s = round(time.time() + _LEAD_S, 3)
        journal = Journal(identity, purpose, TimeSpan(start_s, start_s + length_s), members)
        made = True
        write_journal(folder, journal)  # Before any node starts, so that no recording is without its scene.
        await of_all(link.ask("PUT", f"{path}/span", NodeRecording, journal.span) for link in links)
    except BaseException:
        await asyncio.gather(*(_cancel(link, path) for link in links))
        if made:
            (folder / JOURNAL_NAME).unlink(missing_ok=True)
        raise
    return journal


def _fitting(nodes: list[tuple[Link, Info]], purpose: Purpose) -> list[tuple[Link, Info]]:
    """Those that the purpose needs."""
    if not (nodes := [each for each in nodes if each[1].kind in purpose.kinds]):
        raise InputError(f"a recording of the {purpose} needs a {purpose.kinds[0]} node. Add one with --node.")
    for index, (link, info) in enumerate(nodes):
        link.name = info.name
        if info.version != VERSION:
            raise InputError(f"{link}: speaks version {info.version}, not {VERSION}. Run one release of mocap on both.")
        if info.busy is not None:
            raise InputError(f"{link}: is recording {info.busy!r}. Run `mocap record` on that scene to end it.")
        for other, theirs in nodes[:index]:
            if theirs.name.casefold() == info.name.casefold():
                raise InputError(f"{other} and {link} have one name. Give each its own --name.")
            if theirs.kind == info.kind and theirs.settings != info.settings:
                raise InputError(f"{other} and {link} have different settings. Start both with one --config.")
    return nodes


def _length_s(folder: Path, nodes: list[tuple[Link, Info]], seconds: float | None) -> float:
    """Without a stated length, it goes on for as long as every disk has room."""
    disks = [(str(link), info.free_bytes, info.bytes_per_s) for link, info in nodes]
    disks.append((str(folder), free_bytes(folder), sum(info.bytes_per_s for _, info in nodes)))
    wanted_s, longest_s = seconds or _LEAST_OPEN_ENDED_S, LONGEST_S
    for place, free, rate in disks:
        longest_s = min(longest_s, (free - RESERVE_BYTES) / max(rate, 1))
        if longest_s < wanted_s:
            raise InputError(
                f"{place}: its disk has {free / 1e6:,.0f} MB free, and {wanted_s:g} s need "
                f"{(wanted_s * rate + RESERVE_BYTES) / 1e6:,.0f}. Make room, or give fewer --seconds."
            )
    return seconds or longest_s


async def _prepare(link: Link, path: str, scene: str) -> None:
    recording = await link.ask("PUT", path, NodeRecording, PrepareRequest(scene))
    recording = await _poll(link, path, recording, lambda state: state is not State.PREPARING, _READY_WITHIN_S)
    if recording.state is not State.READY:
        raise InputError(f"{link}: {recording.error or 'its device does not get ready. Restart the node.'}")


async def _cancel(link: Link, path: str) -> None:
    """It is deleted only if it holds no frame."""
    with suppress(InputError):
        recording = await link.ask("PUT", f"{path}/span", NodeRecording, TimeSpan(0, 0))
        recording = await _poll(link, path, recording, lambda state: state is State.DONE, 3.0)
        if not recording.frames:
            await link.ask("DELETE", path, type(None), recording.files)


async def _poll(
    link: Link, path: str, recording: NodeRecording, until: Callable[[State], bool], limit_s: float
) -> NodeRecording:
    end_s = time.monotonic() + limit_s
    while not until(recording.state) and time.monotonic() < end_s:
        await asyncio.sleep(0.05)
        recording = await link.ask("GET", path, NodeRecording)
    return recording
