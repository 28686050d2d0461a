"""Each camera's pictures of a board: a folder of images, or a video."""

from collections.abc import Collection, Container, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from mocap.errors import InputError, located
from mocap.formats import video
from mocap.formats.camera_names import by_camera, camera_of, name_of, unused_notes
from mocap.formats.frame_names import NamedFrames, before_frame, name_frames
from mocap.util.files import VIDEO_SUFFIXES, read_bytes, reading, visible_entries

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".pgm")
_UNREAD_SUFFIXES = (".heic", ".dng", ".cr2", ".nef", ".gif", ".ppm", ".mts", ".ts", ".mpg", ".wmv", ".flv", ".h264")


def read_image(path: Path, colour: bool = False) -> np.ndarray:
    """As a viewer shows it, after any EXIF rotation. Colour is BGR."""
    with reading(path):
        return decode_image(read_bytes(path, 256 << 20), cv2.IMREAD_COLOR if colour else cv2.IMREAD_GRAYSCALE)


def decode_image(data: bytes, flags: int) -> np.ndarray:
    with suppress(cv2.error):  # It is empty, or states an absurd size.
        if (image := cv2.imdecode(np.frombuffer(data, np.uint8), flags)) is not None:
            return image
    raise InputError("is damaged, or no image. Copy it again, or remove it.")


@dataclass(frozen=True)
class Footage:
    """Images, or one video."""

    paths: tuple[Path, ...]

    @property
    def is_video(self) -> bool:
        return self.paths[0].suffix.lower() in VIDEO_SUFFIXES

    def numbers(self) -> NamedFrames:
        """Each image's frame, by which cameras' images pair."""
        with located(self.paths[0].parent):
            return name_frames([path.name for path in self.paths])

    def frames(self, wanted: Container[int], colour: bool = False) -> Iterator[tuple[int, np.ndarray]]:
        """The pictures at these places in the video or among the images, in order."""
        if self.is_video:
            return video.decode(self.paths[0], wanted, colour)
        return ((index, read_image(path, colour)) for index, path in enumerate(self.paths) if index in wanted)


def find_footage(folder: Path, cameras: Collection[str] = ()) -> dict[str, Footage]:
    """By camera: <camera>/ with images or a video, <camera>.mp4, or loose images such as left01.jpg and right01.jpg.

    What fits none of the known `cameras` is taken for another, of its own name.
    """
    if not folder.is_dir():
        raise InputError(
            f"{folder}: is no folder. Give the one that holds a folder of images, or a video, for each camera."
        )
    found: dict[Path, Footage] = {}
    for entry in visible_entries(folder):
        inside = visible_entries(entry) if entry.is_dir() else [entry]
        videos, images = (tuple(_with_suffix(inside, suffixes)) for suffixes in (VIDEO_SUFFIXES, IMAGE_SUFFIXES))
        if paths := (images if entry.is_dir() else ()) or (videos if len(videos) == 1 else ()):
            found[entry] = Footage(paths)
    if not (found := found or _loose_images(folder)):
        raise InputError(
            f"{folder}: holds no board images. Put each camera's in <camera>/, or its video as <camera>.mp4."
        )
    return {name: found[path] for name, path in _named(list(found), cameras).items()}


def _loose_images(folder: Path) -> dict[Path, Footage]:
    """Under a file name for each camera: what comes before the images' number, or their date and time."""
    loose: dict[str, list[Path]] = {}
    for path in _with_suffix(visible_entries(folder), IMAGE_SUFFIXES):
        loose.setdefault(before_frame(path.stem), []).append(path)
    if len(loose) == 1 and "" in loose:
        loose = {folder.resolve().name: loose[""]}
    return {folder / f"{name}{each[0].suffix}": Footage(tuple(each)) for name, each in loose.items() if len(each) > 1}


def find_stills(folder: Path, cameras: Collection[str] = ()) -> dict[str, Footage]:
    """By camera, a picture of the targets: <camera>.png or else a video, in target_images/, videos/ or the folder."""
    for place in (folder / "target_images", folder, folder / "videos"):
        videos, images = (_with_suffix(visible_entries(place), each) for each in (VIDEO_SUFFIXES, IMAGE_SUFFIXES))
        if stills := _named(videos, cameras) | _named(images, cameras):
            return {name: Footage((stills[name],)) for name in sorted(stills)}
    return {}


def unused_footage(folder: Path, used: Iterable[Footage]) -> list[str]:
    """A note on the other pictures and videos in a folder, and in those that it holds."""
    taken = {path for each in used for path in each.paths}
    unused: list[Path] = []
    for entry in visible_entries(folder):
        inside = _with_suffix(visible_entries(entry) or [entry], VIDEO_SUFFIXES + IMAGE_SUFFIXES + _UNREAD_SUFFIXES)
        left = [path for path in inside if path not in taken]
        unused += [entry] if left and left == inside else left
    return unused_notes(unused, folder, "A camera has one video or one set of JPEG or PNG images, named after it.")


def _named(paths: list[Path], cameras: Collection[str]) -> dict[str, Path]:
    names = [camera_of(name_of(path), cameras) or name_of(path) for path in paths]
    return by_camera(paths, dict.fromkeys(names), extras=True)


def _with_suffix(paths: list[Path], suffixes: tuple[str, ...]) -> list[Path]:
    return [path for path in paths if path.suffix.lower() in suffixes]
