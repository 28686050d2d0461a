"""Where a board's calibration gets its floor and its z axis from."""

from dataclasses import dataclass

import numpy as np

from mocap.calib.board.pattern import Board
from mocap.calib.bundle import Model
from mocap.calib.calibration import rms
from mocap.calib.pnp import is_collinear
from mocap.calib.points import intersect
from mocap.calib.targets.clicks import Targets
from mocap.calib.targets.initial_poses import LEFT_HANDED, UNDERGROUND
from mocap.errors import InputError
from mocap.rotations import cross, rigid_fit

_LEVEL_COS = np.cos(np.radians(20))
_STILL_M, _STILL_FRAMES = 0.01, 3
_OFF_TARGET_M = 0.05


@dataclass(frozen=True, eq=False)
class World:
    """world_from_model, and how it was found."""

    rotation: np.ndarray
    translation_m: np.ndarray
    note: str
    has_floor: bool = True
    warnings: tuple[str, ...] = ()
    rejected_targets: tuple[str, ...] = ()
    target_error_mm: float | None = None


def on_board(model: Model, body: int, note: str) -> World:
    """The floor is a board's plane, the origin its middle, and up is where the cameras are."""
    axes, origin_m = model.body_rotations[body], model.positions_m[body]
    if np.median((model.centres_m - origin_m) @ axes[:, 2]) < 0:
        axes, note = axes * [1, -1, -1], f"{note} The board's own z points into the floor, and was turned up."
    return World(axes.T, -axes.T @ origin_m, note)


def by_itself(model: Model, board: Board, frames: list[int]) -> World:
    """On a board that lay still, level and below all others; else upright as the cameras are, without a floor."""
    up = _cameras_up(model)
    heights_m, normals = model.positions_m @ up, model.body_rotations[:, :, 2]
    lowest = int(heights_m.argmin())
    still = np.linalg.norm(model.positions_m - model.positions_m[lowest], axis=1) < _STILL_M
    clearance_m = (model.centres_m @ up).min() - heights_m[lowest]
    if (
        abs(normals[lowest] @ up) > _LEVEL_COS
        and still.sum() >= _STILL_FRAMES
        and clearance_m > np.linalg.norm(board.corners_m[0])
    ):
        return on_board(model, lowest, f"The floor is the board that lies still in frame {frames[lowest]}.")
    note = (
        "No floor was given: z is up only as far as the cameras are upright, and the origin is where the board was. "
        "Give --floor or --targets to set it."
    )
    return upright(model, up, model.positions_m.mean(0), note, has_floor=False)


def upright(model: Model, up: np.ndarray | None, origin_m: np.ndarray, note: str, has_floor: bool = True) -> World:
    """With y the way that the first camera looks. Without `up`, that is as the cameras stand."""
    up = _cameras_up(model) if up is None else up / np.linalg.norm(up)
    sideways = cross(model.rotations[0, 2] + 1e-3 * model.rotations[0, 1], up)
    sideways /= np.linalg.norm(sideways)
    rotation = np.array([sideways, cross(up, sideways), up])
    return World(rotation, -rotation @ origin_m, note, has_floor)


def on_targets(model: Model, names: list[str], targets: Targets) -> World:
    """The world in which the measured targets lie where the cameras see them. The board keeps the scale."""
    known_m = targets.points_m()
    found_m = intersect(model, targets.observations(names), len(known_m))
    used = np.flatnonzero(np.isfinite(known_m + found_m).all(1))
    rejected: list[str] = []
    if len(used) < 3 or is_collinear(known_m[used]):
        raise InputError(
            "to set the world, three measured targets off one line must each be clicked in two cameras. Add some."
        )

    def misses_m(rows: np.ndarray, mirror: int = 1) -> np.ndarray:
        source_m = found_m[rows] * [mirror, 1, 1]
        rotation, translation_m = rigid_fit(source_m, known_m[rows])
        return source_m @ rotation.T + translation_m - known_m[rows]

    if rms(misses_m(used)) > 3 * rms(misses_m(used, -1)) + 0.01:
        raise InputError(LEFT_HANDED)
    while np.linalg.norm(misses_m(used), axis=1).max() > _OFF_TARGET_M:
        if len(used) <= max(4, 2 * len(rejected)):
            raise InputError(
                f"the targets are {1000 * rms(misses_m(used)):.0f} mm from where the cameras see them. "
                "Check their coordinates and labels, and the size of the board's squares."
            )
        worst = min(range(len(used)), key=lambda index: rms(misses_m(np.delete(used, index))))
        rejected.append(targets.names[used[worst]])
        used = np.delete(used, worst)
    rotation, translation_m = rigid_fit(found_m[used], known_m[used])
    if (model.centres_m @ rotation[2] + translation_m[2]).max() < min(known_m[used, 2].min(), 0):
        raise InputError(UNDERGROUND)
    warnings = tuple(f"Target {name} seems mistyped or mislabelled, and was not used." for name in rejected)
    return World(
        rotation,
        translation_m,
        f"The world is that of {len(used)} targets.",
        True,
        warnings,
        tuple(rejected),
        1000 * rms(misses_m(used)),
    )


def tilt_warnings(model: Model) -> list[str]:
    """For a model that is already in its world."""
    upward = -model.rotations[:, 1, 2]
    if np.mean(upward < -0.3) > 0.5:
        return ["Most pictures are upside down in this world. Unless the cameras hang so, its floor is not the floor."]
    return []


def _cameras_up(model: Model) -> np.ndarray:
    """Square to the cameras' x axes, which are level if they stand upright, and near the tops of their pictures."""
    tops = -model.rotations[:, 1].mean(0)
    rights = model.rotations[:, 0]
    up = np.linalg.solve(rights.T @ rights + 0.05 * np.eye(3), tops + 1e-6 * -model.rotations[0, 1])
    return up / np.linalg.norm(up)
