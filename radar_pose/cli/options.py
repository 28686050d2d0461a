"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

ConfigOption = Annotated[
    Path | None, typer.Option(help="The radar's settings: TI's .cfg or a radar.toml. Default: the nearest.")
]
BoardOption = Annotated[
    str | None,
    typer.Option(
        help="The antennas: xpective, iwr1443, awr1642, awr1843, awr1843aop, awr2944, iwr6843isk, iwr6843ods "
        "or iwr6843aop."
    ),
]
