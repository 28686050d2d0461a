"""A calibration's world frame: its origin, its floor, and z up."""

from dataclasses import dataclass

import numpy as np

from mocap.calib.board.pattern import Board
from mocap.calib.bundle import BundleModel
from mocap.calib.calibration import rms
from mocap.calib.pnp import is_collinear
from mocap.calib.targets.clicks import Targets
from mocap.calib.targets.initial_poses import LEFT_HANDED, UNDERGROUND
from mocap.errors import InputError
from mocap.util.rotations import rigid_fit

_LEVEL_COS = np.cos(np.radians(20))  # Of a lying board's tilt against the cameras' up.
_STILL_M = 0.01  # A board lies still if it stays this close to one place,
_STILL_FRAMES = 3  # in this many frames.
_OUTLIER_M = 0.05  # A triangulated target's distance from its coordinates.


@dataclass(frozen=True, eq=False)
class WorldFrame:
    """world_from_model, and how it was found."""

    rotation: np.ndarray
    translation_m: np.ndarray
    note: str
    has_floor: bool = False
    warnings: tuple[str, ...] = ()
    rejected_targets: tuple[str, ...] = ()
    target_error_mm: float | None = None


def on_board(model: BundleModel, body: int, note: str) -> WorldFrame:
    """The floor is a board's plane, the origin its middle, and up is where the cameras are."""
    axes, origin_m = model.body_rotations[body], model.positions_m[body]
    if np.median((model.centres_m - origin_m) @ axes[:, 2]) < 0:
        axes, note = axes * [1, -1, -1], f"{note} The board's own z points into the floor, and was turned up."
    return WorldFrame(axes.T, -axes.T @ origin_m, note, has_floor=True)


def on_lying_board(model: BundleModel, board: Board, frames: list[int]) -> WorldFrame:
    """On a board that lay still, level and below all others; else upright as the cameras are, without a floor."""
    up = _cameras_up(model)
    heights_m, normals = model.positions_m @ up, model.body_rotations[:, :, 2]
    lowest = int(heights_m.argmin())
    still = np.linalg.norm(model.positions_m - model.positions_m[lowest], axis=1) < _STILL_M
    below_cameras = (model.centres_m @ up).min() - heights_m[lowest] > np.linalg.norm(board.corners_m[0])
    if abs(normals[lowest] @ up) > _LEVEL_COS and still.sum() >= _STILL_FRAMES and below_cameras:
        return on_board(model, lowest, f"The floor is the board that lies still in frame {frames[lowest]}.")
    note = (
        "No floor was given: z is up only as far as the cameras are upright, and the origin is where the board was. "
        "Give --floor or --targets to set it."
    )
    return upright(model, up, model.positions_m.mean(0), note)


def upright(model: BundleModel, up: np.ndarray | None, origin_m: np.ndarray, note: str) -> WorldFrame:
    """With y the way that the first camera looks. Without `up`, that is as the cameras stand."""
    up = _cameras_up(model) if up is None else up / np.linalg.norm(up)
    sideways = np.cross(model.rotations[0, 2] + 1e-3 * model.rotations[0, 1], up)
    sideways /= np.linalg.norm(sideways)
    rotation = np.array([sideways, np.cross(up, sideways), up])
    return WorldFrame(rotation, -rotation @ origin_m, note)


def on_targets(model: BundleModel, names: list[str], targets: Targets) -> WorldFrame:
    """A rigid fit of the triangulated targets to their coordinates, without outliers. The board keeps the scale."""
    known_m = targets.points_m()
    found_m = model.triangulate(targets.observations(names), len(known_m))
    used = np.flatnonzero(np.isfinite(known_m + found_m).all(1))
    rejected: list[str] = []
    if len(used) < 3 or is_collinear(known_m[used]):
        raise InputError(
            "to set the world, three measured targets off one line must each be clicked in two cameras. Add some."
        )

    def errors_m(rows: np.ndarray, mirror: int = 1) -> np.ndarray:
        source_m = found_m[rows] * [mirror, 1, 1]
        rotation, translation_m = rigid_fit(source_m, known_m[rows])
        return source_m @ rotation.T + translation_m - known_m[rows]

    if rms(errors_m(used)) > 3 * rms(errors_m(used, -1)) + 0.01:
        raise InputError(LEFT_HANDED)
    while np.linalg.norm(errors_m(used), axis=1).max() > _OUTLIER_M:
        if len(used) <= max(4, 2 * len(rejected)):
            raise InputError(
                f"the targets are {1000 * rms(errors_m(used)):.0f} mm from where the cameras see them. "
                "Check their coordinates and labels, and the size of the board's squares."
            )
        worst = min(range(len(used)), key=lambda index: rms(errors_m(np.delete(used, index))))
        rejected.append(targets.names[used[worst]])
        used = np.delete(used, worst)
    rotation, translation_m = rigid_fit(found_m[used], known_m[used])
    if (model.centres_m @ rotation[2] + translation_m[2]).max() < min(known_m[used, 2].min(), 0):
        raise InputError(UNDERGROUND)
    warnings = tuple(f"Target {name} seems mistyped or mislabelled, and was not used." for name in rejected)
    note = f"The world is that of {len(used)} targets."
    return WorldFrame(rotation, translation_m, note, True, warnings, tuple(rejected), 1000 * rms(errors_m(used)))


def tilt_warnings(model: BundleModel) -> list[str]:
    """For a model that is already in its world frame."""
    if np.mean(model.rotations[:, 1, 2] > 0.3) > 0.5:  # An image's y axis should point down.
        return ["Most pictures are upside down in this world. Unless the cameras hang so, its floor is not the floor."]
    return []


def _cameras_up(model: BundleModel) -> np.ndarray:
    """Perpendicular to the cameras' x axes, which are level if they stand upright, and towards their images' tops."""
    tops = -model.rotations[:, 1].mean(0)
    rights = model.rotations[:, 0]
    up = np.linalg.solve(rights.T @ rights + 0.05 * np.eye(3), tops + 1e-6 * -model.rotations[0, 1])
    return up / np.linalg.norm(up)
