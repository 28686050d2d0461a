import numpy as np
import pytest

import mocap
from mocap import InputError
from tests.helpers import assert_same_poses, score


def save_without_unit(rig, folder):
    path = folder / "calibration.toml"
    mocap.save_rig(rig, path)
    path.write_text(path.read_text().replace('unit = "m"', ""))
    return path


@pytest.mark.parametrize(("factor", "unit"), [(100, "cm"), (1000, "mm")])
def test_people_reveal_the_unit(folder, walk, factor, unit):
    before = mocap.reconstruct(mocap.load_scene(folder))
    path = save_without_unit(walk[0].rig.scaled(factor), folder)
    scene = mocap.load_scene(folder)
    assert f"read as {unit}" in scene.notes[0]
    assert_same_poses(mocap.reconstruct(scene), before, atol=1e-9)
    with pytest.raises(InputError, match="states no unit"):
        mocap.load_rig(path)
    assert mocap.load_rig(path, unit).span_m == pytest.approx(walk[0].rig.span_m)


@pytest.mark.parametrize("factor", [1 / 0.0254, 1 / 0.3048, 1 / 0.12, 0.1])
def test_inches_feet_and_board_squares_are_refused(folder, walk, factor):
    save_without_unit(walk[0].rig.scaled(factor), folder)
    with pytest.raises(InputError, match=r"calibration\.toml: states no unit.*--unit"):
        mocap.load_scene(folder)


def test_a_stated_unit_that_cannot_be_right_is_refused(folder, walk):
    mocap.save_rig(walk[0].rig.scaled(1000), folder / "calibration.toml")
    with pytest.raises(InputError, match="with its stated unit, people come out"):
        mocap.load_scene(folder)


def test_a_mouse_sized_subject_with_its_own_skeleton(folder, walk):
    scene, truth = walk
    joints = [f"p{index}" for index in range(17)]
    (folder / "mouse.toml").write_text(f"joints = {joints}")
    (folder / "scene.toml").write_text('skeleton = "mouse.toml"')
    save_without_unit(scene.rig.scaled(50), folder)
    with pytest.raises(InputError, match="states no unit"):
        mocap.load_scene(folder)
    poses = mocap.reconstruct(mocap.load_scene(folder, unit="mm"))
    grown = mocap.Poses.from_points(truth.skeleton, poses.frame, poses.time_s, poses.person, poses.points_m / 0.05)
    result = mocap.score_poses(grown, truth)
    assert result.recall > 0.97
    assert result.mpjpe_mm < 1.1 * score(scene, truth).mpjpe_mm


def test_a_world_with_y_down_and_a_far_origin_gives_the_same_people(folder, walk):
    before = mocap.reconstruct(mocap.load_scene(folder))
    turn, origin_m = np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]]), np.array([4e5, 0, 5e6])
    cameras = [
        mocap.Camera(c.name, c.lens, c.rotation @ turn.T, c.translation_m - c.rotation @ turn.T @ origin_m)
        for c in walk[0].rig
    ]
    save_without_unit(mocap.Rig(cameras).scaled(100), folder)
    after = mocap.reconstruct(mocap.load_scene(folder))
    np.testing.assert_allclose((after.points_m - origin_m) @ turn, before.points_m, atol=1e-3)
