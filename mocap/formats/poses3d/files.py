"""Files of 3D poses. The suffix picks the format."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from mocap.errors import InputError, warn
from mocap.formats.panoptic import find_panoptic_truth, read_panoptic_truth
from mocap.formats.poses3d.poses_csv import read_poses_csv, write_poses_csv
from mocap.formats.poses3d.poses_h5 import read_poses_h5, write_poses_h5
from mocap.formats.poses3d.poses_json import read_poses_json, write_poses_json
from mocap.formats.scene.scene_folder import POSES_FOLDER, RESULT_NAME, TRUTH_CSV
from mocap.formats.scene.scene_inputs import require_current_poses
from mocap.model.poses import Poses
from mocap.util.files import has_content, reading, refuse_overwrite, replacing
from mocap.util.provenance import read_record

_PART_ROWS = 1000
_FORMATS = {
    ".h5": (read_poses_h5, write_poses_h5),
    ".hdf5": (read_poses_h5, write_poses_h5),
    ".csv": (read_poses_csv, write_poses_csv),
    ".json": (read_poses_json, write_poses_json),
}


def check_suffix(path: Path) -> str:
    if path.suffix.lower() not in _FORMATS:
        raise InputError(f"{path}: the suffix picks the format of 3D poses. Use .h5, .csv or .json.")
    return path.suffix.lower()


def require_replaceable(path: Path, sources: Sequence[Path]) -> None:
    """A slip in --output must cost the user no input, no other scene's poses, and no file of another kind."""
    check_suffix(path)
    refuse_overwrite(path, sources)
    own = path.parent / POSES_FOLDER
    of_another_scene = sources and own.is_dir() and own.resolve() not in map(Path.resolve, sources)
    if path.name == RESULT_NAME and path.is_file() and of_another_scene:
        raise InputError(f"{path}: holds what that scene's own cameras saw. Choose another --output.")
    triangulated = (record := read_record(path)) and "method" in record.settings  # Spares reading it.
    if has_content(path) and not triangulated:
        try:
            load_poses(path)
        except InputError:
            if path.name != RESULT_NAME:  # One that is damaged is set aside.
                raise InputError(f"{path}: is there already, and holds no 3D poses. Choose another --output.") from None


def save_poses(poses: Poses | Iterable[Poses], path: Path | str) -> None:
    """Write poses, or one or more consecutive parts as they come. The file appears only once it is whole."""
    _, write = _FORMATS[check_suffix(Path(path))]
    with replacing(Path(path)) as temporary:
        write(temporary, _in_parts(poses) if isinstance(poses, Poses) else poses)


def _in_parts(poses: Poses) -> Iterator[Poses]:
    """Text takes many times the memory of the numbers that it holds."""
    return (poses[first : first + _PART_ROWS] for first in range(0, max(len(poses), 1), _PART_ROWS))


def load_poses(path: Path | str) -> Poses:
    """From a .h5, .csv or .json file, or from a scene folder that holds poses3d.h5."""
    path = Path(path) / RESULT_NAME if Path(path).is_dir() else Path(path)
    read, _ = _FORMATS[check_suffix(path)]
    with reading(path):
        return read(path)


def load_current_poses(path: Path) -> Poses:
    """As `load_poses`, but checked against what they were made from."""
    for warning in require_current_poses(path):
        warn(warning)
    return load_poses(path)


def load_truth(path: Path | str) -> Poses:
    """As `load_poses`, and from a folder with truth.csv, or Panoptic's truth or sequence folder."""
    path = Path(path)
    if (path / TRUTH_CSV).is_file():
        return load_poses(path / TRUTH_CSV)
    if path.is_dir() or path.suffix.lower() == ".tar":
        return read_panoptic_truth(find_panoptic_truth(path) or path)
    return load_poses(path)
