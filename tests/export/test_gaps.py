"""What was not measured is counted, and no long stretch is invented."""

from dataclasses import replace

import numpy as np
import pytest

import mocap
from mocap.simulate.motion import walking_people
from tests.export.test_export import WRIST, read_bvh, read_c3d, read_trc

bvhio = pytest.importorskip("bvhio", reason="it has no wheel for this platform")

COCO = mocap.load_skeleton("coco17")


@pytest.fixture
def truth():
    return walking_people(COCO, 1, 20, seed=1)


def without(truth, joints, frames):
    points_m = truth.points_m.copy()
    for joint in COCO.index(joints):
        points_m[frames, joint] = np.nan
    return replace(truth, points_m=points_m)


def test_bvh_is_split_where_somebody_is_absent(run, truth, tmp_path):
    mocap.save_poses(truth[(truth.frame < 150) | (truth.frame >= 450)], "walk.h5")
    assert "each of the 2 stretches is a file" in run("export", "walk.h5", "--format", "bvh").out
    files = run("export", "walk.h5", "--format", "bvh", "--json")["files"]
    assert [(each["path"][-17:], each["start_s"]) for each in files] == [
        ("person0_part1.bvh", 0),
        ("person0_part2.bvh", pytest.approx(15)),
    ]
    assert [bvhio.readAsBvh(each["path"]).FrameCount for each in files] == [150, 150]
    np.testing.assert_allclose(read_bvh(files[1]["path"], [0])["nose"][0], truth.joint("nose")[450], atol=0.003)
    assert len({(tmp_path / each["path"]).read_text().partition("MOTION")[0] for each in files}) == 1


def test_a_bone_keeps_its_angle_while_its_end_is_long_missing(truth, tmp_path):
    (file,) = mocap.export_poses(without(truth, ["left_wrist", "left_ear"], slice(100, 400)), tmp_path, "bvh")
    assert (file.filled_share, file.missing_share) == (0, pytest.approx(1 / 17))
    frames = range(0, 600, 10)
    places = read_bvh(file.path, frames)
    for joint in ("left_elbow", "right_wrist", "left_ankle"):
        np.testing.assert_allclose(places[joint], truth.joint(joint)[frames], atol=0.003)
    np.testing.assert_allclose(places["left_wrist"][40:], truth.joint("left_wrist")[400::10], atol=0.003)
    assert np.ptp(np.linalg.norm(places["left_wrist"] - places["left_shoulder"], axis=1)[10:40]) < 0.001


def test_frames_without_hips_are_left_out_of_bvh_with_a_word(truth, tmp_path):
    (file,) = mocap.export_poses(without(truth, ["left_hip"], slice(0, 90)), tmp_path, "bvh")
    assert file.start_s == pytest.approx(3)
    assert "seen for 3.00 s without" in file.notes[0]


@pytest.mark.parametrize("seed", range(6))
def test_bvh_holds_only_numbers_whatever_is_missing(truth, tmp_path, seed):
    rng, poses = np.random.default_rng(seed), truth
    for joint in COCO.joints:
        poses = without(poses, [joint], slice(*np.sort(rng.integers(-300, 900, 2)).clip(0)))
    names = tuple(f"part{index}" for index in range(17))
    other = mocap.Skeleton("own", names, tuple((names[a], names[b]) for a, b in COCO.bone_pairs))
    for each in (poses, replace(poses, skeleton=other)):
        files = mocap.export_poses(each, tmp_path, "bvh")
        assert not any("nan" in file.path.read_text().lower() for file in files)


def test_only_short_gaps_are_filled_and_all_is_counted(run, truth, tmp_path):
    poses = without(truth, ["left_wrist"], np.r_[0:60, 100:115, 200:231, 595:600])
    poses.inferred[:300, 0] = True
    mocap.save_poses(poses, "walk.h5")
    out = run("export", "walk.h5", "--format", "trc,c3d", "--fill").out
    assert out.count("2.9 % inferred, 0.2 % filled (gaps up to 0.50 s), 0.9 % missing") == 2
    gaps = np.isnan(read_trc(tmp_path / "export/walk_person0.trc")[1][:, WRIST, 0])
    np.testing.assert_array_equal(np.flatnonzero(gaps), np.r_[0:60, 200:231])
    assert read_c3d(tmp_path / "export/walk_person0.c3d")[2][[99, 100, 200], WRIST, 3].tolist() == [1, 0, -1]
    for file in run("export", "walk.h5", "--format", "trc,c3d,bvh", "--fill", "--json")["files"]:
        shares = [file[f"{name}_share"] for name in ("inferred", "filled", "missing")]
        assert shares == pytest.approx(np.array([300, 20, 91]) / (600 * 17))
    assert mocap.export_poses(poses, tmp_path, "trc", fill=True, max_gap_s=2)[0].missing_share == 0


def test_a_higher_rate_interpolates_between_neighbours_only(truth, tmp_path):
    (file,) = mocap.export_poses(truth[truth.frame // 10 != 3], tmp_path, "trc", fps=120)
    heights_m = read_trc(file.path)[1][:, 0, 1]
    np.testing.assert_array_equal(np.flatnonzero(np.isnan(heights_m)), np.arange(4 * 29 + 1, 4 * 40))
    np.testing.assert_allclose(heights_m[2], truth.points_m[:2, 0, 2].mean(), atol=1e-6)
    assert file.resampled_share == pytest.approx(0.74, abs=0.01)


def test_a_lower_rate_bridges_no_gap(truth, tmp_path):
    brief = replace(truth[40:50], person=truth.person[40:50] + 1)
    poses = mocap.Poses.concatenate([truth[(truth.frame < 100) | (truth.frame > 140)], brief]).in_order()
    (file,) = mocap.export_poses(poses, tmp_path, "trc", fps=0.5)
    assert np.flatnonzero(np.isnan(read_trc(file.path)[1][:, 0, 0])).tolist() == [2]
    assert "Person 1 is in no frame" in file.notes[0]
