"""The accuracy goals, on public recordings."""

from dataclasses import replace

import numpy as np
import pytest

import mocap
from mocap.evaluate.left_out import leave_one_camera_out
from mocap.evaluate.panoptic import PanopticSequence
from mocap.formats.poses3d.files import load_truth
from mocap.formats.scene.scene_folder import find_calibration
from mocap.simulate.faults import edited
from mocap.simulate.scene import write_scene
from tests.helpers import turned
from tests.triangulate.scenes import measured_speeds_m_s, worst_stretch
from tools.benchmark.dlt import dlt
from tools.benchmark.priors import reprojection_errors_px, small_subject


def test_shelf(data):
    scene = mocap.load_scene(data / "shelf")
    run = mocap.Reconstruction(scene)
    score = mocap.score_poses(mocap.Poses.concatenate(list(run)), load_truth(data / "shelf"))
    assert (scene.skeleton.name, len(score.joints), run.warnings) == ("body25", 12, [])
    assert score.mpjpe_mm <= 44.0
    assert score.recall >= 0.99
    assert score.switches <= 2
    assert score.vaguest_tenth >= 1.3
    assert score.within_two_sigma >= 0.65
    assert mocap.score_poses(mocap.reconstruct(scene, "online"), load_truth(data / "shelf")).mpjpe_mm <= 44.9


@pytest.mark.parametrize(
    ("cameras", "refined_mm", "online_mm", "thesis_mm"), [("6", 15.2, 26.5, 30.5), ("10", 12.3, 19.0, 24.6)]
)
def test_haggling(data, cameras, refined_mm, online_mm, thesis_mm):
    sequence = PanopticSequence.open(data / "panoptic" / "haggling_simulated", simulate=False)
    score = sequence.evaluate(cameras, "refined", "average").score
    assert score.mpjpe_mm <= refined_mm
    assert score.recall >= 0.995
    assert score.within_two_sigma >= 0.99  # These detections have no bias.
    score = sequence.evaluate(cameras, "online", "average").score
    assert score.mpjpe_mm <= online_mm
    assert score.recall >= 0.985
    assert score.switches == 0
    assert sequence.evaluate(cameras, "thesis", "average").score.mpjpe_mm == pytest.approx(thesis_mm, rel=0.1)


def test_pizza(data):
    scene = mocap.load_scene(data / "panoptic" / "160906_pizza1")
    poses = mocap.reconstruct(scene)
    assert worst_stretch(poses) < 0.25
    assert np.nanmin(poses.points_m[..., 2]) > -0.2
    frames = np.sort(np.bincount(poses.person))[::-1]
    assert list(frames[:4]) == [1200] * 4
    assert frames[4] > 900  # The fifth walks in.
    assert frames[5:].sum() < 60
    refined, online, thesis = leave_one_camera_out(scene, ["refined", "online", "thesis"]).values()
    assert refined.miss_px <= 0.92 * thesis.miss_px
    assert refined.coverage >= thesis.coverage
    assert online.miss_px < thesis.miss_px
    assert online.coverage >= thesis.coverage


def test_mvor_whose_frames_are_stills(data):
    scene, truth = mocap.load_scene(data / "mvor"), load_truth(data / "mvor")
    ours, thesis = (mocap.score_poses(mocap.reconstruct(scene, method), truth) for method in ("refined", "thesis"))
    assert ours.mpjpe_mm <= 65
    assert ours.recall >= 0.4
    assert ours.false_people <= thesis.false_people


@pytest.mark.parametrize("name", ["walk", "drop_jump", "squats", "treadmill_run"])
def test_athletes_keep_their_peak_speeds(data, name):
    poses, truth = mocap.reconstruct(mocap.load_scene(data / "athletes" / name)), load_truth(data / "athletes" / name)
    found, true = (np.nanmax(measured_speeds_m_s(replace(each, time_s=poses.time_s)), 0) for each in (poses, truth))
    ratios = (found / true)[true > 1]
    assert np.median(ratios) == pytest.approx(1, abs=0.04)
    assert ratios.min() > 0.8


@pytest.mark.parametrize("name", ["fly", "hand"])
def test_small_subjects_reproject_as_well_as_the_dlt(data, name):
    scene = small_subject(data / "small_subjects" / name)
    ours, plain = (reprojection_errors_px(scene, poses) for poses in (mocap.reconstruct(scene), dlt(scene)))
    assert np.isfinite(ours).mean() > 0.99 * np.isfinite(plain).mean()
    assert np.nanmedian(ours) < 1.05 * np.nanmedian(plain)


def test_treadmill_has_a_steady_subject_and_its_joint_order_is_recognised(data, tmp_path):
    (tmp_path / "poses2d").symlink_to(data / "treadmill" / "detected" / "poses2d")
    (tmp_path / "videos").symlink_to(data / "treadmill" / "filmed" / "videos")  # Two are 1080 wide, not 1088.
    scene = mocap.load_scene(tmp_path, data / "treadmill" / "calibration.toml")
    poses = mocap.reconstruct(scene)
    assert (scene.skeleton.name, scene.timeline.fps) == ("body25b", 60)
    assert poses[poses.person == 0].present.sum() > 0.99 * 100 * 25


def test_panoptic_truth_stands_on_the_floor_in_its_cameras_view(data):
    sequence = data / "panoptic" / "160906_band1"
    truth, rig = load_truth(sequence), mocap.load_rig(sequence / "calibration_160906_band1.json")
    assert (len(rig), truth.frame[0]) == (31, 168)
    np.testing.assert_allclose(truth.joint("neck")[0], [1.24136, -0.302854, 1.05991])
    assert np.isnan(truth.joint("left_ankle")[0]).all()
    assert np.mean([camera.lens.contains(camera.project(truth.joint("neck"))) for camera in rig]) > 0.7


@pytest.mark.parametrize("name", ["pose2sim_Calib", "anipose_calibration", "caliscope_aniposelib_export"])
def test_peers_calibrations_load(data, name):
    rig = mocap.load_rig(data / "formats" / f"{name}.toml")
    assert len(rig) == 4
    assert 0.5 < rig.span_m < 10


@pytest.mark.parametrize(("name", "size"), [("shelf", "516x388"), ("treadmill/detected", "544x960")])
def test_smaller_images_are_not_blamed_on_the_unit(data, tmp_path, name, size):
    write_scene(
        tmp_path, edited(mocap.load_scene(data / name), lambda frame, keypoints: (frame, keypoints * [0.5, 0.5, 1]))
    )
    with pytest.raises(mocap.InputError, match=f"fit an image size of {size}"):
        mocap.reconstruct(mocap.load_scene(tmp_path, find_calibration(data / name)))


def test_a_rough_camera_is_not_blamed_on_its_image_size(data):
    scene = turned(mocap.load_scene(data / "treadmill" / "detected"), {"cam02": [2, 0, 0]})
    assert len(mocap.reconstruct(scene)) >= 100
