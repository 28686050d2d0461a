"""A node as an HTTP service. docs/record.md lists its requests."""

import asyncio
import hmac
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from mocap.capture.node import Node
from mocap.capture.protocol import NAME, TOKEN_VARIABLE, File, NodeRecording, PrepareRequest, TimeSpan
from mocap.errors import InputError

T = TypeVar("T")


def _json(value: object) -> web.Response:
    return web.Response(body=msgspec.json.encode(value), content_type="application/json")


async def _body(request: web.Request, kind: type[T]) -> T:
    return msgspec.json.decode(await request.read(), type=kind)


def application(node: Node, token: str) -> web.Application:
    routes, one = web.RouteTableDef(), f"/recordings/{{id:{NAME}}}"

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        given = request.headers.get("Authorization", "").encode(errors="replace")
        if not hmac.compare_digest(given, f"Bearer {token}".encode()):
            raise web.HTTPUnauthorized(text=f"it refuses the token. Set {TOKEN_VARIABLE} to the same on both.")
        try:
            return await handler(request)
        except (msgspec.DecodeError, RecursionError) as error:
            raise web.HTTPBadRequest(text=f"{error}. Run one release of mocap on both.") from None
        except (InputError, OSError) as error:
            raise web.HTTPConflict(text=str(error)) from None

    def recording(request: web.Request) -> NodeRecording:
        if not (found := node.recordings.get(request.match_info["id"])):
            raise web.HTTPNotFound(text="it has no such recording. Start it with the --output that it recorded to.")
        return found

    @routes.get("/")
    async def info(request: web.Request) -> web.Response:
        return _json(node.info)

    @routes.get("/clock")
    async def clock(request: web.Request) -> web.Response:
        return _json(time.time())

    @routes.get("/recordings")
    async def listing(request: web.Request) -> web.Response:
        return _json(list(node.recordings.values()))

    @routes.put(one)
    async def prepare(request: web.Request) -> web.Response:
        return _json(node.prepare(request.match_info["id"], (await _body(request, PrepareRequest)).scene))

    @routes.put(one + "/span")
    async def schedule(request: web.Request) -> web.Response:
        node.schedule(recording(request), await _body(request, TimeSpan))
        return _json(recording(request))

    @routes.get(one)
    async def status(request: web.Request) -> web.Response:
        return _json(recording(request))

    @routes.get(one + "/files/{name}")
    async def file(request: web.Request) -> web.FileResponse:
        if not (path := node.path(recording(request), request.match_info["name"])):
            raise web.HTTPNotFound(text="its recording has no such file.")
        return web.FileResponse(path)

    @routes.delete(one)
    async def delete(request: web.Request) -> web.Response:
        node.delete(recording(request), await _body(request, dict[str, File]))
        return _json(None)

    app = web.Application(middlewares=[guard], client_max_size=1 << 16)
    app.add_routes(routes)
    return app


def serve(node: Node, token: str, host: str, port: int, listening: Callable[[int], None]) -> None:
    """Until it is interrupted or terminated. `listening` is told the port."""

    async def run() -> None:
        runner = web.AppRunner(application(node, token), access_log=None, shutdown_timeout=1)
        await runner.setup()
        try:
            await web.TCPSite(runner, host, port).start()
            listening(runner.addresses[0][1])
            await asyncio.Event().wait()
        except OSError as error:
            raise InputError(f"cannot listen on {host}:{port} ({error.strerror}). Change --port or --host.") from None
        finally:
            await runner.cleanup()

    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    signal.signal(signal.SIGINT, signal.default_int_handler)  # Shells start background jobs with it ignored.
    try:
        with suppress(KeyboardInterrupt):
            asyncio.run(run())
    finally:
        node.close()
