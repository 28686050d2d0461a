"""Extrinsics from a waved board: one bundle adjustment of all cameras and board poses, robust at first."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from mocap.calib import world
from mocap.calib.board.initial_poses import initial_model
from mocap.calib.board.pattern import Board, View, observe
from mocap.calib.bundle import BOW_TERMS, BundleFit, BundleModel, FreeParameters, Observations, adjust
from mocap.calib.calibration import CHECK_SYNC, REFINED_NOTE, Calibration, rms
from mocap.calib.intrinsics import FISHEYE_MODELS, MODELS, KnownLens, LensFit, lens_parameters, refine_lenses
from mocap.calib.targets.clicks import Targets
from mocap.calib.uncertainty import assess
from mocap.errors import InputError
from mocap.util.rotations import rigid_fit

_OUTLIER_RAD = 0.006  # A corner is an outlier if its reprojection error exceeds both this,
_OUTLIER_SIGMAS = 8.0  # and this many standard deviations.
_MIN_INLIERS = 0.6  # Share of a camera's corners, below which it is refused.
_ADD = "Wave the board over more of the space that it shares with other cameras, near and far, and tilt it."


def calibrate_from_board(
    board: Board,
    views: Mapping[str, Sequence[View]],
    lenses: Mapping[str, KnownLens | LensFit],
    floor: int | Targets | None = None,
) -> Calibration:
    """Views of one `frame` show one instant. A LensFit came from these views, and is fitted again with the rig.

    `floor` is the frame in which the board lies on the ground, or targets that set the world.
    """
    names = sorted(views)
    if len(names) < 2:
        raise InputError(
            f"there are board images of a single camera, {', '.join(names)}. A rig takes two; "
            "for a lens, run `mocap intrinsics`."
        )
    given = [lenses[name] for name in names]
    model, agreed, frames = initial_model(board, names, tuple(each.lens for each in given), views)
    camera_counts = np.bincount([body for _, body, _ in agreed], minlength=len(frames))
    # A board that one camera sees tells only of its lens, or of the floor.
    refitted = [isinstance(each, LensFit) for each in given]
    useful = [(c, b, view) for c, b, view in agreed if camera_counts[b] > 1 or refitted[c] or frames[b] == floor]
    seen = observe(board, useful)
    free = _free_parameters(model, given, seen)
    focals_px = model.focals_px
    fit = adjust(model, seen, free, _OUTLIER_RAD / 2 * focals_px.min())
    inliers = fit.errors_px < np.maximum(_OUTLIER_RAD * focals_px[seen.camera], _OUTLIER_SIGMAS * fit.sigma_px)
    fit = refine_lenses(adjust(fit.model, seen[inliers], free))
    usable = [sum(view.is_usable(board) for view in views[name]) for name in names]
    kept_views = np.bincount([camera for camera, _, _ in agreed], minlength=len(names)) / usable
    kept_corners, corners = (np.bincount(seen.camera, each, len(names)) for each in (inliers, None))
    warnings = list(_outlier_warnings(names, kept_views * kept_corners / np.maximum(corners, 1)))
    if thin := [name for name in names if isinstance(each := lenses[name], LensFit) and each.is_thinly_covered]:
        warnings.append(
            f"The board covered little of the picture of {', '.join(thin)}, so the lens is a guess towards the edges. "
            "Run `mocap intrinsics` on close views first."
        )

    if isinstance(floor, Targets):
        placed = world.on_targets(fit.model, names, floor)
    elif floor is None:
        placed = world.on_lying_board(fit.model, board, frames)
    elif floor in frames:
        placed = world.on_board(fit.model, frames.index(floor), "The floor is the board's plane.")
    else:
        raise InputError(
            "no camera finds the board where it should lie on the floor. Lay it closer, or give --targets."
        )
    model = fit.model.moved(placed.rotation, placed.translation_m)
    fit = fit.with_model(model)

    shared = seen[camera_counts[seen.body] > 1]
    residuals_px, board_error_mm = _triangulated(board, model, shared)
    covariances = [each.covariance if isinstance(each, KnownLens) else None for each in given]
    # A view's corners have correlated errors, above all from timing, so they count as only a few.
    variance_px2 = fit.variance_px2 * _variance_inflation(fit)
    uncertainty = assess(fit, variance_px2, covariances, None)
    checks_mm = {"board": board_error_mm}
    if placed.target_error_mm is not None:
        checks_mm["targets"] = placed.target_error_mm
    notes = [placed.note] if fit.free is free else [placed.note, REFINED_NOTE]
    warnings += [*placed.warnings, *(world.tilt_warnings(model) if placed.has_floor else ())]
    calibration = Calibration(
        tuple(names), fit, shared, residuals_px, uncertainty, checks_mm, notes, warnings, placed.rejected_targets
    )
    calibration.require_sound(CHECK_SYNC, _ADD)
    return calibration


def _free_parameters(model: BundleModel, given: Sequence[KnownLens | LensFit], seen: Observations) -> FreeParameters:
    """The first camera is held, to fix the gauge."""
    bodies = np.isin(np.arange(len(model.positions_m)), seen.body)
    free = FreeParameters.of_poses(np.arange(len(given)) > 0, bodies, rigid=True)
    weights, means = np.zeros((2, *free.lenses.shape))
    for camera, each in enumerate(given):
        if isinstance(each, LensFit):
            terms = (MODELS | FISHEYE_MODELS)[each.model]
            free.lenses[camera], weights[camera], means[camera] = lens_parameters(each.lens, terms, 1.0)
    return replace(free, bows=np.ones(BOW_TERMS, bool), prior_weights=weights, prior_means=means)


def _outlier_warnings(names: Sequence[str], inlier_shares: np.ndarray) -> Iterator[str]:
    """Warns of cameras with many outliers, and refuses one that has too few inliers."""
    for name, share in zip(names, inlier_shares, strict=True):
        corners = f"of the corners of camera {name}"
        if share < _MIN_INLIERS:
            raise InputError(f"only {share:.0%} {corners} agree with the other cameras. {CHECK_SYNC}")
        if share < 0.9:
            yield f"{1 - share:.0%} {corners} disagree with the other cameras, and were not used. {CHECK_SYNC}"


def _triangulated(board: Board, model: BundleModel, seen: Observations) -> tuple[np.ndarray, float]:
    """Each corner triangulated alone, as any point will be: the residuals, and the RMS mm from a rigid board."""
    corner = np.linalg.norm(seen.on_body_m[:, None, :2] - board.corners_m[:, :2], axis=-1).argmin(1)
    keys, point, views = np.unique(seen.body * len(board.corners_m) + corner, return_inverse=True, return_counts=True)
    order = np.lexsort((point, seen.camera))
    points = Observations.of_points(seen.camera[order], point[order], seen.pixels[order])
    start_m = np.empty((len(keys), 3))
    start_m[point] = model.points_m(seen)
    is_free = (views > 1) & np.isfinite(model.triangulate(points, len(keys))[:, 0])
    start = BundleModel.of_points(model.lenses, model.rotations, model.translations_m, start_m)
    fit = adjust(start, points, FreeParameters.of_poses(np.zeros(len(model.lenses), bool), is_free))
    residuals_px = np.empty((len(seen), 2))
    residuals_px[order] = fit.residuals_px
    errors_m = [np.zeros((0, 3))]
    for rows in np.split(np.flatnonzero(is_free), np.flatnonzero(np.diff(keys[is_free] // len(board.corners_m))) + 1):
        if len(rows) > 3:
            rotation, translation_m = rigid_fit(start_m[rows], fit.model.positions_m[rows])
            errors_m.append(start_m[rows] @ rotation.T + translation_m - fit.model.positions_m[rows])
    return residuals_px, 1000 * rms(np.concatenate(errors_m))


def _variance_inflation(fit: BundleFit) -> float:
    """How many times more the views' mean residuals scatter than they would if corners erred independently."""
    starts = fit.seen.view_starts
    counts = np.diff(starts, append=len(fit.seen))
    means_px2 = np.sum(np.add.reduceat(fit.residuals_px, starts) ** 2, 1) / counts
    dof = max(2 * len(starts) - 3 * len(set(fit.seen.body[starts].tolist())), 1)
    return max(float(means_px2.sum() / dof / max(fit.variance_px2, 1e-12)), 1.0)
