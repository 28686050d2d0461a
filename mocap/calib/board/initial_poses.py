"""A first pose for each camera and each frame's board, from the frames that cameras share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from mocap.arrays import spread
from mocap.calib.board.pattern import Board, View
from mocap.calib.bundle import Model
from mocap.calib.pnp import board_poses
from mocap.errors import InputError
from mocap.lens import Lens
from mocap.rotations import rigid_fit

_SHARED_FRAMES, _TRIED_FRAMES = 40, 8
_TURN_RAD, _SHIFT = np.radians(12), 0.15  # Within these, the shift as a share of the range, two poses agree.
_RENUMBERED, _OTHER_TILT = 0.1, 0.05  # Small prices, which settle ties.
_FAR = 2.5  # A view this many times further from agreeing shows another instant.


@dataclass(frozen=True, eq=False)
class _Sighting:
    """A view, and every camera_from_board that it allows: (tilt and symmetry, 3, 3), and where the board is."""

    view: View
    rotations: np.ndarray
    position_m: np.ndarray


def first_poses(
    board: Board, names: Sequence[str], lenses: tuple[Lens, ...], views: Mapping[str, Sequence[View]]
) -> tuple[Model, list[tuple[int, int, View]], list[int]]:
    """The model in the first camera's frame; each (camera, body, view), renumbered to agree; and each body's frame."""
    turns = rigid_fit(board.corners_m, board.corners_m[board.symmetries])[0]
    sightings = [_sightings(board, name, lens, views[name], turns) for name, lens in zip(names, lenses, strict=True)]
    prices = np.tile(_RENUMBERED * np.minimum(np.arange(len(turns)), 2) * (3 if board.dictionary else 1), 2)
    prices[len(turns) :] += _OTHER_TILT
    rotations, translations_m = _chain(board, names, sightings, prices)

    frames = sorted({frame for each in sightings for frame in each})
    body_rotations, positions_m, agreed = np.empty((len(frames), 3, 3)), np.empty((len(frames), 3)), []
    for body, frame in enumerate(frames):
        cameras = [camera for camera, each in enumerate(sightings) if frame in each]
        own = [sightings[camera][frame] for camera in cameras]
        in_world = rotations[cameras, None].mT @ np.array([each.rotations for each in own])
        places_m = (
            (np.array([each.position_m for each in own]) - translations_m[cameras])[:, None] @ rotations[cameras]
        )[:, 0]
        ranges_m = np.linalg.norm([each.position_m for each in own], axis=1)
        # The board's pose is that, of those with their numbering as detected, which the others come closest to.
        options = in_world[:, :: len(turns)].reshape(-1, 3, 3)
        misfits = _angles(options, in_world) / _TURN_RAD + prices
        shifts = np.linalg.norm(np.repeat(places_m, 2, 0)[:, None] - places_m, axis=-1) / (_SHIFT * ranges_m)
        apart = np.maximum(misfits.min(-1), shifts)
        best = int(np.minimum(apart, _FAR).sum(1).argmin())
        body_rotations[body], positions_m[body] = options[best], places_m[best // 2]
        for index in np.flatnonzero(apart[best] < _FAR + 1):
            view, symmetry = own[index].view, misfits[best, index].argmin() % len(turns)
            agreed.append((cameras[index], body, replace(view, ids=board.symmetries[symmetry][view.ids])))
    return (
        Model(lenses, rotations, translations_m, body_rotations, positions_m),
        sorted(agreed, key=lambda each: each[:2]),
        frames,
    )


def _sightings(board: Board, name: str, lens: Lens, views: Sequence[View], turns: np.ndarray) -> dict[int, _Sighting]:
    found = {}
    for view in views:
        if view.is_usable(board) and (poses := board_poses(lens, board.corners_m[view.ids], view.pixels)):
            found[view.frame] = _Sighting(view, (poses[0][:, None] @ turns.mT).reshape(-1, 3, 3), poses[1][0])
    if not found:
        why = (
            f"in all {len(views)} frames that show it, it has under six corners or one line of them"
            if views
            else "it is never found"
        )
        raise InputError(f"camera {name} gives no pose of the board: {why}. Hold the board closer to it, and face it.")
    return found


def _angles(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Between each of the rotations (n, 3, 3) and each of (..., 3, 3)."""
    traces = np.tensordot(a.reshape(-1, 9), b.reshape(*b.shape[:-2], 9), (1, -1))
    return np.arccos(np.clip((traces - 1) / 2, -1, 1))


def _link(
    board: Board, mine: list[_Sighting], theirs: list[_Sighting], prices: np.ndarray
) -> tuple[int, np.ndarray, np.ndarray]:
    """How many shared frames agree on mine_from_theirs (0 if they leave it open), and that transform."""
    count = len(prices) // 2
    turned = np.array([a.rotations[:, None] @ b.rotations[::count].mT for a, b in zip(mine, theirs, strict=True)])
    turned, prices = turned.reshape(len(mine), -1, 3, 3), np.add.outer(prices, [0, _OTHER_TILT]).ravel()
    here_m, there_m = (np.array([each.position_m for each in side]) for side in (mine, theirs))
    tried = spread(len(mine), _TRIED_FRAMES)
    rotations = turned[tried].reshape(-1, 3, 3)
    translations_m = (here_m[tried, None] - (turned[tried] @ there_m[tried, None, :, None])[..., 0]).reshape(-1, 3)
    misses_m = np.linalg.norm(there_m @ rotations.mT + translations_m[:, None] - here_m, axis=-1)
    angles = _angles(rotations, turned) / _TURN_RAD
    shifts = misses_m / (_SHIFT * np.linalg.norm(here_m, axis=1))
    agree, best = (
        np.maximum(angles.min(-1), shifts) < 1,
        int(np.minimum((angles + prices).min(-1) + shifts, _FAR).sum(1).argmin()),
    )
    votes = int(agree[best].sum())
    # A chessboard that kept its place, or only slid along its normal, fits half a turn away as well.
    rivals = _angles(rotations[best], rotations)[0] > np.pi / 2
    if 3 * votes < len(mine) or (not board.dictionary and agree[rivals].sum(1).max() >= votes):
        votes = 0
    if votes < 3:
        return votes, rotations[best], translations_m[best]
    # Average the frames that agree, each as its place and its axes at arm's length.
    chosen = turned[np.arange(len(mine)), angles[best].argmin(-1)][agree[best]]
    axes_m = np.linalg.norm(board.corners_m[0]) * np.concatenate([np.eye(3), -np.eye(3)])
    source_m, goal_m = there_m[agree[best], None] + axes_m, here_m[agree[best], None] + axes_m @ chosen.mT
    return votes, *rigid_fit(source_m.reshape(-1, 3), goal_m.reshape(-1, 3))


def _chain(
    board: Board, names: Sequence[str], sightings: list[dict[int, _Sighting]], prices: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each camera_from_first, along the best-attested links."""
    rotations, translations_m = np.tile(np.eye(3), (len(names), 1, 1)), np.zeros((len(names), 3))
    shared = {
        pair: sorted(sightings[pair[0]].keys() & sightings[pair[1]].keys())
        for pair in combinations(range(len(names)), 2)
    }
    group, disputed = np.arange(len(names)), []
    for a, b in sorted((pair for pair in shared if shared[pair]), key=lambda pair: -len(shared[pair])):
        if group[a] == group[b]:
            continue
        frames = [shared[a, b][index] for index in spread(len(shared[a, b]), _SHARED_FRAMES)]
        mine, theirs = ([sightings[camera][frame] for frame in frames] for camera in (a, b))
        votes, rotation, translation_m = _link(board, mine, theirs, prices)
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
