"""Extrinsics from a wand: two markers a known distance apart, seen in many places. Cameras may face each other.

One pair's essential matrix (RANSAC) gives the first points, PnP the other cameras, and bundle adjustment frees all.
The wand's length only sets the scale afterwards, so its spread is an independent check.
"""

from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations

import cv2
import numpy as np

from mocap.calib.bundle import BundleFit, BundleModel, Observations, adjust, linearise
from mocap.calib.calibration import Calibration
from mocap.calib.intrinsics import KnownLens
from mocap.calib.pnp import OUTLIER_RAD
from mocap.calib.targets.clicks import Targets
from mocap.calib.targets.initial_poses import initial_fit, point_problem
from mocap.calib.uncertainty import assess
from mocap.calib.world import upright
from mocap.errors import InputError
from mocap.model.lens import Lens
from mocap.util.arrays import median

_MIN_PLACES = 8  # Of the wand, that one pair of cameras shares.
_OUTLIER_SIGMAS = 6.0
_TRIED_PAIRS = 6  # Of cameras.
_MAX_STRETCH = 0.05  # The standard deviation of the wand's length, as a share of it.
_CHECK = "Check that each end has one name in all cameras, that they are in sync, and that the intrinsics are theirs."
_ADD = "Show the wand in more places, high and low, all over the room."
_NO_FLOOR = "The scale is the wand's. There is no floor: z is up as far as the cameras are upright."


def calibrate_from_wand(targets: Targets, lenses: Mapping[str, KnownLens], length_m: float) -> Calibration:
    """The wand's ends are the targets <place>a and <place>b. Others are loose markers. No position is used."""
    if not 0.02 <= length_m <= 5:
        raise InputError(f"a wand of {length_m:g} m cannot be meant. Give the distance between its markers, as 500mm.")
    names, count = targets.cameras, len(targets.names)
    seen, ends, own = targets.observations(names), _ends(targets), tuple(lenses[name].lens for name in names)
    fit = initial_fit(names, own, _initial_points_m(own, seen, count, ends, length_m), seen)
    fit = _adjusted(fit.model, seen, OUTLIER_RAD / 3 * fit.model.focals_px.min())
    fit = _adjusted(fit.model, fit.seen[fit.errors_px <= _OUTLIER_SIGMAS * max(fit.sigma_px, 0.1)], None)

    lengths = _lengths(fit.positions_or(np.nan), ends)
    factor = length_m / median(lengths)
    stretch_m = 1.48 * median(np.abs(factor * lengths - length_m))  # A standard deviation, from the MAD.
    if not stretch_m < _MAX_STRETCH * length_m:
        raise InputError(f"the wand's length varies by {1000 * stretch_m:.0f} mm from place to place. {_CHECK}")
    model = fit.model.scaled(factor)
    world = upright(model, None, np.median(model.points_m(fit.seen), 0), _NO_FLOOR)
    fit = fit.with_model(model.moved(world.rotation, world.translation_m))
    shown = seen[np.isin(seen.body, fit.seen.body)]
    residuals_px, checks_mm = linearise(fit.model, shown).residuals_px, {"wand": 1000 * stretch_m}
    uncertainty = assess(fit, fit.variance_px2, [lenses[name].covariance for name in names], None, scaled=False)
    calibration = Calibration(tuple(names), fit, shown, residuals_px, uncertainty, checks_mm, [world.note])
    calibration.require_sound(_CHECK, _ADD)
    return calibration


def _ends(targets: Targets) -> np.ndarray:
    """(place, 2), as indices of targets."""
    index = {name.lower(): each for each, name in enumerate(targets.names)}
    places = [name[:-1] for name in index if name.endswith("a") and name[:-1] + "b" in index]
    if len(places) < _MIN_PLACES:
        raise InputError(f"has {len(places)} places of the wand, and needs {_MIN_PLACES}. Name its ends 1a, 1b, 2a...")
    return np.array([(index[place + "a"], index[place + "b"]) for place in places])


def _lengths(points: np.ndarray, ends: np.ndarray) -> np.ndarray:
    return np.linalg.norm(points[ends[:, 0]] - points[ends[:, 1]], axis=1)


def _initial_points_m(
    lenses: tuple[Lens, ...], seen: Observations, count: int, ends: np.ndarray, length_m: float
) -> np.ndarray:
    """As triangulated by the pair of cameras for which the wand's length varies least."""
    normalised = np.full((len(lenses), count, 2), np.nan)
    for camera, rows in enumerate(seen.by_camera(len(lenses))):
        rays = lenses[camera].unproject(seen.pixels[rows])
        normalised[camera, seen.body[rows]] = rays[:, :2] / np.where(rays[:, 2:] > 0.1, rays[:, 2:], np.nan)
    shared = {pair: np.isfinite(normalised[list(pair)]).all((0, 2)) for pair in combinations(range(len(lenses)), 2)}
    found = []
    for pair in sorted(shared, key=lambda pair: -shared[pair].sum())[:_TRIED_PAIRS]:
        if shared[pair][ends].all(1).sum() < _MIN_PLACES:
            continue
        a, b = np.ascontiguousarray(normalised[list(pair)][:, shared[pair]])
        essential, inliers = cv2.findEssentialMat(a, b, np.eye(3), cv2.USAC_ACCURATE, 0.999, OUTLIER_RAD / 4)
        if essential is None:
            continue
        _, rotation, translation, _ = cv2.recoverPose(essential[:3], a, b, np.eye(3), mask=inliers)
        rotations, translations = np.tile(np.eye(3), (len(lenses), 1, 1)), np.zeros((len(lenses), 3))
        rotations[pair[1]], translations[pair[1]] = rotation, translation.ravel()
        model = BundleModel.of_points(lenses, rotations, translations, np.zeros((count, 3)))
        points = model.triangulate(seen[np.isin(seen.camera, pair)], count)
        if np.isfinite(middle := median(lengths := _lengths(points, ends))):
            # The first camera is put far above the world's floor, which means nothing yet.
            found.append((median(np.abs(lengths / middle - 1)), points * length_m / middle + (0, 0, 1e3 * length_m)))
    if not found:
        raise InputError(f"no two cameras see both ends of the wand in {_MIN_PLACES} places. {_ADD}")
    return min(found, key=lambda each: each[0])[1]


def _adjusted(model: BundleModel, seen: Observations, robust_px: float | None) -> BundleFit:
    """With every point free, and the first camera held."""
    model, seen, free = point_problem(model, np.full_like(model.positions_m, np.nan), seen)
    return adjust(model, seen, replace(free, poses=np.arange(len(model.lenses)) > 0), robust_px)
