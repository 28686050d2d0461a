"""Faults of a whole file, by exhaustive search: it is another camera's, or its images were scaled or rotated."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from mocap.calib.people.matching import GATE_M, MATCHED, Rays, Reference, Sample
from mocap.check.moves import turn_deg
from mocap.load.image_size import KNOWN_SIZES_PX, alike, same_shape
from mocap.model.camera import Camera
from mocap.model.corrections import Correction
from mocap.model.scene import Scene
from mocap.util.arrays import median

_SIMPLE_SCALES = (1, 1 / 4, 1 / 3, 1 / 2, 2 / 3, 3 / 4, 4 / 3, 3 / 2, 2, 3, 4)
_ANY_SCALES = np.geomspace(0.2, 5, 60)
_SNAP = 0.012  # A measured size within this share of a likely one is taken to be that.
_SAMPLED = 60  # Detections on which every size is tried. The best is then judged on five times as many.
_SAME_PLACE = 0.2  # Of the rig's span. A pose from people alone is no better along the line of sight.
_SAME_TURN_DEG = 12.0  # Between orientations that count as one.


def rays_under(correction: Correction, scene: Scene, name: str, sample: Sample) -> Rays:
    """The rays of a sample that is still in the file's own pixels."""
    camera = correction.camera(scene, name)
    return replace(sample, pixels=correction.pixels(sample.pixels, camera.lens.size_px)).rays(camera)


def contradicts_size(correction: Correction, scene: Scene, name: str) -> bool:
    stated_px = scene.stated_sizes_px.get(name)
    return stated_px is not None and not alike(
        correction.size_px(correction.camera(scene, name).lens.size_px), stated_px
    )


def owner_at(camera: Camera, scene: Scene) -> str | None:
    """The calibrated camera with about this pose. A file from there is a likelier cause than a move to there."""
    for each in scene.whole_rig:
        near = np.linalg.norm(each.centre_m - camera.centre_m) < _SAME_PLACE * scene.whole_rig.span_m
        aligned = turn_deg(each, camera) < _SAME_TURN_DEG
        if near and aligned and turn_deg(scene.rig[camera.name], camera) > 2 * _SAME_TURN_DEG:
            return each.name
    return None


def other_owners(current: Correction, scene: Scene, name: str) -> Iterator[Correction]:
    for camera in scene.whole_rig:
        yield Correction(None if camera.name == name else camera.name, offset_s=current.offset_s, drift=current.drift)


def other_images(
    current: Correction, scene: Scene, name: str, sample: Sample, exact: bool = False
) -> Iterator[Correction]:
    """Each turn and size of image that the sample's keypoints would fairly fill.

    If `exact`, only likely sizes of the calibrated shape: a stretched image can pass for a turned camera.
    """
    calibrated_px = current.camera(scene, name).lens.size_px
    reach_px = np.nanquantile(sample.pixels, 0.9, (0, 1))
    for turns in range(4):
        turned_px = np.array(Correction(quarter_turns=turns).size_px(calibrated_px))
        sizes_px = [np.round(turned_px * factor) for factor in (*_SIMPLE_SCALES, *(() if exact else _ANY_SCALES))]
        common_px = [size if turned_px[0] > turned_px[1] else size[::-1] for size in KNOWN_SIZES_PX]
        sizes_px += [np.array(size) for size in common_px if not exact or same_shape(size, tuple(turned_px))]
        if stated_px := scene.stated_sizes_px.get(name):
            if not same_shape(stated_px, tuple(turned_px)):
                continue
            sizes_px = [turned_px if alike(stated_px, tuple(turned_px)) else np.array(stated_px)]
        for width, height in dict.fromkeys((int(size[0]), int(size[1])) for size in sizes_px):
            if 0.25 < max(reach_px / (width, height)) < 1.1:
                size_px = None if [width, height] == turned_px.tolist() else (width, height)
                yield replace(current, image_size=size_px, quarter_turns=turns, moves=())


def best_file_correction(
    current: Correction, scene: Scene, name: str, sample: Sample, reference: Reference
) -> Correction:
    """The owner, or image size and rotation, that agrees best. `scene` and `sample` have only clocks corrected."""
    few = sample.thinned(_SAMPLED)

    def fit(gate_m: float, part: Sample) -> Callable[[Correction], float]:
        return lambda each: reference.agreement(rays_under(each, scene, name, part), gate_m)

    # One other camera's rays fit some odd size too easily.
    images = other_images(current, scene, name, few, exact=len(reference.origins_m) > 0)
    image = max(images, key=fit(1.5 * GATE_M, few), default=current)
    more = sample.thinned(5 * _SAMPLED)
    if not len(reference.origins_m) and name not in scene.stated_sizes_px:
        image = _with_measured_size(image, scene, name, more, reference)
    return max([*other_owners(current, scene, name), image], key=fit(GATE_M, more))


def _with_measured_size(image: Correction, scene: Scene, name: str, sample: Sample, reference: Reference) -> Correction:
    """With the size that best maps the people's projections to the keypoints, or a likely one that is nearly that."""
    camera = image.camera(scene, name)
    size_px = np.array(image.size_px(camera.lens.size_px), float)
    closeness, rows = reference.closest(rays_under(image, scene, name, sample), 2 * GATE_M)
    seen_px = sample.pixels[closeness > MATCHED]
    points_m = reference.vectors[rows[closeness > MATCHED], :, : seen_px.shape[1]].mT
    x, y = np.moveaxis((camera.project(points_m) + 0.5) / camera.lens.size_px, -1, 0)  # From 0 to 1.
    for _ in range(image.quarter_turns):
        x, y = 1 - y, x
    found_px = np.array([median((seen_px[..., 0] + 0.5) / x), median((seen_px[..., 1] + 0.5) / y)])
    if not (found_px > 1).all():
        return image
    for each in other_images(image, scene, name, sample, exact=True):
        is_near = np.abs(np.log(each.size_px(camera.lens.size_px) / found_px)).max() < _SNAP
        if is_near and each.quarter_turns == image.quarter_turns:
            return each
    width, height = np.round(size_px * np.sqrt(np.prod(found_px / size_px)))
    return replace(image, image_size=(int(width), int(height)))
