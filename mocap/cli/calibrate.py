"""mocap intrinsics, and mocap calibrate"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mocap.cli.options import (
    CamerasOption,
    ImageSizeOption,
    IntrinsicsOption,
    JsonOption,
    parse_distance,
    parse_length,
    parse_names,
    parse_size,
)
from mocap.cli.terminal import print_json, print_remarks, print_table, print_written, progress, ticking
from mocap.errors import InputError

if TYPE_CHECKING:
    from mocap.calib.calibration import Calibration

_BOARD_HELP = "As chessboard:9x6:25mm (inner corners) or charuco:8x11:24mm:18.75mm:4x4_1000 (squares)."
_ReportedOutput = Annotated[
    Path | None, typer.Option("--output", "-o", help="A .toml file, or a folder. The report goes beside it, as .html.")
]


def intrinsics(
    folder: Annotated[Path, typer.Argument(help="Holds <camera>/ with images, or <camera>.mp4; or holds intrinsics/.")],
    board: Annotated[str, typer.Option(help=_BOARD_HELP)],
    output: _ReportedOutput = None,
    as_json: JsonOption = False,
) -> None:
    """Calibrate each camera's lens from pictures of a board."""
    from mocap.formats.scene.scene_folder import INTRINSICS_NAME

    home = folder.resolve().parent if folder.resolve().name == "intrinsics" else folder
    figures = _calibrate_lenses(folder, board, toml_path(output, home / INTRINSICS_NAME), quiet=as_json)
    if as_json:
        print_json(figures)


def calibrate(
    folder: Annotated[Path | None, typer.Argument(help="Each camera's images or video of a waved board.")] = None,
    targets: Annotated[
        Path | None, typer.Option(help="Labelled targets. With FOLDER, they only set the world.")
    ] = None,
    board: Annotated[str | None, typer.Option(help=_BOARD_HELP)] = None,
    people: Annotated[
        Path | None, typer.Option(metavar="SCENE", help="A scene whose people place the cameras.")
    ] = None,
    wand: Annotated[str | None, typer.Option(help="The targets are the ends of a wand this long, as 0.5m.")] = None,
    intrinsics: IntrinsicsOption = None,
    height: Annotated[str | None, typer.Option(help="With --people: the tallest one's height, as 1.75m.")] = None,
    distance: Annotated[str | None, typer.Option(help="Or that between two cameras, as cam0,cam1,3.2m.")] = None,
    rough: Annotated[Path | None, typer.Option("--calibration", help="With --people: a rough rig to sharpen.")] = None,
    cameras: CamerasOption = None,
    floor: Annotated[
        int | None, typer.Option(help="The frame, or image number, in which the board lies on the floor.")
    ] = None,
    image_size: ImageSizeOption = None,
    output: _ReportedOutput = None,
    as_json: JsonOption = False,
) -> None:
    """Place the cameras, from labelled targets, a wand, a waved board, or people."""
    from mocap.formats.scene.scene_folder import CALIBRATION_NAME, CORRECTIONS_NAME, INTRINSICS_NAME, SETTINGS_NAME
    from mocap.pipeline.calibrate import calibrate_board, calibrate_targets, find_intrinsics
    from mocap.util.files import refuse_overwrite

    if (floor is not None and not folder) or (image_size and not targets):
        raise InputError("--floor goes with a FOLDER of a waved board, and --image-size with --targets.")
    if wand and (folder or people):
        raise InputError("--wand goes with --targets alone.")
    if people and not (folder or targets or board):
        from mocap.pipeline.calibrate_people import calibrate_people

        path = toml_path(output, people / CALIBRATION_NAME)
        inputs = [intrinsics or find_intrinsics(people)]
        refuse_overwrite(path, filter(None, [rough, *inputs, people / SETTINGS_NAME, people / CORRECTIONS_NAME]))
        scale = parse_length(height) if height else None, parse_distance(distance) if distance else None
        with _reporting_refusal(path, people), ticking(f"Placing the cameras of {people}") as tick:
            calibration = calibrate_people(people, intrinsics, *scale, rough, parse_names(cameras), tick)
    elif people or height or distance or rough or cameras:
        raise InputError(
            "--people SCENE goes with --height, --distance, --calibration, --intrinsics and --cameras alone."
        )
    elif folder and board:
        path = toml_path(output, folder / CALIBRATION_NAME)
        refuse_overwrite(path, filter(None, [intrinsics or find_intrinsics(folder)]))
        inputs = [intrinsics or find_intrinsics(folder), targets]
        with _reporting_refusal(path, folder), progress("Finding the board") as show:
            calibration = calibrate_board(folder, board, intrinsics, floor, targets, show)
    elif targets and not folder:
        path = toml_path(output, targets.parent / CALIBRATION_NAME)
        refuse_overwrite(path, [intrinsics or targets.parent / INTRINSICS_NAME])
        if board and not intrinsics and targets.is_file():
            intrinsics = path.with_name(INTRINSICS_NAME)
            _calibrate_lenses(targets.parent / "intrinsics", board, intrinsics, quiet=as_json)
        inputs = [intrinsics or targets.parent / INTRINSICS_NAME, targets]
        size_px, wand_m = parse_size(image_size), parse_length(wand) if wand else None
        with _reporting_refusal(path, targets):
            calibration = calibrate_targets(targets, intrinsics, size_px, wand_m)
    else:
        raise InputError("give --targets targets.csv, a FOLDER and its --board, or --people SCENE.")
    write_calibration(calibration, path, filter(None, inputs), quiet=as_json)
    if as_json:
        print_json(calibration.figures() | {"output": path, "report": path.with_suffix(".html")})


def write_calibration(calibration: "Calibration", path: Path, inputs: Iterable[Path], quiet: bool) -> None:
    from mocap.formats.calibration.calibration_toml import save_rig
    from mocap.util.provenance import Provenance, recording_result, write_record
    from mocap.view.report import save_rig_report
    from mocap.view.wording import camera_table, headline

    if not quiet:
        print(headline(calibration))
        print_table(*camera_table(calibration))
        print_remarks(calibration.notes, calibration.warnings)
    figures = calibration.figures()
    with announced(path, quiet, path.with_suffix(".html")):
        with recording_result(path.with_suffix(".html")):
            save_rig_report(path.with_suffix(".html"), calibration)
        save_rig(calibration.rig, path, {key: figures[key] for key in ("verdict", "expected_error_mm", "rms_px")})
    write_record(path, Provenance.of(path, inputs))


@contextmanager
def _reporting_refusal(path: Path, source: Path) -> Iterator[None]:
    """An earlier report must not pass for that of a calibration that is refused. A mistyped `source` is no refusal."""
    try:
        yield
    except InputError as error:
        if source.exists() and path.with_suffix(".html").is_file():
            from mocap.view.report import save_refusal_report

            save_refusal_report(path, str(error))
        raise


def toml_path(output: Path | None, default: Path) -> Path:
    if output and (output.is_dir() or not output.suffix):
        return output / default.name
    if output and output.suffix.lower() != ".toml":
        raise InputError(f"{output}: the result is a .toml file. Give --output such a name, or a folder.")
    return output or default


@contextmanager
def announced(path: Path, quiet: bool, *others: Path) -> Iterator[None]:
    """Keeps any calibration that the block replaces, and says what was written."""
    from mocap.util.files import keeping_old

    with keeping_old(path) as kept:
        yield
    if not quiet:
        print_written([path, *others], kept)


def _calibrate_lenses(folder: Path, board: str, path: Path, quiet: bool) -> dict[str, object]:
    from mocap.formats.calibration.intrinsics_toml import save_lens_fits
    from mocap.pipeline.calibrate import calibrate_lenses
    from mocap.util.provenance import recording_result
    from mocap.view.report import save_lens_report
    from mocap.view.wording import lens_table, lens_warnings

    with _reporting_refusal(path, folder), progress("Finding the board") as show:
        fits = calibrate_lenses(folder, board, show)
    if not quiet:
        print(f"{folder}: {len(fits)} {'lens' if len(fits) == 1 else 'lenses'}")
        print_table(*lens_table(fits))
        print_remarks([], lens_warnings(fits))
    with announced(path, quiet, path.with_suffix(".html")):
        with recording_result(path.with_suffix(".html")):
            save_lens_report(path.with_suffix(".html"), fits)
        save_lens_fits(fits, path)
    cameras = [{"camera": name} | fit.figures() for name, fit in fits.items()]
    return {"cameras": cameras, "warnings": lens_warnings(fits), "output": path, "report": path.with_suffix(".html")}
