"""Finds a board in each camera's footage, the cameras side by side on threads."""

from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import count

import numpy as np

from mocap.calib.board.charuco import CharucoDetector
from mocap.calib.board.chessboard import ChessboardDetector
from mocap.calib.board.pattern import Board, View
from mocap.errors import InputError, warn
from mocap.formats import video
from mocap.formats.calibration.footage import Footage
from mocap.formats.camera_names import by_camera
from mocap.formats.frame_names import NamedFrames
from mocap.formats.scene import timestamps
from mocap.load.clocks import named_clocks
from mocap.model.timeline import Clock, Timeline
from mocap.util.arrays import spread
from mocap.util.cores import cores
from mocap.util.files import visible_entries
from mocap.util.progress import Progress

MAX_FRAMES = 200  # Searched in a camera's footage, evenly spread.
_IDENTIFIED_FRAMES = 5  # In which the board's size is verified, where it is seldom found.
_SIMULTANEOUS = 0.25  # Of a frame period: closer frames of two cameras show one instant. Chosen.

_Searched = tuple[int, tuple[int, int], View | None]  # A picture's place, its size, and the board in it.


@dataclass(frozen=True)
class BoardViews:
    size_px: tuple[int, int]
    searched: int
    views: list[View]


def own_frames(footage: Footage) -> dict[int, int]:
    """For intrinsics: the pictures to search, each as its own frame."""
    length = len(video.frame_times(footage.paths[0])) if footage.is_video else len(footage.paths)
    return {index: index for index in spread(length, MAX_FRAMES).tolist()}


def shared_frames(footage: Mapping[str, Footage], wanted: int | None) -> dict[str, dict[int, int]]:
    """For extrinsics: each camera's pictures to search, and the instant that each shows. `wanted` is among those."""
    if len({each.is_video for each in footage.values()}) > 1:
        raise InputError(
            "some cameras have a video and others images, so their frames cannot be paired. Give one kind."
        )
    if next(iter(footage.values())).is_video:
        instants = _instants(Timeline.by_time(_clocks(footage)))
    else:
        instants = _image_instants({name: each.numbers() for name, each in footage.items()})
    shown = [instant for each in instants.values() for instant in each.values()]
    numbers, cameras_per_instant = np.unique(shown, return_counts=True)
    if len(best := numbers[cameras_per_instant == cameras_per_instant.max()]) >= MAX_FRAMES:
        numbers = best
    chosen = {wanted, *numbers[spread(len(numbers), MAX_FRAMES)].tolist()}
    return {
        name: {index: instant for index, instant in each.items() if instant in chosen}
        for name, each in instants.items()
    }


def _instants(timeline: Timeline) -> dict[str, dict[int, int]]:
    """Each camera's frames that are close to one of the timeline's, with that."""
    instants = {}
    for name, sampling in timeline.sampling.items():
        close = (sampling.nearest >= 0) & (sampling.share <= _SIMULTANEOUS)
        instants[name] = dict(zip(sampling.nearest[close].tolist(), timeline.frames[close].tolist(), strict=True))
    return instants


def _image_instants(frames: Mapping[str, NamedFrames]) -> dict[str, dict[int, int]]:
    if not (clocks := named_clocks({name: each.times_s for name, each in frames.items()})):
        return {name: dict(enumerate(each.numbers)) for name, each in frames.items()}
    instants = _instants(Timeline.by_any_camera(clocks))
    return {
        name: {index: instants[name][frame] for index, frame in enumerate(each.numbers) if frame in instants[name]}
        for name, each in frames.items()
    }


def _clocks(footage: Mapping[str, Footage]) -> dict[str, Clock]:
    """From each video's timestamps file if all have one, else from the videos, which must then start together."""
    beside = {path for each in footage.values() for path in visible_entries(each.paths[0].parent)}
    files = sorted(path for path in beside if path.name.lower().endswith(timestamps.SUFFIX))
    # A video in its camera's folder may have any name, which its timestamps then share.
    stamps = {
        name: path for name, each in footage.items() if (path := each.paths[0].with_suffix(timestamps.SUFFIX)) in files
    }
    stamps = by_camera(set(files) - set(stamps.values()), footage) | stamps
    if len(stamps) == len(footage):
        return {name: timestamps.read_timestamps(path) for name, path in stamps.items()}
    if files:
        lacking = ", ".join(name for name in footage if name not in stamps)
        warn(f"{files[0]} is not used, since {lacking} has no timestamps. The videos must start together.")
    clocks = {}
    for name, each in footage.items():
        times_s = video.frame_times(each.paths[0])
        if len(times_s) < 2:
            raise InputError(f"{each.paths[0]}: has a single frame. Film the board as it moves.")
        clocks[name] = Clock(np.arange(len(times_s)), times_s)
    return clocks


def find_boards(
    board: Board,
    footage: Mapping[str, Footage],
    frames: Mapping[str, Mapping[int, int]],
    progress: Progress | None = None,
) -> dict[str, BoardViews]:
    """Raises if the footage shows another board than this, or none."""
    with finding_boards(board, footage, frames, progress) as found:
        return found


@contextmanager
def finding_boards(
    board: Board,
    footage: Mapping[str, Footage],
    frames: Mapping[str, Mapping[int, int]],
    progress: Progress | None = None,
) -> Iterator[dict[str, BoardViews]]:
    """As `find_boards`, but the block runs while a thread verifies the board. That error takes precedence."""
    total, done = sum(map(len, frames.values())), count(1)

    def search(name: str, wanted: list[int]) -> list[_Searched]:
        detector = _detector(board)
        source = footage[name]
        searched = []
        for index, image in source.frames(set(wanted)):
            view = detector.find(frames[name][index], image, thorough=not source.is_video)
            searched.append((index, (image.shape[1], image.shape[0]), view))
            if progress:
                progress(next(done), total)
        return searched

    def batches(name: str) -> list[list[int]]:
        """A video is decoded in order, and a ChArUco detector learns from one picture for the next."""
        whole = footage[name].is_video or board.dictionary
        return [list(frames[name])] if whole else [[index] for index in frames[name]]

    with ThreadPoolExecutor(cores()) as pool, ExitStack() as ending:
        ending.callback(pool.shutdown, cancel_futures=True)
        jobs = {name: [pool.submit(search, name, each) for each in batches(name)] for name in footage}
        found = {
            name: _found(footage[name], [one for job in own for one in job.result()]) for name, own in jobs.items()
        }
        verified = pool.submit(_require_this_board, board, footage, frames, found)
        try:
            yield found
        finally:
            verified.result()


def _found(source: Footage, searched: list[_Searched]) -> BoardViews:
    sizes = {size_px: source.paths[0 if source.is_video else index] for index, size_px, _ in searched}
    if len(sizes) > 1:
        listed = " and ".join(f"{path} is {width}x{height}" for (width, height), path in list(sizes.items())[:2])
        raise InputError(f"{listed}. Keep one size and orientation for each camera.")
    if not sizes:
        raise InputError(f"{source.paths[0]}: has no frame at the other cameras' times. Check its timestamps.")
    return BoardViews(next(iter(sizes)), len(searched), [view for *_, view in searched if view])


def _detector(board: Board) -> CharucoDetector | ChessboardDetector:
    return CharucoDetector(board) if board.dictionary else ChessboardDetector(board)


def _require_this_board(
    board: Board,
    footage: Mapping[str, Footage],
    frames: Mapping[str, Mapping[int, int]],
    found: Mapping[str, BoardViews],
) -> None:
    """A chessboard's detector also finds a part of a larger board, at a different place each time."""
    name = max(found, key=lambda each: len(found[each].views))
    usable = {view.frame for view in found[name].views if view.is_usable(board)}
    if board.dictionary and len(usable) > 0.1 * found[name].searched:
        return
    places = [index for index, instant in frames[name].items() if instant in usable or not usable]
    most = 1 if len(usable) > found[name].searched / 2 else _IDENTIFIED_FRAMES
    pictures = footage[name].frames({places[index] for index in spread(len(places), most)})
    shown = [guess for _, image in pictures if (guess := _detector(board).identify(image))]
    other = max(shown, key=lambda each: (len(each.corners_m), shown.count(each)), default=board)
    larger = len(other.corners_m) > len(board.corners_m) or (board.dictionary and other.columns != board.columns)
    if other != board and (larger or not usable):
        counted = "squares" if board.dictionary else "inner corners"
        raise InputError(
            f"{footage[name].paths[0].parent}: the board there is not {board}. Give --board {other}: "
            f"the size counts {counted}."
        )
    if not usable:
        raise InputError(
            f"{footage[name].paths[0].parent}: no picture shows the board {board}. "
            "Check its kind and size, and that it is sharp and whole."
        )
