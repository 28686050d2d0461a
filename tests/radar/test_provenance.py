"""Labels, training sets and scores follow what they were made from."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

import mocap
import radar_pose
from mocap import InputError
from radar_pose.formats.radar_toml import load_placement, save_placement
from radar_pose.networks.recipes import RECIPES
from radar_pose.training.evaluate import held_out
from radar_pose.training.sources import dataset_at

SHIFT_M = np.array([0.2, 0.0, 0.0])


def recalibrate(lab, shift_m=SHIFT_M):
    """The same cameras, in a world whose origin lies elsewhere."""
    rig = mocap.load_rig(lab / "calibration.toml")
    moved = [replace(each, translation_m=each.translation_m - each.rotation @ shift_m) for each in rig]
    mocap.save_rig(mocap.Rig(tuple(moved)), lab / "calibration.toml")


def triangulate(lab):
    for scene in lab.glob("scene*"):
        mocap.Reconstruction(mocap.load_scene(scene)).save(scene / "poses3d.h5")


def test_a_new_calibration_needs_new_poses_and_a_new_placement(radar_run, own_lab, lab, trained):
    radar_run("dataset", own_lab)
    recalibrate(own_lab)
    assert "poses3d.h5: is out of date" in radar_run("dataset", own_lab, code=1).err
    with pytest.raises(InputError, match=r"dataset\.h5: is out of date"):
        dataset_at(own_lab / "dataset.h5")
    triangulate(own_lab)
    assert "for another calibration" in radar_run("dataset", own_lab, code=1).err
    assert "for another calibration" in radar_run("predict", trained.folder, own_lab / "scene01", code=1).err
    radar_run("align", own_lab)
    radar_run("dataset", own_lab)
    new, old = (dataset_at(each / "dataset.h5")["labels_m"][:100] for each in (own_lab, lab))
    assert np.nanmedian(np.linalg.norm(new - old, axis=-1)) < 0.02


def test_a_scene_that_could_not_be_aligned_is_not_approved(radar_run, own_lab):
    shutil.copy(own_lab / "calibration.toml", own_lab / "scene02")
    recalibrate(own_lab / "scene02", 10 * SHIFT_M)
    triangulate(own_lab)
    radar_run("align", own_lab)
    assert "for another calibration" in radar_run("dataset", own_lab, code=1).err


def test_a_clock_offset_does_not_outlast_its_scene_s_clock(radar_run, own_lab):
    with (own_lab / "scene01/scene.toml").open("a") as file:
        file.write("offset_s.cam00 = 0.03\n")
    triangulate(own_lab)
    assert "before its settings changed" in radar_run("dataset", own_lab, code=1).err


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [("scene.toml", "subject1", "subject3"), ("radar/radar.toml", "range_bias_m = 0.0", "range_bias_m = 0.2")],
)
def test_a_set_is_out_of_date_with_a_scene_s_settings(radar_run, own_lab, name, old, new):
    radar_run("dataset", own_lab)
    path = own_lab / "scene01" / name
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match="is out of date"):
        dataset_at(own_lab / "dataset.h5")


def test_a_placement_that_the_user_entered_holds_until_the_next_calibration(radar_run, own_lab, caplog):
    placement = load_placement(own_lab / "radar.toml")
    save_placement(replace(placement, position_m=placement.position_m + 0.001), own_lab / "radar.toml")
    radar_run("dataset", own_lab)
    assert "has no record of the calibration" in caplog.text
    recalibrate(own_lab)
    triangulate(own_lab)
    assert "for another calibration" in radar_run("dataset", own_lab, code=1).err


def test_scenes_are_known_by_content_whatever_their_names(radar_run, own_lab, trained):
    """The test scene takes the name of one that was trained on, and that one a new name."""
    names = {"scene01": "walk", "scene03": "scene01"}
    for old, new in names.items():
        (own_lab / old).rename(own_lab / new)
    shutil.copy(own_lab / "walk/scene.toml", own_lab / "scene01/scene.toml")
    placement = load_placement(own_lab / "radar.toml")
    offsets_s = {names.get(name, name): each for name, each in placement.offsets_s.items()}
    save_placement(replace(placement, offsets_s=offsets_s), own_lab / "radar.toml")
    said = radar_run("eval", trained.folder, own_lab, "--json", "--output", "eval.png")
    assert (said["split"], said["scenes"]) == ("unseen", ["subject1 scene01"])


def test_a_set_without_captures_is_known_by_its_frames(lab, trained, tmp_path):
    import h5py

    with h5py.File(shutil.copy(lab / "dataset.h5", tmp_path), "r+") as file:
        del file.attrs["made"]
        file.attrs["contents"] = file.attrs["contents"].replace("scene0", "take")
    assert [take.scene for take in held_out(trained, radar_pose.open_dataset(tmp_path))[1]] == ["take3"]


@pytest.mark.parametrize(
    ("model", "changes"),
    [
        ("limbnet", {"loss": "huber"}),
        ("limbnet", {"label_noise_m": 0.01}),
        ("limbnet", {"optimiser": "sgd"}),
        ("limbnet", {"steps": 5, "epochs": 2}),
        ("limbnet-points", {"soft_argmax": False}),
        ("resnet18", {"mirror": True}),
        ("resnet18", {"causal": True}),
        ("resnet18", {"loss": "distance"}),
        ("posecapture-decoder", {"loss": "mse"}),
    ],
)
def test_an_option_that_a_model_would_ignore_is_refused(model, changes):
    with pytest.raises(InputError, match=next(iter(changes))):
        RECIPES[model].changed(**changes)


def test_options_that_a_model_uses_are_taken():
    assert RECIPES["resnet18"].changed(loss="huber", mirror=False, weigh_sigma=True).loss == "huber"
    assert not RECIPES["limbnet"].changed(loss="distance", mirror=False).mirror


def test_no_result_replaces_one_of_another_kind(run, radar_run, own_lab):
    radar_run("dataset", own_lab)
    poses, dataset = own_lab / "scene02/poses3d.h5", own_lab / "dataset.h5"
    assert "holds no heatmaps" in radar_run("heatmaps", own_lab / "scene01", "--output", poses, code=1).err
    assert "holds no 3D poses" in run("triangulate", own_lab / "scene01", "--output", dataset, code=1).err
