"""The default method where priors can do harm: stills, small subjects, fast motion, bystanders and strangers."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import mocap
from mocap.formats.poses3d.files import load_truth
from mocap.load.unit import settle_scale
from mocap.simulate.faults import edited
from mocap.simulate.motion import among_bystanders
from mocap.simulate.rig import ring_rig
from mocap.simulate.scene import simulate_scene
from tools.benchmark.dlt import dlt
from tools.benchmark.measure import Row, goal

_HAND_JOINTS = 21  # MediaPipe's: the wrist, then four on each finger.
_SCENES = range(100, 130)  # Seeds.


def small_subject(folder: Path) -> mocap.Scene:
    """The fly or the hand. Both calibrations are read as millimetres."""
    if (folder / "poses2d").is_dir():
        return mocap.load_scene(folder, unit="mm")
    rig, pixels = mocap.load_rig(folder / "calibration.toml", unit="mm"), np.load(folder / "landmarks2d_right.npy")
    names = tuple(f"point{index}" for index in range(_HAND_JOINTS))
    bones = tuple((names[0 if index % 4 == 1 else index - 1], names[index]) for index in range(1, _HAND_JOINTS))
    detections = {
        name: mocap.Detections.gather([(np.arange(len(each)), np.dstack([each, each[..., 0] >= 0]))])
        for name, each in zip(rig.names, pixels, strict=True)
    }
    return settle_scale(
        mocap.Scene.from_detections(rig, mocap.Skeleton("hand", names, bones), detections, 30), True, {}
    )


def reprojection_errors_px(scene: mocap.Scene, poses: mocap.Poses) -> np.ndarray:
    """Of all keypoints, in a scene of one subject."""
    errors_px = []
    for camera in scene.rig:
        counts, keypoints = scene.detections[camera.name].take(poses.frame)
        pixels = camera.project(poses.points_m.repeat(counts, 0))
        errors_px.append(np.linalg.norm(pixels - keypoints[..., :2], axis=-1))
    return np.concatenate(errors_px)


def priors(data: Path) -> Iterator[Row]:
    scene, truth = mocap.load_scene(data / "mvor"), load_truth(data / "mvor")
    ours, thesis = (mocap.score_poses(mocap.reconstruct(scene, method), truth) for method in ("refined", "thesis"))
    texts = [f"{s.mpjpe_mm:.1f} mm, recall {s.recall:.3f}, {s.false_people} false people" for s in (ours, thesis)]
    met = ours.mpjpe_mm <= 65 and ours.recall >= 0.4 and ours.false_people <= thesis.false_people
    yield "mvor (real stills)", texts[0], f"thesis method {texts[1]}", goal("65 mm, 0.40, no more", met)
    for name in ("fly", "hand"):
        scene = small_subject(data / "small_subjects" / name)
        our_px, dlt_px = (np.nanmedian(reprojection_errors_px(scene, f(scene))) for f in (mocap.reconstruct, dlt))
        yield f"{name} (real), reprojection", f"{our_px:.2f} px", f"DLT {dlt_px:.2f} px", ""
    for name in ("walk", "drop_jump", "squats", "treadmill_run"):
        both = mocap.reconstruct(mocap.load_scene(data / "athletes" / name)), load_truth(data / "athletes" / name)
        found, true = (np.nanmax(np.linalg.norm(np.diff(each.points_m, axis=0), axis=-1), 0) for each in both)
        low, middle, high = np.percentile((found / true)[true > np.median(true)], [0, 50, 100])
        yield f"{name} (simulated detections), peak speeds", f"{middle:.2f}, {low:.2f} to {high:.2f}", "", ""
    for cameras in (2, 3):
        yield _bystanders(cameras)
    for name in ("shelf", "panoptic/160906_pizza1"):
        yield _returns(name, mocap.load_scene(data / name))


def _bystanders(cameras: int) -> Row:
    recalls, ghosts = [], []
    for seed in _SCENES:
        truth = among_bystanders(mocap.load_skeleton("coco17"), 14, 7, seed=seed)
        poses = mocap.reconstruct(simulate_scene(truth, ring_rig(cameras, 4.0, 2.1, seed), seed=seed))
        score = mocap.score_poses(poses, truth)
        recalls.append(mocap.score_poses(poses, truth[truth.person == 0]).recall)
        ghosts.append(score.false_people / score.frames)
    ours = (
        f"recall {np.mean(recalls):.3f}, least {min(recalls):.3f}; {np.mean(ghosts):.3f} ghosts a frame, "
        f"over 0.1 in {np.sum(np.array(ghosts) > 0.1)} of {len(ghosts)} scenes"
    )
    met = np.mean(recalls) >= 0.85 and np.mean(ghosts) < 0.1
    return f"14 bystanders (simulated), {cameras} cameras", ours, "", goal("0.85, 0.1", bool(met))


def _returns(name: str, scene: mocap.Scene) -> Row:
    """The harm of testing identities: how many people get a new one after everybody was hidden for a while."""

    def hide(first: int, end: int, frame: np.ndarray, keypoints: np.ndarray) -> None:
        keypoints[(frame >= first) & (frame < end)] = np.nan

    whole, texts = mocap.reconstruct(scene), []
    for gap in (10, 40, 100):
        split = returned = 0
        for first in scene.timeline.frames[50 : -gap - 50 : len(scene) // 10].tolist():
            poses = mocap.reconstruct(edited(scene, partial(hide, first, first + gap)))
            around = whole[np.isin(whole.frame, [first - 1, first + gap + 1])]
            split += mocap.score_poses(poses, around).switches
            returned += len(around) - len(around.people)
        texts.append(f"{split} of {returned} after {gap} frames")
    return f"{name} (real), new identities", ", ".join(texts), "", ""
