"""A rig from a board that was waved before its cameras."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from mocap.calib import world
from mocap.calib.board.initial_poses import first_poses
from mocap.calib.board.pattern import Board, View, observe
from mocap.calib.bundle import SHAPES, Fit, Freedom, Model, Observations, adjust
from mocap.calib.calibration import Calibration, rms
from mocap.calib.intrinsics import FISHEYE_MODELS, MODELS, LensFit, lens_freedom
from mocap.calib.lenses import KnownLens, refined_if_clearly_better
from mocap.calib.points import intersect
from mocap.calib.targets.clicks import Targets
from mocap.calib.uncertainty import assess
from mocap.errors import InputError
from mocap.rotations import rigid_fit

_WRONG_RAD, _WRONG_SIGMAS = 0.006, 8.0
_LEAST_AGREEING = 0.6
_CHECK = "Check that the cameras are in sync, that none moved, and that the intrinsics are theirs."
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
    model, agreed, frames = first_poses(board, names, tuple(each.lens for each in given), views)
    watchers = np.bincount([body for _, body, _ in agreed], minlength=len(frames))
    # A board that one camera sees tells only of its lens, or of the floor.
    useful = [
        (c, body, view)
        for c, body, view in agreed
        if watchers[body] > 1 or isinstance(given[c], LensFit) or frames[body] == floor
    ]
    seen = observe(board, useful)
    freedom = _freedom(model, given, useful)
    focals_px = np.array([lens.focal_px for lens in model.lenses])
    fit = adjust(model, seen, freedom, _WRONG_RAD / 2 * focals_px.min())
    good = fit.misses_px < np.maximum(_WRONG_RAD * focals_px[seen.camera], _WRONG_SIGMAS * fit.sigma_px)
    held = adjust(fit.model, seen[good], freedom)
    fit = refined_if_clearly_better(held)
    warnings = _left_out(board, names, views, agreed, seen, good)
    if thin := [
        name for name, each in zip(names, given, strict=True) if isinstance(each, LensFit) and each.is_thinly_covered
    ]:
        warnings.append(
            f"The board covered little of the picture of {', '.join(thin)}, so the lens is a guess towards the edges. "
            "Run `mocap intrinsics` on close views first."
        )

    if isinstance(floor, Targets):
        placed = world.on_targets(fit.model, names, floor)
    elif floor is None:
        placed = world.by_itself(fit.model, board, frames)
    elif floor in frames:
        placed = world.on_board(fit.model, frames.index(floor), "The floor is the board's plane.")
    else:
        raise InputError(
            "no camera finds the board where it should lie on the floor. Lay it closer, or give --targets."
        )
    model = fit.model.moved(placed.rotation, placed.translation_m)
    fit = fit.with_model(model)

    shared = seen[watchers[seen.body] > 1]
    residuals_px, board_error_mm = _triangulated(board, model, shared)
    covariances = [each.covariance if isinstance(each, KnownLens) else None for each in given]
    # A view's corners share its errors, above all of timing, so they count as no more than a few.
    variance_px2 = fit.variance_px2 * _dependence(fit)
    calibration = Calibration(
        tuple(names),
        fit,
        shared,
        residuals_px,
        assess(fit, variance_px2, covariances, None),
        {"board": board_error_mm} | ({} if placed.target_error_mm is None else {"targets": placed.target_error_mm}),
        [placed.note]
        + ["The views clearly improve on the given lenses, so those were refined."]
        * (fit.freedom.count() > held.freedom.count()),
        [*warnings, *placed.warnings, *(world.tilt_warnings(model) if placed.has_floor else ())],
        placed.rejected_targets,
    )
    calibration.require_sound(_CHECK, _ADD)
    return calibration


def _freedom(model: Model, given: Sequence[KnownLens | LensFit], views: list[tuple[int, int, View]]) -> Freedom:
    """The first camera holds the world."""
    freedom = Freedom.of_poses(
        np.arange(len(given)) > 0, np.isin(np.arange(len(model.positions_m)), [body for _, body, _ in views]), True
    )
    stiffness, anchors = np.zeros((2, *freedom.lenses.shape))
    for camera, each in enumerate(given):
        if isinstance(each, LensFit):
            freedom.lenses[camera], stiffness[camera], anchors[camera] = lens_freedom(
                each.lens, (MODELS | FISHEYE_MODELS)[each.model], 1.0
            )
    return replace(freedom, shapes=np.ones(SHAPES, bool), stiffness=stiffness, anchors=anchors)


def _left_out(
    board: Board,
    names: Sequence[str],
    views: Mapping[str, Sequence[View]],
    agreed: list[tuple[int, int, View]],
    seen: Observations,
    good: np.ndarray,
) -> list[str]:
    """Warns of cameras that had much dropped, and refuses one that had most."""
    warnings = []
    for camera, (name, rows) in enumerate(zip(names, seen.by_camera(len(names)), strict=True)):
        usable = sum(view.is_usable(board) for view in views[name])
        share = sum(each[0] == camera for each in agreed) / usable * good[rows].sum() / max(rows.stop - rows.start, 1)
        if share < _LEAST_AGREEING:
            raise InputError(f"only {share:.0%} of the corners of camera {name} agree with the other cameras. {_CHECK}")
        if share < 0.9:
            warnings.append(
                f"{1 - share:.0%} of the corners of camera {name} disagree with the other cameras, and were not "
                f"used. {_CHECK}"
            )
    return warnings


def _triangulated(board: Board, model: Model, seen: Observations) -> tuple[np.ndarray, float]:
    """Each corner triangulated by itself, as any point will be: its residuals, and the RMS miss of a true board."""
    corner = np.linalg.norm(seen.on_body_m[:, None, :2] - board.corners_m[:, :2], axis=-1).argmin(1)
    keys, point, views = np.unique(seen.body * len(board.corners_m) + corner, return_inverse=True, return_counts=True)
    order = np.lexsort((point, seen.camera))
    points = Observations.of_points(seen.camera[order], point[order], seen.pixels[order])
    start_m = np.empty((len(keys), 3))
    start_m[point] = model.points_m(seen)
    free = (views > 1) & np.isfinite(intersect(model, points, len(keys))[:, 0])
    fit = adjust(
        Model.of_points(model.lenses, model.rotations, model.translations_m, start_m),
        points,
        Freedom.of_poses(np.zeros(len(model.lenses), bool), free),
    )
    residuals_px = np.empty((len(seen), 2))
    residuals_px[order] = fit.linearised.residuals_px
    misses_m = [np.zeros((0, 3))]
    for rows in np.split(np.flatnonzero(free), np.flatnonzero(np.diff(keys[free] // len(board.corners_m))) + 1):
        if len(rows) > 3:
            rotation, translation_m = rigid_fit(start_m[rows], fit.model.positions_m[rows])
            misses_m.append(start_m[rows] @ rotation.T + translation_m - fit.model.positions_m[rows])
    return residuals_px, 1000 * rms(np.concatenate(misses_m))


def _dependence(fit: Fit) -> float:
    """How many times more the views' mean residuals scatter than they would if corners erred independently."""
    starts = fit.seen.view_starts
    counts = np.diff(starts, append=len(fit.seen))
    means_px2 = np.sum(np.add.reduceat(fit.linearised.residuals_px, starts) ** 2, 1) / counts
    freedom = max(2 * len(starts) - 3 * len(set(fit.seen.body[starts].tolist())), 1)
    return max(float(means_px2.sum() / freedom / max(fit.variance_px2, 1e-12)), 1.0)
