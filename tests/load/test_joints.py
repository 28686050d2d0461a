import numpy as np
import pytest

import mocap
from mocap import InputError
from mocap.formats.poses2d.alphapose import write_alphapose
from mocap.formats.scene.skeleton_toml import BUILT_IN
from mocap.model.skeleton import joint_name
from mocap.simulate.faults import edited
from mocap.simulate.scene import write_scene
from tests.helpers import score, simulated


@pytest.mark.parametrize("name", BUILT_IN)
def test_each_skeleton_is_recognised_and_tracked(name, tmp_path):
    scene, truth = simulated(4, 2, 1, skeleton=name)
    write_scene(tmp_path, scene)
    (tmp_path / "scene.toml").unlink()
    loaded = mocap.load_scene(tmp_path)
    assert (loaded.skeleton.name, len(loaded.skeleton)) == (name, BUILT_IN[name])
    assert score(loaded, truth).recall > 0.97


def test_a_wrongly_stated_skeleton_is_refused(tmp_path):
    write_scene(tmp_path, simulated(3, 1, 1, skeleton="body25b")[0])
    with pytest.raises(InputError, match="in the order of body25b, not body25"):
        mocap.load_scene(tmp_path, skeleton="BODY_25")
    with pytest.raises(InputError, match="has 25 keypoints a person, but skeleton coco17 has 17"):
        mocap.load_scene(tmp_path, skeleton="COCO-17")


def test_cameras_with_different_models_are_refused(folder):
    write_alphapose(folder / "poses2d" / "cam02.json", simulated(4, 1, 1, skeleton="halpe26")[0].detections["cam02"])
    with pytest.raises(InputError, match=r"cam02\.json: has 26 keypoints"):
        mocap.load_scene(folder)


def test_an_unknown_order_is_not_taken_for_a_known_one(folder, walk):
    order = np.random.default_rng(0).permutation(17)
    write_scene(folder, edited(walk[0], lambda frame, keypoints: (frame, keypoints[:, order])))
    (folder / "scene.toml").unlink()
    with pytest.raises(InputError, match="not in the order of coco17"):
        mocap.load_scene(folder)


def test_files_that_name_their_joints_are_joined_by_name(folder, walk):
    from tests.formats.test_poses2d import deeplabcut

    scene = walk[0]
    (folder / "poses2d" / "cam01.json").unlink()
    backwards = scene.detections["cam01"].with_joints(np.arange(17)[::-1])
    deeplabcut(folder / "poses2d" / "cam01.csv", backwards, scene.skeleton.joints[::-1])
    loaded = mocap.load_scene(folder).detections["cam01"]
    np.testing.assert_allclose(
        loaded.take(loaded.frames)[1], scene.detections["cam01"].take(loaded.frames)[1], atol=1e-3
    )


def test_joint_names_have_one_spelling_and_cannot_be_formulas():
    assert {joint_name(text) for text in ("RWrist", "r_wrist", " Right wrist", "rightWrist")} == {"right_wrist"}
    assert joint_name('=HYPERLINK("x")') == "hyperlink_x"
