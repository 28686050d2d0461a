"""Extrinsics from measured targets: PnP for each camera, then bundle adjustment with the targets held fixed.

Mistyped coordinates and wrong clicks are rejected as outliers, and named. Noisy cameras are weighted down.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from mocap.calib.bundle import BundleFit, BundleModel, Observations, adjust, linearise
from mocap.calib.calibration import REFINED_NOTE, Calibration, rms
from mocap.calib.intrinsics import KnownLens, refine_lenses
from mocap.calib.pnp import OUTLIER_RAD
from mocap.calib.targets.click_noise import CLICK_PX, CLICK_WEIGHT, ClickNoise
from mocap.calib.targets.click_order import check_click_order
from mocap.calib.targets.clicks import Targets
from mocap.calib.targets.initial_poses import ADD_TARGETS, MIN_TARGETS, guess_lens, initial_fit, point_problem
from mocap.calib.uncertainty import assess
from mocap.errors import InputError
from mocap.model.lens import LENS_PARAMETERS
from mocap.util.arrays import median

_CHECK = "Check the targets' coordinates and labels, and that the intrinsics are this camera's at this image size."
_OUTLIER_RAD = 0.006  # A click is an outlier if its error exceeds both this, which a tape measure's does not,
_OUTLIER_SIGMAS = 6.0  # and this many standard deviations.
_SIGNIFICANT = 30.0  # Times the variance: what releasing one target or click must save.
_MISTYPED_M = 0.03  # How far a released target must move.
_SUSPECTS = 4  # The worst clicks, which are each left out in turn.
_MANY_POINTS = 100  # Observations of unmeasured points that are enough to judge their noise by.
_INLIER_SIGMAS = 8.0  # Of a camera's kept clicks, which understate its noise by up to a half once the worst are gone.
_INLIER_MEDIANS = 4.0  # Of all its clicks' errors: 4.7 standard deviations.
_REWEIGHTINGS = 3  # Rounds of estimating noise and fitting again. Shared points spread one camera's noise at first.
_K1_SIGMA = 0.15  # The prior on the radial distortion of a lens that is estimated from the targets.
_MAP_HEIGHT_M = 1.0  # Of the error map, unless the cameras are low.


def calibrate_from_targets(targets: Targets, lenses: Mapping[str, KnownLens | tuple[int, int]]) -> Calibration:
    """A camera that has only an image size in `lenses` gets a focal length from the targets."""
    names, known_m = targets.cameras, targets.points_m()
    seen = targets.observations(names)
    _require_usable(targets, lenses, known_m)
    given = [lenses[name] for name in names]
    guessed = np.array([not isinstance(lens, KnownLens) for lens in given])
    start = tuple(
        lens.lens if isinstance(lens, KnownLens) else guess_lens(name, lens, known_m[seen.body[at]], seen.pixels[at])
        for name, lens, at in zip(names, given, seen.by_camera(len(names)), strict=True)
    )
    solver = _RobustSolver(known_m, seen, guessed)
    fit = solver.reject_outliers(initial_fit(names, start, known_m, seen))
    order_warnings, order_notes = check_click_order(targets, fit, solver.known_m, solver.seen, solver.kept)
    if order_warnings or order_notes:  # Then many dropped clicks may be a wrong order, and must not pass for noise.
        _require_agreement(targets, solver)
    held, fit = fit.free, refine_lenses(fit)
    notes = [] if fit.free is held else [REFINED_NOTE]
    fit, noise, noisy = solver.weigh_cameras(fit)
    _require_agreement(targets, solver)

    rejected, warnings = _explain(targets, solver, fit)
    focals_px = {names[c]: fit.model.focals_px[c] for c in np.flatnonzero(guessed)}
    guesses = [f"The focal length of {name} is from the targets: {px:.0f} px." for name, px in focals_px.items()]
    variance_px2 = (np.sum(fit.errors_px**2) + CLICK_WEIGHT * CLICK_PX**2) / (fit.redundancy + CLICK_WEIGHT)
    covariances = [lens.covariance if isinstance(lens, KnownLens) else None for lens in given]
    height_m = min(_MAP_HEIGHT_M, 0.5 * float(np.abs(fit.model.centres_m[:, 2]).mean()))
    uncertainty = assess(fit, variance_px2, covariances, height_m)
    redo = [
        f"The clicks of camera {names[c]} scatter by {noise.sigmas_px[c]:.1f} px, the others' by "
        f"{noise.pooled_px(~noisy):.1f} px, so it may be {uncertainty.centres_mm[c]:.0f} mm off. "
        "Click its targets again, zoomed in; if that does not help, calibrate its lens again."
        for c in np.flatnonzero(noisy)
    ]
    fit = solver.unweighted(fit)
    shown = seen[np.isin(seen.body, fit.seen.body) | ~np.isnan(known_m[seen.body, 0])]
    placed = replace(fit.model, positions_m=fit.positions_or(np.nan_to_num(known_m)))
    errors_m = fit.model.triangulate(fit.seen, len(known_m)) - solver.known_m
    errors_m = errors_m[np.isfinite(errors_m[:, 0])]
    if rms(errors_m) > 0.2 * np.linalg.norm(np.nanstd(known_m, 0)):
        raise InputError(f"the targets are {1000 * rms(errors_m):.0f} mm from where the cameras see them. {_CHECK}")
    calibration = Calibration(
        tuple(names),
        fit,
        shown,
        linearise(placed, shown).residuals_px,
        uncertainty,
        {"targets": 1000 * rms(errors_m)} if len(errors_m) else {},
        guesses + notes + order_notes,
        order_warnings + redo + warnings,
        rejected,
        noise_px=noise.sigmas_px,
        noisy_cameras=[names[c] for c in np.flatnonzero(noisy)],
    )
    if_vague = f"{ADD_TARGETS} Or calibrate the lenses with a board first." if guessed.any() else ADD_TARGETS
    calibration.require_sound(" ".join([*redo, _CHECK]), " ".join([*redo, if_vague]))
    return calibration.with_advice(f"Click again, zoomed in. {_CHECK}", if_vague)


class _RobustSolver:
    """Fits, while it releases mistyped targets from their coordinates and drops wrong clicks."""

    def __init__(self, known_m: np.ndarray, seen: Observations, guessed: np.ndarray) -> None:
        self.known_m, self.seen, self.guessed = known_m.copy(), seen, guessed
        self.kept, self.measured = np.ones(len(seen), bool), np.isfinite(known_m[:, 0])

    @property
    def released(self) -> np.ndarray:
        """(target,): those whose coordinates are not used."""
        return self.measured & np.isnan(self.known_m[:, 0])

    def fit(
        self, model: BundleModel, known_m: np.ndarray, kept: np.ndarray, robust_px: float | None = None
    ) -> BundleFit:
        model, seen, free = point_problem(model, known_m, self.seen[kept])
        free.lenses[:, [0, 4]] = self.guessed[:, None]  # The focal length and k1.
        k1_prior = np.where(np.arange(LENS_PARAMETERS) == 4, (2 * CLICK_PX / _K1_SIGMA) ** 2, 0)
        return adjust(model, seen, replace(free, prior_weights=k1_prior), robust_px)

    def reject_outliers(self, fit: BundleFit) -> BundleFit:
        focals_px = fit.model.focals_px
        robust_px = _OUTLIER_RAD / 2 * focals_px.min()
        fit = self._weigh_kinds(fit)
        for _ in range(2):  # Targets first: a click of a mistyped one is not wrong.
            fit = self.fit(fit.model, self.known_m, self.kept, robust_px)
            floors_px = _OUTLIER_RAD * focals_px[fit.seen.camera] * fit.seen.weight
            wrong = fit.errors_px > np.maximum(floors_px, _OUTLIER_SIGMAS * fit.sigma_px)
            outliers, clicks = (np.bincount(fit.seen.body, each, len(self.known_m)) for each in (wrong, None))
            mistyped = (outliers > 1) & (2 * outliers > clicks) & ~fit.free.bodies
            if not mistyped.any():
                break
            self.known_m[mistyped] = np.nan
        self.kept[self.rows(fit.seen[wrong])] = False
        fit = self.fit(fit.model, self.known_m, self.kept)
        for _ in range(len(self.seen) // 8):
            if not (better := self._release_one(fit)):
                break
            fit = better
        return fit

    def _weigh_kinds(self, fit: BundleFit) -> BundleFit:
        """Detected points can be far more precise than measured targets, which must then not bend the rig."""
        is_free = fit.free.bodies[fit.seen.body]
        ratio = median(fit.errors_px[is_free]) / max(median(fit.errors_px[~is_free]), 1e-9)
        if is_free.sum() < _MANY_POINTS or not 0 < ratio < 1 / 3:
            return fit
        self.seen = replace(self.seen, weight=np.where(fit.free.bodies[self.seen.body], 1, max(ratio, 0.01)))
        return self.fit(fit.model, self.known_m, self.kept, _OUTLIER_SIGMAS * median(fit.errors_px))

    def weigh_cameras(self, fit: BundleFit) -> tuple[BundleFit, ClickNoise, np.ndarray]:
        """A fit in which noisy cameras count for less, each camera's noise, and which are the noisy ones."""
        weight = np.ones(len(self.guessed))
        noise = ClickNoise.of(fit, weight)
        # Dropping a noisy camera's worst clicks hides its noise, so it is judged with them.
        kept = self._readmitted(fit, noise, np.ones_like(self.guessed))
        judged = noise if (kept == self.kept).all() else ClickNoise.of(self._weighted(fit, kept, weight), weight)
        noisy = judged.noisy()
        if not noisy.any():
            return fit, noise, noisy
        for _ in range(_REWEIGHTINGS):
            self.kept = self._readmitted(fit, noise, noisy)
            weight = np.where(noisy, np.fmin(noise.pooled_px(~noisy) / noise.sigmas_px, 1), 1)
            fit = self._weighted(fit, self.kept, weight)
            noise = ClickNoise.of(fit, weight)
        return fit, noise, noisy

    def _readmitted(self, fit: BundleFit, noise: ClickNoise, cameras: np.ndarray) -> np.ndarray:
        """The kept clicks, and the dropped ones of these cameras whose error their own noise explains."""
        model, seen, _ = point_problem(fit.model, self.known_m, self.seen)
        errors_px = linearise(model, seen).errors_px
        # The median speaks for a camera that lost most of its clicks, since the few that are left fit too well.
        medians_px = np.array([median(errors_px[rows]) for rows in seen.by_camera(len(cameras))])
        most_px = 2 * OUTLIER_RAD * model.focals_px
        limits_px = np.minimum(np.fmax(_INLIER_SIGMAS * noise.sigmas_px, _INLIER_MEDIANS * medians_px), most_px)
        usual = errors_px < limits_px[seen.camera]
        kept = self.kept.copy()
        kept[self.rows(seen[usual & cameras[seen.camera]])] = True
        return kept

    def _weighted(self, fit: BundleFit, kept: np.ndarray, weight: np.ndarray) -> BundleFit:
        model, seen, _ = point_problem(fit.model, self.known_m, self.seen[kept])
        return adjust(model, replace(seen, weight=seen.weight * weight[seen.camera]), fit.free)

    def unweighted(self, fit: BundleFit) -> BundleFit:
        """With a noisy camera's residuals at their full size again, to be judged and shown."""
        return replace(fit, seen=self.seen[self.rows(fit.seen)]).with_model(fit.model)

    def rows(self, part: Observations) -> np.ndarray:
        """Where some of the observations stand among all."""
        bodies = len(self.known_m)
        return np.searchsorted(self.seen.camera * bodies + self.seen.body, part.camera * bodies + part.body)

    def _release_one(self, fit: BundleFit) -> BundleFit | None:
        """With few targets, an outlier has high leverage and a small residual. Only a fit without it shows it."""
        measured = np.flatnonzero(~fit.free.bodies[fit.seen.body])
        worst = measured[np.argsort(-fit.errors_px[measured])[:_SUSPECTS]]
        if not len(worst) or fit.errors_px[worst[0]] ** 2 < 4 * fit.variance_px2:
            return None
        trials = []
        for row in worst:
            without = self.kept.copy()
            without[self.rows(fit.seen[np.array([row])])] = False
            trial = self.fit(fit.model, self.known_m, without)
            error_px = linearise(trial.model, fit.seen[np.array([row])]).errors_px[0]
            if error_px > _OUTLIER_RAD * fit.model.lenses[fit.seen.camera[row]].focal_px:
                trials.append((trial, self.known_m, without))
        for target in set(fit.seen.body[worst].tolist()):
            known_m = self.known_m.copy()
            known_m[target] = np.nan
            trial = self.fit(fit.model, known_m, self.kept)
            moved_m = np.linalg.norm(trial.model.positions_m[target] - self.known_m[target])
            if target in trial.seen.body and moved_m > _MISTYPED_M:
                trials.append((trial, known_m, self.kept))
        if not trials:
            return None
        trial, known_m, kept = min(trials, key=lambda each: each[0].variance_px2)
        if trial.redundancy < 4 or fit.cost_px2 - trial.cost_px2 < _SIGNIFICANT * max(trial.variance_px2, CLICK_PX**2):
            return None
        self.known_m, self.kept = known_m, kept
        return trial


def _require_agreement(targets: Targets, solver: _RobustSolver) -> None:
    """Refuses a camera whose clicks are largely wrong."""
    cameras, names, seen = targets.cameras, targets.names, solver.seen
    for camera, rows in zip(cameras, seen.by_camera(len(cameras)), strict=True):
        wrong = ~solver.kept[rows] | solver.released[seen.body[rows]]
        if (~wrong).sum() < max(MIN_TARGETS + wrong.any(), 0.6 * len(wrong)):
            listed = ", ".join(names[body] for body in seen.body[rows][wrong][:10])
            raise InputError(
                f"too few clicks of camera {camera} agree to trust any: it cannot fit {listed}. "
                f"Click them again. {_CHECK}"
            )


def _explain(targets: Targets, solver: _RobustSolver, fit: BundleFit) -> tuple[list[str], list[str]]:
    """The rejected targets, and a sentence on each."""
    cameras, names, seen, released = targets.cameras, targets.names, solver.seen, solver.released
    warnings = []
    if seen.weight.min() < 0.2:
        fit_worse = f"The measured targets fit {1 / seen.weight.min():.0f} times worse than the other points"
        warnings.append(f"{fit_worse}, so they set little but the world's place and scale.")
    for body in np.flatnonzero(released):
        where = ", ".join(f"{each:.3f}" for each in fit.model.positions_m[body])
        found = f"the cameras put it at ({where}) m" if body in fit.seen.body else "its clicks do not agree either"
        warnings.append(f"Target {names[body]} seems mistyped, so its coordinates were not used: {found}.")
    dropped = np.flatnonzero(~solver.kept)
    for row in dropped[:20]:
        click = f"Target {names[seen.body[row]]} in camera {cameras[seen.camera[row]]}"
        warnings.append(f"{click} seems mislabelled or mistyped, so that click was not used.")
    if len(dropped) > 20:
        warnings.append(f"{len(dropped) - 20} more clicks were not used.")
    return [names[body] for body in sorted({*np.flatnonzero(released), *seen.body[dropped]})], warnings


def _require_usable(targets: Targets, lenses: Mapping[str, KnownLens | tuple[int, int]], known_m: np.ndarray) -> None:
    if not targets.clicks_px or np.isnan(known_m).all():
        raise InputError("no target has both coordinates and clicks. Measure some, and click them with `mocap label`.")
    for (camera, target), (u, v) in targets.clicks_px.items():
        lens = lenses[camera]
        width, height = lens.lens.size_px if isinstance(lens, KnownLens) else lens
        if not (-0.02 < u / width < 1.02 and -0.02 < v / height < 1.02):
            raise InputError(
                f"target {target} in camera {camera} is at {u:g}, {v:g}, outside its {width}x{height} image. "
                "Click in pictures of the size and orientation that the lens was calibrated at."
            )
    span_m = np.linalg.norm(np.nanmax(known_m, 0) - np.nanmin(known_m, 0))
    if span_m > 100:
        raise InputError(
            f"the targets lie {span_m:.0f} m apart. If they are not in metres, name the columns x_mm or x_cm and so on."
        )
