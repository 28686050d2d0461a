"""Each file is served at the same address every time, so that a page outlasts a restart with its unsaved clicks."""

import secrets
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import msgspec
import platformdirs

from mocap.errors import WriteError
from mocap.util.files import write_json


class Address(msgspec.Struct):
    """Port 0 is any that is free."""

    secret: str
    port: Annotated[int, msgspec.Meta(ge=0, le=65535)] = 0


def recall(file_id: str) -> Address:
    """A new one for a file that was never served."""
    try:
        return msgspec.json.decode(_path(file_id).read_bytes(), type=Address)
    except (OSError, msgspec.DecodeError):
        return Address(secrets.token_urlsafe(16))


def remember(file_id: str, address: Address) -> None:
    """Labelling works without it, as where the home folder is read-only."""
    with suppress(OSError, WriteError):
        _path(file_id).parent.mkdir(0o700, parents=True, exist_ok=True)  # Other users must not learn the secret.
        write_json(_path(file_id), address)


def _path(file_id: str) -> Path:
    return platformdirs.user_state_path("mocap") / "label" / f"{file_id}.json"
