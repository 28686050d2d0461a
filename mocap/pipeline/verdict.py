"""Accepts a reconstruction, warns about it or refuses it, by how well the cameras agree."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mocap.errors import InputError
from mocap.load.extrinsics import require_convention, require_plausible_extrinsics
from mocap.load.image_size import USUAL_SIZES_PX, remedy
from mocap.model.camera import Camera, Rig
from mocap.model.detections import CONFIDENT, Detections
from mocap.model.scene import Scene
from mocap.pipeline.summary import Summary, SummaryBuilder
from mocap.triangulate.online.tracker import track_scene
from mocap.util.arrays import median

# These thresholds are chosen, not derived. Agreement is as `_agreement` defines it, from 0 to 1.
_MANY_OUTSIDE = 0.1  # Share of a camera's confident keypoints outside its image that shows a wrong size.
_FACTORS = (1 / 2, 2 / 3, 3 / 4, 4 / 3, 3 / 2, 2)  # Of the calibrated size, tried besides the usual sizes.
_TRIAL_FRAMES = 60  # Reconstructed for each size that is tried.
_MOST_SUSPECTS = 3  # Cameras that are resized singly.
_FAIR_MM = 40.0  # An adult's residual at which agreement is halved.
_HEALTHY = 0.3  # Agreement that every camera must reach with the new size.
_DECISIVE_FOR_ALL = 0.3  # Gain in agreement that proves a size for all cameras.
_DECISIVE_FOR_ONE = 0.5  # The same for one camera, which fits by chance more easily.


def judge(scene: Scene, summary: Summary) -> list[str]:
    """Warnings about cameras that disagree. Raises if one has another image size, or if nothing fits."""
    doubted = [each.camera for each in summary.cameras if each.disagrees]
    advice = _advice(scene)
    most = 2 * len(doubted) > len(scene.rig)
    poor = most and median(np.array([each.residual_mm for each in summary.cameras])) > _FAIR_MM * scene.subject_scale
    if poor or not summary.people:
        require_plausible_extrinsics(scene)
    elif doubted or summary.camps:
        require_convention(scene)
    if doubted and (fit := _size_that_fits(scene, doubted)):
        names, size_px = fit
        camera = scene.rig[names[0]]
        raise InputError(
            f"the keypoints of camera {', '.join(names)} fit an image size of {size_px[0]}x{size_px[1]}, not the "
            f"calibrated {camera.lens.size_px[0]}x{camera.lens.size_px[1]}. "
            f"{remedy(camera, size_px, len(names) > 1, scene.checked)}"
        )
    for name in doubted:
        camera = scene.rig[name]
        if (outside := _share_outside(camera, scene.detections[name])) > _MANY_OUTSIDE:
            raise InputError(
                f"camera {name} disagrees with the others, and {outside:.0%} of its confident keypoints lie outside "
                f"its calibrated image size, {camera.lens.size_px[0]}x{camera.lens.size_px[1]}. "
                f"{remedy(camera, checked=scene.checked)}"
            )
    if not summary.people:
        raise InputError(f"no two of the cameras {', '.join(scene.rig.names)} agree on anybody. {advice}")
    if poor:
        raise InputError(f"most cameras disagree ({', '.join(doubted)}), and no pose fits them well. {advice}")
    camps = [_about_camps(summary, advice)] if summary.camps else []
    if most:
        return [*camps, f"Most cameras ({', '.join(doubted)}) see people whom no other camera confirms. {advice}"]
    how = {True: "disagrees with the others", False: "fits worse than the others at times"}
    return camps + [f"Camera {c.camera} {how[c.disagrees]}. {advice}" for c in summary.cameras if c.doubted]


def _advice(scene: Scene) -> str:
    if not scene.checked:
        return "Run `mocap check` on the scene, if you have not: it finds swapped files, moved cameras and late ones."
    subset = "use only the sound cameras with --cameras, " if len(scene.rig) > 2 else ""
    return f"State any known offset or crop in scene.toml, {subset}or calibrate again with `mocap calibrate --people`."


def _about_camps(summary: Summary, advice: str) -> str:
    camps, stretches = summary.camps, summary.camp_frames
    most_named = 5  # Stretches that fit in a warning. The JSON has all.
    count = "two" if len(camps) == 2 else len(camps)
    names = " against ".join(", ".join(camp) for camp in camps)
    frames = ", ".join(f"{first} to {last}" for first, last in stretches[:most_named])
    if len(stretches) > most_named:
        frames += f" and more, up to frame {stretches[-1][1]}"
    return (
        f"The cameras form {count} camps, {names}, in frames {frames}. Each sees people where the others see nobody, "
        f"so people may be counted twice and misplaced. {advice}"
    )


def _share_outside(camera: Camera, detections: Detections) -> float:
    sample = detections.sample(500)
    confident = sample[sample[..., 2] > CONFIDENT * detections.top_score]
    return np.sum(~camera.lens.contains(confident)) / max(len(confident), 1)


def _size_that_fits(scene: Scene, doubted: Sequence[str]) -> tuple[Sequence[str], tuple[int, int]] | None:
    """One camera or all, and the image size (of the first) at which they agree. A grid search on the busiest clip."""
    watching = (scene.counts > 0).sum(0)
    first = int(np.convolve(watching, np.ones(min(_TRIAL_FRAMES, len(scene))), "valid").argmax())
    clip = scene.clip(slice(first, first + _TRIAL_FRAMES))
    before = _agreement(clip)
    best, best_gain = None, 0.0
    for names in [scene.rig.names, *([name] for name in doubted[:_MOST_SUSPECTS])]:
        suspect, scaled = scene.rig[names[0]], np.isin(scene.rig.names, names)
        decisive = _DECISIVE_FOR_ALL if scaled.all() else _DECISIVE_FOR_ONE
        for factor in sorted({*_FACTORS, *(width / max(suspect.lens.size_px) for width, _ in USUAL_SIZES_PX)}):
            cameras = (_scaled(camera, factor) if camera.name in names else camera for camera in scene.rig)
            after = _agreement(replace(clip, rig=Rig(tuple(cameras))))
            gains = after - before
            if after.min() > _HEALTHY and gains[scaled].mean() > decisive and gains.sum() > best_gain:
                best, best_gain = (names, _scaled(suspect, factor).lens.size_px), gains.sum()
    return best


def _scaled(camera: Camera, factor: float) -> Camera:
    width, height = (max(round(side * factor), 1) for side in camera.lens.size_px)
    return replace(camera, lens=camera.lens.resized((width, height)))


def _agreement(scene: Scene) -> np.ndarray:
    """For each camera, from 0 to 1: the share of its detections used, times a Cauchy weight of its residual."""
    tally = SummaryBuilder(scene)
    for part in track_scene(scene):
        tally.add_views(part.chunk, part.poses, part.detections)
    used, residuals_mm = np.array([(each.share_used, each.residual_mm) for each in tally.summary().cameras]).T
    return np.nan_to_num(used / (1 + (residuals_mm / (_FAIR_MM * scene.subject_scale)) ** 2))
