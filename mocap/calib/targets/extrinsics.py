"""A rig from labelled targets: the thesis's way, with wrong labels found and named."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from mocap.arrays import median
from mocap.calib.bundle import Fit, Freedom, Model, Observations, adjust, linearise
from mocap.calib.calibration import Calibration, rms
from mocap.calib.lenses import KnownLens, refined_if_clearly_better
from mocap.calib.pnp import GROSS_RAD
from mocap.calib.points import intersect
from mocap.calib.targets.click_noise import CLICK_PX, CLICK_WEIGHT, ClickNoise
from mocap.calib.targets.click_order import judge_order
from mocap.calib.targets.clicks import Targets
from mocap.calib.targets.initial_poses import ADD_TARGETS, LEAST_TARGETS, first_poses, guess_lens, solvable
from mocap.calib.uncertainty import assess
from mocap.errors import InputError
from mocap.lens import LENS_PARAMETERS

_CHECK = "Check the targets' coordinates and labels, and that the intrinsics are this camera's at this image size."
_WRONG_RAD, _WRONG_SIGMAS = 0.006, 6.0  # A click must miss by both to be wrong. A tape measure errs by less.
_SIGNIFICANT = 30.0  # Times the variance: what releasing one target or click must save.
_MISTYPED_M = 0.03
_SUSPECTS = 4
_MANY_POINTS = 100  # Sightings of unmeasured points that are enough to judge their noise by.
_USUAL_SIGMAS = 8.0  # Of a camera's kept clicks, which understate its noise by up to a half once the worst are gone.
_USUAL_MEDIANS = 4.0  # Of all its clicks' misses: 4.7 standard deviations.
_REWEIGHTINGS = 3  # Rounds of estimating noise and fitting again. Shared points spread one camera's noise at first.
_MAP_HEIGHT_M = 1.0


def calibrate_from_targets(targets: Targets, lenses: Mapping[str, KnownLens | tuple[int, int]]) -> Calibration:
    """A camera that has only an image size in `lenses` gets a focal length from the targets."""
    names, known_m = targets.cameras, targets.points_m()
    seen = targets.observations(names)
    _require_usable(targets, lenses, known_m)
    given = [lenses[name] for name in names]
    spans = seen.by_camera(len(names))
    start = tuple(
        lens.lens
        if isinstance(lens, KnownLens)
        else guess_lens(name, lens, known_m[seen.body[rows]], seen.pixels[rows])
        for name, lens, rows in zip(names, given, spans, strict=True)
    )
    guessed = np.array([not isinstance(lens, KnownLens) for lens in given])
    solver = _Solver(known_m, seen, guessed)
    fit = solver.weed(first_poses(names, start, known_m, seen))
    order_warnings, order_notes = judge_order(targets, fit, solver.known_m, solver.seen, solver.kept)
    if order_warnings or order_notes:  # Then many dropped clicks may be a wrong order, and must not pass for noise.
        _require_agreement(targets, solver)
    held = fit.model.lenses
    fit = refined_if_clearly_better(fit)
    refined = fit.model.lenses is not held
    fit, noise, noisy = solver.weigh_cameras(fit)
    _require_agreement(targets, solver)

    rejected, warnings = _explain(targets, solver, fit)
    notes = [
        f"The focal length of {names[c]} is from the targets: {fit.model.lenses[c].focal_px:.0f} px."
        for c in np.flatnonzero(guessed)
    ]
    notes += ["The sightings clearly improve on the given lenses, so those were refined."] * refined
    variance_px2 = (np.sum(fit.misses_px**2) + CLICK_WEIGHT * CLICK_PX**2) / (fit.redundancy + CLICK_WEIGHT)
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
    placed = replace(
        fit.model,
        positions_m=np.where(
            np.isin(np.arange(len(known_m)), fit.seen.body)[:, None], fit.model.positions_m, np.nan_to_num(known_m)
        ),
    )
    misses_m = intersect(fit.model, fit.seen, len(known_m)) - solver.known_m
    misses_m = misses_m[np.isfinite(misses_m[:, 0])]
    if rms(misses_m) > 0.2 * np.linalg.norm(np.nanstd(known_m, 0)):
        raise InputError(f"the targets are {1000 * rms(misses_m):.0f} mm from where the cameras see them. {_CHECK}")
    calibration = Calibration(
        tuple(names),
        fit,
        shown,
        linearise(placed, shown).residuals_px,
        uncertainty,
        {"targets": 1000 * rms(misses_m)} if len(misses_m) else {},
        notes + order_notes,
        order_warnings + redo + warnings,
        rejected,
        noise_px=noise.sigmas_px,
        noisy_cameras=[names[c] for c in np.flatnonzero(noisy)],
    )
    if_vague = ADD_TARGETS + " Or calibrate the lenses with a board first." * bool(guessed.any())
    calibration.require_sound(" ".join([*redo, _CHECK]), " ".join([*redo, if_vague]))
    return calibration.with_advice(f"Click again, zoomed in. {_CHECK}", if_vague)


class _Solver:
    """Fits, while it releases mistyped targets from their coordinates and drops wrong clicks."""

    def __init__(self, known_m: np.ndarray, seen: Observations, guessed: np.ndarray) -> None:
        self.known_m, self.seen, self.guessed = known_m.copy(), seen, guessed
        self.kept, self.measured = np.ones(len(seen), bool), np.isfinite(known_m[:, 0])

    @property
    def released(self) -> np.ndarray:
        """(target,): those whose coordinates are not used."""
        return self.measured & np.isnan(self.known_m[:, 0])

    def fit(self, model: Model, known_m: np.ndarray, kept: np.ndarray, robust_px: float | None = None) -> Fit:
        model, seen, freedom = solvable(model, known_m, self.seen[kept], np.ones(len(self.guessed), bool))
        return adjust(model, seen, _with_focal_lengths(freedom, self.guessed), robust_px)

    def weed(self, fit: Fit) -> Fit:
        focals_px = np.array([lens.focal_px for lens in fit.model.lenses])
        robust_px = _WRONG_RAD / 2 * focals_px.min()
        fit = self._weigh_kinds(fit)
        for _ in range(2):  # Targets first: a click of a mistyped one is not wrong.
            fit = self.fit(fit.model, self.known_m, self.kept, robust_px)
            floors_px = _WRONG_RAD * focals_px[fit.seen.camera] * fit.seen.trust
            wrong = fit.misses_px > np.maximum(floors_px, _WRONG_SIGMAS * fit.sigma_px)
            misses, clicks = (np.bincount(fit.seen.body, each, len(self.known_m)) for each in (wrong, None))
            mistyped = (misses > 1) & (2 * misses > clicks) & ~fit.freedom.bodies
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

    def _weigh_kinds(self, fit: Fit) -> Fit:
        """Detected points can be far more precise than measured targets, which must then not bend the rig."""
        free = fit.freedom.bodies[fit.seen.body]
        ratio = median(fit.misses_px[free]) / max(median(fit.misses_px[~free]), 1e-9)
        if free.sum() < _MANY_POINTS or not 0 < ratio < 1 / 3:
            return fit
        self.seen = replace(self.seen, trust=np.where(fit.freedom.bodies[self.seen.body], 1, max(ratio, 0.01)))
        return self.fit(fit.model, self.known_m, self.kept, _WRONG_SIGMAS * median(fit.misses_px))

    def weigh_cameras(self, fit: Fit) -> tuple[Fit, ClickNoise, np.ndarray]:
        """A fit in which noisy cameras count for less, each camera's noise, and which are the noisy ones."""
        trust = np.ones(len(self.guessed))
        noise = ClickNoise.of(fit, trust)
        # Dropping a noisy camera's worst clicks hides its noise, so it is judged with them.
        kept = self._with_usual(fit, noise, trust > 0)
        judged = noise if (kept == self.kept).all() else ClickNoise.of(self._weighted(fit, kept, trust), trust)
        noisy = judged.noisy()
        for _ in range(_REWEIGHTINGS * bool(noisy.any())):
            self.kept = self._with_usual(fit, noise, noisy)
            trust = np.where(noisy, np.fmin(noise.pooled_px(~noisy) / noise.sigmas_px, 1), 1)
            fit = self._weighted(fit, self.kept, trust)
            noise = ClickNoise.of(fit, trust)
        return fit, noise, noisy

    def _with_usual(self, fit: Fit, noise: ClickNoise, cameras: np.ndarray) -> np.ndarray:
        """The kept clicks, and the dropped ones of these cameras that miss by no more than their own noise explains."""
        model, seen, _ = solvable(fit.model, self.known_m, self.seen, np.ones_like(cameras))
        misses_px = linearise(model, seen).misses_px
        # The median speaks for a camera that lost most of its clicks, since the few that are left fit too well.
        medians_px = np.array([median(misses_px[rows]) for rows in seen.by_camera(len(cameras))])
        most_px = 2 * GROSS_RAD * np.array([lens.focal_px for lens in model.lenses])
        limits_px = np.minimum(np.fmax(_USUAL_SIGMAS * noise.sigmas_px, _USUAL_MEDIANS * medians_px), most_px)
        usual = misses_px < limits_px[seen.camera]
        kept = self.kept.copy()
        kept[self.rows(seen[usual & cameras[seen.camera]])] = True
        return kept

    def _weighted(self, fit: Fit, kept: np.ndarray, trust: np.ndarray) -> Fit:
        model, seen, _ = solvable(fit.model, self.known_m, self.seen[kept], trust > 0)
        return adjust(model, replace(seen, trust=seen.trust * trust[seen.camera]), fit.freedom)

    def unweighted(self, fit: Fit) -> Fit:
        """With a noisy camera's residuals at their full size again, to be judged and shown."""
        return replace(fit, seen=self.seen[self.rows(fit.seen)]).with_model(fit.model)

    def rows(self, part: Observations) -> np.ndarray:
        """Where some of the observations stand among all."""
        bodies = len(self.known_m)
        return np.searchsorted(self.seen.camera * bodies + self.seen.body, part.camera * bodies + part.body)

    def _release_one(self, fit: Fit) -> Fit | None:
        """With few targets, a wrong one pulls the pose along and hides. Only a fit without it shows it."""
        measured = np.flatnonzero(~fit.freedom.bodies[fit.seen.body])
        worst = measured[np.argsort(-fit.misses_px[measured])[:_SUSPECTS]]
        if not len(worst) or fit.misses_px[worst[0]] ** 2 < 4 * fit.variance_px2:
            return None
        trials = []
        for row in worst:
            without = self.kept.copy()
            without[self.rows(fit.seen[np.array([row])])] = False
            trial = self.fit(fit.model, self.known_m, without)
            miss_px = linearise(trial.model, fit.seen[np.array([row])]).misses_px[0]
            if miss_px > _WRONG_RAD * fit.model.lenses[fit.seen.camera[row]].focal_px:
                trials.append((trial, self.known_m, without))
        for target in set(fit.seen.body[worst].tolist()):
            known_m = self.known_m.copy()
            known_m[target] = np.nan
            trial = self.fit(fit.model, known_m, self.kept)
            if (
                target in trial.seen.body
                and np.linalg.norm(trial.model.positions_m[target] - self.known_m[target]) > _MISTYPED_M
            ):
                trials.append((trial, known_m, self.kept))
        if not trials:
            return None
        trial, known_m, kept = min(trials, key=lambda each: each[0].variance_px2)
        if trial.redundancy < 4 or fit.cost_px2 - trial.cost_px2 < _SIGNIFICANT * max(trial.variance_px2, CLICK_PX**2):
            return None
        self.known_m, self.kept = known_m, kept
        return trial


def _require_agreement(targets: Targets, solver: _Solver) -> None:
    """Refuses a camera whose clicks are largely wrong."""
    cameras, names, seen = targets.cameras, targets.names, solver.seen
    for camera, rows in zip(cameras, seen.by_camera(len(cameras)), strict=True):
        wrong = ~solver.kept[rows] | solver.released[seen.body[rows]]
        if (~wrong).sum() < max(LEAST_TARGETS + wrong.any(), 0.6 * len(wrong)):
            listed = ", ".join(names[body] for body in seen.body[rows][wrong][:10])
            raise InputError(
                f"too few clicks of camera {camera} agree to trust any: it cannot fit {listed}. "
                f"Click them again. {_CHECK}"
            )


def _explain(targets: Targets, solver: _Solver, fit: Fit) -> tuple[list[str], list[str]]:
    """The rejected targets, and a sentence on each."""
    cameras, names, seen, released = targets.cameras, targets.names, solver.seen, solver.released
    warnings = [
        f"The measured targets fit {1 / seen.trust.min():.0f} times worse than the other points, so they set little "
        "but the world's place and scale."
    ] * bool(seen.trust.min() < 0.2)
    for body in np.flatnonzero(released):
        where = ", ".join(f"{each:.3f}" for each in fit.model.positions_m[body])
        found = f"the cameras put it at ({where}) m" if body in fit.seen.body else "its clicks do not agree either"
        warnings.append(f"Target {names[body]} seems mistyped, so its coordinates were not used: {found}.")
    dropped = np.flatnonzero(~solver.kept)
    warnings += [
        f"Target {names[seen.body[row]]} in camera {cameras[seen.camera[row]]} seems mislabelled or mistyped, "
        "so that click was not used."
        for row in dropped[:20]
    ] + [f"{len(dropped) - 20} more clicks were not used."] * (len(dropped) > 20)
    return [names[body] for body in sorted({*np.flatnonzero(released), *seen.body[dropped]})], warnings


def _with_focal_lengths(freedom: Freedom, guessed: np.ndarray) -> Freedom:
    """Frees the focal length of guessed lenses, and k1 as far as ordinary lenses have it."""
    is_k1 = np.arange(LENS_PARAMETERS) == 4
    return replace(
        freedom,
        lenses=guessed[:, None] & (is_k1 | (np.arange(LENS_PARAMETERS) == 0)),
        stiffness=is_k1 * (2 * CLICK_PX / 0.15) ** 2,
    )


def _require_usable(targets: Targets, lenses: Mapping[str, KnownLens | tuple[int, int]], known_m: np.ndarray) -> None:
    if not targets.clicks_px or np.isnan(known_m).all():
        raise InputError("no target has both coordinates and clicks. Measure some, and click them with `mocap label`.")
    for (camera, target), pixel in targets.clicks_px.items():
        lens = lenses[camera]
        width, height = lens.lens.size_px if isinstance(lens, KnownLens) else lens
        if not (-0.02 < pixel[0] / width < 1.02 and -0.02 < pixel[1] / height < 1.02):
            raise InputError(
                f"target {target} in camera {camera} is at {pixel[0]:g}, {pixel[1]:g}, outside its "
                f"{width}x{height} image. "
                "Click in pictures of the size and orientation that the lens was calibrated at."
            )
    span_m = np.linalg.norm(np.nanmax(known_m, 0) - np.nanmin(known_m, 0))
    if span_m > 100:
        raise InputError(
            f"the targets lie {span_m:.0f} m apart. If they are not in metres, name the columns x_mm or x_cm and so on."
        )
