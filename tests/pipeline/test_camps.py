from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

import mocap
from mocap.simulate.detector import TYPICAL
from mocap.simulate.faults import edited, exchanged
from mocap.simulate.motion import among_bystanders
from mocap.simulate.rig import looking_at, ring_rig
from mocap.simulate.scene import simulate_scene
from tests.helpers import simulated


def finished(scene):
    run = mocap.Reconstruction(scene, "online")
    list(run)
    return run


def moved(camera, by_m, prefix=""):
    return replace(camera, name=prefix + camera.name, translation_m=camera.translation_m - camera.rotation @ by_m)


def spliced(scene, cameras, other, stretches, ahead=0):
    """In these stretches of frames, the cameras show what they show in `other`, `ahead` frames on."""
    frames = scene.timeline.frames
    inside = np.any([(first <= frames) & (frames <= last) for first, last in stretches], 0)
    detections = dict(scene.detections)
    for name in cameras:
        blocks = []
        for source, shown, offset in (scene, frames[~inside], 0), (other, frames[inside], ahead):
            counts, keypoints = source.detections[name].take(shown + offset)
            blocks.append((np.repeat(shown, counts), keypoints))
        detections[name] = mocap.Detections.gather(blocks, frames)
    return replace(scene, detections=detections)


def test_swapped_files_of_opposite_cameras_are_said():
    scene, truth = simulated(4, 1, 3, speed_m_s=0.3)
    corners_m = [(4, 0, 2.4), (0, 4, 2.4), (-4, 0, 2.4), (0, -4, 2.4)]
    lens = scene.rig["cam00"].lens
    rig = mocap.Rig([looking_at(f"cam{n}", lens, np.array(at), np.array([0, 0, 1])) for n, at in enumerate(corners_m)])
    truth = replace(truth, points_m=truth.points_m - truth.points_m.mean((0, 1)) * [1, 1, 0] + [0.9, 0.5, 0])
    run = finished(exchanged(simulate_scene(truth, rig), "cam0", "cam2"))
    assert "two camps, cam0, cam2 against cam1, cam3" in run.warnings[0]


@pytest.mark.parametrize(("sizes", "people"), [((2, 2), 1), ((2, 3), 2), ((3, 3), 4), ((2, 6), 2), ((3, 3, 3), 1)])
def test_groups_that_were_calibrated_in_different_worlds_are_named(sizes, people):
    scene = simulated(sum(sizes), people, 3)[0]
    camps, origins_m = np.repeat(range(len(sizes)), sizes), np.array([[0, 0, 0], [0.8, 0.5, 0.4], [-0.7, 0.6, -0.4]])
    rig = mocap.Rig([moved(camera, origins_m[camp]) for camera, camp in zip(scene.rig, camps, strict=True)])
    found = finished(replace(scene, rig=rig)).summary.camps
    assert found == tuple(tuple(np.array(rig.names)[camps == camp]) for camp in range(len(sizes)))


@pytest.mark.parametrize(("cameras", "people"), [(4, 1), (4, 3), (6, 4)])
@pytest.mark.parametrize("first", [300, 540])
def test_cameras_that_fall_behind_together_are_named_with_the_frames(cameras, people, first):
    scene = simulated(cameras, people, 20)[0]
    late, others = scene.rig.names[: cameras // 2], scene.rig.names[cameras // 2 :]
    summary = finished(spliced(scene, late, scene, [(first, 599)], -30)).summary
    assert summary.camps == (late, others)
    assert first - 3 <= summary.camp_frames[0][0] < first + 30
    assert summary.camp_frames[-1][1] > 570


def test_each_stretch_is_said_though_everybody_else_is_agreed_on():
    scene, truth = simulated(4, 4, 20)
    points_m = truth.points_m + (truth.person == 0)[:, None, None] * np.array([0.6, 0, 0.5])
    other = simulate_scene(replace(truth, points_m=points_m), scene.rig)
    stretches = [(90, 180), (420, 510)]
    run = finished(spliced(scene, ["cam00", "cam02"], other, stretches))
    np.testing.assert_allclose(run.report.figures()["camp_frames"], stretches, atol=15)
    (a, b), (c, d) = run.summary.camp_frames
    assert f"two camps, cam00, cam02 against cam01, cam03, in frames {a} to {b}, {c} to {d}. " in run.warnings[0]


@pytest.mark.parametrize("partner", ["cam1", "cam2", "cam3"])
@pytest.mark.parametrize("ahead", [40, 60])
def test_real_cameras_that_are_ahead_together_are_named(data, partner, ahead):
    scene = mocap.load_scene(data / "shelf").select(["cam0", "cam1", "cam2", "cam3"]).clip(slice(0, 240))
    camps = finished(spliced(scene, ["cam0", partner], scene, [(0, 239)], ahead)).summary.camps
    assert camps == (("cam0", partner), tuple(name for name in scene.rig.names[1:] if name != partner))


@pytest.mark.parametrize(("people", "seconds", "misses"), [(8, 10, 0.02), (30, 5, 0.15), (4, 40, 0.3)])
def test_crowds_and_poor_detectors_form_no_camps(people, seconds, misses):
    scene = simulated(4, people, seconds, replace(TYPICAL, noise=2, misses=misses, ghosts=0.2), seed=6)[0]
    summary = finished(scene).summary
    assert summary.camps == summary.camp_frames == ()


@pytest.mark.parametrize(("cameras", "radius_m"), [(4, 4), (4, 8), (6, 5)])
def test_bystanders_form_no_camps(cameras, radius_m):
    truth = among_bystanders(mocap.load_skeleton("coco17"), 14, 5)
    assert finished(simulate_scene(truth, ring_rig(cameras, radius_m))).summary.camps == ()


def test_somebody_hidden_from_two_cameras_that_see_a_poster_forms_no_camps():
    def hide(frame, keypoints):
        keypoints[(frame >= 100) & (frame < 190)] = keypoints[0] * [0.3, 0.3, 1]

    assert finished(edited(simulated(4, 1, 10)[0], hide, ["cam00", "cam01"])).summary.camps == ()


@pytest.mark.parametrize("apart_m", [7, 10, 30])
def test_groups_that_watch_different_rooms_are_no_camps(apart_m):
    here, there = simulated(4, 2, 3)[0], simulated(3, 1, 3, seed=21)[0]
    rig = mocap.Rig([*here.rig, *(moved(camera, [apart_m, 0, 0], "far_") for camera in there.rig)])
    detections = here.detections | {f"far_{name}": each for name, each in there.detections.items()}
    assert finished(mocap.Scene.from_detections(rig, here.skeleton, detections, 30)).summary.camps == ()


@pytest.mark.parametrize("name", ["shelf", "treadmill/detected", "panoptic/160906_pizza1"])
def test_real_rigs_form_no_camps(data, name):
    scene = mocap.load_scene(data / name).clip(slice(0, 300))
    for cameras in {scene.rig.names, *combinations(scene.rig.names, 4)}:
        assert finished(scene.select(cameras)).summary.camps == ()
