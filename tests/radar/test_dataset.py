import shutil
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

import mocap
from mocap import InputError
from mocap.learn.splits import Take, split_takes
from mocap.simulate.motion import walking_people
from radar_pose import build_dataset, load_placement, open_dataset
from radar_pose.formats.radar_toml import save_placement
from radar_pose.model.keypoints import SKELETON, thesis_keypoints
from radar_pose.model.motion import Motion

TAKES = [Take(f"walk{index}", "ab"[index % 2], 1000 * index, 1000 * index + 1000) for index in range(4)]


def test_labels_are_the_true_joints_in_the_radar_s_frame_and_lie_on_the_echoes(lab):
    dataset, truth = open_dataset(lab), load_placement(lab / "truth.toml")
    take = dataset.contents.takes[1]
    rows = slice(take.first + 2, take.end - 2)
    assert (take.scene, take.subject, dataset.contents.simulated) == ("scene02", "subject2", True)
    true_m = Motion(thesis_keypoints(mocap.load_poses(lab / "scene02/truth.csv"))).at(dataset["time_s"][rows]).points_m
    labels_m, sigma_m = dataset["labels_m"][rows], dataset["sigma_m"][rows]
    assert labels_m.shape[1:] == (1, 14, 3)
    assert np.linalg.norm(labels_m - truth.to_radar(true_m), axis=-1).mean() < 0.03
    assert 0.003 < sigma_m.mean() < 0.05
    for axis, coordinate in (("azimuth", 0), ("elevation", 2)):
        maps = dataset[f"range_{axis}"][rows, 8:]
        bins, angles = np.unravel_index(maps.reshape(len(maps), -1).argmax(1), maps.shape[1:])
        range_m = np.linalg.norm(labels_m[:, 0], axis=-1)
        aside_m = np.sin(np.radians(dataset[f"{axis}_deg"][:][angles, None])) * range_m - labels_m[:, 0, :, coordinate]
        assert (np.hypot(dataset["range_m"][8:][bins, None] - range_m, aside_m).min(1) < 0.3).mean() > 0.95


@pytest.mark.parametrize(
    ("test", "validate", "expected"),
    [
        ([], [], {"train": {0, 1, 2}, "validate": {0, 1, 2}, "test": {3}}),
        (["A"], [], {"train": {1, 3}, "validate": {1, 3}, "test": {0, 2}}),
        (["walk0"], ["walk1"], {"train": {2, 3}, "validate": {1}, "test": {0}}),
        ([], ["walk3"], {"train": {0, 1}, "validate": {3}, "test": {2}}),
    ],
)
def test_splits_share_no_frame(test, validate, expected):
    takes = split_takes(TAKES, test, validate, 0.025)
    assert {split: {take.first // 1000 for take in takes if take.split == split} for split in expected} == expected
    for before, after in pairwise(takes):
        assert after.first - before.end >= (40 if before.scene == after.scene else 0)


@pytest.mark.parametrize(
    ("test", "validate", "message"),
    [(["c"], [], "Choose from walk0.*, a, b"), (["a", "b"], [], "nothing is left"), (["a"], ["walk0"], "both")],
)
def test_impossible_splits(test, validate, message):
    with pytest.raises(InputError, match=message):
        split_takes(TAKES, test, validate, 0.025)


@pytest.mark.parametrize(
    "change",
    [{"position_m": np.array([0.0, 0.0, 1.0])}, {"offsets_s": {"scene01": {"azimuth": 1.5, "elevation": 1.5}}}],
)
def test_a_stale_alignment_is_refused_and_writes_nothing(own_lab, change):
    save_placement(replace(load_placement(own_lab / "radar.toml"), **change), own_lab / "radar.toml")
    with pytest.raises(InputError, match=r"scene01: its labels lie on the echoes in only.*align"):
        build_dataset(own_lab)
    assert not list(own_lab.glob("*dataset*"))


def test_a_new_scene_takes_the_others_clock_only_if_it_has_timestamps(own_lab):
    shutil.move(own_lab / "scene01", own_lab / "later")
    assert build_dataset(own_lab / "later").agreement["later"] > 0.9
    (own_lab / "later/radar/azimuth.timestamps.csv").unlink()
    with pytest.raises(InputError, match="later: its radar's clock is not known"):
        build_dataset(own_lab)


def test_other_files_are_not_written_over(own_lab):
    with pytest.raises(InputError, match="is no training set"):
        build_dataset(own_lab, own_lab / "scene01/poses3d.h5")
    assert len(mocap.load_poses(own_lab / "scene01"))


def test_the_head_is_the_mean_of_the_face():
    poses = walking_people(mocap.load_skeleton("coco17"), 1, 0.2)
    poses.points_m[0, 0] = poses.points_m[1, 5] = np.nan
    found = thesis_keypoints(poses)
    assert found.joint("head") == pytest.approx(np.nanmean(poses.points_m[:, :5], 1))
    assert found.joint("neck") == pytest.approx(poses.points_m[:, 5:7].mean(1), nan_ok=True)
    assert found.skeleton == SKELETON


def test_motion_is_interpolated_between_frames_but_not_across_holes():
    fine = walking_people(mocap.load_skeleton("coco17"), 2, 2, fps=120)
    coarse = fine[(fine.frame % 4 == 0) & ~((fine.person == 0) & (fine.frame > 100) & (fine.frame < 140))]
    moments = Motion(coarse).at(np.array([-0.1, 50 / 120, 1.0, 2.5]))
    assert moments.person.tolist() == [[-1, -1], [0, 1], [1, -1], [-1, -1]]
    before, at, after = (fine.points_m[fine.frame == frame] for frame in (49, 50, 51))
    assert moments.points_m[1] == pytest.approx(at, abs=0.002)
    assert moments.velocity_m_s[1] == pytest.approx((after - before) * 60, abs=0.15)
