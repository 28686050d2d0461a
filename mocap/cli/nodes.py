"""What `mocap node` and `radar-pose node` share."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mocap.util.extras import need

if TYPE_CHECKING:
    from mocap.capture.take import Source

HostOption = Annotated[str, typer.Option(help="The address to listen on. 0.0.0.0 lets other computers in.")]
PortOption = Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on. 0 takes a free one.")]
StoreOption = Annotated[Path, typer.Option("--output", "-o", help="Recordings wait in this folder, under the name.")]
LOOPBACK = "127.0.0.1"
STORE = Path("recordings")


def run_node(name: str, open_source: "Callable[[], Source]", host: str, port: int, store: Path) -> None:
    need("aiohttp", "record")
    need("filelock", "record")
    from mocap.capture.node import Node, check_name
    from mocap.capture.protocol import token
    from mocap.capture.server import serve

    secret, folder = token(), store / check_name(name)
    node = Node(name, open_source(), folder)

    def listening(port: int) -> None:
        print(f"Node {name} listens on {host}:{port} with {node.info.source}", flush=True)
        if waiting := [each.scene for each in node.recordings.values() if each.frames]:
            print(f"{folder} holds recordings of {', '.join(waiting)}", flush=True)

    serve(node, secret, host, port, listening)
