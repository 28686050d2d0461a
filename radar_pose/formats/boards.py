"""The built-in boards."""

import functools
from pathlib import Path
from typing import Any

from mocap import InputError
from mocap.util.files import read_toml

# TI's boards by the family of their chip, as its tools name it: xWR18xx.
FAMILIES = {
    "14": ("iwr1443",),
    "16": ("awr1642",),
    "18": ("awr1843", "awr1843aop"),
    "29": ("awr2944",),
    "68": ("iwr6843isk", "iwr6843ods", "iwr6843aop"),
}

_TWINS = {
    "iwr1642": "awr1642",
    "iwr1843": "awr1843",
    "iwr1843aop": "awr1843aop",
    "awr1443": "iwr1443",
    "awr1243": "iwr1443",
    "awr6843isk": "iwr6843isk",
    "awr6843aop": "iwr6843aop",
}


@functools.cache
def boards() -> dict[str, dict[str, Any]]:
    return read_toml(Path(__file__).with_suffix(".toml"))


def board_key(name: str) -> str:
    """Of a name as it is printed on a board."""
    key = "".join(filter(str.isalnum, name)).lower().removesuffix("boost").removesuffix("evm").replace("iskods", "ods")
    if (key := _TWINS.get(key, key)) not in boards():
        raise InputError(f"there is no board {name!r}. Name one of {', '.join(boards())}, or give [antennas] in TOML.")
    return key


def board_table(name: str) -> dict[str, Any]:
    """What a board sets, in the keys of radar.toml."""
    return boards()[board_key(name)]
