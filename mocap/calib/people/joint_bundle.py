"""A bundle adjustment whose points are the joints of the people whom a rig sees."""

from dataclasses import dataclass, replace

import numpy as np

from mocap.calib.bundle import BundleFit, BundleModel, FreeParameters, Observations, adjust
from mocap.calib.people.matching import GATE_M, MATCHED, Reference, Sample
from mocap.errors import InputError
from mocap.model.camera import Rig
from mocap.model.scene import Scene
from mocap.util.arrays import distinct, median, spread

_OUTLIER_SIGMAS = 4.0
_MIN_OBSERVATIONS = 20  # For each camera.
_CELL_M = 0.5  # A person's poses within one such cube count as one independent place.


class TooFewJoints(InputError):
    """A start that `calibrate_from_people` passes over."""


@dataclass(frozen=True, eq=False)
class JointBundle:
    """`seen` includes the outliers. `places` counts the independent places of the people."""

    rig: Rig
    fit: BundleFit
    seen: Observations
    places: int


def adjust_to_people(scene: Scene, observations: int) -> JointBundle:
    """With about so many observations. The first camera stays, and the rig keeps its size."""
    people, body, rig = Reference.of_people(scene), scene.skeleton.body_joints, scene.rig
    cameras, keys, pixels = _observations(scene, people, observations)
    keys, point = np.unique(keys, return_inverse=True)
    points_m = people.vectors[keys // body, :, keys % body]

    def shared(seen: Observations) -> Observations:
        return seen[np.bincount(seen.body, minlength=len(keys))[seen.body] > 1]

    # A detector's error is a length on the body, not an angle.
    ranges_m = np.linalg.norm(points_m[point] - rig.centres_m[cameras], axis=1)
    px_per_m = np.array([camera.lens.focal_px for camera in rig])[cameras] / ranges_m
    offered = shared(replace(Observations.of_points(cameras, point, pixels), weight=median(px_per_m) / px_per_m))
    if np.bincount(offered.camera, minlength=len(rig)).min() < _MIN_OBSERVATIONS:
        raise TooFewJoints("the cameras share too few joints. Record people for longer, in view of several.")
    free = FreeParameters.of_poses(np.arange(len(rig)) > 0, np.ones(len(keys), bool))
    fit = adjust(BundleModel.of_rig(rig, points_m), offered, free, GATE_M / 2 * scene.subject_scale * median(px_per_m))
    kept = shared(offered[fit.errors_px < _OUTLIER_SIGMAS * fit.sigma_px + 1e-3])
    fit = adjust(fit.model, kept, replace(free, bodies=np.bincount(kept.body, minlength=len(keys)) > 0))
    model = fit.model.scaled(rig.spread_m / fit.model.rig(rig.names).spread_m)

    rows = distinct(keys // body)
    cells = np.nanmean(people.vectors[rows, :, :body], -1) // (_CELL_M * scene.subject_scale)
    places = len(np.unique(np.column_stack([people.person[rows], cells]), axis=0))
    return JointBundle(model.rig(rig.names), replace(fit, model=model), offered, places)


def _observations(scene: Scene, people: Reference, most: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Of each: its camera, its joint's number among all of `people`, and its pixel."""
    body, times_s = scene.skeleton.body_joints, distinct(people.times_s)
    frames = 1 + most * len(times_s) // max(len(people.times_s) * body * len(scene.rig), 1)
    instants, found = np.searchsorted(scene.timeline.times_s, times_s[spread(len(times_s), frames)]), []
    for index, camera in enumerate(scene.rig):
        sample = Sample.at(scene, camera.name, instants)
        matched, rows = people.one_each(sample.rays(camera), 2 * GATE_M, MATCHED)
        pixels = sample.pixels[matched].astype(float)
        seen, joint = np.nonzero(np.isfinite(pixels[..., 0] + people.vectors[rows, 0, :body]))
        found.append((np.full(len(seen), index), rows[seen] * body + joint, pixels[seen, joint]))
    cameras, keys, pixels = map(np.concatenate, zip(*found, strict=True))
    return cameras, keys, pixels
