"""Digests (XXH3) that tell one content from another. They guard against accidents, not against forgery."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import xxhash

from mocap.errors import InputError
from mocap.formats import video
from mocap.formats.files import fingerprint, read_toml

_BLOCK_BYTES = 1 << 18  # Fits a core's L2 cache.
_SAMPLED_SUFFIXES = (*video.SUFFIXES, ".bin", ".pcap", ".npy")  # Videos and radar captures: gigabytes, never edited.
_REMARKS = ("subject", "version")  # Keys of a TOML file that bear on no result.


def digest(path: Path) -> str:
    """Of a file, or of a folder's visible files with their names. Empty if there is nothing.

    A TOML file counts by its values, not by its comments or layout.
    """
    if path.is_dir():
        entries = sorted(_entries(os.fspath(path)))
        return digest_of_value(entries) if entries else ""
    if not path.is_file():
        return ""
    if path.suffix.lower() == ".toml":
        with suppress(InputError, ValueError, RecursionError):  # Its reader says what is wrong with it.
            values = {key: value for key, value in read_toml(path).items() if key.lower() not in _REMARKS}
            return digest_of_value(values) if values else ""
    return _of_file(os.fspath(path))


def digest_of_value(value: object) -> str:
    return xxhash.xxh3_128_hexdigest(json.dumps(value, sort_keys=True, default=_stand_in).encode())


def plain(value: object) -> Any:
    """As it comes back from JSON."""
    return json.loads(json.dumps(msgspec.to_builtins(value, enc_hook=_stand_in)))


def _stand_in(value: object) -> str:
    """For an array, a path, a date or a complex number."""
    return xxhash.xxh3_128_hexdigest(value.tobytes()) if hasattr(value, "tobytes") else str(value)


def _entries(folder: str, levels: int = 2) -> list[tuple[str, str]]:
    """Without pathlib, which would take longer than reading a folder of one small file a frame."""
    found = []
    for entry in os.scandir(folder):
        if entry.name.startswith("."):
            continue
        if entry.is_file():
            found.append((entry.name, _of_file(entry.path)))
        elif entry.is_dir() and levels > 1:
            found += [(f"{entry.name}/{name}", each) for name, each in _entries(entry.path, levels - 1)]
    return found


def _of_file(path: str) -> str:
    if path.lower().endswith(_SAMPLED_SUFFIXES):
        return fingerprint(Path(path))
    state = xxhash.xxh3_128()
    with open(path, "rb", buffering=0) as file:
        while block := file.read(_BLOCK_BYTES):
            state.update(block)
    return state.hexdigest()
