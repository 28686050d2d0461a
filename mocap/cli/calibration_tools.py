"""mocap board, mocap label and mocap convert"""

import sys
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from mocap.cli.calibrate import announced, toml_path
from mocap.cli.options import ImageSizeOption, IntrinsicsOption, JsonOption, UnitOption, parse_size
from mocap.cli.terminal import print_json, print_remarks


class Format(StrEnum):
    TOML = "toml"
    CALISCOPE = "caliscope"
    EASYMOCAP = "easymocap"


def board(
    spec: Annotated[str, typer.Argument(help="As chessboard:9x6:25mm or charuco:8x11:24mm:18.75mm:4x4_1000.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="A .pdf, .svg or .png file.")] = Path("board.pdf"),
    inverted: Annotated[bool, typer.Option("--inverted", help="White on black.")] = False,
    mirrored: Annotated[bool, typer.Option("--mirrored", help="The back of a two-sided board.")] = False,
) -> None:
    """Write a calibration board to print at true scale."""
    from mocap.calib.board.pattern import Board
    from mocap.formats.provenance import recording_result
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
    from mocap.label.sheet import LabelSession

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
    to: Annotated[Format, typer.Option("--to", "--format", case_sensitive=False, help="What to write.")] = Format.TOML,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A file or a folder. Default: in the current folder.")
    ] = None,
    unit: UnitOption = None,
    image_size: ImageSizeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Bring another tool's calibration in, or take ours out."""
    from mocap.formats.calibration import in_metres, read_calibration, require_room_size
    from mocap.formats.calibration_toml import save_lenses, save_rig
    from mocap.formats.caliscope import caliscope_numbers, write_caliscope
    from mocap.formats.files import keeping_old, reading, refuse_overwrite
    from mocap.formats.opencv_yaml import write_easymocap, yaml_files
    from mocap.formats.scene_folder import CALIBRATION_NAME, INTRINSICS_NAME

    file = read_calibration(calibration, parse_size(image_size))
    notes = ["The file has no image size, so twice the principal point was taken. Give --image-size."] * bool(
        any(lens.size_guessed for lens in file.lenses.values())
    )
    if file.cameras and file.unplaced:
        notes.append(f"Left out, for want of a rotation and translation: {', '.join(file.unplaced)}.")
    names = {
        Format.TOML: CALIBRATION_NAME if file.cameras else INTRINSICS_NAME,
        Format.CALISCOPE: "camera_array.toml",
    }
    path = toml_path(output, Path(names[to])) if to in names else (output or Path()) / "extri.yml"
    refuse_overwrite(path, yaml_files(calibration))
    rig = None
    if file.cameras or to is not Format.TOML:
        with reading(calibration):
            rig, known = in_metres(file, unit)
            if not known:
                require_room_size(rig)
                notes.append(
                    f"The file states no unit. It is taken as metres, which puts cameras up to {rig.span_m:.2f} "
                    "m apart."
                )
        if to is Format.CALISCOPE:
            notes.append(
                "Caliscope's numbers: " + ", ".join(map("{} is {}".format, rig.names, caliscope_numbers(rig))) + "."
            )
    if not as_json:
        print(f"{calibration}: {', '.join(rig.names if rig else file.lenses)}")
        print_remarks(notes, [])
    with announced(path, as_json, *[path.with_name("intri.yml")] * (to is Format.EASYMOCAP)):
        if rig is None:
            save_lenses(file.lenses, path)
        elif to is Format.EASYMOCAP:
            with keeping_old(path.with_name("intri.yml")):
                write_easymocap(path.parent, rig)
        elif to is Format.CALISCOPE:
            write_caliscope(path, rig)
        else:
            save_rig(rig, path, state_unit=known)
    if as_json:
        print_json({"cameras": list(rig.names if rig else file.lenses), "notes": notes, "output": path})
