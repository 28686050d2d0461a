"""3D poses as CSV: a row for each joint that has a position."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from mocap.errors import InputError
from mocap.formats.scene.skeleton_toml import skeleton_of
from mocap.formats.tables import Block, delimited_lines, length_column, open_table
from mocap.model.poses import Poses
from mocap.model.skeleton import joint_name

HEADER = "frame,time_s,person,joint,x_m,y_m,z_m,sigma_m,views,source"

_DECIMALS = 6  # Micrometres and microseconds.
_SOURCES = np.array(["measured", "inferred"], object)


def write_poses_csv(path: Path, parts: Iterable[Poses]) -> None:
    with path.open("wb") as file:
        file.write(HEADER.encode() + b"\n")
        for poses in parts:
            present = poses.present
            rows, joints = np.nonzero(present)
            columns = (
                *(each.astype(object)[rows] for each in (poses.frame, poses.time_s.round(_DECIMALS), poses.person)),
                np.array(poses.skeleton.joints, object)[joints],
                *poses.points_m[present].round(_DECIMALS).T,
                poses.sigma_m[present].round(_DECIMALS),
                poses.views[present],
                _SOURCES[poses.inferred[present].astype(int)],
            )
            file.write(delimited_lines([each.tolist() for each in columns], ",").replace(b",null,", b",,"))


def read_poses_csv(path: Path) -> Poses:
    """Only frame, person, joint and the coordinates are needed, so that truth is easy to write."""

    def is_header(header: list[str]) -> bool:
        return {"frame", "person", "joint"} <= set(header) and all(length_column(header, axis) for axis in "xyz")

    joints: dict[str, int] = {}
    with open_table(path, is_header, "the columns frame, person, joint, x_m, y_m and z_m") as table:
        blocks = [_read_block(block, joints) for block in table.blocks()]
    if not blocks:
        raise InputError("has a header but no rows. Give a file with poses in it.")
    columns = map(np.concatenate, zip(*blocks, strict=True))
    lines, frame, person, joint, time_s, points_m, sigma_m, views, inferred = columns
    skeleton = skeleton_of(tuple(joints))
    joint = skeleton.index(joints)[joint]
    order = np.lexsort((joint, person, frame))
    new_row = np.r_[True, (np.diff(frame[order]) != 0) | (np.diff(person[order]) != 0)]
    twice = np.flatnonzero(~new_row[1:] & (np.diff(joint[order]) == 0))
    if len(twice):
        first, second = lines[order[twice[0] : twice[0] + 2]]
        raise InputError(f"lines {first} and {second} give the same joint of one person in one frame. Remove one.")
    firsts = order[new_row]
    blank = np.full((len(firsts), len(skeleton), 3), np.nan)
    poses = Poses.from_points(skeleton, frame[firsts], time_s[firsts], person[firsts], blank)
    cell = np.cumsum(new_row) - 1, joint[order]
    poses.points_m[cell], poses.sigma_m[cell] = points_m[order], sigma_m[order]
    poses.views[cell], poses.inferred[cell] = views[order], inferred[order]
    return poses


def _read_block(block: Block, joints: dict[str, int]) -> tuple[np.ndarray, ...]:
    header, blank = block.header, np.full(len(block.lines), np.nan)

    def lengths_m(name: str) -> np.ndarray:
        found = length_column(header, name)
        return block.numbers(found[0]) * found[1] if found else blank

    def optional(name: str) -> np.ndarray:
        return block.numbers(header.index(name)) if name in header else blank

    names = block.columns[header.index("joint")]
    codes = {name: joints.setdefault(joint_name(name), len(joints)) for name in dict.fromkeys(names)}
    joint = np.fromiter(map(codes.__getitem__, names), np.int64, len(names))
    block.require(joint != joints.get("", -1), header.index("joint"), "a joint's name")
    sources = block.columns[header.index("source")] if "source" in header else [""] * len(names)
    inferred = {source for source in set(sources) if source.strip().lower() == "inferred"}
    points_m = np.column_stack([lengths_m(axis) for axis in "xyz"])
    points_m[~np.isfinite(points_m).all(1)] = np.nan
    return (
        np.array(block.lines),
        block.integers(header.index("frame")),
        block.integers(header.index("person")),
        joint,
        optional("time_s"),
        points_m,
        lengths_m("sigma"),
        np.nan_to_num(optional("views")).clip(0, 255),
        np.fromiter(map(inferred.__contains__, sources), bool, len(sources)),
    )
