"""Initial extrinsics from a board: planar PnP in each view, then a maximum spanning tree of the camera pairs.

A view leaves open the board's tilt (two PnP solutions) and its symmetry. Each pair's relative pose is the one
that most of their shared frames agree on. That fails if the board never moves, or the cameras are out of sync.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from mocap.calib.board.pattern import Board, View
from mocap.calib.bundle import BundleModel
from mocap.calib.pnp import board_poses
from mocap.errors import InputError
from mocap.model.lens import Lens
from mocap.util.arrays import spread
from mocap.util.rotations import Rigid, rigid_fit

_SCORED_FRAMES = 40  # Of a camera pair's shared frames.
_HYPOTHESIS_FRAMES = 8  # Those of them that propose a relative pose.
_ROTATION_GATE_RAD = np.radians(12)  # Two poses of the board agree within this angle,
_POSITION_GATE = 0.15  # and within this share of its range.
_SYMMETRY_COST = 0.1  # In gates, as the next two. Breaks ties in favour of the corners' detected numbering,
_TILT_COST = 0.05  # and of the better PnP solution.
_OUTLIER_GATES = 2.5  # A view that is further off shows another instant.


@dataclass(frozen=True, eq=False)
class _PosedView:
    """A view, and every camera_from_board that it allows: (tilt and symmetry, 3, 3), and where the board is."""

    view: View
    rotations: np.ndarray
    position_m: np.ndarray


def initial_model(
    board: Board, names: Sequence[str], lenses: tuple[Lens, ...], views: Mapping[str, Sequence[View]]
) -> tuple[BundleModel, list[tuple[int, int, View]], list[int]]:
    """The model in the first camera's frame; each (camera, body, view), renumbered to agree; and each body's frame."""
    symmetries = rigid_fit(board.corners_m, board.corners_m[board.symmetries])[0]
    posed = [_solve_views(board, name, lens, views[name], symmetries) for name, lens in zip(names, lenses, strict=True)]
    costs = np.tile(_SYMMETRY_COST * np.minimum(np.arange(len(symmetries)), 2) * (3 if board.dictionary else 1), 2)
    costs[len(symmetries) :] += _TILT_COST
    rotations, translations_m = _spanning_tree(board, names, posed, costs)

    frames = sorted({frame for each in posed for frame in each})
    body_rotations, positions_m, agreed = np.empty((len(frames), 3, 3)), np.empty((len(frames), 3)), []
    for body, frame in enumerate(frames):
        cameras = [camera for camera, each in enumerate(posed) if frame in each]
        own = [posed[camera][frame] for camera in cameras]
        in_world = rotations[cameras, None].mT @ np.array([each.rotations for each in own])
        in_camera_m = np.array([each.position_m for each in own])
        places_m = ((in_camera_m - translations_m[cameras])[:, None] @ rotations[cameras])[:, 0]
        ranges_m = np.linalg.norm(in_camera_m, axis=1)
        # The board's pose is the medoid of the cameras' poses for it, with their corners numbered as detected.
        options = in_world[:, :: len(symmetries)].reshape(-1, 3, 3)
        misfits = _angles(options, in_world) / _ROTATION_GATE_RAD + costs
        shifts = np.linalg.norm(np.repeat(places_m, 2, 0)[:, None] - places_m, axis=-1) / (_POSITION_GATE * ranges_m)
        apart = np.maximum(misfits.min(-1), shifts)
        best = int(np.minimum(apart, _OUTLIER_GATES).sum(1).argmin())
        body_rotations[body], positions_m[body] = options[best], places_m[best // 2]
        for index in np.flatnonzero(apart[best] < _OUTLIER_GATES + 1):
            view, symmetry = own[index].view, misfits[best, index].argmin() % len(symmetries)
            agreed.append((cameras[index], body, replace(view, ids=board.symmetries[symmetry][view.ids])))
    agreed.sort(key=lambda each: each[:2])
    return BundleModel(lenses, rotations, translations_m, body_rotations, positions_m), agreed, frames


def _solve_views(
    board: Board, name: str, lens: Lens, views: Sequence[View], symmetries: np.ndarray
) -> dict[int, _PosedView]:
    found = {}
    for view in views:
        if view.is_usable(board) and (poses := board_poses(lens, board.corners_m[view.ids], view.pixels)):
            found[view.frame] = _PosedView(view, (poses[0][:, None] @ symmetries.mT).reshape(-1, 3, 3), poses[1][0])
    if not found:
        few = f"in all {len(views)} frames that show it, it has under six corners or one line of them"
        why = few if views else "it is never found"
        raise InputError(f"camera {name} gives no pose of the board: {why}. Hold the board closer to it, and face it.")
    return found


def _angles(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Between each of the rotations (n, 3, 3) and each of (..., 3, 3)."""
    traces = np.tensordot(a.reshape(-1, 9), b.reshape(*b.shape[:-2], 9), (1, -1))
    return np.arccos(np.clip((traces - 1) / 2, -1, 1))


def _relative_pose(
    board: Board, mine: list[_PosedView], theirs: list[_PosedView], costs: np.ndarray
) -> tuple[int, np.ndarray, np.ndarray]:
    """How many shared frames agree on mine_from_theirs (0 if they leave it open), and that transform."""
    count = len(costs) // 2
    turned = np.array([a.rotations[:, None] @ b.rotations[::count].mT for a, b in zip(mine, theirs, strict=True)])
    turned, costs = turned.reshape(len(mine), -1, 3, 3), np.add.outer(costs, [0, _TILT_COST]).ravel()
    here_m, there_m = (np.array([each.position_m for each in side]) for side in (mine, theirs))
    tried = spread(len(mine), _HYPOTHESIS_FRAMES)
    rotations = turned[tried].reshape(-1, 3, 3)
    translations_m = (here_m[tried, None] - (turned[tried] @ there_m[tried, None, :, None])[..., 0]).reshape(-1, 3)
    errors_m = np.linalg.norm(there_m @ rotations.mT + translations_m[:, None] - here_m, axis=-1)
    angles = _angles(rotations, turned) / _ROTATION_GATE_RAD
    shifts = errors_m / (_POSITION_GATE * np.linalg.norm(here_m, axis=1))
    agree = np.maximum(angles.min(-1), shifts) < 1
    best = int(np.minimum((angles + costs).min(-1) + shifts, _OUTLIER_GATES).sum(1).argmin())
    votes = int(agree[best].sum())
    # A chessboard that kept its place, or only slid along its normal, fits half a turn away as well.
    rivals = _angles(rotations[best], rotations)[0] > np.pi / 2
    if 3 * votes < len(mine) or (not board.dictionary and agree[rivals].sum(1).max() >= votes):
        votes = 0
    if votes < 3:
        return votes, rotations[best], translations_m[best]
    # Average the inlier frames by a rigid fit to six points round each board.
    chosen = turned[np.arange(len(mine)), angles[best].argmin(-1)][agree[best]]
    axes_m = np.linalg.norm(board.corners_m[0]) * np.concatenate([np.eye(3), -np.eye(3)])
    source_m, goal_m = there_m[agree[best], None] + axes_m, here_m[agree[best], None] + axes_m @ chosen.mT
    return votes, *rigid_fit(source_m.reshape(-1, 3), goal_m.reshape(-1, 3))


def _spanning_tree(board: Board, names: Sequence[str], posed: list[dict[int, _PosedView]], costs: np.ndarray) -> Rigid:
    """Each camera_from_first, by Kruskal's algorithm on the number of shared frames."""
    rotations, translations_m = np.tile(np.eye(3), (len(names), 1, 1)), np.zeros((len(names), 3))
    shared = {(a, b): sorted(posed[a].keys() & posed[b].keys()) for a, b in combinations(range(len(names)), 2)}
    group, disputed = np.arange(len(names)), []
    for a, b in sorted((pair for pair in shared if shared[pair]), key=lambda pair: -len(shared[pair])):
        if group[a] == group[b]:
            continue
        frames = [shared[a, b][index] for index in spread(len(shared[a, b]), _SCORED_FRAMES)]
        mine, theirs = ([posed[camera][frame] for frame in frames] for camera in (a, b))
        votes, rotation, translation_m = _relative_pose(board, mine, theirs, costs)
        if not votes:
            disputed.append((a, b))
            continue
        # Carry b's group into a's world.
        turn = rotations[b].T @ rotation.T @ rotations[a]
        shift_m = rotations[b].T @ (rotation.T @ (translations_m[a] - translation_m) - translations_m[b])
        joined = group == group[b]
        translations_m[joined] += rotations[joined] @ shift_m
        rotations[joined], group[joined] = rotations[joined] @ turn, group[a]
    if len(set(group)) > 1:
        islands = " and ".join(f"[{', '.join(np.array(names)[group == each])}]" for each in dict.fromkeys(group))
        doubts = "".join(
            f" {names[a]} and {names[b]} share frames, but those fix no one pose: "
            "they are out of sync, or the board did not move."
            for a, b in disputed[:3]
            if group[a] != group[b]
        )
        raise InputError(
            "the cameras form islands that the board does not link: "
            f"{islands}.{doubts} Wave it where cameras of both see it at once."
        )
    return rotations, translations_m
