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
