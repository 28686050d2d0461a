"""A lens from views of a board, with the model that best predicts views it was not fitted to."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mocap.arrays import median, spread
from mocap.calib.board.pattern import Board, View, observe
from mocap.calib.bundle import POSE, SHAPES, Fit, Freedom, Model, Observations, adjust, linearise
from mocap.calib.calibration import rms
from mocap.calib.pnp import board_poses
from mocap.errors import InputError
from mocap.lens import LENS_PARAMETERS, Lens

MAX_VIEWS = 50
LEAST_VIEWS = 3

# Which of Lens.parameters each model frees beside the camera matrix, simplest first.
MODELS = {
    "k1": (4,),
    "k1 k2": (4, 5),
    "k1 k2 p1 p2": (4, 5, 11, 12),
    "k1 k2 p1 p2 k3": (4, 5, 6, 11, 12),
    "rational": (4, 5, 6, 8, 9, 10, 11, 12),
}
FISHEYE_MODELS = {"fisheye k1 k2": (4, 5), "fisheye k1 to k4": (4, 5, 6, 7)}

# How far each parameter may plausibly lie from an ideal lens's; the first four in image sides. This only
# holds what the views leave open.
_PLAUSIBLE = np.array([np.inf, 0.02, 0.1, 0.1, 2.0, 1.0, 0.3, 0.3, 2.0, 1.0, 0.3, 0.01, 0.01])
_WORTH = 0.98  # A richer model must cut the held-out error to this share.
_FOLD_HANDICAP, _FISHEYE_HANDICAP = 1.1, 1.08
_OUTLIER = 5.0  # Standard deviations.
_COVERAGE_CELLS, _THIN_COVERAGE = 6, 0.35
_VAGUEST_FOCAL = 0.05
_POOREST_RAD = 0.004


@dataclass(frozen=True, eq=False)
class LensFit:
    """`fit` is over the corners that were kept, and `residuals_px` (corner, 2) over all that were `seen`.

    held_out_px: for each model tried, the RMS on views that were left out of its fit.
    covariance: (13, 13), of Lens.parameters.
    """

    fit: Fit
    model: str
    held_out_px: dict[str, float]
    covariance: np.ndarray
    seen: Observations
    residuals_px: np.ndarray
    views: tuple[View, ...]

    @property
    def lens(self) -> Lens:
        return self.fit.model.lenses[0]

    @property
    def rms_px(self) -> float:
        """Over the corners that were kept."""
        return rms(self.fit.linearised.residuals_px)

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
            "bow_mm": 1000 * float(np.abs(self.fit.model.shape_m).max()),
        }


def lens_freedom(lens: Lens, terms: tuple[int, ...], noise_px: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A Freedom's mask, stiffness and anchors for one lens."""
    free = np.isin(np.arange(LENS_PARAMETERS), (0, 1, 2, 3, *terms))
    sigmas = _PLAUSIBLE * np.where(np.arange(LENS_PARAMETERS) < 4, max(lens.size_px), 1)
    return free, (noise_px / sigmas) ** 2, Lens.ideal(lens.size_px, lens.focal_px).parameters


def fit_lens(board: Board, views: list[View], size_px: tuple[int, int], strict: bool = True) -> LensFit:
    """If `strict`, views that do not fix the lens are refused."""
    usable = [view for view in views if view.is_usable(board)]
    if len(usable) < LEAST_VIEWS:
        raise InputError(
            f"the board is usable in {len(usable)} views, and {len(views) - len(usable)} more show too few corners. "
            "Take 10 or more, with the board large in the picture and tilted in different directions."
        )
    usable = _sharp_and_varied(board, usable, size_px)
    seen = observe(board, [(0, index, view) for index, view in enumerate(usable)])
    starts = [_first_fit(board, usable, seen, size_px, fisheye) for fisheye in (False, True)]
    kept = _without_outliers(min(starts, key=lambda fit: median(fit.misses_px)))
    noise_px = float(np.sqrt(kept.variance_px2))

    fits: dict[str, Fit] = {}
    for start, models in zip(starts, (MODELS, FISHEYE_MODELS), strict=True):
        model = start.model
        for name, terms in models.items():
            freedom = _freedom(model, terms, noise_px)
            lens = model.lenses[0].with_parameters(model.lenses[0].parameters * freedom.lenses[0])
            fits[name] = adjust(replace(model, lenses=(lens,)), kept.seen, freedom)
            model = fits[name].model
    held_out_px = {name: _held_out_px(fit) for name, fit in fits.items()}
    chosen = _choose(fits, held_out_px)

    fit = _without_outliers(adjust(fits[chosen].model, seen, fits[chosen].freedom, _OUTLIER * noise_px))
    covariance = np.zeros((LENS_PARAMETERS, LENS_PARAMETERS))
    free = np.flatnonzero(fit.freedom.lenses[0])
    covariance[free[:, None], free] = (np.linalg.inv(fit.information()) * fit.variance_px2)[: len(free), : len(free)]
    result = LensFit(fit, chosen, held_out_px, covariance, seen, linearise(fit.model, seen).residuals_px, tuple(usable))
    if strict:
        _require_sound(result)
    return result


def _require_sound(result: LensFit) -> None:
    focal_px, normals = result.lens.focal_px, result.fit.model.body_rotations[:, :, 2]
    if not result.rms_px < _POOREST_RAD * max(result.lens.size_px):
        raise InputError(
            f"no lens fits the corners better than {result.rms_px:.1f} px. Check that the board is flat and rigid, "
            "and that zoom, focus and stabilisation were fixed."
        )
    # Parallel boards cannot tell focal length from distance, whatever distortion seems to say.
    if not np.sqrt(result.covariance[0, 0]) < _VAGUEST_FOCAL * focal_px or np.abs(normals @ normals.T).min() > np.cos(
        np.radians(8)
    ):
        raise InputError(
            "the views do not fix the focal length. Add some with the board close, and tilted by 30 to 45 degrees."
        )


def _sharp_and_varied(board: Board, views: list[View], size_px: tuple[int, int]) -> list[View]:
    """At most MAX_VIEWS: of the sharper ones, each as unlike the others in place, size and tilt as can be."""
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


def _posed(board: Board, views: list[View], lens: Lens) -> Model:
    rotations, positions_m = np.tile(np.eye(3), (len(views), 1, 1)), np.tile([0.0, 0.0, 1.0], (len(views), 1))
    for index, view in enumerate(views):
        if poses := board_poses(lens, board.corners_m[view.ids], view.pixels):
            rotations[index], positions_m[index] = poses[0][0], poses[1][0]
    return Model((lens,), np.eye(3)[None], np.zeros((1, 3)), rotations, positions_m)


def _freedom(model: Model, terms: tuple[int, ...], noise_px: float, bowed: bool = True) -> Freedom:
    free, stiffness, anchors = lens_freedom(model.lenses[0], terms, noise_px)
    bodies, shapes = np.ones(len(model.positions_m), bool), np.full(SHAPES, bowed)
    return Freedom(np.zeros(1, bool), free[None], bodies, True, shapes, stiffness, anchors)


def _first_fit(board: Board, views: list[View], seen: Observations, size_px: tuple[int, int], fisheye: bool) -> Fit:
    """From the ideal lens that fits a few views best."""
    few = [views[index] for index in spread(len(views), 6)]
    few_seen = observe(board, [(0, index, view) for index, view in enumerate(few)])
    lenses = [Lens.ideal(size_px, share * max(size_px), fisheye) for share in (0.3, 0.45, 0.7, 1.0, 1.6, 3.0)]
    lens = min(lenses, key=lambda lens: linearise(_posed(board, few, lens), few_seen).misses_px.mean())
    model = _posed(board, views, lens)
    robust_px = 0.002 * max(size_px)
    model = adjust(model, seen, _freedom(model, (4,), 1.0, bowed=False), robust_px).model
    model = _posed(board, views, model.lenses[0])  # Under the first guess, a board may have tipped the wrong way.
    return adjust(model, seen, _freedom(model, (4, 5) if fisheye else MODELS["k1 k2 p1 p2 k3"], 0.5), robust_px)


def _without_outliers(fit: Fit) -> Fit:
    """Least squares on the corners that fit, and on the views that keep six of them."""
    for attempt in range(4):
        sigma_px = np.sqrt(fit.variance_px2) if attempt else 1.5 * fit.sigma_px
        good = fit.misses_px <= _OUTLIER * max(sigma_px, 1e-3)
        good &= np.bincount(fit.seen.body, good)[fit.seen.body] >= 6
        if not good.any() or (attempt and good.all()):
            break
        fit = adjust(fit.model, fit.seen[good], fit.freedom)
    return fit


def _held_out_px(fit: Fit) -> float:
    """The RMS on each view of the lens fitted to the others, with the board's pose free. Exact to first order."""
    seen, linearised = fit.seen, fit.linearised
    own = linearised.by_camera[..., fit.freedom.mask]
    jacobians = np.concatenate([linearised.by_body, own, linearised.residuals_px[..., None]], -1)
    grams = np.array(
        [(flat := each.reshape(-1, each.shape[-1])).T @ flat for each in np.split(jacobians, seen.view_starts[1:])]
    )
    views = grams[:, POSE:, POSE:] - grams[:, POSE:, :POSE] @ np.linalg.solve(
        grams[:, :POSE, :POSE], grams[:, :POSE, POSE:]
    )
    steps = np.linalg.solve(fit.information() - views[:, :-1, :-1], views[:, :-1, -1:])
    steps = np.concatenate([steps, np.ones((len(views), 1, 1))], 1)
    return float(np.sqrt(np.sum(steps.mT @ views @ steps) / len(seen)))


def _choose(fits: dict[str, Fit], held_out_px: dict[str, float]) -> str:
    """The simplest model that predicts about as well as any. One that folds back in the image must do far better."""

    def handicapped_px(name: str) -> float:
        lens = fits[name].model.lenses[0]
        corners_px = np.array([[0.02, 0.02], [0.98, 0.02], [0.02, 0.98], [0.98, 0.98]]) * lens.size_px
        folds = not lens.fisheye and np.isnan(lens.unproject(corners_px)).any()
        # Other tools read a fisheye less well, so it too must earn its place.
        return held_out_px[name] * (_FOLD_HANDICAP if folds else _FISHEYE_HANDICAP if lens.fisheye else 1.0)

    errors_px = {name: handicapped_px(name) for name in fits}
    best_px = np.nanmin(list(errors_px.values()))
    return min(
        (name for name in fits if _WORTH * errors_px[name] <= best_px), key=lambda name: fits[name].freedom.count()
    )
