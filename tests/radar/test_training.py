import json
import os
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch

import mocap
import radar_pose
from mocap import InputError
from mocap.learn import trainer
from mocap.learn.hardware import Hardware, graphed_loss
from radar_pose.formats.radar_toml import save_radar
from radar_pose.networks.build import build_network
from radar_pose.networks.recipes import RECIPES
from radar_pose.training import sources
from radar_pose.training.examples import design_for, features_of
from radar_pose.training.task import PoseTask
from radar_pose.training.train import Training

gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


def same_weights(a, b):
    return all(map(torch.equal, a.network.state_dict().values(), b.network.state_dict().values()))


def test_a_short_run_beats_the_mean_pose_on_the_held_out_scene(radar_run, trained):
    said = radar_run("eval", trained.folder, "--json")
    assert (said["split"], said["scenes"], said["simulated"], said["recall"]) == ("test", ["subject3 scene03"], True, 1)
    assert said["mpjpe_mm"] < 0.4 * said["mean_pose_mpjpe_mm"]
    assert said["joints_cm"]["neck"]["median"] < said["joints_cm"]["left_wrist"]["median"]
    assert "median +- IQR" in radar_run("eval", trained.folder).out
    assert radar_run("eval", trained.folder, "--validation", "--json")["mpjpe_mm"] == pytest.approx(
        trained.record.best.error, rel=0.01
    )
    assert {path.name for path in trained.folder.iterdir()} >= {
        "run.json",
        "weights.safetensors",
        "curves.png",
        "eval.png",
    }
    assert "not in the test split" in radar_run("eval", trained.folder, "--test", "scene01", code=1).err


@pytest.mark.parametrize("model", ["limbnet", "densenet40"])
def test_a_stopped_run_resumes_to_the_same_weights(model, lab, tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "_SAVE_EVERY_S", 0)
    monkeypatch.setattr(trainer, "_CHECKS", 1)
    recipe, dataset, ticks = RECIPES[model].changed(steps=8, batch=4), radar_pose.open_dataset(lab), []

    def stop(done, total):
        ticks.append(done)
        if len(ticks) == 5:
            raise TimeoutError

    def run(name, seed=0, **options):
        return Training.planned(dataset, recipe, tmp_path / name, seed=seed).run(Hardware("cpu"), **options)

    with pytest.raises(TimeoutError):
        run("stopped", progress=stop)
    resumed = run("stopped", progress=stop)
    assert len(ticks) == 9
    assert same_weights(resumed, run("whole"))
    assert not same_weights(resumed, run("other", seed=1))
    assert not (tmp_path / "stopped/resume.safetensors").exists()


@pytest.mark.skipif(os.name != "posix", reason="it kills a process group")
def test_two_processes_train_and_resume_after_a_kill(lab, tmp_path):
    line = [sys.executable, "-m", "radar_pose", "train", lab, "-o", tmp_path, "--minutes", "0.2", "--json"]
    line += ["--device", "cpu", "--devices", "2"]
    with subprocess.Popen(line, start_new_session=True, stderr=subprocess.DEVNULL) as first:
        while not (tmp_path / "resume.safetensors").exists() and first.poll() is None:
            time.sleep(0.05)
        os.killpg(first.pid, signal.SIGKILL)
    assert not radar_pose.load_run(tmp_path).record.finished
    second = subprocess.run(line, capture_output=True, text=True, check=True)
    assert "Resuming limbnet" in second.stderr
    assert "2 x CPU" in second.stderr
    assert "10%" not in second.stderr
    assert json.loads(second.stdout)["validation_mpjpe_mm"] < 300


def test_the_test_scene_reaches_nothing_that_is_learnt(lab, tmp_path):
    import h5py

    path, runs = shutil.copy(lab / "dataset.h5", tmp_path), []
    for name in ("a", "b"):
        runs.append(radar_pose.train(path, output=tmp_path / name, steps=3, test=["scene01"], device="cpu"))
        shutil.copy(path, tmp_path / "copy.h5")
        with h5py.File(tmp_path / "copy.h5", "r+") as file:
            for array in ("labels_m", "doppler_azimuth", "range_azimuth"):
                file[array][: radar_pose.open_dataset(lab).contents.takes[0].end] = 9
        os.replace(tmp_path / "copy.h5", path)
    assert same_weights(*runs)
    assert runs[0].settings.design == runs[1].settings.design
    with pytest.raises(InputError, match="gone or changed"):
        radar_pose.evaluate(runs[0])


def test_no_run_is_written_over(radar_run, lab, trained):
    assert (
        "a run with other data or settings" in radar_run("train", lab, "-o", trained.folder, "--steps", 2, code=1).err
    )
    folders = [radar_run("train", lab, "--steps", steps, "--json")["run"] for steps in (1, 2, 1)]
    assert folders == ["runs/limbnet", "runs/limbnet-2", "runs/limbnet"]


def test_without_data_it_trains_on_a_simulated_set_and_says_so(radar_run, monkeypatch):
    monkeypatch.setattr(sources, "_SIMULATED_SCENES", 2)
    monkeypatch.setattr(sources, "_SIMULATED_S", 2)
    said = radar_run("train", "--steps", 2)
    assert "no dataset here" in said.err
    assert "simulated validation frames" in said.out


def test_an_environment_s_set_is_built_and_kept_fresh(own_lab):
    shutil.rmtree(own_lab / "scene03")
    first = sources.dataset_at(own_lab).path.stat()
    assert sources.dataset_at(own_lab).path.stat().st_mtime_ns == first.st_mtime_ns
    shutil.rmtree(own_lab / "scene02")
    assert len(sources.dataset_at(own_lab).contents.takes) == 1


def test_another_environment_is_processed_as_the_run_s_was(trained, own_lab):
    other = radar_pose.build_dataset(own_lab / "scene03", clutter="mean").dataset
    with pytest.raises(InputError, match="differs in its processing"):
        radar_pose.evaluate(trained, other.path)
    shutil.rmtree(own_lab / "scene02")
    ours, again = (radar_pose.evaluate(trained, *source).figures() for source in ([], [own_lab]))
    assert (again["split"], again["mpjpe_mm"]) == ("unseen", pytest.approx(ours["mpjpe_mm"]))


def test_predictions_are_mocap_poses_in_the_cameras_world(radar_run, run, trained, own_lab):
    scene = own_lab / "scene03"
    said = radar_run("predict", trained.folder, scene, "--json")
    assert (said["world"], said["simulated"]) == ("cameras", True)
    score = run("eval", said["output"], scene / "truth.csv", "--json")
    assert score["mpjpe_mm"] == pytest.approx(radar_pose.evaluate(trained).figures()["mpjpe_mm"], rel=0.15)
    run("export", said["output"], "--format", "trc", "-o", "out")
    run("view", said["output"], "-o", "a.png")
    assert len(list(Path("out").glob("*.trc"))) == 1
    assert "over the input" in radar_run("predict", trained.folder, scene, "-o", scene / "poses3d.h5", code=1).err
    radar_run("predict", trained.folder, trained.folder / trained.settings.dataset, "-o", "held.csv")
    assert len(mocap.load_poses("held.csv")) == len(radar_pose.evaluate(trained).labels_m)


def test_an_empty_room_and_another_radar_get_no_poses(radar_run, trained, own_lab):
    assert "no echo of a person" in radar_run("predict", trained.folder, own_lab / "empty_room", code=1).err
    save_radar(replace(radar_pose.load_radar(own_lab / "radar.toml"), slope_hz_s=3e13), Path("other.toml"))
    said = radar_run("predict", trained.folder, own_lab / "scene03", "--config", "other.toml", code=1)
    assert "slope_mhz_us is 30.0, not 40.0" in said.err


@pytest.mark.parametrize("model", ["limbnet", "limbnet-points", "r3d-pose"])
def test_onnx_gives_the_same_poses(model, lab, tmp_path):
    run, dataset = (
        radar_pose.train(lab, model, tmp_path / "run", steps=1, batch=2, device="cpu"),
        radar_pose.open_dataset(lab),
    )
    shape = radar_pose.export_run(run, tmp_path / "a.onnx")
    frames = 40 if shape[1] == "time" else shape[1]
    rows = {name: dataset[name][: 3 * frames] for name in run.network.arrays}
    clips, session = run.network.inputs(rows), onnxruntime.InferenceSession(tmp_path / "a.onnx")
    (found_m,) = session.run(["points_m"], {"clips": clips.reshape(3, frames, *clips.shape[1:])})
    with torch.no_grad():
        assert found_m == pytest.approx(
            run.network(next(features_of(run.network, [rows])).unflatten(0, (3, -1))).numpy(), abs=2e-3
        )
    assert json.loads(session.get_modelmeta().custom_metadata_map["sensing"])["radar"]["loops"] == 20
    assert b"site-packages" not in (tmp_path / "a.onnx").read_bytes()


def test_an_ablation_trains_each_variant_once(radar_run, data):
    said = radar_run("ablate", data / "radar/mars", "--steps", 1, "--test", "subject4", "--json")
    assert list(said["models"]) == ["limbnet-points", "mm-pose-points"]
    assert said["models"]["mm-pose-points"]["scenes"] == ["subject4 validate", "subject4 test"]
    assert "has only points" in radar_run("train", "runs/mars.h5", "--model", "R3D-Pose", code=1).err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--model", "resnet"], "Choose from limbnet"),
        (["--test", "anna"], "no scene or subject 'anna'"),
        (["--activation", "tanh"], "no activation"),
        (["--step", "2"], "takes every frame"),
        (["--minutes", "0"], "a time above 0"),
        (["--device", "cuda", "--devices", "60"], "GPUs"),
    ],
)
def test_mistakes_start_no_run(radar_run, lab, arguments, message):
    assert message in radar_run("train", lab, *arguments, code=1).err
    assert not Path("runs").exists()


def test_a_damaged_run_is_named(radar_run, trained):
    folder = shutil.copytree(trained.folder, Path("run"))
    (folder / "weights.safetensors").write_bytes(b"\x80\x04 a pickle")
    assert "weights.safetensors: is damaged" in radar_run("export", folder, code=1).err
    assert "has no run.json" in radar_run("eval", ".", code=1).err


@gpu
@pytest.mark.parametrize("precision", ["bf16-mixed", "16-mixed"])
@pytest.mark.parametrize("model", ["limbnet", "limbnet-points", "r3d-pose"])
def test_a_gpu_trains_weights_that_a_processor_agrees_with(model, precision, lab, tmp_path, monkeypatch):
    monkeypatch.setattr(Hardware, "precision", precision)
    run = radar_pose.train(lab, model, tmp_path, steps=100)
    assert Hardware.chosen().kind == "cuda"
    found = radar_pose.evaluate(run, split="validate").figures()
    assert found["mpjpe_mm"] == pytest.approx(run.record.best.error, rel=0.02)
    assert found["mpjpe_mm"] < found["mean_pose_mpjpe_mm"]
    assert np.isfinite(run.sigma_m).all()


@gpu
def test_a_gpu_s_graphs_give_the_gradients_of_plain_calls(lab):
    dataset = radar_pose.open_dataset(lab)
    network = build_network(design_for(RECIPES["resnet18"], dataset, dataset.splits[:1])).cuda()
    task = PoseTask(network, dataset, dataset.splits)
    task.set_up(torch.device("cuda"))
    graphed, batch = graphed_loss(network, task.batch(1)), task.batch(1)
    ours, plain = (
        torch.cat([each.flatten() for each in torch.autograd.grad(loss(*batch), list(network.parameters()))])
        for loss in (graphed, network.loss)
    )
    assert (ours - plain).norm() < 0.02 * plain.norm()
