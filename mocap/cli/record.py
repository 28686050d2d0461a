"""mocap node and record"""

import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mocap.cli import nodes
from mocap.cli.options import JsonOption, listed, parse_size
from mocap.cli.terminal import complain, print_json, print_remarks, print_table, say
from mocap.errors import InputError
from mocap.util.extras import need

if TYPE_CHECKING:
    from mocap.capture.collect import Follower
    from mocap.capture.journal import Journal, Member
    from mocap.capture.record import Status
    from mocap.capture.take import Source


def node(
    name: Annotated[str, typer.Option(help="The camera's name, as in the calibration.")],
    source: Annotated[str, typer.Option(help="pi (pi:1 for a second), a webcam (0 or /dev/video0), or a video.")],
    port: nodes.PortOption = 8470,
    host: nodes.HostOption = nodes.LOOPBACK,
    output: nodes.StoreOption = nodes.STORE,
    size: Annotated[str | None, typer.Option(help="Of a camera's frames. Default: 1280x960.")] = None,
    fps: Annotated[float, typer.Option(min=1, max=240, help="Of a camera.")] = 30,
    exposure_ms: Annotated[float | None, typer.Option(min=0.02, help="Of a Pi camera. Default: automatic.")] = None,
) -> None:
    """Serve a camera to `mocap record`. Both need the same secret in MOCAP_TOKEN."""
    size_px = parse_size(size)

    def open_source() -> "Source":
        from mocap.capture.cameras import USUAL_SIZE_PX, Played, Webcam
        from mocap.capture.pi import PiCamera

        kind, _, number = source.lower().partition(":")
        if kind == "pi" and (number or "0").isdecimal():
            return PiCamera(int(number or 0), size_px or USUAL_SIZE_PX, fps, exposure_ms and exposure_ms / 1e3)
        if source.isdecimal() or Path(source).is_char_device():
            return Webcam(int(source) if source.isdecimal() else source, size_px, fps)
        if not Path(source).is_file():
            raise InputError(f"{source}: there is no such video or device. Give pi, a webcam's number, or a video.")
        return Played(Path(source))

    nodes.run_node(name, open_source, host, port, output)


def record(
    folder: Annotated[Path, typer.Argument(metavar="SCENE", help="A new folder. In empty_room only radars record.")],
    node: Annotated[list[str] | None, typer.Option(envvar="MOCAP_NODES", help="HOST:PORT; may be repeated.")] = None,
    seconds: Annotated[float | None, typer.Option(help="Default: until Ctrl-C.")] = None,
    snapshot: Annotated[
        bool, typer.Option("--snapshot", help="A picture from each camera, for `mocap label`.")
    ] = False,
    board: Annotated[bool, typer.Option("--board", help="Videos for `mocap intrinsics` and `calibrate`.")] = False,
    max_offset_ms: Annotated[float, typer.Option(min=0.1, help="The most that a node's clock may be off.")] = 5.0,
    keep: Annotated[bool, typer.Option("--keep", help="Leave the files on the nodes too.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Record from all nodes at once, and collect their files. The same command again finishes a broken collection."""
    import msgspec

    need("aiohttp", "record")
    from mocap.capture.journal import Purpose
    from mocap.capture.record import record

    if snapshot and board:
        raise InputError("give --snapshot or --board, not both.")
    purpose = Purpose.SNAPSHOT if snapshot else Purpose.BOARD if board else Purpose.SCENE
    again = f"The nodes keep what is not collected. To fetch it, run the same command again on {folder}."
    try:
        with _live_status() as status:
            outcome = record(folder, listed(node), seconds, purpose, max_offset_ms / 1e3, keep, status)
    except KeyboardInterrupt:
        raise InputError(f"interrupted. {again}") from None
    journal = outcome.journal
    if as_json:
        facts = {"output": folder, "finished": journal.finished, "resumed": outcome.resumed}
        print_json(msgspec.to_builtins(journal) | facts | {"problems": outcome.problems})
    else:
        print_table(_HEADER, (_row(each, "collected" if each.collected else "waiting") for each in journal.nodes))
        lossy = [each.name for each in journal.nodes if each.recording and each.recording.dropped]
        print_remarks(
            ["This collected an earlier recording, and made no new one."] if outcome.resumed else [],
            [f"{', '.join(lossy)} dropped frames or packets. The timestamps show where."] if lossy else [],
        )
        following = {
            Purpose.SCENE: f"mocap run {folder}",
            Purpose.BOARD: f"mocap intrinsics {folder} --board SPEC",
            Purpose.SNAPSHOT: f"mocap label {folder.parent if folder.name == 'target_images' else folder}",
        }.get(journal.purpose)
        print(f"Wrote {folder}")
        if following and not outcome.problems:
            print(f"Next: {following}")
    if outcome.problems:
        complain("\n".join(outcome.problems if journal.finished else [*outcome.problems, again]))
        raise typer.Exit(1)


_HEADER = ["node", "clock (ms)", "frames", "dropped", "reordered", "state"]


def _row(member: "Member", state: str) -> list[str]:
    own = member.recording
    counts = (f"{each:,}" for each in (own.frames, own.dropped, own.reordered)) if own else "---"
    return [member.name, f"{member.clock_ahead_ms:+.1f}", *counts, state]


@contextmanager
def _live_status() -> "Iterator[Status]":
    """A table on a terminal, and elsewhere a line whenever a node's state changes."""
    from rich.console import Console
    from rich.live import Live
    from rich.table import Table

    said: dict[str, str] = {}

    def show(journal: "Journal", followers: "Sequence[Follower]") -> None:
        span, now_s = journal.span, time.time()
        elapsed_s = max(min(now_s, span.end_s) - span.start_s, 0)
        title = f"{elapsed_s:.0f} s. Ctrl-C stops." if now_s < span.end_s else f"{elapsed_s:.0f} s"
        table = Table(*_HEADER, title=title, title_justify="left", box=None)
        for each in followers:
            table.add_row(*_row(each.member, each.doing))
            if not sys.stderr.isatty() and said.get(each.member.name) != (state := each.doing.partition(",")[0]):
                said[each.member.name] = state
                say(f"{each.member.name}: {state}")
        live.update(table, refresh=True)

    with Live(
        console=Console(stderr=True, quiet=not sys.stderr.isatty()),
        transient=True,
        auto_refresh=False,
        redirect_stdout=False,
        redirect_stderr=False,
    ) as live:
        yield show
