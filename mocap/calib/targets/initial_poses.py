"""A first pose for each camera from labelled targets, or the reason why there is none."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mocap.calib.bundle import Fit, Freedom, Model, Observations, adjust
from mocap.calib.pnp import GROSS_RAD, Pose, is_collinear, resect
from mocap.calib.points import intersect
from mocap.errors import InputError
from mocap.lens import Lens

LEAST_TARGETS = 4
ADD_TARGETS = "Add targets that are spread over the room and over its picture, some of them well above the floor."
_AXES = "Seen from above, y must point to the left of x, and z up: swap x and y, or negate one axis."
LEFT_HANDED = f"the targets' axes are left-handed: only their mirror image fits the clicks. {_AXES}"
UNDERGROUND = f"every camera comes out below the floor: the targets' axes are left-handed, or z points down. {_AXES}"

_CLEARLY_PX2 = 12.0  # Times the variance: how much better a pose must fit than its rival.
_UNDERGROUND_M = 0.05
_LEAST_FOR_FOCAL = 6


def first_poses(names: Sequence[str], lenses: tuple[Lens, ...], known_m: np.ndarray, seen: Observations) -> Fit:
    """A robust fit of all cameras. Those that see too few measured targets are placed by points that others fixed."""
    spans = seen.by_camera(len(names))
    model = Model.of_points(lenses, np.tile(np.eye(3), (len(names), 1, 1)), np.zeros((len(names), 3)), known_m)
    candidates = [
        _candidates(lens, known_m[seen.body[rows]], seen.pixels[rows]) for lens, rows in zip(lenses, spans, strict=True)
    ]
    _require_right_handed(names, lenses, known_m, seen, candidates)
    placed = np.array([bool(poses) for poses in candidates])
    if not placed.any():
        raise _unplaced(names[0], known_m[seen.body[spans[0]]])
    for camera in np.flatnonzero(placed).tolist():
        model = _with_pose(model, camera, candidates[camera][0])
    fit = _robust_fit(model, known_m, seen, placed)

    # Where a flat target leaves two poses, the points that cameras share must decide.
    doubted = {camera: poses for camera, poses in enumerate(candidates) if _is_doubtful(poses)}
    for camera in list(doubted):  # Points that two others see settle it cheaply, where there are some.
        mine = fit.seen[(fit.seen.camera == camera) & (np.bincount(fit.seen.body)[fit.seen.body] > 2)]
        poses = _candidates(lenses[camera], fit.model.positions_m[mine.body], mine.pixels)
        if poses and not _is_doubtful(poses) and poses[0].resembles(fit.model.rotations[camera]):
            del doubted[camera]
    for _ in range(len(names)):
        before = fit
        for camera in doubted:
            rival = _rival_fit(fit, camera, doubted[camera], known_m, seen, placed)
            fit = rival if rival.cost_px2 < fit.cost_px2 - 1e-3 else fit
        points_m = np.where(np.isin(np.arange(len(known_m)), fit.seen.body)[:, None], fit.model.positions_m, known_m)
        for camera in np.flatnonzero(~placed).tolist():
            if poses := _candidates(lenses[camera], points_m[seen.body[spans[camera]]], seen.pixels[spans[camera]]):
                placed[camera] = True
                doubted |= {camera: poses} if _is_doubtful(poses) else {}
                fit = _robust_fit(_with_pose(fit.model, camera, poses[0]), known_m, seen, placed)
        if fit is before:
            break
    for camera in np.flatnonzero(~placed).tolist():
        raise _unplaced(names[camera], points_m[seen.body[spans[camera]]])
    for camera, poses in doubted.items():
        rival = _rival_fit(fit, camera, poses, known_m, seen, placed)
        apart = not replace(poses[0], rotation=rival.model.rotations[camera]).resembles(fit.model.rotations[camera])
        if apart and rival.cost_px2 - fit.cost_px2 < _CLEARLY_PX2 * max(fit.cost_px2 / max(fit.redundancy, 1), 1):
            distance_m = np.linalg.norm(rival.model.centres_m[camera] - fit.model.centres_m[camera])
            raise InputError(
                f"the pose of camera {names[camera]} is too uncertain: "
                f"two that are {distance_m:.1f} m apart fit alike. {ADD_TARGETS}"
            )
    return fit


def solvable(
    model: Model, known_m: np.ndarray, seen: Observations, cameras: np.ndarray
) -> tuple[Model, Observations, Freedom]:
    """The problem for some cameras, with the unmeasured points triangulated and those that cannot be left out."""
    seen, free = seen[cameras[seen.camera]], np.isnan(known_m[:, 0])
    points_m = np.where(free[:, None], intersect(model, seen, len(known_m)), known_m)
    model = replace(model, positions_m=np.nan_to_num(points_m))
    return model, seen[np.isfinite(points_m[seen.body, 0])], Freedom.of_poses(cameras.copy(), free)


def guess_lens(name: str, size_px: tuple[int, int], points_m: np.ndarray, pixels: np.ndarray) -> Lens:
    """The ideal lens whose focal length fits the targets best."""
    known = np.isfinite(points_m[:, 0])
    if known.sum() < _LEAST_FOR_FOCAL:
        raise InputError(
            f"camera {name} has no intrinsics, and {known.sum()} targets cannot give its focal length. "
            f"Label {_LEAST_FOR_FOCAL} or more, or run `mocap intrinsics`."
        )
    lenses = [Lens.ideal(size_px, share * max(size_px)) for share in np.geomspace(0.35, 3, 14)]

    def misfit_px(lens: Lens) -> float:
        poses = resect(lens, points_m[known], pixels[known], refine=False)
        return float(np.minimum(poses[0].misses_px, 3 * GROSS_RAD * max(size_px)).sum()) if poses else np.inf

    return min(lenses, key=misfit_px)


def is_underground(heights_m: np.ndarray, known_m: np.ndarray) -> np.ndarray:
    """Below both z = 0 and the lowest measured target."""
    return heights_m < min(np.nanmin(known_m[:, 2]), 0) - _UNDERGROUND_M


def _robust_fit(model: Model, known_m: np.ndarray, seen: Observations, placed: np.ndarray) -> Fit:
    return adjust(*solvable(model, known_m, seen, placed), GROSS_RAD / 3 * min(lens.focal_px for lens in model.lenses))


def _rival_fit(
    fit: Fit, camera: int, poses: list[Pose], known_m: np.ndarray, seen: Observations, placed: np.ndarray
) -> Fit:
    other = min(poses, key=lambda pose: np.sum(pose.rotation * fit.model.rotations[camera]))
    return _robust_fit(_with_pose(fit.model, camera, other), known_m, seen, placed)


def _with_pose(model: Model, camera: int, pose: Pose) -> Model:
    rotations, translations_m = model.rotations.copy(), model.translations_m.copy()
    rotations[camera], translations_m[camera] = pose.rotation, pose.translation_m
    return replace(model, rotations=rotations, translations_m=translations_m)


def _candidates(lens: Lens, points_m: np.ndarray, pixels: np.ndarray) -> list[Pose]:
    known = np.isfinite(points_m[:, 0])
    if known.sum() < LEAST_TARGETS or is_collinear(points_m[known]):
        return []
    return resect(lens, points_m[known], pixels[known])


def _is_doubtful(poses: list[Pose]) -> bool:
    if len(poses) < 2:
        return False
    variance_px2 = max(poses[0].cost_px2 / (2 * len(poses[0].misses_px) - 6), 1)
    return poses[1].cost_px2 - poses[0].cost_px2 < 3 * _CLEARLY_PX2 * variance_px2


def _unplaced(name: str, points_m: np.ndarray) -> InputError:
    points_m = points_m[np.isfinite(points_m[:, 0])]
    if len(points_m) < LEAST_TARGETS:
        return InputError(
            f"camera {name} sees {len(points_m)} targets of known position, and needs {LEAST_TARGETS}. {ADD_TARGETS}"
        )
    if is_collinear(points_m):
        return InputError(
            f"the targets of camera {name} are collinear, so it could be anywhere round their line. "
            "Add some well off that line."
        )
    return InputError(f"no pose fits the clicks of camera {name}. Check that they are in its own picture's pixels.")


def _require_right_handed(
    names: Sequence[str],
    lenses: tuple[Lens, ...],
    known_m: np.ndarray,
    seen: Observations,
    candidates: list[list[Pose]],
) -> None:
    """Mirrored axes fit better when mirrored back; or, if the targets are flat, put the cameras underground."""
    costs_px2, heights_m = [], []
    for lens, rows, poses in zip(lenses, seen.by_camera(len(names)), candidates, strict=True):
        if poses:
            mirrored = _candidates(lens, known_m[seen.body[rows]] * [-1, 1, 1], seen.pixels[rows])
            costs_px2.append((poses[0].cost_px2, mirrored[0].cost_px2 if mirrored else np.inf, len(poses[0].misses_px)))
            heights_m.append(poses[0].centre_m[2])
    if not costs_px2:
        return
    given_px2, mirrored_px2, count = np.sum(costs_px2, 0)
    if given_px2 > 3 * mirrored_px2 + _CLEARLY_PX2 * count:
        raise InputError(LEFT_HANDED)
    if is_underground(np.array(heights_m), known_m).all():
        raise InputError(UNDERGROUND)
