"""Poses into a folder, as one file or as one for each person."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mocap.errors import InputError, located
from mocap.export.bvh import write_bvh
from mocap.export.c3d import MOST_FRAMES, write_c3d
from mocap.export.ply import write_ply
from mocap.export.take import Take, clock_of
from mocap.export.trc import write_trc
from mocap.formats.files import refuse_overwrite, replacing
from mocap.formats.poses3d import save_poses
from mocap.memory import return_freed_memory
from mocap.methods import Format, chosen
from mocap.poses import Poses
from mocap.upright import Y_UP, z_up_from_world


@dataclass(frozen=True)
class Exported:
    """`start_s` is when a person's file begins, on the clock that all share."""

    path: Path
    format: Format
    person: int | None = None
    start_s: float | None = None


def export_poses(
    poses: Poses,
    folder: Path | str,
    format: Format | str,
    name: str = "poses",
    *,
    fill: bool = False,
    fps: float | None = None,
    up: str | None = None,
    inputs: Iterable[Path] = (),
) -> list[Exported]:
    """Write <name>.<format>, or <name>_person0.<format> and so on.

    `fill`, `fps` and `up` (the world's axis, as "-y") are for TRC, C3D and BVH. No file of `inputs` is replaced.
    """
    folder, format, somebody = Path(folder), chosen(Format, format), np.flatnonzero(poses.present.any(1))
    poses = poses if len(somebody) == len(poses) else poses[somebody]
    if not len(poses):
        raise InputError("there is nobody to export. Check which person and frames were chosen.")
    if format in (Format.CSV, Format.JSON, Format.PLY):
        path = folder / f"{name}.{format}"
        refuse_overwrite(path, inputs)
        if format is Format.PLY:
            with replacing(path) as temporary:
                write_ply(temporary, poses)
        else:
            save_poses(poses, path)
        return [Exported(path, format)]

    done, upright = [], z_up_from_world(poses, up)
    for label, person, take in _takes(poses, format, fill, fps):
        path = folder / f"{name}_{label}.{format}"
        with located(f"person {person}"), replacing(path) as temporary:
            if format is Format.TRC:
                write_trc(temporary, take.turned(upright[Y_UP]), path.name)
            elif format is Format.BVH:
                write_bvh(temporary, take.turned(upright))
            else:
                write_c3d(temporary, take)
        done.append(Exported(path, format, person, take.first / take.fps))
        return_freed_memory()
    return done


def _takes(poses: Poses, format: Format, fill: bool, fps: float | None) -> Iterator[tuple[str, int, Take]]:
    clock = clock_of(poses, fps)
    for person in poses.people.tolist():
        take = Take.of(poses[poses.person == person], *clock)
        take = take.filled() if fill else take
        if format is Format.C3D and len(take) > MOST_FRAMES:
            for part, first in enumerate(range(0, len(take), MOST_FRAMES), 1):
                yield f"person{person}_part{part}", person, take[first : first + MOST_FRAMES]
        else:
            yield f"person{person}", person, take
