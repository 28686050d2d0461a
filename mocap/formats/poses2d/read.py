"""One camera's 2D poses. The format is recognised by content, and each format has a module with its reader.

To add a format:
1. Write a reader that returns `Poses2D`: pass blocks of frame numbers (person,) and keypoints (person, joint, 3), as
   u and v in pixels and a score, to `Detections.gather`. Give joint names if the file has them. Raise `InputError`
   for a bad file; the path is added here. alphapose.py is the shortest example for JSON, sleap.py for arrays.
2. Dispatch to it in `read_poses2d`, or in `_read_json` by a key that only its files have (`_FORMAT_KEY`).
   Do so ahead of the fallbacks: HDF5 is taken for SLEAP's, other text for DeepLabCut's, a folder for OpenPose's.
3. Add any new suffix to `SUFFIXES`, its name to `_FORMATS`, and a test with a small file.
"""

import os
import re
from pathlib import Path

from mocap.errors import InputError
from mocap.formats.poses2d.alphapose import read_alphapose_dictionary, read_alphapose_list
from mocap.formats.poses2d.deeplabcut import read_deeplabcut
from mocap.formats.poses2d.mmpose import read_mmpose
from mocap.formats.poses2d.openpose import read_openpose
from mocap.model.detections import Poses2D
from mocap.util.files import read_bytes, reading

SUFFIXES = (".json", ".csv", ".tsv", ".h5", ".hdf5")

_HDF5_MAGIC = b"\x89HDF"
_FORMAT_KEY = re.compile(rb'"(image_id|instances|instance_info|people|bodies)"')
_FORMATS = "AlphaPose, OpenPose or MMPose JSON, DeepLabCut CSV or SLEAP analysis HDF5"


def read_poses2d(path: Path) -> Poses2D:
    """From one file, or from a folder of one file a frame."""
    if path.is_dir():
        return _read_folder(path)
    with reading(path):
        with path.open("rb") as file:
            head = file.read(1024).removeprefix(b"\xef\xbb\xbf").lstrip()
        if not head:
            raise InputError("is empty. Run the detector on this camera again.")
        if head.startswith(_HDF5_MAGIC):
            from mocap.formats.poses2d.sleap import read_sleap  # h5py is slow to import.

            return read_sleap(path)
        if head[:1] in b"[{" or _FORMAT_KEY.search(head):
            return _read_json(read_bytes(path), head[:1] == b"[")
        return read_deeplabcut(path)


def _read_json(data: bytes, is_list: bool) -> Poses2D:
    key = _FORMAT_KEY.search(data)
    if key and key[1].startswith(b"instance"):
        return read_mmpose(data)
    if not key and len(data) > 64:
        raise InputError(f"holds no 2D poses that we recognise. Give {_FORMATS}.")
    return read_alphapose_list(data) if is_list else read_alphapose_dictionary(data)


def _read_folder(folder: Path) -> Poses2D:
    with reading(folder):
        visible = [name for name in os.listdir(folder) if name[0] != "."]
        names = [name for name in visible if name.lower().endswith(".json")]
        if not names:
            raise InputError("holds no .json file. Put this camera's 2D poses in it, or remove the folder.")
    if "alphapose-results.json" in names:
        return read_poses2d(folder / "alphapose-results.json")
    poses = read_openpose(folder, sorted(names))
    return poses if len(names) == len(visible) else poses._replace(digest="")
