"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

ConfigOption = Annotated[
    Path | None, typer.Option(help="The radar's settings: TI's .cfg or a radar.toml. Default: the nearest.")
]
BoardOption = Annotated[
    str | None, typer.Option(help="The antennas: xpective, awr1642, iwr1443, awr1843, iwr6843isk or iwr6843ods.")
]
SeedOption = Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")]
TestOption = Annotated[list[str] | None, typer.Option(help="A scene or subject to hold out; may be repeated.")]
ValidateOption = Annotated[
    list[str] | None, typer.Option(help="A scene or subject to make choices on. Default: each take's last eighth.")
]


def listed(texts: list[str] | None) -> list[str]:
    """Of an option that is repeated, or has commas."""
    return [name.strip() for text in texts or () for name in text.split(",")]
