"""Serves a LabelSession on loopback, under a secret path that other users and web pages cannot guess."""

import secrets
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import msgspec

from mocap.errors import InputError
from mocap.label.address import Address, recall, remember
from mocap.label.session import Click, Define, LabelSession

_MAX_REQUEST_BYTES = 1 << 20
_CONTENT_POLICY = "default-src 'self'; style-src 'unsafe-inline'; frame-ancestors 'none'"
_FILES = {"": ("page.html", "text/html"), "page.js": ("page.js", "text/javascript")}


class LabelServer(ThreadingHTTPServer):
    def __init__(self, sheet: LabelSession, port: int = 0) -> None:
        """Without a `port`, on the one that this file last had, or on any that is free."""
        last = recall(sheet.file_id)
        try:
            super().__init__(("127.0.0.1", port or last.port), _Handler)
        except OSError as error:
            if port:
                raise InputError(f"port {port} cannot be opened ({error.strerror}). Choose another --port.") from None
            super().__init__(("127.0.0.1", 0), _Handler)
        self.sheet, self.secret = sheet, last.secret
        remember(sheet.file_id, Address(self.secret, self.server_port))

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.server_port}/{self.secret}/"


class _Handler(BaseHTTPRequestHandler):
    server: LabelServer
    timeout = 30

    def do_GET(self) -> None:
        name, pictures = self._name(), self.server.sheet.pictures
        if name in _FILES:
            file, kind = _FILES[name]
            self._send(HTTPStatus.OK, Path(__file__).with_name(file).read_bytes(), f"{kind}; charset=utf-8")
        elif name in [f"{index}.png" for index in range(len(pictures))]:
            self._send(HTTPStatus.OK, pictures[int(name.removesuffix(".png"))], "image/png")
        else:
            self._send(HTTPStatus.NOT_FOUND, b"Open the whole address that `mocap label` printed.")

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "")
        if self._name() != "edits":
            return self._send(HTTPStatus.NOT_FOUND, b"another file is being labelled on this port.")
        if not length.isdecimal() or int(length) > _MAX_REQUEST_BYTES:
            return self._send(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, b"Too many edits at once.")
        try:
            edits = msgspec.json.decode(self.rfile.read(int(length)), type=list[Click | Define])
            self._send(HTTPStatus.OK, msgspec.json.encode(self.server.sheet.apply(edits)), "application/json")
        except msgspec.DecodeError as error:
            self._send(HTTPStatus.BAD_REQUEST, str(error).encode())
        except InputError as error:  # The page keeps its edits, and tries again.
            self._send(HTTPStatus.CONFLICT, str(error).encode(errors="replace"))

    def log_message(self, *arguments: object) -> None:
        pass

    def _name(self) -> str:
        """What is asked for, or "/" if the secret is wrong."""
        secret, slash, name = self.path[1:].partition("?")[0].partition("/")
        return name if slash and secrets.compare_digest(secret.encode(), self.server.secret.encode()) else "/"

    def _send(self, status: HTTPStatus, body: bytes, kind: str = "text/plain; charset=utf-8") -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Content-Security-Policy", _CONTENT_POLICY)
        self.end_headers()
        self.wfile.write(body)
