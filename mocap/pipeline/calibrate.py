"""Reads the files of a calibration, and hands them to the methods in `mocap.calib`."""

import re
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import cast

from mocap.calib.board.extrinsics import calibrate_from_board
from mocap.calib.board.pattern import Board
from mocap.calib.calibration import Calibration
from mocap.calib.intrinsics import KnownLens, LensFit, fit_lens
from mocap.calib.targets.clicks import Targets
from mocap.calib.targets.extrinsics import calibrate_from_targets
from mocap.calib.targets.wand import calibrate_from_wand
from mocap.errors import InputError, located, warn
from mocap.formats.calibration.footage import Footage, find_footage, find_stills, unused_footage
from mocap.formats.calibration.intrinsics_toml import read_lenses
from mocap.formats.calibration.targets_csv import read_targets
from mocap.formats.scene.scene_folder import INTRINSICS_NAME
from mocap.load.image_size import alike, same_shape, with_size
from mocap.pipeline.board_search import BoardViews, find_boards, finding_boards, own_frames, shared_frames
from mocap.util.files import visible_entries
from mocap.util.progress import Progress

_FLOOR_FOLDER = "floor"
_FLOOR_FRAME = -(10**9)  # The frame number that its pictures get: no footage has it.
_LENS_FOLDER = "intrinsics"
_BOARD_FOLDERS = re.compile("intrinsic|board|chess|checker|charuco|lens|calib", re.IGNORECASE)  # As people name them.


def calibrate_lenses(folder: Path | str, board: Board | str, progress: Progress | None = None) -> dict[str, LensFit]:
    """Each camera's lens, from <camera>/ or <camera>.mp4 in the folder, or in its intrinsics/."""
    folder, board = lens_folder(Path(folder)), _board(board)
    footage = find_footage(folder)
    for note in unused_footage(folder, footage.values()):
        warn(note)
    with finding_boards(board, footage, {name: own_frames(each) for name, each in footage.items()}, progress) as found:
        return {name: _fit(folder, name, board, each, strict=True) for name, each in found.items()}


def lens_folder(folder: Path) -> Path:
    return folder / _LENS_FOLDER if (folder / _LENS_FOLDER).is_dir() else folder


def calibrate_targets(
    path: Path | str,
    intrinsics: Path | str | None = None,
    image_size: tuple[int, int] | None = None,
    wand_m: float | None = None,
) -> Calibration:
    """The rig from a targets.csv, with the intrinsics.toml beside it unless another file is given.

    Without intrinsics, focal lengths come from the targets, and image sizes from `image_size` or target_images/.
    With `wand_m`, the targets are the ends of a wand of that length.
    """
    path = Path(path)
    source = Path(intrinsics) if intrinsics else path.parent / INTRINSICS_NAME
    known = read_lenses(source) if intrinsics or source.is_file() else {}
    targets = read_targets(path)
    stills = find_stills(path.parent, known or targets.cameras)
    targets = spelled_as(targets, [*known, *stills])
    unused = "" if known else _unused_boards(path.parent, targets.cameras)
    lenses: dict[str, KnownLens | tuple[int, int]] = {}
    for name in targets.cameras:
        size_px = image_size or (_size_of(stills[name]) if name in stills else None)
        if known:
            lenses[name] = _lens_for(name, known, source, size_px)
        elif wand_m is not None:
            remedy = unused or "Run `mocap intrinsics`, or give --intrinsics."
            raise InputError(f"{path}: a wand needs the lenses. {remedy}")
        elif size_px:
            lenses[name] = size_px
        else:
            remedy = unused or (
                "Run `mocap intrinsics`, or give --board or --intrinsics. "
                f"To estimate focal lengths from the targets, give --image-size or add target_images/{name}.png."
            )
            raise InputError(f"{path}: there is no {INTRINSICS_NAME} beside it. {remedy}")
    with located(path):
        try:
            if wand_m is None:
                calibration = calibrate_from_targets(targets, lenses)
            else:
                calibration = calibrate_from_wand(targets, cast(dict[str, KnownLens], lenses), wand_m)
        except InputError as error:
            if unused:
                raise InputError(f"{error} {unused}") from error
            raise
    unclicked = [f"Camera {name} has no clicks, and is left out." for name in sorted(known.keys() - targets.cameras)]
    guessed = [f"The lenses are guessed from the targets. {unused}"] if unused else []
    pictures = unused_footage(path.parent / "target_images", [stills[name] for name in lenses if name in stills])
    notes = [*calibration.notes, *pictures, *unclicked]
    return replace(calibration, notes=notes, warnings=[*guessed, *calibration.warnings])


def _unused_boards(home: Path, cameras: Sequence[str]) -> str:
    """How to use what seem to be these cameras' board pictures; empty if there are none.

    They are not used unasked, because the board would have to be guessed.
    """
    named = [each for each in visible_entries(home) if each.is_dir() and _BOARD_FOLDERS.search(each.name)]
    wanted = {name.casefold() for name in cameras}
    for folder in [*sorted(map(lens_folder, named), key=lambda each: each != home / _LENS_FOLDER), home]:
        if folder != home and (folder / INTRINSICS_NAME).is_file():
            return f"The lenses in {folder} were not used: give --intrinsics {_quoted(folder / INTRINSICS_NAME)}."
        with suppress(InputError):  # A folder without pictures.
            series = {name.casefold() for name, each in find_footage(folder).items() if len(each.paths) > 1}
            # Right beside the targets, a camera's video or single picture shows the targets.
            if folder != home or series & wanted:
                command = f"mocap intrinsics {_quoted(folder)} --board SPEC --output {_quoted(home / INTRINSICS_NAME)}"
                remedy = "give --board SPEC" if folder == home / _LENS_FOLDER else f"first run `{command}`"
                return (
                    f"The pictures in {folder} were not used. If they show a board, {remedy}, "
                    "where SPEC is like chessboard:9x6:25mm."
                )
    return ""


def _quoted(path: Path) -> str:
    return shlex.quote(str(path))


def calibrate_board(
    folder: Path | str,
    board: Board | str,
    intrinsics: Path | str | None = None,
    floor: int | None = None,
    targets: Path | str | None = None,
    progress: Progress | None = None,
) -> Calibration:
    """The rig from each camera's images or video of a waved board. Without intrinsics, the same footage gives them.

    The world is that of `targets`, or of the board in frame `floor`, or of the board in floor/<camera>.png.
    """
    folder, board = Path(folder), _board(board)
    source = Path(intrinsics) if intrinsics else find_intrinsics(folder)
    known = read_lenses(source) if source else {}
    footage = {name: each for name, each in find_footage(folder, known).items() if name != _FLOOR_FOLDER}
    clicks = spelled_as(read_targets(targets), list(footage)) if targets else None
    if not footage:
        raise InputError(f"{folder}: holds only {_FLOOR_FOLDER}/. Add each camera's footage of the waved board.")
    with located(folder):
        frames = shared_frames(footage, floor)
    found = find_boards(board, footage, frames, progress)
    lenses: dict[str, KnownLens | LensFit] = {
        name: _lens_for(name, known, source, each.size_px) if source else _fit(folder, name, board, each, strict=False)
        for name, each in found.items()
    }
    stills = {name: each for name, each in find_stills(folder / _FLOOR_FOLDER, found).items() if name in found}
    unused = unused_footage(folder, [*footage.values(), *stills.values()])
    if stills and floor is None and not clicks:
        floor = _FLOOR_FRAME
        for name, each in find_boards(board, stills, {name: {0: floor} for name in stills}).items():
            found[name].views.extend(each.views)
    with located(folder):
        views = {name: each.views for name, each in found.items()}
        calibration = calibrate_from_board(board, views, lenses, clicks or floor)
    note = f"The lenses are those of {source}." if source else "The lenses are from this footage too."
    return replace(calibration, notes=[note, *unused, *calibration.notes])


def find_intrinsics(folder: Path) -> Path | None:
    """In the folder of a waved board, or in the environment that holds it."""
    paths = folder / INTRINSICS_NAME, folder.resolve().parent / INTRINSICS_NAME
    return next(filter(Path.is_file, paths), None)


def _board(board: Board | str) -> Board:
    return Board.parse(board) if isinstance(board, str) else board


def _fit(folder: Path, name: str, board: Board, found: BoardViews, strict: bool) -> LensFit:
    with located(f"{folder}: camera {name}"):
        return fit_lens(board, found.views, found.size_px, strict)


def _size_of(still: Footage) -> tuple[int, int]:
    height, width = next(still.frames({0}))[1].shape
    return width, height


def spelled_as(targets: Targets, cameras: list[str]) -> Targets:
    """With its cameras' names in the letter case of these."""
    spellings = {name.casefold(): name for name in reversed(cameras)}
    clicks_px = {(spellings.get(c.casefold(), c), t): pixel for (c, t), pixel in targets.clicks_px.items()}
    return replace(targets, clicks_px=clicks_px)


def _lens_for(name: str, known: Mapping[str, KnownLens], source: Path, size_px: tuple[int, int] | None) -> KnownLens:
    """The camera's lens, for pictures of this size."""
    if name not in known:
        raise InputError(
            f"{source}: has no camera {name!r}; it has {', '.join(known)}. "
            "Name the cameras alike, or calibrate that lens."
        )
    lens = known[name].lens
    if size_px and lens.size_guessed:
        with located(f"{source}: camera {name}"):
            return replace(known[name], lens=with_size(lens, size_px))
    if not size_px or alike(size_px, lens.size_px):
        return known[name]
    turned = "" if same_shape(size_px, lens.size_px) else " and orientation"
    raise InputError(
        f"{source}: camera {name} was calibrated at {lens.size_px[0]}x{lens.size_px[1]}, but its pictures are "
        f"{size_px[0]}x{size_px[1]}. Take both at one size{turned}."
    )
