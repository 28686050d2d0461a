"""Initial extrinsics from targets, incrementally: PnP on the measured ones, then on points that those cameras fix.

It refuses a camera whose targets are too few or collinear, or are planar and leave two poses equally likely.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mocap.calib.bundle import BundleFit, BundleModel, FreeParameters, Observations, adjust
from mocap.calib.pnp import OUTLIER_RAD, PnpPose, is_collinear, same_rotation, solve_pnp
from mocap.errors import InputError
from mocap.model.lens import Lens

MIN_TARGETS = 4
ADD_TARGETS = "Add targets that are spread over the room and over its picture, some of them well above the floor."
_AXES = "Seen from above, y must point to the left of x, and z up: swap x and y, or negate one axis."
LEFT_HANDED = f"the targets' axes are left-handed: only their mirror image fits the clicks. {_AXES}"
UNDERGROUND = f"every camera comes out below the floor: the targets' axes are left-handed, or z points down. {_AXES}"

_SIGNIFICANT = 12.0  # Times the variance: how much better a pose must fit than its rival.
_UNDERGROUND_M = 0.05  # How far below the floor a camera may come out.
_MIN_FOR_FOCAL = 6  # Targets.


def initial_fit(names: Sequence[str], lenses: tuple[Lens, ...], known_m: np.ndarray, seen: Observations) -> BundleFit:
    """A robust fit of all cameras. Those that see too few measured targets are placed by points that others fixed."""
    spans = seen.by_camera(len(names))
    model = BundleModel.of_points(lenses, np.tile(np.eye(3), (len(names), 1, 1)), np.zeros((len(names), 3)), known_m)

    def poses_from(points_m: np.ndarray, camera: int) -> list[PnpPose]:
        return _candidates(lenses[camera], points_m[seen.body[spans[camera]]], seen.pixels[spans[camera]])

    candidates = [poses_from(known_m, camera) for camera in range(len(names))]
    mirrored = [poses_from(known_m * [-1, 1, 1], camera) for camera in range(len(names))]
    _require_right_handed(known_m, candidates, mirrored)
    placed = np.array([bool(poses) for poses in candidates])
    if not placed.any():
        raise _unplaced(names[0], known_m[seen.body[spans[0]]])
    for camera in np.flatnonzero(placed).tolist():
        model = _with_pose(model, camera, candidates[camera][0])
    fit = _robust_fit(model, known_m, seen, placed)

    # Where a flat target leaves two poses, the points that cameras share must decide.
    ambiguous = {camera: poses for camera, poses in enumerate(candidates) if _is_ambiguous(poses)}

    def rival_fit(fit: BundleFit, camera: int) -> BundleFit:
        other = min(ambiguous[camera], key=lambda pose: np.sum(pose.rotation * fit.model.rotations[camera]))
        return _robust_fit(_with_pose(fit.model, camera, other), known_m, seen, placed)

    for camera in list(ambiguous):  # Points that two others see settle it cheaply, where there are some.
        mine = fit.seen[(fit.seen.camera == camera) & (np.bincount(fit.seen.body)[fit.seen.body] > 2)]
        poses = _candidates(lenses[camera], fit.model.positions_m[mine.body], mine.pixels)
        if poses and not _is_ambiguous(poses) and same_rotation(poses[0].rotation, fit.model.rotations[camera]):
            del ambiguous[camera]
    for _ in range(len(names)):
        before = fit
        for camera in ambiguous:
            rival = rival_fit(fit, camera)
            fit = rival if rival.cost_px2 < fit.cost_px2 - 1e-3 else fit
        points_m = fit.positions_or(known_m)
        for camera in np.flatnonzero(~placed).tolist():
            if poses := poses_from(points_m, camera):
                placed[camera] = True
                if _is_ambiguous(poses):
                    ambiguous[camera] = poses
                fit = _robust_fit(_with_pose(fit.model, camera, poses[0]), known_m, seen, placed)
        if fit is before:
            break
    if not placed.all():
        camera = int(placed.argmin())
        raise _unplaced(names[camera], points_m[seen.body[spans[camera]]])
    for camera in ambiguous:
        rival = rival_fit(fit, camera)
        apart = not same_rotation(rival.model.rotations[camera], fit.model.rotations[camera])
        if apart and rival.cost_px2 - fit.cost_px2 < _SIGNIFICANT * max(fit.cost_px2 / max(fit.redundancy, 1), 1):
            distance_m = np.linalg.norm(rival.model.centres_m[camera] - fit.model.centres_m[camera])
            raise InputError(
                f"the pose of camera {names[camera]} is too uncertain: "
                f"two that are {distance_m:.1f} m apart fit alike. {ADD_TARGETS}"
            )
    return fit


def point_problem(
    model: BundleModel, known_m: np.ndarray, seen: Observations
) -> tuple[BundleModel, Observations, FreeParameters]:
    """Arguments for `adjust`. Unmeasured points are triangulated and free, or else left out."""
    is_free = np.isnan(known_m[:, 0])
    points_m = np.where(is_free[:, None], model.triangulate(seen, len(known_m)), known_m)
    free = FreeParameters.of_poses(np.ones(len(model.lenses), bool), is_free)
    return replace(model, positions_m=np.nan_to_num(points_m)), seen[np.isfinite(points_m[seen.body, 0])], free


def guess_lens(name: str, size_px: tuple[int, int], points_m: np.ndarray, pixels: np.ndarray) -> Lens:
    """The ideal lens whose focal length fits the targets best."""
    known = np.isfinite(points_m[:, 0])
    if known.sum() < _MIN_FOR_FOCAL:
        raise InputError(
            f"camera {name} has no intrinsics, and {known.sum()} targets cannot give its focal length. "
            f"Label {_MIN_FOR_FOCAL} or more, or run `mocap intrinsics`."
        )
    lenses = [Lens.ideal(size_px, share * max(size_px)) for share in np.geomspace(0.35, 3, 14)]

    def misfit_px(lens: Lens) -> float:
        poses = solve_pnp(lens, points_m[known], pixels[known], refine=False)
        return float(np.minimum(poses[0].errors_px, 3 * OUTLIER_RAD * max(size_px)).sum()) if poses else np.inf

    return min(lenses, key=misfit_px)


def is_underground(heights_m: np.ndarray, known_m: np.ndarray) -> np.ndarray:
    """Below both z = 0 and the lowest measured target."""
    return heights_m < min(np.nanmin(known_m[:, 2]), 0) - _UNDERGROUND_M


def _robust_fit(model: BundleModel, known_m: np.ndarray, seen: Observations, placed: np.ndarray) -> BundleFit:
    model, seen, free = point_problem(model, known_m, seen[placed[seen.camera]])
    return adjust(model, seen, replace(free, poses=placed.copy()), OUTLIER_RAD / 3 * model.focals_px.min())


def _with_pose(model: BundleModel, camera: int, pose: PnpPose) -> BundleModel:
    rotations, translations_m = model.rotations.copy(), model.translations_m.copy()
    rotations[camera], translations_m[camera] = pose.rotation, pose.translation_m
    return replace(model, rotations=rotations, translations_m=translations_m)


def _candidates(lens: Lens, points_m: np.ndarray, pixels: np.ndarray) -> list[PnpPose]:
    known = np.isfinite(points_m[:, 0])
    if known.sum() < MIN_TARGETS or is_collinear(points_m[known]):
        return []
    return solve_pnp(lens, points_m[known], pixels[known])


def _is_ambiguous(poses: list[PnpPose]) -> bool:
    if len(poses) < 2:
        return False
    variance_px2 = max(poses[0].cost_px2 / (2 * len(poses[0].errors_px) - 6), 1)
    return poses[1].cost_px2 - poses[0].cost_px2 < 3 * _SIGNIFICANT * variance_px2


def _unplaced(name: str, points_m: np.ndarray) -> InputError:
    points_m = points_m[np.isfinite(points_m[:, 0])]
    if len(points_m) < MIN_TARGETS:
        return InputError(
            f"camera {name} sees {len(points_m)} targets of known position, and needs {MIN_TARGETS}. {ADD_TARGETS}"
        )
    if is_collinear(points_m):
        return InputError(
            f"the targets of camera {name} are collinear, so it could be anywhere round their line. "
            "Add some well off that line."
        )
    return InputError(f"no pose fits the clicks of camera {name}. Check that they are in its own picture's pixels.")


def _require_right_handed(known_m: np.ndarray, candidates: list[list[PnpPose]], mirrored: list[list[PnpPose]]) -> None:
    """Mirrored axes fit better when mirrored back; or, if the targets are flat, put the cameras underground."""
    best = [poses[0] for poses in candidates if poses]
    mirrored_px2 = sum(m[0].cost_px2 if m else np.inf for poses, m in zip(candidates, mirrored, strict=True) if poses)
    clicks = sum(len(pose.errors_px) for pose in best)
    if sum(pose.cost_px2 for pose in best) > 3 * mirrored_px2 + _SIGNIFICANT * clicks:
        raise InputError(LEFT_HANDED)
    if best and is_underground(np.array([pose.centre_m[2] for pose in best]), known_m).all():
        raise InputError(UNDERGROUND)
