"""Finds a board in each camera's footage, the cameras side by side on threads."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from mocap.arrays import spread
from mocap.calib.board import Board, View
from mocap.calib.charuco import CharucoFinder
from mocap.calib.chessboard import ChessboardFinder
from mocap.cores import cores
from mocap.errors import InputError
from mocap.formats import timestamps, video
from mocap.formats.footage import Footage
from mocap.progress import Progress
from mocap.timeline import Clock, Timeline

MAX_FRAMES = 200  # Searched in a camera's footage, evenly spread.
_IDENTIFIED_FRAMES = 5
_SIMULTANEOUS = 0.25  # Of a frame period.


@dataclass(frozen=True)
class Found:
    size_px: tuple[int, int]
    searched: int
    views: list[View]


def own_frames(footage: Footage) -> dict[int, int]:
    """For a lens: the pictures to search, each as its own frame."""
    count = len(video.frame_times(footage.paths[0])) if footage.is_video else len(footage.paths)
    return {index: index for index in spread(count, MAX_FRAMES).tolist()}


def shared_frames(footage: Mapping[str, Footage], wanted: int | None) -> dict[str, dict[int, int]]:
    """For a rig: each camera's pictures to search, and the instant that each shows. `wanted` is among those."""
    if len({each.is_video for each in footage.values()}) > 1:
        raise InputError(
            "some cameras have a video and others images, so their frames cannot be paired. Give one kind."
        )
    if next(iter(footage.values())).is_video:
        timeline = Timeline.by_time(_clocks(footage))
        instants = {}
        for name, sampling in timeline.sampling.items():
            close = (sampling.nearest >= 0) & (sampling.share <= _SIMULTANEOUS)
            instants[name] = dict(zip(sampling.nearest[close].tolist(), timeline.frames[close].tolist(), strict=True))
    else:
        instants = {name: dict(enumerate(each.numbers())) for name, each in footage.items()}
    numbers, watchers = np.unique(
        [instant for each in instants.values() for instant in each.values()], return_counts=True
    )
    numbers = numbers[watchers == watchers.max()] if np.sum(watchers == watchers.max()) >= MAX_FRAMES else numbers
    chosen = {wanted, *numbers[spread(len(numbers), MAX_FRAMES)].tolist()}
    return {
        name: {index: instant for index, instant in each.items() if instant in chosen}
        for name, each in instants.items()
    }


def _clocks(footage: Mapping[str, Footage]) -> dict[str, Clock]:
    """From each video's timestamps file if all have one, else from the videos, which must then start together."""
    stamps = {name: each.paths[0].with_suffix(timestamps.SUFFIX) for name, each in footage.items()}
    if all(path.is_file() for path in stamps.values()):
        return {name: timestamps.read_timestamps(path) for name, path in stamps.items()}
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
) -> dict[str, Found]:
    """Raises if the footage shows another board than this, or none."""
    total, done = sum(map(len, frames.values())), dict.fromkeys(footage, 0)

    def search(name: str) -> Found:
        finder, source = _finder(board), footage[name]
        views, sizes = [], {}
        for index, image in source.frames(frames[name]):
            sizes[image.shape[1], image.shape[0]] = source.paths[0 if source.is_video else index]
            if len(sizes) > 1:
                listed = " and ".join(f"{path} is {width}x{height}" for (width, height), path in sizes.items())
                raise InputError(f"{listed}. Keep one size and orientation for each camera.")
            view = finder.find(frames[name][index], image, thorough=not source.is_video)
            views += [view] if view else []
            done[name] += 1
            if progress:
                progress(sum(done.values()), total)
        if not sizes:
            raise InputError(f"{source.paths[0]}: has no frame at the other cameras' times. Check its timestamps.")
        return Found(next(iter(sizes)), done[name], views)

    with ThreadPoolExecutor(cores()) as pool:
        found = dict(zip(footage, pool.map(search, footage), strict=True))
    _require_this_board(board, footage, frames, found)
    return found


def _finder(board: Board) -> CharucoFinder | ChessboardFinder:
    return CharucoFinder(board) if board.dictionary else ChessboardFinder(board)


def _require_this_board(
    board: Board, footage: Mapping[str, Footage], frames: Mapping[str, Mapping[int, int]], found: Mapping[str, Found]
) -> None:
    """A chessboard's detector also finds a part of a larger board, at a different place each time."""
    name = max(found, key=lambda each: len(found[each].views))
    usable = {view.frame for view in found[name].views if view.is_usable(board)}
    if board.dictionary and len(usable) > 0.1 * found[name].searched:
        return
    places = [index for index, instant in frames[name].items() if instant in usable or not usable]
    pictures = footage[name].frames(
        {
            places[index]
            for index in spread(len(places), 1 if len(usable) > found[name].searched / 2 else _IDENTIFIED_FRAMES)
        }
    )
    shown = [guess for _, image in pictures if (guess := _finder(board).identify(image))]
    other = max(shown, key=lambda each: (len(each.corners_m), shown.count(each)), default=board)
    larger = len(other.corners_m) > len(board.corners_m) or (board.dictionary and other.columns != board.columns)
    if other != board and (larger or not usable):
        count = "squares" if board.dictionary else "inner corners"
        raise InputError(
            f"{footage[name].paths[0].parent}: the board there is not {board}. Give --board {other}: "
            f"the size counts {count}."
        )
    if not usable:
        raise InputError(
            f"{footage[name].paths[0].parent}: no picture shows the board {board}. "
            "Check its kind and size, and that it is sharp and whole."
        )
