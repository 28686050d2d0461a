"""Each format, read back by a reader that is not ours."""

import warnings
from dataclasses import replace
from pathlib import Path

import c3d
import numpy as np
import pytest
from plyfile import PlyData
from trc import TRCData

import mocap
from mocap.simulate.motion import striking_person, walking_people
from mocap.util.rotations import matrix_from_rodrigues
from tests.helpers import assert_same_poses, simulated

bvhio = pytest.importorskip("bvhio", reason="it has no wheel for this platform")
ezc3d = pytest.importorskip("ezc3d", reason="it has no wheel for this platform")

WRIST = 9


@pytest.fixture(scope="module")
def poses():
    """Person 1 comes late and is gone for a while, and person 0's wrist has a gap and an inferred frame."""
    poses = mocap.reconstruct(simulated(4, 2, 3)[0])
    poses.points_m[(poses.person == 0) & (poses.frame >= 20) & (poses.frame < 40), WRIST] = np.nan
    poses.inferred[(poses.person == 0) & (poses.frame == 5), WRIST] = True
    return poses[(poses.person == 0) | ((poses.frame >= 15) & (poses.frame // 10 != 5))]


def steady_m(poses, person):
    frames, points_m = poses[poses.person == person].dense()
    steady = np.full((np.ptp(frames) + 1, *points_m.shape[2:]), np.nan)
    steady[frames - frames[0]] = points_m[:, 0]
    return steady


def read_trc(path):
    file = TRCData()
    file.load(path)
    return file, np.array([file[frame][1] for frame in file["Frame#"]], float)


def read_c3d(path):
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        reader = c3d.Reader(file)
        numbers, points, _ = zip(*reader.read_frames(), strict=True)
    return reader, numbers, np.array(points)


def read_bvh(path, frames):
    """Each joint's places (frame, 3), with z up."""
    root, places = bvhio.readAsHierarchy(str(path)), {}
    for frame in frames:
        root.loadPose(frame)
        for joint, _, _ in root.layout():
            places.setdefault(joint.Name, []).append(list(joint.PositionWorld))
    return {name: np.array(each)[:, [2, 0, 1]] for name, each in places.items()}


def test_trc_has_y_up_and_one_clock(poses, tmp_path):
    for each in mocap.export_poses(poses, tmp_path, "trc", "walk"):
        file, markers_m = read_trc(each.path)
        assert (file["Markers"], file["Units"], file["DataRate"]) == (list(poses.skeleton.joints), "m", 30)
        assert file["Time"][0] == each.start_s == [0, 0.5][each.person]
        np.testing.assert_allclose(markers_m, steady_m(poses, each.person)[..., [1, 2, 0]], atol=1e-6)
        rows = each.path.read_text().splitlines()[6:]
        assert {row.count("\t") for row in rows} == {3 * 17 + 1}  # As OpenSim demands.
    filled = read_trc(mocap.export_poses(poses, tmp_path, "trc", fill=True)[0].path)[1]
    np.testing.assert_allclose(
        filled[30, WRIST], filled[19, WRIST] + 11 / 21 * (filled[40, WRIST] - filled[19, WRIST]), atol=1e-5
    )


def test_c3d_is_float_millimetres_with_invalid_gaps(poses, tmp_path):
    for each in mocap.export_poses(poses, tmp_path, "c3d"):
        (reader, numbers, points), expected_m = read_c3d(each.path), steady_m(poses, each.person)
        assert [label.strip() for label in reader.point_labels] == list(poses.skeleton.joints)
        assert (reader.point_rate, reader.get("POINT:UNITS").string_value.strip()) == (30, "mm")
        assert reader.point_scale < 0
        assert numbers[0] == [1, 16][each.person]
        np.testing.assert_array_equal(points[..., 3] < 0, np.isnan(expected_m[..., 0]))
        np.testing.assert_allclose(
            np.where(points[..., 3:4] < 0, np.nan, points[..., :3]), 1000 * expected_m, atol=1e-3
        )
        np.testing.assert_allclose(ezc3d.c3d(str(each.path))["data"]["points"][:3].T, 1000 * expected_m, atol=1e-3)
        if each.person == 0:
            assert points[5:7, WRIST, 3].tolist() == [0, round(1000 * poses.sigma_m[6, WRIST])]


@pytest.mark.parametrize("count", [1, 255, 600])
def test_c3d_holds_any_number_of_joints_with_any_names(tmp_path, count):
    names, frame = tuple(f"côté {index}" for index in range(count)), np.arange(70_000, 70_003)
    points_m = np.random.default_rng(0).normal(size=(3, count, 3))
    poses = mocap.Poses.from_points(mocap.Skeleton("own", names), frame, frame / 29.97, 0 * frame, points_m)
    (file,) = mocap.export_poses(poses, tmp_path, "c3d")
    np.testing.assert_allclose(read_c3d(file.path)[2][..., :3], 1000 * points_m, atol=1e-3)
    read = ezc3d.c3d(str(file.path))
    np.testing.assert_allclose(read["data"]["points"][:3].T, 1000 * points_m, atol=1e-3)
    assert read.c3d_swig.pointNames() == poses.skeleton.joints
    assert read["header"]["points"]["frame_rate"] == pytest.approx(29.97)
    assert read["parameters"]["MOCAP"]["START_S"]["value"][0] == pytest.approx(70_000 / 29.97)


def test_a_long_c3d_is_split_and_loses_nothing(tmp_path):
    frame = np.arange(70_000)
    points_m = frame[:, None, None] * np.full((1, 3), 1e-4)
    poses = mocap.Poses.from_points(mocap.Skeleton("dot", ("dot",)), frame, frame / 30, 0 * frame, points_m)
    parts = [read_c3d(each.path)[2][..., :3] for each in mocap.export_poses(poses, tmp_path, "c3d")]
    np.testing.assert_allclose(np.concatenate(parts), 1000 * points_m, atol=1e-3)


@pytest.mark.parametrize("name", ["coco17", "coco18", "body25", "halpe26"])
@pytest.mark.parametrize("motion", [lambda s: walking_people(s, 1, 10, seed=4), lambda s: striking_person(s, 2)])
def test_bvh_puts_every_joint_where_it_was(tmp_path, name, motion):
    truth = motion(mocap.load_skeleton(name))
    frames = range(0, len(truth), 3)
    places = read_bvh(mocap.export_poses(truth, tmp_path, "bvh")[0].path, frames)
    for joint in truth.skeleton.joints:
        np.testing.assert_allclose(places[joint], truth.joint(joint)[frames], atol=0.003, err_msg=joint)


def test_bvh_of_a_cartwheel_and_of_a_skeleton_that_is_no_human(tmp_path):
    truth = walking_people(mocap.load_skeleton("coco18"), 1, 4, radius_m=0.5)
    truth = replace(
        truth, points_m=truth.points_m @ matrix_from_rodrigues(truth.time_s[:, None] * [np.pi / 2, 0, 0]).mT
    )
    names = tuple(f"part{index}" for index in range(18))
    other = mocap.Skeleton("own", names, tuple((names[a], names[b]) for a, b in truth.skeleton.bone_pairs))
    for poses in (truth, replace(truth, skeleton=other)):
        places = read_bvh(mocap.export_poses(poses, tmp_path, "bvh", up="z")[0].path, range(120))
        np.testing.assert_allclose(
            np.stack([places[each] for each in poses.skeleton.joints], 1), truth.points_m, atol=0.01
        )
    with pytest.raises(mocap.InputError, match="BVH needs bones"):
        mocap.export_poses(replace(truth, skeleton=replace(other, bones=())), tmp_path, "bvh")


def test_bvh_of_real_people_has_fixed_bones_near_their_joints(data, tmp_path):
    poses = mocap.reconstruct(mocap.load_scene(data / "shelf"))
    places = read_bvh(mocap.export_poses(poses, tmp_path, "bvh")[0].path, range(301))
    found_m = np.stack([places[joint] for joint in poses.skeleton.joints], 1)
    assert np.nanmean(np.linalg.norm(found_m - steady_m(poses, 0), axis=-1)) < 0.015
    assert np.ptp(np.linalg.norm(places["left_knee"] - places["left_ankle"], axis=1)) < 1e-4


def test_ply_has_joints_and_bones(poses, tmp_path):
    file = PlyData.read(mocap.export_poses(poses, tmp_path, "ply")[0].path)
    vertex, edge = file["vertex"].data, file["edge"].data
    np.testing.assert_allclose(
        np.column_stack([vertex[axis] for axis in "xyz"]), poses.points_m[poses.present], atol=1e-6
    )
    a, b = vertex[edge["vertex1"]], vertex[edge["vertex2"]]
    assert (a[["frame", "person"]] == b[["frame", "person"]]).all()
    assert set(zip(a["joint"].tolist(), b["joint"].tolist(), strict=True)) == set(
        map(tuple, poses.skeleton.bone_pairs.tolist())
    )


def test_uneven_wall_clock_times_become_a_steady_rate(tmp_path):
    frame = np.delete(np.arange(90), [40, 41, 42])
    times_s = frame / 30 + np.random.default_rng(0).uniform(-0.004, 0.004, len(frame)) * (frame > 0)
    poses = mocap.Poses.from_points(
        mocap.Skeleton("dot", ("dot",)), frame, 1.7e9 + times_s, 0 * frame, times_s[:, None, None] * np.ones((1, 3))
    )
    file, markers_m = read_trc(mocap.export_poses(poses, tmp_path, "trc", fps=30)[0].path)
    assert np.flatnonzero(np.isnan(markers_m[:, 0, 0])).tolist() == [40, 41, 42]
    assert np.nanmedian(np.abs(markers_m[:, 0, 0] - file["Time"])) < 1e-5


def test_a_world_with_y_down_is_stood_up_and_somebody_lying_is_not(poses, tmp_path):
    y_down = replace(poses, points_m=poses.points_m[..., [0, 2, 1]] * [1, -1, 1])
    markers_m = read_trc(mocap.export_poses(y_down, tmp_path, "trc")[0].path)[1]
    np.testing.assert_allclose(markers_m[..., 1], steady_m(poses, 0)[..., 2], atol=1e-6)
    standing = striking_person(poses.skeleton, 1)
    lying = replace(standing, points_m=standing.points_m[..., [2, 1, 0]] * [-1, 1, 1] + [0, 0, 0.1])
    np.testing.assert_allclose(
        read_trc(mocap.export_poses(lying, tmp_path, "trc")[0].path)[1][..., 1], lying.points_m[..., 2], atol=1e-6
    )


def test_the_command(run, poses):
    mocap.save_poses(poses, "walk/poses3d.h5")
    run("export", "walk", "--format", "TRC,csv", "--format", "json")
    assert sorted(path.name for path in Path("walk/export").glob("walk*")) == [
        "walk.csv",
        "walk.json",
        "walk_person0.trc",
        "walk_person1.trc",
    ]
    assert_same_poses(mocap.load_poses("walk/export/walk.json"), poses, atol=1e-6)
    run("export", "walk", "--format", "trc", "--person", 1, "--frames", "20:29")
    assert (
        read_trc(Path("walk/export/walk_person1.trc"))[0]["NumFrames"],
        Path("walk/export/walk_person0.trc").exists(),
    ) == (10, True)
    run("export", "walk", "--format", "trc", "--frames", ":9")
    assert Path("walk/export/walk_person1.trc").exists()
    assert len(run("export", "walk/export/walk.csv", "--format", "bvh", "-o", "out", "--json")["files"]) == 2
    for arguments, message in [
        (["walk", "--format", "fbx"], "no format 'fbx'"),
        (["walk", "--person", 7], "nobody to export"),
        (["walk", "--frames", "1-5"], "no range of frames"),
        (["walk", "--up", "w"], "no axis"),
        (["walk/export/walk.csv", "--format", "csv", "-o", "walk/export"], "over the input"),
        (["nothing.h5"], "cannot be read"),
    ]:
        assert message in run("export", *arguments, code=1).err
