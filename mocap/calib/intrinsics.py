"""Intrinsics from views of a planar board, and their later refinement with a rig.

Each distortion model is fitted by bundle adjustment, and leave-one-view-out cross-validation picks one. Parallel
boards leave the focal length unobservable, and are refused.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mocap.calib.board.pattern import Board, View, observe
from mocap.calib.bundle import BOW_TERMS, POSE, BundleFit, BundleModel, FreeParameters, Observations, adjust, linearise
from mocap.calib.calibration import rms
from mocap.calib.pnp import board_poses
from mocap.errors import InputError
from mocap.model.lens import LENS_PARAMETERS, Lens
from mocap.util.arrays import median, spread

MAX_VIEWS = 50
MIN_VIEWS = 3

# Which of Lens.parameters each model frees beside the camera matrix, simplest first.
MODELS = {
    "k1": (4,),
    "k1 k2": (4, 5),
    "k1 k2 p1 p2": (4, 5, 11, 12),
    "k1 k2 p1 p2 k3": (4, 5, 6, 11, 12),
    "rational": (4, 5, 6, 8, 9, 10, 11, 12),
}
FISHEYE_MODELS = {"fisheye k1 k2": (4, 5), "fisheye k1 to k4": (4, 5, 6, 7)}

# Standard deviations of a weak prior on Lens.parameters, about an ideal lens. The first four are in image sides.
_PRIOR_SIGMAS = np.array([np.inf, 0.02, 0.1, 0.1, 2.0, 1.0, 0.3, 0.3, 2.0, 1.0, 0.3, 0.01, 0.01])
# The same about a given lens, of which a rig may refine f, centre, k1 and k2. The first four are in focal lengths.
_REFINING_SIGMAS = np.array([0.02, 0, 0.02, 0.02, 0.05, 0.05, 0, 0, 0, 0, 0, 0, 0])
_MAX_INDEPENDENT = 300  # A camera's further observations are correlated, and add no weight against its given lens.
_REFINING_GAIN = 0.9  # Refined lenses must cut the cost to this share.
_MODEL_GAIN = 0.98  # A richer model must cut the held-out error to this share.
_FOLD_PENALTY = 1.1  # Factor on the held-out error of a model whose distortion folds back inside the image.
_FISHEYE_PENALTY = 1.08  # The same for a fisheye, which fewer other tools read.
_OUTLIER_SIGMAS = 5.0
_COVERAGE_CELLS = 6  # Along each side of the image.
_THIN_COVERAGE = 0.35  # Share of those cells.
_MAX_FOCAL_SIGMA = 0.05  # Share of the focal length.
_MAX_RMS = 0.004  # Reprojection error, as a share of the image's long side.
_MIN_TILT_COS = np.cos(np.radians(8))  # Of the angle between two boards.


@dataclass(frozen=True, eq=False)
class KnownLens:
    """`covariance` (13, 13) is that of Lens.parameters, where the lens's own calibration gave one."""

    lens: Lens
    covariance: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class LensFit:
    """`fit` is over the corners that were kept, and `residuals_px` (corner, 2) over all that were `seen`.

    held_out_px: for each model tried, the RMS on views that were left out of its fit.
    covariance: (13, 13), of Lens.parameters.
    """

    fit: BundleFit
    model: str
    held_out_px: dict[str, float]
    covariance: np.ndarray
    seen: Observations
    residuals_px: np.ndarray
    views: tuple[View, ...]

    def __repr__(self) -> str:
        return f"<LensFit: {self.model}, {len(self.views)} views, reprojection {self.rms_px:.2f} px, {self.lens}>"

    @property
    def lens(self) -> Lens:
        return self.fit.model.lenses[0]

    @property
    def rms_px(self) -> float:
        """Over the corners that were kept."""
        return rms(self.fit.residuals_px)

    @property
    def is_thinly_covered(self) -> bool:
        return self.figures()["coverage"] < _THIN_COVERAGE

    def figures(self) -> dict[str, Any]:
        """`coverage` is the share of a coarse grid over the picture that holds a corner."""
        cells = np.clip(self.seen.pixels * _COVERAGE_CELLS // self.lens.size_px, 0, _COVERAGE_CELLS - 1)
        return {
            "model": self.model,
            "views": len(self.views),
            "corners": len(self.seen),
            "dropped_corners": len(self.seen) - len(self.fit.seen),
            "rms_px": self.rms_px,
            "held_out_px": self.held_out_px[self.model],
            "focal_px": self.lens.focal_px,
            "focal_sigma_px": float(np.sqrt(self.covariance[0, 0])),
            "coverage": len(set(map(tuple, cells.tolist()))) / _COVERAGE_CELLS**2,
            "bow_mm": 1000 * float(np.abs(self.fit.model.bow_m).max()),
        }


def lens_parameters(lens: Lens, terms: tuple[int, ...], noise_px: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One lens's row of FreeParameters: its mask, prior weights and prior means."""
    is_free = np.isin(np.arange(LENS_PARAMETERS), (0, 1, 2, 3, *terms))
    sigmas = _PRIOR_SIGMAS * np.where(np.arange(LENS_PARAMETERS) < 4, max(lens.size_px), 1)
    return is_free, (noise_px / sigmas) ** 2, Lens.ideal(lens.size_px, lens.focal_px).parameters


def fit_lens(board: Board, views: list[View], size_px: tuple[int, int], strict: bool = True) -> LensFit:
    """If `strict`, views that do not fix the lens are refused."""
    usable = [view for view in views if view.is_usable(board)]
    if len(usable) < MIN_VIEWS:
        raise InputError(
            f"the board is usable in {len(usable)} views, and {len(views) - len(usable)} more show too few corners. "
            "Take 10 or more, with the board large in the picture and tilted in different directions."
        )
    usable = _sharp_and_varied(board, usable, size_px)
    seen = observe(board, [(0, index, view) for index, view in enumerate(usable)])
    starts = [_initial_fit(board, usable, seen, size_px, fisheye) for fisheye in (False, True)]
    kept = _without_outliers(min(starts, key=lambda fit: median(fit.errors_px)))
    noise_px = float(np.sqrt(kept.variance_px2))

    fits: dict[str, BundleFit] = {}
    for start, models in zip(starts, (MODELS, FISHEYE_MODELS), strict=True):
        model = start.model
        for name, terms in models.items():
            free = _free_parameters(model, terms, noise_px)
            lens = model.lenses[0].with_parameters(model.lenses[0].parameters * free.lenses[0])
            fits[name] = adjust(replace(model, lenses=(lens,)), kept.seen, free)
            model = fits[name].model
    held_out_px = {name: _held_out_px(fit) for name, fit in fits.items()}
    chosen = _choose(fits, held_out_px)

    fit = _without_outliers(adjust(fits[chosen].model, seen, fits[chosen].free, _OUTLIER_SIGMAS * noise_px))
    covariance = np.zeros((LENS_PARAMETERS, LENS_PARAMETERS))
    fitted = fit.free.lenses[0]
    count = fitted.sum()
    covariance[np.ix_(fitted, fitted)] = (np.linalg.inv(fit.information()) * fit.variance_px2)[:count, :count]
    result = LensFit(fit, chosen, held_out_px, covariance, seen, linearise(fit.model, seen).residuals_px, tuple(usable))
    if strict:
        _require_sound(result)
    return result


def refine_lenses(fit: BundleFit) -> BundleFit:
    """The fit with its fixed lenses adjusted too, if the Bayesian information criterion clearly prefers that."""
    lenses, free = fit.model.lenses, fit.free
    sigmas = _REFINING_SIGMAS * np.where(np.arange(LENS_PARAMETERS) < 4, fit.model.focals_px[:, None], 1)
    added = (sigmas > 0) & ~free.lenses.any(1, keepdims=True)
    if not added.any() or fit.redundancy < 10 * added.sum():
        return fit
    variances = fit.variance_px2 * np.maximum(np.bincount(fit.seen.camera, minlength=len(lenses)) / _MAX_INDEPENDENT, 1)
    weights = np.where(added, variances[:, None] / np.where(added, sigmas, 1) ** 2, free.prior_weights)
    means = np.where(added, [lens.parameters for lens in lenses], free.prior_means)
    free = replace(free, lenses=free.lenses | added, prior_weights=weights, prior_means=means)
    refined = adjust(fit.model, fit.seen, free)
    penalty_px2 = added.sum() * np.log(2 * len(fit.seen)) * refined.variance_px2
    return refined if refined.cost_px2 < min(_REFINING_GAIN * fit.cost_px2, fit.cost_px2 - penalty_px2) else fit


def _require_sound(result: LensFit) -> None:
    if not result.rms_px < _MAX_RMS * max(result.lens.size_px):
        raise InputError(
            f"no lens fits the corners better than {result.rms_px:.1f} px. Check that the board is flat and rigid, "
            "and that zoom, focus and stabilisation were fixed."
        )
    # Parallel boards cannot tell focal length from distance, whatever distortion seems to say.
    normals = result.fit.model.body_rotations[:, :, 2]
    parallel = np.abs(normals @ normals.T).min() > _MIN_TILT_COS
    if parallel or not np.sqrt(result.covariance[0, 0]) < _MAX_FOCAL_SIGMA * result.lens.focal_px:
        raise InputError(
            "the views do not fix the focal length. Add some with the board close, and tilted by 30 to 45 degrees."
        )


def _sharp_and_varied(board: Board, views: list[View], size_px: tuple[int, int]) -> list[View]:
    """At most MAX_VIEWS of the sharper ones, by farthest-point sampling on the board's place, size and tilt."""
    if len(views) <= MAX_VIEWS:
        return views
    sharp = sorted(views, key=lambda view: -view.sharpness)[: max(MAX_VIEWS, 2 * len(views) // 3)]
    features = []
    for view in sharp:  # The affine map from board to image holds all three.
        flat = np.column_stack([board.corners_m[view.ids, :2] / np.abs(board.corners_m).max(), np.ones(len(view.ids))])
        affine = np.linalg.lstsq(flat, view.pixels / max(size_px), rcond=None)[0]
        shape = affine[:2].T @ affine[:2]
        features.append([*affine[2], np.trace(shape) ** 0.5, *(shape.ravel() / np.trace(shape))])
    distances = np.linalg.norm(np.array(features)[:, None] - features, axis=-1)
    chosen = [0]
    while len(chosen) < MAX_VIEWS:
        distances[:, chosen[-1]] = -1
        chosen.append(int(distances[chosen].min(0).argmax()))
    return sorted((sharp[index] for index in chosen), key=lambda view: view.frame)


def _posed_boards(board: Board, views: list[View], lens: Lens) -> BundleModel:
    rotations, positions_m = np.tile(np.eye(3), (len(views), 1, 1)), np.tile([0.0, 0.0, 1.0], (len(views), 1))
    for index, view in enumerate(views):
        if poses := board_poses(lens, board.corners_m[view.ids], view.pixels):
            rotations[index], positions_m[index] = poses[0][0], poses[1][0]
    return BundleModel((lens,), np.eye(3)[None], np.zeros((1, 3)), rotations, positions_m)


def _free_parameters(model: BundleModel, terms: tuple[int, ...], noise_px: float, bowed: bool = True) -> FreeParameters:
    is_free, prior_weights, prior_means = lens_parameters(model.lenses[0], terms, noise_px)
    bodies, bows = np.ones(len(model.positions_m), bool), np.full(BOW_TERMS, bowed)
    return FreeParameters(np.zeros(1, bool), is_free[None], bodies, True, bows, prior_weights, prior_means)


def _initial_fit(
    board: Board, views: list[View], seen: Observations, size_px: tuple[int, int], fisheye: bool
) -> BundleFit:
    """From the ideal lens that fits a few views best."""
    few = [views[index] for index in spread(len(views), 6)]
    few_seen = observe(board, [(0, index, view) for index, view in enumerate(few)])
    lenses = [Lens.ideal(size_px, share * max(size_px), fisheye) for share in (0.3, 0.45, 0.7, 1.0, 1.6, 3.0)]
    lens = min(lenses, key=lambda lens: linearise(_posed_boards(board, few, lens), few_seen).errors_px.mean())
    model = _posed_boards(board, views, lens)
    robust_px = 0.002 * max(size_px)
    model = adjust(model, seen, _free_parameters(model, (4,), 1.0, bowed=False), robust_px).model
    model = _posed_boards(
        board, views, model.lenses[0]
    )  # Under the first guess, a board may have tipped the wrong way.
    return adjust(model, seen, _free_parameters(model, (4, 5) if fisheye else MODELS["k1 k2 p1 p2 k3"], 0.5), robust_px)


def _without_outliers(fit: BundleFit) -> BundleFit:
    """Least squares on the corners that fit, and on the views that keep six of them."""
    for attempt in range(4):
        sigma_px = np.sqrt(fit.variance_px2) if attempt else 1.5 * fit.sigma_px
        good = fit.errors_px <= _OUTLIER_SIGMAS * max(sigma_px, 1e-3)
        good &= np.bincount(fit.seen.body, good)[fit.seen.body] >= 6
        if not good.any() or (attempt and good.all()):
            break
        fit = adjust(fit.model, fit.seen[good], fit.free)
    return fit


def _held_out_px(fit: BundleFit) -> float:
    """The leave-one-view-out RMS error, with the board's pose free. One Gauss-Newton step replaces each refit."""
    jacobians = np.concatenate([fit.by_body, fit.by_camera[..., fit.free.mask], fit.residuals_px[..., None]], -1)
    by_view = [each.reshape(-1, each.shape[-1]) for each in np.split(jacobians, fit.seen.view_starts[1:])]
    grams = np.array([each.T @ each for each in by_view])
    poses = np.linalg.solve(grams[:, :POSE, :POSE], grams[:, :POSE, POSE:])
    views = grams[:, POSE:, POSE:] - grams[:, POSE:, :POSE] @ poses  # The Schur complement of each board's pose.
    steps = np.linalg.solve(fit.information() - views[:, :-1, :-1], views[:, :-1, -1:])
    steps = np.concatenate([steps, np.ones((len(views), 1, 1))], 1)
    return float(np.sqrt(np.sum(steps.mT @ views @ steps) / len(fit.seen)))


def _choose(fits: dict[str, BundleFit], held_out_px: dict[str, float]) -> str:
    """The simplest model that predicts about as well as any."""
    errors_px = dict(held_out_px)
    for name, fit in fits.items():
        lens = fit.model.lenses[0]
        corners_px = np.array([[0.02, 0.02], [0.98, 0.02], [0.02, 0.98], [0.98, 0.98]]) * lens.size_px
        if lens.fisheye:
            errors_px[name] *= _FISHEYE_PENALTY
        elif np.isnan(lens.unproject(corners_px)).any():
            errors_px[name] *= _FOLD_PENALTY
    best_px = np.nanmin(list(errors_px.values()))
    good = [name for name in fits if _MODEL_GAIN * errors_px[name] <= best_px]
    return min(good, key=lambda name: fits[name].free.count())
