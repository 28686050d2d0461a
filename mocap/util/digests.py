"""Digests (XXH3) that tell one content from another. They guard against accidents, not against forgery."""

import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import xxhash

from mocap.errors import InputError
from mocap.util.files import READ_ONLY, VIDEO_SUFFIXES, fingerprint, read_toml

_BLOCK_BYTES = 1 << 16  # Under the size from which malloc maps new pages.
_LEVELS = 2  # As in poses2d/cam0/.
_SAMPLED_SUFFIXES = (*VIDEO_SUFFIXES, ".bin", ".pcap", ".npy")  # Videos and radar captures: gigabytes, never edited.
_NO_INPUT = re.compile(r"\.(txt|md|db|ini|bak\d*)$", re.IGNORECASE)  # Notes, Windows' own files, and our backups.
_REMARKS = ("subject", "version")  # Keys of a TOML file that bear on no result.


def digest(path: Path, known: Mapping[Path, str] | None = None) -> str:
    """Of a file, or of a folder's visible files with their names. Empty if there is nothing.

    A TOML file counts by its values, not by its comments or layout. `known` are the digests of folders inside.
    """
    if path.is_dir():
        return _of_folder(os.fspath(path), known or {}, _LEVELS)
    if not path.is_file():
        return ""
    if path.suffix.lower() == ".toml":
        with suppress(InputError, ValueError, RecursionError):  # Its reader says what is wrong with it.
            values = {key: value for key, value in read_toml(path).items() if key.lower() not in _REMARKS}
            return digest_of_value(values) if values else ""
    return _of_file(os.fspath(path))


def digest_of_bytes(data: bytes) -> str:
    return xxhash.xxh3_128_hexdigest(data)


def digest_of_entries(entries: Mapping[str, str]) -> str:
    """Of a folder, from its entries' digests by name."""
    lines = sorted(f"{name} {each}" for name, each in entries.items() if each)
    return digest_of_bytes(os.fsencode("\n".join(lines))) if lines else ""


def digest_of_value(value: object) -> str:
    return digest_of_bytes(json.dumps(value, sort_keys=True, default=_stand_in).encode())


def plain(value: object) -> Any:
    """As it comes back from JSON."""
    return json.loads(json.dumps(msgspec.to_builtins(value, enc_hook=_stand_in)))


def _stand_in(value: object) -> str:
    """For an array, a path, a date or a complex number."""
    return digest_of_bytes(value.tobytes()) if hasattr(value, "tobytes") else str(value)


def _of_folder(folder: str, known: Mapping[Path, str], levels: int) -> str:
    """Without pathlib, which would take longer than reading a folder of one small file a frame."""
    entries = {}
    for entry in os.scandir(folder):
        if entry.name.startswith(".") or _NO_INPUT.search(entry.name):
            continue
        if entry.is_file():
            entries[entry.name] = _of_file(entry.path)
        elif entry.is_dir() and levels > 1:
            entries[entry.name] = known.get(Path(entry.path)) or _of_folder(entry.path, known, levels - 1)
    return digest_of_entries(entries)


def _of_file(path: str) -> str:
    if path.lower().endswith(_SAMPLED_SUFFIXES):
        return fingerprint(Path(path))
    state, descriptor = xxhash.xxh3_128(), os.open(path, READ_ONLY)
    try:
        while block := os.read(descriptor, _BLOCK_BYTES):
            state.update(block)
    finally:
        os.close(descriptor)
    return state.hexdigest()
