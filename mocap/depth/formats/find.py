"""The depth footage in a file, or in the folders of a scene, an environment or a public set."""

from collections.abc import Iterator
from pathlib import Path

from mocap.depth.footage import DepthFootage
from mocap.depth.formats.images import FOLDER, SUFFIXES, Hints, cameras_beside, open_images
from mocap.depth.formats.itop import is_itop, open_itop
from mocap.depth.formats.utd_mhad import is_utd_mhad, open_utd_mhad
from mocap.errors import InputError
from mocap.util.files import visible_entries

_LEVELS = 3  # Of folders below the one given: <scene>/depth/<camera>.


def find_footage(path: Path, hints: Hints) -> list[DepthFootage]:
    if not path.exists():
        raise InputError(f"{path}: there is no such file or folder. Check the path.")
    if not (found := list(_among(visible_entries(path) if path.is_dir() else [path], hints, _LEVELS, False))):
        raise InputError(
            f"{path}: holds no depth frames. Give a folder of 16-bit PNG, scenes with such a folder as "
            f"{FOLDER}/<camera>, ITOP's *_depth_map.h5 (unpacked) or UTD-MHAD's *_depth.mat."
        )
    return found


def _among(entries: list[Path], hints: Hints, levels: int, in_depth: bool) -> Iterator[DepthFootage]:
    """Below the folder that was given, images count only within one named depth, since a lab has many others."""
    folders = list(filter(Path.is_dir, entries)) if levels else []
    found = [open_utd_mhad(each, hints.unit_m) for each in entries if is_utd_mhad(each)]
    found += [footage for each in entries if is_itop(each) for footage in open_itop(each, hints.unit_m)]
    in_depth = in_depth or any(each.absolute().parent.name.lower() == FOLDER for each in entries[:1])
    found += [footage for each in folders for footage in _among(visible_entries(each), hints, levels - 1, in_depth)]
    images = [each for each in entries if each.suffix.lower() in SUFFIXES]
    if images and not found and (in_depth or levels == _LEVELS):
        folder, wanted = images[0].absolute().parent, (hints.camera or "").casefold()
        another = wanted != folder.name.casefold() and wanted in map(str.casefold, cameras_beside(folder))
        if levels == _LEVELS or not another:
            found.append(open_images(images, hints))
    yield from found
