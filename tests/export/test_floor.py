"""A tilted world is levelled, and a level one is left exactly as it is."""

from dataclasses import replace

import numpy as np
import pytest

import mocap
from mocap.formats.poses3d.files import load_truth
from mocap.model.upright import find_upright
from mocap.simulate.motion import treadmill_walker, walking_people
from mocap.util.rotations import matrix_from_rodrigues
from tests.export.test_export import read_bvh, read_c3d, read_trc

COCO = mocap.load_skeleton("coco17")
WALKER = walking_people(COCO, 1, 12, seed=3)
ON_THE_SPOT = treadmill_walker(COCO, 5, 30)


def moved(poses, degrees=(0, 0, 0), shift_m=(0, 0, 0)):
    return replace(poses, points_m=poses.points_m @ matrix_from_rodrigues(np.radians(degrees)).T + shift_m)


def in_a_camera_s_frame(poses, pitch_deg):
    """It is 4 m away, and looks down at the hips."""
    return moved(moved(poses, shift_m=(0, 0, -1)), (90 + pitch_deg, 0, 0), (0, 0, 4))


@pytest.mark.parametrize(
    ("truth", "pitch_deg"), [(WALKER, 10), (WALKER, 15), (WALKER, 45), (WALKER, 70), (ON_THE_SPOT, 15)]
)
def test_a_camera_s_frame_is_exported_upright_on_the_floor(run, tmp_path, truth, pitch_deg):
    poses = in_a_camera_s_frame(truth, pitch_deg)
    mocap.save_poses(poses, "walk.h5")
    assert "Note: The world is tilted by" in run("export", "walk.h5", "--format", "trc,c3d,bvh").out
    markers_m = read_trc(tmp_path / "export/walk_person0.trc")[1]
    in_bvh = read_bvh(tmp_path / "export/walk_person0.bvh", range(len(truth)))
    for heights_m in (
        markers_m[..., 1],
        read_c3d(tmp_path / "export/walk_person0.c3d")[2][..., 2] / 1000,
        np.stack([in_bvh[joint][:, 2] for joint in COCO.joints], 1),
    ):
        np.testing.assert_allclose(heights_m, truth.points_m[..., 2], atol=0.04)
    matrix = np.array(run("export", "walk.h5", "--format", "trc", "--json")["files"][0]["upright_from_world"])
    np.testing.assert_allclose(poses.points_m @ matrix[:3, :3].T + matrix[:3, 3], markers_m[..., [2, 0, 1]], atol=1e-5)
    assert np.linalg.det(matrix) == pytest.approx(1)


def test_a_given_axis_is_taken_as_it_is(tmp_path):
    poses = in_a_camera_s_frame(WALKER, 15)
    (file,) = mocap.export_poses(poses, tmp_path, "trc", up="-y")
    np.testing.assert_allclose(read_trc(file.path)[1][..., 1], -poses.points_m[..., 1], atol=1e-6)
    (file,) = mocap.export_poses(poses, tmp_path, "c3d", up="-y")
    reader, _, points = read_c3d(file.path)
    np.testing.assert_allclose(points[..., :3], 1000 * poses.points_m, atol=1e-3)
    assert (reader.get("POINT:Y_SCREEN").string_value, file.notes) == ("-Y", ())


def test_a_selection_gets_the_floor_of_the_whole(tmp_path):
    poses = in_a_camera_s_frame(WALKER, 20)
    whole = read_trc(mocap.export_poses(poses, tmp_path, "trc")[0].path)[1]
    part = read_trc(mocap.export_poses(poses[:5], tmp_path, "trc", whole=poses)[0].path)[1]
    np.testing.assert_array_equal(part, whole[:5])


def raised(poses, heights_m):
    return replace(poses, points_m=poses.points_m + heights_m[:, None, None] * [0, 0, 1])


ALONG_M = WALKER.joint("left_hip")[:, 0]
LEVEL = {
    "walks": WALKER,
    "with the origin on a wall": moved(WALKER, shift_m=(0, 0, -1.2)),
    "on a treadmill": moved(ON_THE_SPOT, shift_m=(0, 0, 0.3)),
    "leans on a treadmill": moved(ON_THE_SPOT, (0, 20, 0), (0, 0, 0.3)),
    "runs with the origin on a wall": moved(ON_THE_SPOT, (0, 9, 0), (0, 0, -1)),
    "on a box": moved(ON_THE_SPOT, shift_m=(0, 0, 0.8)),
    "lies": moved(ON_THE_SPOT, (0, -90, 0), (0, 0, 0.4)),
    "holds a plank": moved(ON_THE_SPOT, (0, 72, 0), (0, 0, 0.2)),
    "jumps": raised(WALKER, np.maximum(0.5 * np.sin(6 * WALKER.time_s), 0)),
    "on a ramp": raised(WALKER, 0.2 * (ALONG_M - ALONG_M.min())),
    "on stairs": raised(WALKER, 0.17 * ((ALONG_M - ALONG_M.min()) // 0.3)),
    "is no human": replace(moved(WALKER, (20, 0, 0)), skeleton=mocap.Skeleton("dog", tuple("abcdefghijklmnopq"))),
}


@pytest.mark.parametrize("name", LEVEL)
def test_a_level_world_is_left_alone(name):
    np.testing.assert_array_equal(find_upright(LEVEL[name]).matrix, np.eye(4))


def test_a_lean_that_may_be_either_is_named():
    assert "People lean by 2" in find_upright(LEVEL["leans on a treadmill"]).notes[0]


@pytest.mark.parametrize("name", ["walk", "drop_jump", "squats", "treadmill_run"])
def test_real_athletes_are_left_alone(data, name):
    upright = find_upright(load_truth(data / "athletes" / name))
    assert (upright.matrix.tolist(), upright.notes) == (np.eye(4).tolist(), ())
