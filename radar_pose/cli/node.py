"""radar-pose node"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mocap.cli import nodes
from radar_pose.cli.options import BoardOption

if TYPE_CHECKING:
    from mocap.capture.take import Source


def node(
    source: Annotated[
        str, typer.Option(help="The DCA1000's IP address, with :PORT unless 4096; or a capture to play.")
    ],
    name: Annotated[str, typer.Option(help="azimuth, or elevation for the turned radar of a pair.")] = "azimuth",
    config: Annotated[Path | None, typer.Option(help="The radar's settings: TI's .cfg or a radar.toml.")] = None,
    board: BoardOption = None,
    serial: Annotated[str | None, typer.Option(help="The radar's command port, as /dev/ttyACM0.")] = None,
    data_port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="Where samples arrive. Default: 4098.")
    ] = None,
    port: nodes.PortOption = 8471,
    host: nodes.HostOption = nodes.LOOPBACK,
    output: nodes.StoreOption = nodes.STORE,
) -> None:
    """Serve a radar on a DCA1000 to `mocap record`. Both need the same secret in MOCAP_TOKEN."""

    def open_source() -> "Source":
        from radar_pose.capture.source import open_source

        return open_source(name.lower(), source, config, board, serial, data_port)

    nodes.run_node(name.lower(), open_source, host, port, output)
