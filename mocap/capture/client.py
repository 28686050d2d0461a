"""The coordinator's HTTP client for one node."""

import asyncio
import itertools
import os
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import aiohttp
import msgspec
from yarl import URL

from mocap.capture.protocol import DEFAULT_PORT, File, token
from mocap.errors import InputError
from mocap.util.files import sha256

T = TypeVar("T")

_TIMEOUT = aiohttp.ClientTimeout(sock_connect=3, sock_read=5)
_MOST_REPLY_BYTES = 1 << 20  # A guard against what is no node.
_CLOCK_SAMPLES = 20  # The fewest round trips for a clock's offset, time allowing; chosen.
_MOST_CLOCK_S = 2.0  # The time allowed for them; chosen.


class Unreachable(InputError):
    """Trying again may help."""


class Corrupt(Unreachable):
    pass


@dataclass(frozen=True)
class ClockOffset:
    """How far a node's clock is ahead of ours. The truth lies within `uncertainty_s` of that."""

    ahead_s: float
    uncertainty_s: float


def open_session() -> aiohttp.ClientSession:
    headers = {"Authorization": f"Bearer {token()}"}
    return aiohttp.ClientSession(headers=headers, timeout=_TIMEOUT, auto_decompress=False)


def parse_address(text: str) -> str:
    """As host:port."""
    try:
        url = URL("http://" + text.strip().removeprefix("http://").removesuffix("/"))
        if not url.host or url.user or url.path_qs != "/" or url.fragment:
            raise ValueError
    except ValueError:
        raise InputError(f"{text!r} is no node's address. Write it like pi1.local:{DEFAULT_PORT}.") from None
    return f"{url.host_subcomponent}:{url.explicit_port or DEFAULT_PORT}"


class Link:
    def __init__(self, session: aiohttp.ClientSession, address: str, name: str | None = None) -> None:
        self._session, self.address, self.name = session, address, name

    def __str__(self) -> str:
        return f"node {self.name} ({self.address})" if self.name else f"node {self.address}"

    @asynccontextmanager
    async def _request(self, method: str, path: str, **options: Any) -> AsyncIterator[aiohttp.ClientResponse]:
        try:
            url = f"http://{self.address}{path}"
            async with self._session.request(method, url, allow_redirects=False, **options) as reply:
                if reply.status not in (200, 206):
                    text = (await reply.content.read(500)).decode(errors="replace")
                    raise InputError(f"{self}: {text if text.isprintable() else 'is no mocap node. Check the port.'}")
                yield reply
        except (aiohttp.ClientError, TimeoutError) as error:
            reason = getattr(error, "strerror", None) or "the connection broke off"
            raise Unreachable(f"{self}: cannot be reached ({reason}). Check that it runs, and its --host.") from None

    async def ask(self, method: str, path: str, kind: type[T], body: object = None) -> T:
        async with self._request(method, path, data=None if body is None else msgspec.json.encode(body)) as reply:
            try:
                if not 0 < (reply.content_length or 0) < _MOST_REPLY_BYTES:
                    raise msgspec.DecodeError("its length")
                return msgspec.json.decode(await reply.read(), type=kind)
            except (msgspec.DecodeError, RecursionError) as error:
                raise InputError(f"{self}: answers unlike a node ({error}). Run one mocap release on both.") from None

    async def offset(self, wanted_s: float) -> ClockOffset:
        """As NTP, from the quickest round trip. It samples on until the uncertainty is well under `wanted_s`."""
        best, end_s = ClockOffset(0, float("inf")), time.monotonic() + _MOST_CLOCK_S
        for count in itertools.count(1):
            before_s = time.time()
            theirs_s = await self.ask("GET", "/clock", float)
            if (half_s := (time.time() - before_s) / 2) < best.uncertainty_s:
                best = ClockOffset(theirs_s - before_s - half_s, half_s)
            if time.monotonic() >= end_s or (count >= _CLOCK_SAMPLES and best.uncertainty_s <= wanted_s / 4):
                break
        return best

    async def fetch(self, path: str, file: File, part: Path, arrived: Callable[[int], None]) -> None:
        """Into `part`, going on from what that holds. It ends up verified and on the disk, or is removed."""
        with part.open("ab") as copy:
            arrived(copy.tell())
            if copy.tell() < file.size:
                async with self._request("GET", path, headers={"Range": f"bytes={copy.tell()}-"}) as reply:
                    async for data in reply.content.iter_any():
                        if copy.tell() + len(data) > file.size:
                            break
                        copy.write(data)
                        arrived(copy.tell())
            copy.flush()
            await asyncio.to_thread(os.fsync, copy.fileno())
        if await asyncio.to_thread(sha256, part) != file.sha256:
            part.unlink()
            raise Corrupt(f"{self}: the copy of {path.rpartition('/')[2]} differs from its checksum.")
