"""Poses into a folder, as one file or as one for each person."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from mocap.errors import InputError, located
from mocap.export.armature import fit_armature
from mocap.export.bvh import write_bvh
from mocap.export.c3d import MOST_FRAMES, write_c3d
from mocap.export.ply import write_ply
from mocap.export.take import MAX_GAP_S, ExportClock, PersonTake, runs
from mocap.export.trc import write_trc
from mocap.formats.poses3d.files import save_poses
from mocap.model.choices import Format, chosen
from mocap.model.poses import Poses
from mocap.model.upright import Y_UP, Upright, find_upright
from mocap.util.files import refuse_overwrite
from mocap.util.memory import return_freed_memory


@dataclass(frozen=True)
class Exported:
    """`start_s` is when a person's file begins, on the clock that all share.

    The shares are of all the joints in all the frames of the file. Resampled joints lie between two recorded frames.
    upright_from_world: 4 x 4, to metres with z up, if a tilted world was levelled.
    notes: about this format's files together.
    """

    path: Path
    format: Format
    person: int | None = None
    start_s: float | None = None
    inferred_share: float = 0.0
    filled_share: float = 0.0
    longest_filled_s: float = 0.0
    missing_share: float = 0.0
    resampled_share: float = 0.0
    upright_from_world: list[list[float]] | None = None
    notes: tuple[str, ...] = ()


def export_poses(
    poses: Poses,
    folder: Path | str,
    format: Format | str,
    name: str = "poses",
    *,
    fill: bool = False,
    max_gap_s: float = MAX_GAP_S,
    fps: float | None = None,
    up: str | None = None,
    whole: Poses | None = None,
    inputs: Iterable[Path] = (),
) -> list[Exported]:
    """Write <name>.<format>, or <name>_person0.<format> and so on. No file of `inputs` is replaced.

    `fill`, `max_gap_s` (the longest that is filled), `fps` and `up` (the world's axis, as "-y") are for TRC, C3D and
    BVH. If `poses` are a selection, give the `whole` too, so that every selection gets the same floor.
    """
    folder, format = Path(folder), chosen(Format, format)
    somebody = np.flatnonzero(poses.present.any(1))
    poses = poses if len(somebody) == len(poses) else poses[somebody]
    if not len(poses):
        raise InputError("there is nobody to export. Check which person and frames were chosen.")
    if format in (Format.CSV, Format.JSON, Format.PLY):
        path = folder / f"{name}.{format}"
        refuse_overwrite(path, inputs)
        if format is Format.PLY:
            write_ply(path, poses)
        else:
            save_poses(poses, path)
        present = poses.present
        return [Exported(path, format, inferred_share=_share(poses.inferred & present), missing_share=_share(~present))]

    upright, clock = find_upright(whole or poses, up), ExportClock.of(poses, fps)
    done, notes = [], list(upright.notes)
    for person in poses.people.tolist():
        take = PersonTake.of(poses[poses.person == person], clock)
        if take.missing.all():
            notes.append(f"Person {person} is in no frame at {clock.fps:g} fps, and has no file.")
            continue
        take = take.with_gaps_filled(max_gap_s) if fill or format is Format.BVH else take
        with located(f"person {person}"):
            parts = _parts(take, format, upright)
        if format is Format.BVH:
            notes += _bvh_notes(person, take, [part for part, _ in parts], max_gap_s)
        for number, (part, write) in enumerate(parts, 1):
            ending = f"_part{number}" if len(parts) > 1 else ""
            path = folder / f"{name}_person{person}{ending}.{format}"
            refuse_overwrite(path, inputs)
            write(path)
            done.append(_described(path, format, person, part))
        return_freed_memory()
    if not done:
        raise InputError(f"there is nothing to export as {format.upper()}. {' '.join(notes)} Choose another --format.")
    matrix = upright.matrix.tolist() if upright.levelled else None
    return [replace(each, upright_from_world=matrix, notes=tuple(notes)) for each in done]


def _parts(take: PersonTake, format: Format, upright: Upright) -> list[tuple[PersonTake, Callable[[Path], None]]]:
    """What goes into each of a person's files, and what writes it."""
    if format is Format.TRC:
        take = take.stood_up(upright, Y_UP)
        return [(take, partial(write_trc, take=take))]
    if format is Format.C3D:
        take, up = (take.stood_up(upright), "+Z") if upright.levelled else (take, upright.axis_name)
        parts = [take[first : first + MOST_FRAMES] for first in range(0, len(take), MOST_FRAMES)]
        return [(part, partial(write_c3d, take=part, up=up)) for part in parts]
    bones, path_m = fit_armature(take.stood_up(upright))
    stretches = [slice(*each) for each in runs(np.isfinite(path_m[0])).tolist()]
    return [
        (take[rows], partial(write_bvh, bones=[bone[rows] for bone in bones], path_m=path_m[:, rows], fps=take.fps))
        for rows in stretches
    ]


def _bvh_notes(person: int, take: PersonTake, stretches: list[PersonTake], max_gap_s: float) -> Iterator[str]:
    if len(stretches) > 1:
        yield (
            f"Person {person} is lost for over {max_gap_s:g} s at a time. BVH has no gaps, so each of the "
            f"{len(stretches)} stretches is a file."
        )
    if left_out := np.count_nonzero(~take.missing.all(1)) - sum(map(len, stretches)):
        yield (
            f"Person {person} is seen for {left_out / take.fps:.2f} s without the joints that BVH hangs a body from "
            "(a human's hips). Those frames are in no BVH file."
        )


def _described(path: Path, format: Format, person: int, take: PersonTake) -> Exported:
    missing = take.missing
    longest = max((np.diff(runs(joint)).max() for joint in take.filled.T if joint.any()), default=0)
    return Exported(
        path,
        format,
        person,
        take.first / take.fps,
        inferred_share=_share(take.inferred),
        filled_share=_share(take.filled),
        longest_filled_s=float(longest / take.fps),
        missing_share=_share(missing),
        resampled_share=_share(take.resampled[:, None] & ~missing & ~take.filled),
    )


def _share(flags: np.ndarray) -> float:
    return float(np.count_nonzero(flags) / flags.size)
