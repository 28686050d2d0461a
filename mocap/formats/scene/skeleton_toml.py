"""Skeleton files: the built-in ones and users' own."""

import functools
from pathlib import Path

import msgspec

from mocap.errors import InputError
from mocap.model.skeleton import Skeleton
from mocap.util.files import as_text, read_versioned_toml, reading

VERSION = 1

# Built-in skeletons and their joint counts. Of two with one count, the commoner comes first.
BUILT_IN = {
    "coco17": 17,
    "coco18": 18,
    "halpe18": 18,
    "panoptic19": 19,
    "body25": 25,
    "body25b": 25,
    "halpe26": 26,
    "blazepose33": 33,
    "wholebody133": 133,
}
_ALIASES = {"coco19": "panoptic19"} | dict.fromkeys(("cocowholebody", "wholebody", "coco133"), "wholebody133")


class _SkeletonFile(msgspec.Struct, forbid_unknown_fields=True):
    joints: tuple[str, ...]
    bones: tuple[tuple[str, str], ...] = ()
    name: str = ""
    body_joints: int = 0
    version: int = VERSION


def load_skeleton(name: str | Path, folder: Path = Path()) -> Skeleton:
    """A built-in skeleton by name, or a .toml file, whose path may be relative to `folder`."""
    if Path(name).suffix.lower() == ".toml":
        return _read(folder / name)
    key = "".join(filter(str.isalnum, str(name))).lower()
    key = _ALIASES.get(key, key)
    if key not in BUILT_IN:
        raise InputError(
            f"there is no skeleton {str(name)!r}. Name one of {', '.join(BUILT_IN)}, or your own .toml file."
        )
    return _built_in(key)


def built_in_with(joints: int) -> list[Skeleton]:
    return [_built_in(name) for name, count in BUILT_IN.items() if count == joints]


def skeleton_of(joints: tuple[str, ...], bones: tuple[tuple[str, str], ...] = ()) -> Skeleton:
    """The built-in skeleton with just these joints, or a new one, with human bones if it brings none."""
    custom = Skeleton("custom", joints, bones)
    for known in built_in_with(len(joints)):
        if set(known.joints) == set(custom.joints):
            return known
    human = tuple(bone for bone in _built_in("coco17").bones if set(bone) <= set(custom.joints))
    return Skeleton("custom", joints, bones or human)


@functools.cache
def _built_in(name: str) -> Skeleton:
    return _read(Path(__file__).parents[2] / "skeletons" / f"{name}.toml")


def _read(path: Path) -> Skeleton:
    with reading(path):
        table = read_versioned_toml(path, VERSION)
        file = msgspec.convert(table, _SkeletonFile, strict=False)
        return Skeleton(file.name or as_text(path.stem), file.joints, file.bones, file.body_joints)
