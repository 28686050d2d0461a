"""From depth footage to poses that mocap's commands take."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from mocap import __version__
from mocap.depth.body import SKELETON
from mocap.depth.detector import find
from mocap.depth.footage import STATE_THE_UNIT, DepthFootage
from mocap.depth.formats.find import find_footage
from mocap.depth.formats.images import Hints, cameras_beside, scene_of
from mocap.depth.run import Run
from mocap.errors import InputError
from mocap.formats.poses3d.files import require_replaceable, save_poses
from mocap.model.anatomy import long_bones
from mocap.model.poses import Poses
from mocap.util.arrays import finite_mean, median, pair_within
from mocap.util.files import check_picture_suffix, refuse_overwrite
from mocap.util.progress import Progress, unreported
from mocap.util.provenance import Provenance, recording_result

_CHUNK = 64  # Frames in memory at once.
_SAME_PERSON_M = 0.7  # The gate on the mean joint distance to a person's last pose; chosen.
_REMEMBERED_S = 2.0  # A track ends after so long unseen; chosen.
_SIZES = (0.5, 1.4)  # Plausible sizes of a human, relative to the reference body; chosen.


def predict(run: Run, path: Path | str, hints: Hints | None = None, progress: Progress = unreported) -> Poses:
    """Of one camera's recording. They are in the world if it is calibrated, else from it: x right, y ahead, z up."""
    return _predict_footage(run, _one_recording(Path(path), hints or Hints()), progress)


def write_prediction(
    run: Run, source: Path, hints: Hints, output: Path | None, picture: Path | None, progress: Progress
) -> tuple[Poses, Path]:
    """As `mocap depth predict`. Returns the poses and their file."""
    footage = _one_recording(source, hints)
    output = output or _default_output(footage[0])
    require_replaceable(output, footage[0].files)
    if picture:
        check_picture_suffix(picture)
        refuse_overwrite(picture, [footage[0].path])
    poses = _predict_footage(run, footage, progress)
    with recording_result(output, Provenance.of(output, [footage[0].path])):
        save_poses(poses, output)
    if picture:
        from mocap.depth.pictures import draw_poses  # Matplotlib is slow to import.

        with recording_result(picture):
            draw_poses(footage, poses, picture)
    return poses, output


def _one_recording(path: Path, hints: Hints) -> list[DepthFootage]:
    footage = find_footage(path, hints)
    if len(places := list(dict.fromkeys(each.path for each in footage))) > 1:
        raise InputError(f"{path}: holds {len(places)} recordings. Give one, such as {places[0]}.")
    return footage


def _default_output(footage: DepthFootage) -> Path:
    if (path := footage.path).is_file():
        return path.with_suffix(".poses.h5")
    camera = f"_{path.absolute().name}" if len(cameras_beside(path)) > 1 else ""
    return scene_of(path) / f"depth_poses{camera}.h5"


def _predict_footage(run: Run, footage: list[DepthFootage], progress: Progress = unreported) -> Poses:
    identities = _Identities()
    total = sum(map(len, footage))
    done = 0
    parts = []
    for each in footage:
        for frames, poses in _in_chunks(run, each, identities):
            parts.append(poses)
            progress(done := done + frames, total)
    poses, camera = Poses.concatenate(parts), footage[0].camera
    _check_people(poses, footage[0])
    provenance = {
        "mocap": __version__,
        "method": f"depth {run.settings.recipe.preset}",
        "fps": footage[0].fps,
        "world": "cameras" if camera else "depth camera",
        "depth_frames": total,
    }
    points_m = footage[0].placed.to_world(poses.points_m)
    sigma_m, present = np.where(poses.present, run.sigma_m, np.nan), poses.present
    views = present.astype(np.uint8)
    return replace(poses, points_m=points_m, sigma_m=sigma_m, views=views, inferred=present, provenance=provenance)


class _Identities:
    """Tracking by nearest pose, with the Hungarian assignment. People who cross closely may swap."""

    def __init__(self) -> None:
        self._last: dict[int, tuple[float, np.ndarray]] = {}
        self._count = 0

    def of(self, points_m: np.ndarray, time_s: float) -> list[int]:
        self._last = {key: each for key, each in self._last.items() if time_s - each[0] <= _REMEMBERED_S}
        known = list(self._last)
        last_m = np.reshape([each for _, each in self._last.values()], (-1, len(SKELETON), 3))
        apart_m = finite_mean(np.linalg.norm(points_m[:, None] - last_m, axis=-1))
        paired, people = dict(pair_within(apart_m, _SAME_PERSON_M)), []
        for row, own_m in enumerate(points_m):
            people.append(known[paired[row]] if row in paired else self._count)
            self._count += row not in paired
            self._last[people[-1]] = time_s, own_m
        return people


def _in_chunks(run: Run, footage: DepthFootage, identities: _Identities) -> Iterator[tuple[int, Poses]]:
    """Each with its count of frames, and in the camera's frame."""
    frames_mm = footage.frames_mm(np.arange(len(footage)))
    for first in range(0, len(footage), _CHUNK):
        found = find(run, list(islice(frames_mm, _CHUNK)), footage.pinhole)
        people_m = [each.points_m[np.isfinite(each.points_m).any((1, 2))] for each in found]
        index = first + np.arange(len(found)).repeat(list(map(len, people_m)))
        person = [one for k, each in enumerate(people_m) for one in identities.of(each, footage.time_s[first + k])]
        columns = footage.frame[index], footage.time_s[index], np.array(person, np.int64), np.concatenate(people_m)
        yield len(found), Poses.from_points(SKELETON, *columns)


def _check_people(poses: Poses, footage: DepthFootage) -> None:
    """A wrong unit that a room allows still makes giants, or dwarfs."""
    unit = f"{footage.path}: with a unit of {1e3 * footage.unit_m:g} mm"
    if not len(poses):
        raise InputError(f"{unit}, nobody was found. If people are in view: {STATE_THE_UNIT}.")
    pairs, lengths_m = long_bones(SKELETON)
    size = median(np.linalg.norm(np.subtract(*poses.points_m[:, pairs.T].swapaxes(0, 1)), axis=-1) / lengths_m)
    if not _SIZES[0] < size < _SIZES[1]:
        raise InputError(f"{unit}, people are {size:.1f} times an adult's size. {STATE_THE_UNIT}, or check the lens.")
