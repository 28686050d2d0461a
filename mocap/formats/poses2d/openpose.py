"""OpenPose's folders of one file a frame, which AlphaPose and Pose2Sim write too."""

import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from mocap.errors import InputError, located
from mocap.formats.frame_names import name_frames
from mocap.formats.poses2d.keypoint_json import Record, Rows, gather_triples
from mocap.model.detections import Poses2D
from mocap.util.digests import digest_of_bytes, digest_of_entries
from mocap.util.files import READ_ONLY, decode_json, reading, writing_to

_ABSENT = msgspec.Raw()
_READ_BYTES = 1 << 16  # Most files of one frame fit into one read.
_MAX_FRAME_BYTES = 16 << 20


class _OpenPosePerson(msgspec.Struct, gc=False):
    pose_keypoints_2d: msgspec.Raw = _ABSENT
    pose_keypoints: msgspec.Raw = _ABSENT  # Early OpenPose.
    joints: msgspec.Raw = _ABSENT  # AlphaPose's `cmu`.


class OpenPoseFrame(msgspec.Struct, gc=False):
    people: list[_OpenPosePerson] | None = None
    bodies: list[_OpenPosePerson] | None = None

    def arrays(self) -> list[msgspec.Raw]:
        people = self.bodies if self.people is None else self.people
        if people is None:
            raise InputError('has no "people" list. Keep only the detector\'s output among the 2D poses.')
        return [array for p in people if (array := p.pose_keypoints_2d or p.pose_keypoints or p.joints)]


def read_openpose(folder: Path, names: list[str]) -> Poses2D:
    """From the files of a folder that have these names."""
    with located(folder):
        frames = name_frames(names)
        numbered = sorted(zip(frames.numbers, names, strict=True))
        digests: dict[str, str] = {}
        poses = gather_triples(_records(f"{folder}{os.sep}", numbered, digests), frames)
        return poses._replace(digest=digest_of_entries(digests))


def _records(prefix: str, numbered: list[tuple[int, str]], digests: dict[str, str]) -> Iterator[Record]:
    decoder = msgspec.json.Decoder(OpenPoseFrame)
    for frame, name in numbered:
        try:
            data = _read_small(prefix + name)
            digests[name], arrays = digest_of_bytes(data), decode_json(data, decoder).arrays()
        except Exception:
            with reading(name):  # Entered only now: it costs as much as reading the file.
                raise
        for array in arrays:
            yield frame, array


def _read_small(path: str) -> bytes:
    """Three system calls where open() makes seven, for tens of thousands of files."""
    descriptor = os.open(path, READ_ONLY)
    try:
        data = os.read(descriptor, _READ_BYTES)
        return data if len(data) < _READ_BYTES else data + os.read(descriptor, _MAX_FRAME_BYTES)
    finally:
        os.close(descriptor)


def write_openpose(folder: Path, frames: Iterable[tuple[int, list[Rows]]]) -> None:
    """A new folder, or in place of the one there, once it is whole."""
    temporary = folder.with_name(f".{folder.name}.new")
    shutil.rmtree(temporary, ignore_errors=True)
    try:
        with writing_to(folder):
            temporary.mkdir(parents=True)
            for frame, people in frames:
                flat = ([value if row[2] > 0 else 0 for row in rows for value in row] for rows in people)
                records = [{"person_id": [-1], "pose_keypoints_2d": each} for each in flat]
                name = f"{folder.name}_{frame:012}_keypoints.json"
                (temporary / name).write_bytes(msgspec.json.encode({"version": 1.3, "people": records}))
            if folder.is_symlink():  # In a mirrored scene, it leads to an input.
                folder.unlink()
            shutil.rmtree(folder, ignore_errors=True)
            temporary.rename(folder)
    finally:
        shutil.rmtree(temporary, ignore_errors=True)
