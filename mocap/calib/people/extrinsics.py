"""Incremental structure from motion on joints: a pair of cameras first, the others by PnP, then bundle adjustment.

It needs synchronised cameras and known intrinsics. People who stay on one spot give an uncertain rig.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from mocap.calib.bundle import BundleModel, linearise
from mocap.calib.calibration import CHECK_SYNC, Calibration
from mocap.calib.people.joint_bundle import TooFewJoints, adjust_to_people
from mocap.calib.people.matching import GATE_M, MATCHED, Reference, Sample
from mocap.calib.people.placing import placed
from mocap.calib.people.relative_pose import relative_pose
from mocap.calib.people.scale_and_floor import floor_from_feet, tallest_m
from mocap.calib.uncertainty import assess
from mocap.calib.world import WorldFrame
from mocap.errors import InputError
from mocap.model.anatomy import long_bones
from mocap.model.camera import Camera, Rig
from mocap.model.scene import Scene
from mocap.triangulate.size import subject_size
from mocap.util.arrays import spread
from mocap.util.rotations import rigid_fit

_MAX_PAIRS = 12  # Of cameras, that are tried as the start.
_PAIRS_AT_ONCE = 3
_SAMPLED = 500  # Detections of a camera.
_COARSE_OBSERVATIONS = 6_000  # In a bundle adjustment while cameras are added,
_FINAL_OBSERVATIONS = 60_000  # and in the last one.
_MIN_TO_ADD = 0.35  # The `Reference.agreement` from which a camera joins the rig,
_MIN_TO_KEEP = 0.45  # and that it must reach in the end.
_NOISE_FACTOR = 3.0  # A joint is found so many times less exactly than a corner or a click.
_BY_HEIGHT = "Bodies differ in proportion, so a height fixes the scale to a few percent only. --distance is exact."
_ADD = "Record somebody walking through all of the space that it shares with other cameras."


@dataclass(frozen=True)
class Distance:
    """Between the lenses of two cameras."""

    a: str
    b: str
    length_m: float


def calibrate_from_people(
    scene: Scene, scale: float | Distance | None, rough: bool, tick: Callable[[], None] = lambda: None
) -> Calibration:
    """`scale` is the tallest person's height in metres, or a distance.

    If the scene's rig is `rough`, it is refined and keeps its world, and its scale unless one is given. Otherwise
    only its lenses count. `tick` is called at each step.
    """
    if not rough and not len(long_bones(scene.skeleton)[0]) and not isinstance(scale, Distance):
        raise InputError(f"skeleton {scene.skeleton.name} is no human's, so a height gives no scale. Give --distance.")
    if blind := [name for name in scene.rig.names if not len(Sample.of(scene, name, _SAMPLED))]:
        raise InputError(f"camera {', '.join(blind)} sees nobody clearly. Leave it out with --cameras. {_ADD}")
    rig = _whole_rig(scene, rough, tick)
    for _ in range(2):
        tick()
        rig = adjust_to_people(_with_rig(scene, rig), 3 * _COARSE_OBSERVATIONS).rig
    final = adjust_to_people(_with_rig(scene, rig), _FINAL_OBSERVATIONS)
    rig, fit, seen = final.rig, final.fit, final.seen

    people = Reference.of_people(_with_rig(scene, rig))
    rows = spread(len(people.person), 5000)
    person, points_m = people.person[rows], people.vectors[rows, :, : scene.skeleton.body_joints].mT
    body = scene.skeleton.body
    warnings = []
    if isinstance(scale, Distance):
        factor = scale.length_m / float(np.linalg.norm(rig[scale.a].centre_m - rig[scale.b].centre_m))
        note = f"The scale is that of the distance from {scale.a} to {scale.b}."
    elif scale:
        factor = scale / tallest_m(body, person, points_m)
        note, warnings = "The scale is that of the tallest person's height.", [_BY_HEIGHT]
    else:
        factor, note = scene.rig.spread_m / rig.spread_m, "The scale is that of the given calibration."
    model = fit.model.scaled(factor)
    size = factor * scene.subject_scale
    world = _as_before(model, scene.rig) if rough else floor_from_feet(model, body, points_m * factor, size)
    model = model.moved(world.rotation, world.translation_m)
    fit = fit.with_model(model)

    # A detector's errors are correlated for as long as somebody stays in one place.
    variance_px2 = fit.variance_px2 * max(len(model.positions_m) / scene.skeleton.body_joints / final.places, 1.0)
    calibration = Calibration(
        scene.rig.names,
        fit,
        seen,
        linearise(model, seen).residuals_px / seen.weight[:, None],
        assess(fit, variance_px2, [None] * len(rig), None, scaled=False),
        {},
        [note, world.note, *scene.notes],
        [*warnings, *world.warnings],
        noise_factor=_NOISE_FACTOR,
    )
    calibration.require_sound(CHECK_SYNC, _ADD)
    return calibration


def _with_rig(scene: Scene, rig: Rig) -> Scene:
    return replace(scene, rig=rig, moves=(), spare=())


def _whole_rig(scene: Scene, rough: bool, tick: Callable[[], None]) -> Rig:
    """The first start from which all cameras can be placed, and then agree."""
    best: list[str] = []
    for start in _initial_rigs(scene, rough, tick):
        try:
            rig = _grown(scene, start, tick)
        except TooFewJoints:
            continue
        fits = _agreements(_with_rig(scene, rig))
        limit = max(_MIN_TO_KEEP * min(max(fits) / 0.7, 1.0), MATCHED)
        sound = [name for name, fit in zip(rig.names, fits, strict=True) if fit > limit]
        if len(sound) == len(scene.rig):
            return rig.select(scene.rig.names)
        best = max(best, sound, key=len)
    if len(best) < 2:
        raise InputError(f"no two cameras agree on the people, however they are placed. {CHECK_SYNC}")
    lost = ", ".join(name for name in scene.rig.names if name not in best)
    raise InputError(
        f"no pose of camera {lost} fits the people whom {', '.join(sorted(best))} see. {CHECK_SYNC} {_ADD}"
    )


def _agreements(scene: Scene) -> list[float]:
    """Over the detections in view of somebody, so that bystanders do not count."""
    people, fits = Reference.of_people(scene), []
    for camera in scene.rig:
        rays = Sample.of(scene, camera.name, _SAMPLED).rays(camera)
        near = people.closest(rays, 8 * GATE_M)[0] > 0.5
        fits.append(people.agreement(rays[near]) * min(4 * near.mean(), 1.0))
    return fits


def _initial_rigs(scene: Scene, rough: bool, tick: Callable[[], None]) -> Iterator[Rig]:
    """The rough cameras that agree fairly, then pairs. The best pairs fit well and stand near a right angle."""
    if rough:
        kept = [name for name, fit in zip(scene.rig.names, _agreements(scene), strict=True) if fit > MATCHED]
        if len(kept) > 1:
            yield scene.rig.select(kept)
    seen = {name: (counts > 0) for name, counts in zip(scene.rig.names, scene.counts, strict=True)}
    step = 1 + len(scene) // 10  # Pairs that share about as many frames keep their order.
    pairs = sorted(combinations(seen, 2), key=lambda pair: -np.sum(seen[pair[0]] & seen[pair[1]]) // step)
    pairs = pairs[: len(pairs) // 2 + _MAX_PAIRS]
    pairs = [pairs[index] for index in spread(len(pairs), _MAX_PAIRS)]
    for first in range(0, len(pairs), _PAIRS_AT_ONCE):
        found = []
        for a, b in pairs[first : first + _PAIRS_AT_ONCE]:
            tick()
            if posed := relative_pose(scene, a, b):
                rig = Rig((Camera(a, scene.rig[a].lens, np.eye(3), np.zeros(3)), posed[1]))
                found.append((posed[0] * (1 - 0.2 * posed[1].rotation[2, 2] ** 2), rig))
        for _, rig in sorted(found, key=lambda each: -each[0])[:2]:
            shared = np.flatnonzero(_with_rig(scene, rig).counts.all(0))
            size, _ = subject_size(rig, scene.skeleton, _with_rig(scene, rig).chunk(shared[spread(len(shared), 60)]))
            if size > 0:
                yield rig.scaled(scene.subject_scale / size)


def _grown(scene: Scene, rig: Rig, tick: Callable[[], None]) -> Rig:
    """With every camera that the people, as the rig so far sees them, can place. Chains take several turns."""
    while True:
        rig = adjust_to_people(_with_rig(scene, rig), _COARSE_OBSERVATIONS).rig
        waiting = [camera for camera in scene.rig if camera.name not in rig.names]
        if not waiting:
            return rig
        people, found = Reference.of_people(_with_rig(scene, rig)), []
        for camera in waiting:
            tick()
            sample = Sample.of(scene, camera.name, _SAMPLED)
            posed = placed(camera, sample, people)
            found.append((people.agreement(sample.rays(posed), 1.5 * GATE_M), posed))
        best = max((fit for fit, _ in found))
        if best < _MIN_TO_ADD:
            return rig
        rig = Rig((*rig, *(camera for fit, camera in found if fit >= max(_MIN_TO_ADD, 0.8 * best))))


def _as_before(model: BundleModel, before: Rig) -> WorldFrame:
    """The world in which the cameras stand, and look at the people, most nearly as they did."""
    middle_m = np.median(model.positions_m, 0)
    aims_m = model.rotations @ middle_m + model.translations_m
    aimed_at_m = [camera.centre_m + aim_m @ camera.rotation for camera, aim_m in zip(before, aims_m, strict=True)]
    source_m, goal_m = np.r_[model.centres_m, np.tile(middle_m, (len(before), 1))], np.r_[before.centres_m, aimed_at_m]
    rotation, _ = rigid_fit(source_m, goal_m)
    translation_m = np.median(aimed_at_m, 0) - rotation @ middle_m
    return WorldFrame(rotation, translation_m, "The world is that of the given calibration.")
