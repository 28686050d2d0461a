"""The built-in boards."""

import functools
from pathlib import Path
from typing import Any

from mocap import InputError
from mocap.kit.files import read_toml

_TWINS = {"iwr1642": "awr1642", "iwr1843": "awr1843", "awr1443": "iwr1443", "awr1243": "iwr1443"}


@functools.cache
def boards() -> dict[str, dict[str, Any]]:
    return read_toml(Path(__file__).with_suffix(".toml"))


def board_table(name: str) -> dict[str, Any]:
    """What a board sets, in the keys of radar.toml."""
    key = "".join(filter(str.isalnum, name)).lower().removesuffix("boost").replace("iskods", "ods")
    if (key := _TWINS.get(key, key)) not in boards():
        raise InputError(f"there is no board {name!r}. Name one of {', '.join(boards())}, or give [antennas] in TOML.")
    return boards()[key]
