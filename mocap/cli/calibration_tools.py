"""mocap board, mocap label and mocap convert"""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from mocap.cli.calibrate import announced, toml_path
from mocap.cli.options import ImageSizeOption, IntrinsicsOption, JsonOption, UnitOption, parse_size
from mocap.cli.terminal import print_json, print_remarks
from mocap.model.choices import CalibrationFormat


def board(
    spec: Annotated[str, typer.Argument(help="As chessboard:9x6:25mm or charuco:8x11:24mm:18.75mm:4x4_1000.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="A .pdf, .svg or .png file.")] = Path("board.pdf"),
    inverted: Annotated[bool, typer.Option("--inverted", help="White on black.")] = False,
    mirrored: Annotated[bool, typer.Option("--mirrored", help="The back of a two-sided board.")] = False,
) -> None:
    """Write a calibration board to print at true scale."""
    from mocap.calib.board.pattern import Board
    from mocap.util.provenance import recording_result
    from mocap.view.board_print import save_board

    with recording_result(output):
        paper = save_board(output, Board.parse(spec), inverted, mirrored)
    print(f"Wrote {output}. Print it on {paper} at 100 %, measure a square, and fix it to something flat.")


def label(
    folder: Annotated[
        Path, typer.Argument(help="An environment with target_images/<camera>.png, or that folder.")
    ] = Path(),
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The file to read and save. Default: targets.csv.")
    ] = None,
    intrinsics: IntrinsicsOption = None,
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="On loopback. Default: this file's last, or a free one.")
    ] = 0,
) -> None:
    """Click the targets in each camera's picture, on a local web page."""
    import webbrowser

    from mocap.label.server import LabelServer
    from mocap.label.session import LabelSession

    home = folder.resolve().parent if folder.resolve().name == "target_images" else folder
    with LabelServer(LabelSession(home, output or home / "targets.csv", intrinsics), port) as server:
        print(f"Open {server.url}\nEvery click is saved in {server.sheet.path}. Stop with Ctrl-C.", flush=True)
        if sys.stdout.isatty() and sys.stdin.isatty():
            webbrowser.open(server.url)
        with suppress(KeyboardInterrupt):
            server.serve_forever()
    print(f"\nNext: mocap calibrate --targets {server.sheet.path}")


def convert(
    calibration: Annotated[
        Path, typer.Argument(help="Of Anipose, Pose2Sim, Caliscope, EasyMocap, Qualisys, OpenCV or Panoptic.")
    ],
    to: Annotated[
        CalibrationFormat, typer.Option("--to", "--format", case_sensitive=False, help="What to write.")
    ] = CalibrationFormat.TOML,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A file or a folder. Default: in the current folder.")
    ] = None,
    unit: UnitOption = None,
    image_size: ImageSizeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Bring another tool's calibration in, or take ours out."""
    from mocap.formats.calibration.convert import Conversion
    from mocap.formats.calibration.opencv_yaml import yaml_files
    from mocap.util.files import refuse_overwrite

    conversion = Conversion.read(calibration, to, unit, parse_size(image_size))
    name, *other_names = conversion.file_names
    path = (output or Path()) / name if to is CalibrationFormat.EASYMOCAP else toml_path(output, Path(name))
    refuse_overwrite(path, yaml_files(calibration))
    if not as_json:
        print(f"{calibration}: {', '.join(conversion.cameras)}")
        print_remarks(conversion.notes, [])
    with announced(path, as_json, *map(path.with_name, other_names)):
        conversion.write(path)
    if as_json:
        print_json({"cameras": conversion.cameras, "notes": conversion.notes, "output": path})
