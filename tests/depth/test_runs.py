import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch

import mocap
import mocap.depth
from mocap import InputError
from mocap.depth.recipes import RECIPES, Preset
from mocap.depth.stages import find_joints, find_people
from mocap.learn import trainer
from radar_pose.model.keypoints import thesis_keypoints
from tests.depth.helpers import CAMERA, LENS, narrowed, rendered_m, standing_m, write_depth_scene, write_itop


def test_a_short_run_beats_the_mean_pose_on_the_held_out_scene(run, depth_run):
    figures = run("depth", "eval", depth_run.folder, "--json")
    assert (figures["frames"], figures["test"]) == (40, ["three"])
    assert figures["recall_50"] > 0.9
    assert figures["within_10cm"] > max(0.75, figures["mean_pose"]["within_10cm"])
    assert Path(figures["picture"]).is_file()
    assert "in simulated rooms" in run("depth", "eval", depth_run.folder, "--clutter").out
    assert "was trained on those frames" in run("depth", "eval", depth_run.folder, "--test", "one", code=1).err


def test_two_people_are_found_in_the_world_and_keep_their_numbers(run, depth_run, tmp_path):
    people_m = np.stack([standing_m(10, 7), standing_m(10, 8)], 1) + np.array([[[0, -0.8, 0]], [[-0.3, 0.8, 0]]])
    scene = write_depth_scene(tmp_path / "lab/pair", people_m)
    said = run("depth", "predict", depth_run.folder, scene, "--picture", "a.png", "--json")
    poses = mocap.load_poses(scene / "depth_poses.h5")
    score = mocap.score_poses(poses, mocap.load_poses(scene))
    assert (said["people"], said["world"], score.switches) == (2, "cameras", 0)
    assert score.mpjpe_mm < 110
    assert score.recall > 0.85
    assert thesis_keypoints(poses).present.mean() > 0.85
    run("export", scene / "depth_poses.h5", "--format", "bvh,trc")
    assert "write over" in run("depth", "predict", depth_run.folder, scene, "-o", scene / "poses3d.h5", code=1).err
    live = mocap.depth.Detector(depth_run, LENS)(cv2.imread(str(scene / "depth/kinect/0.png"), cv2.IMREAD_UNCHANGED))
    assert CAMERA.to_world(live.points_m) == pytest.approx(poses.points_m[:2], abs=1e-3, nan_ok=True)


def test_an_uncalibrated_camera_s_people_stand_upright_and_an_empty_room_has_none(run, depth_run):
    np.save("one.npy", rendered_m(CAMERA.from_world(standing_m(1))))
    np.save("none.npy", rendered_m([]))
    run("depth", "predict", depth_run.folder, "one.npy", "--focal", 340)
    poses = mocap.load_poses("one.poses.h5")
    assert poses.joint("head")[0, 1:] == pytest.approx([3, 0.6], abs=0.3)
    assert "nobody was found" in run("depth", "predict", depth_run.folder, "none.npy", "--focal", 340, code=1).err


@pytest.mark.parametrize("preset", list(Preset))
def test_a_stopped_run_resumes_to_the_same_weights(preset, tmp_path, monkeypatch):
    write_itop(tmp_path / "itop", "train", [4, 5], 12), write_itop(tmp_path / "itop", "test", [0])
    monkeypatch.setitem(RECIPES, preset, narrowed(preset, 2, input_px=(96, 96), stem=0, blocks=(0,) * 5))
    monkeypatch.setattr(trainer, "_SAVE_EVERY_S", 0)
    whole = mocap.depth.train(tmp_path / "itop", output=tmp_path / "whole", preset=preset, steps=9)
    save = trainer.save_state

    def failing(network, optimiser, path, notes):
        save(network, optimiser, path, notes)
        if path.parent.name == "joints" and notes["step"] == 3:
            raise OSError

    with monkeypatch.context() as patch, pytest.raises(OSError):
        patch.setattr(trainer, "save_state", failing)
        mocap.depth.train(tmp_path / "itop", output=tmp_path / "parts", preset=preset, steps=9)
    parts = mocap.depth.train(tmp_path / "itop", output=tmp_path / "parts", preset=preset, steps=9)
    assert [each.loss for each in whole.records["joints"].history][-2:] == [
        each.loss for each in parts.records["joints"].history
    ][-2:]
    assert mocap.depth.evaluate(parts).frames == 5


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--test", "s9"], "no scene or subject 's9'"),
        (["--depth-unit", "2mm"], "do not lie on"),
        (["--depth-unit", "5"], "no length with a unit"),
        (["--pretrained", __file__], "--preset paper"),
        (["--minutes", "0"], "time above 0"),
    ],
)
def test_mistakes_start_no_run(run, depth_lab, arguments, message):
    assert message in run("depth", "train", depth_lab, *arguments, code=1).err
    assert not Path("runs").exists()


def test_a_stored_run_gives_what_it_gave(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "formats/stored/depth_v1.tar.xz", tmp_path, filter="data")
    run, stored = mocap.depth.load_run(tmp_path / "run", "cpu"), np.load(tmp_path / "frame.npz")
    frames, pinhole = [stored["depth_mm"]], mocap.depth.pinhole.Pinhole()
    (people,) = find_people(run.person, frames, pinhole, 0.01)
    assert people[0] == pytest.approx(stored["person"], abs=0.01)
    joints = find_joints(run.joints, run.settings.recipe.crop, frames, stored["person"][None], pinhole)
    assert joints[0] == pytest.approx(stored["joints"], abs=0.01)
    (tmp_path / "run/joints/weights.safetensors").write_bytes(b"cut")
    with pytest.raises(InputError, match="is damaged"):
        mocap.depth.load_run(tmp_path / "run")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_s_run_scores_alike_on_a_processor(depth_run):
    shares = [
        mocap.depth.evaluate(mocap.depth.load_run(depth_run.folder, device)).figures()["within_10cm"]
        for device in ("cuda", "cpu")
    ]
    assert shares[0] == pytest.approx(shares[1], abs=0.02)


def test_scenes_that_were_learnt_from_are_never_scored_and_no_result_is_replaced(run, depth_run, depth_lab):
    shutil.copytree(depth_lab, "lab")
    Path("lab/one/depth/kinect/3.png").unlink()
    Path("lab/two").rename("lab/renamed")
    assert run("depth", "eval", depth_run.folder, "lab", "-o", "a.png", "--json")["test"] == ["three"]

    shutil.copytree("lab/three/depth/kinect", "lab/three/depth/other")
    assert "no intrinsics" in run("depth", "predict", depth_run.folder, "lab/three/depth/other", code=1).err
    said = run("depth", "predict", depth_run.folder, "lab/three", "--camera", "kinect", "--json")
    assert Path(said["output"]).name == "depth_poses_kinect.h5"
