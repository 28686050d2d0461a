"""Environments at once, here and on a cluster. The radar's lab serves for its training sets."""

import os
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

import h5py
import numpy as np
import pytest

import mocap
import radar_pose
from mocap import InputError
from mocap.simulate.scene import write_scene
from mocap.util.workers import Workers
from tests.helpers import simulated


def touchy(job):
    if job == "dies":
        os._exit(9)
    if job == "greedy":
        return np.ones(1 << 60, np.uint8)
    if job == "bad":
        raise InputError("bad")
    time.sleep(0.05 * job / job)
    return job, os.getpid()


def test_no_job_s_failure_or_death_stops_another():
    outcomes = list(Workers(2).map(touchy, [1, "dies", 2, "bad", "greedy", 0, 5]))
    assert [each[0] for each in outcomes if isinstance(each, tuple)] == [1, 2, 5]
    assert "ZeroDivisionError" in str(outcomes[5])
    assert ["died" in str(outcomes[1]), str(outcomes[3]), "memory" in str(outcomes[4])] == [True, "bad", True]
    assert len({pid for _, pid in Workers(2).map(touchy, range(1, 7))} - {os.getpid()}) == 2


def write_labs(count):
    for index in range(count):
        write_scene(Path(f"study/lab{index % 2}/walk{index}"), simulated(cameras=3, people=2, seconds=3, seed=index)[0])


def contents(path):
    with h5py.File(path) as file:
        return {name: each[()].tobytes() for name, each in file.items()}


@pytest.mark.parametrize("command", ["triangulate", "run"])
def test_environments_are_searched_and_only_what_is_stale_is_redone(run, command):
    write_labs(4)
    Path("study/lab0/intrinsics").mkdir()
    good = Path("study/lab1/walk1/poses2d/cam00.json").read_bytes()
    Path("study/lab1/walk1/poses2d/cam00.json").write_bytes(good[:999])
    said = run(command, "study", code=1)
    assert said.out.endswith("Of 4 scenes, 3 done, 0 up to date, 1 failed: study/lab1/walk1\n")
    assert "cam00.json" in said.err

    Path("study/lab1/walk1/poses2d/cam00.json").write_bytes(good)
    Path("study/lab0/walk0/scene.toml").write_text("fps = 25")
    Path("study/lab0/walk2/poses3d.h5").unlink()
    scenes = run(command, "study/lab0", "study/lab1", "study/lab1/walk3", "--json")["scenes"]
    assert {each["scene"]: each["up_to_date"] for each in scenes} == {
        "walk0": False,
        "walk2": False,
        "walk1": False,
        "walk3": True,
    }
    assert "0 done, 4 up to date" in run(command, "study").out
    assert "4 done" in run(command, "study", "--method", "online", "--jobs", 1).out
    assert "4 done" in run(command, "study", "--method", "online", "--force").out


def test_a_training_set_keeps_its_good_scenes_and_makes_only_the_changed(own_lab, radar_run, tmp_path):
    assert radar_run("dataset", own_lab, "--json")["up_to_date"] == []
    whole, written = contents(own_lab / "dataset.h5"), (own_lab / "dataset.h5").stat().st_mtime_ns
    assert "0 done, 3 up to date" in radar_run("dataset", own_lab).out
    assert (own_lab / "dataset.h5").stat().st_mtime_ns == written

    (own_lab / "scene02/radar/azimuth.bin").rename(tmp_path / "away")
    (own_lab / "scene02/radar/azimuth.bin").write_text("lost")
    said = radar_run("dataset", own_lab, "--json", code=1)
    assert (said["up_to_date"], [Path(each).name for each in said["failed"]]) == (["scene01", "scene03"], ["scene02"])
    assert contents(own_lab / "dataset.h5.bak") == whole
    (tmp_path / "away").rename(own_lab / "scene02/radar/azimuth.bin")
    assert "1 done, 2 up to date" in radar_run("dataset", own_lab).out
    assert contents(own_lab / "dataset.h5") == whole

    shutil.copytree(own_lab, "other", symlinks=True, ignore=shutil.ignore_patterns("scene0[23]", "dataset*"))
    assert len(radar_run("dataset", ".", "--json")["datasets"]) == 2
    radar_run("dataset", own_lab, "other", "-o", "both.h5", "--test", "other")
    both = radar_pose.open_dataset("both.h5")
    assert [each.scene for each in both.splits if each.split == "test"] == ["other/scene01"]
    assert both["labels_m"][: both.contents.takes[2].end].tobytes() == whole["labels_m"]
    assert not list(tmp_path.rglob(".*.parts"))


@pytest.fixture
def cluster(tmp_path):
    dask, local = [sys.executable, "-m", "dask"], ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"]
    local += ["--no-dashboard", "--scheduler-file", tmp_path / "scheduler.json"]
    lines = [["scheduler", "--port", "0"], *[["worker", "--nthreads", "1", "--no-nanny"]] * 2]
    processes = [subprocess.Popen([*dask, *line, *local], cwd="/", stderr=subprocess.DEVNULL) for line in lines]
    try:
        from distributed import Client

        with Client(scheduler_file=tmp_path / "scheduler.json", timeout=60, set_as_default=False) as client:
            client.wait_for_workers(2, 60)
            yield client, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_that_loses_a_worker_gives_a_serial_run_s_results(run, cluster, own_lab, radar_run, tmp_path):
    (client, workers), held = cluster, []
    write_labs(8)
    shutil.copytree("study", "serial")
    run("run", "serial", "--jobs", 1)

    def kill_one_at_work():
        while not (list(tmp_path.glob("study/*/*/poses3d.h5")) and all((busy := client.processing()).values())):
            time.sleep(0.01)
        workers[0].kill()
        held.extend(busy.values())

    threading.Thread(target=kill_one_at_work, daemon=True).start()
    run("run", "study", "--scheduler", client.scheduler.address)
    assert len(held) == 2
    run("triangulate", "study", "--scheduler", client.scheduler.address, "-o", "out")
    for path in Path("serial").glob("*/*/poses3d.h5"):
        assert contents(path) == contents(Path("study", *path.parts[1:])) == contents(f"out/{path.parent.name}.h5")
        assert mocap.load_poses(path).present.any()

    radar_run("dataset", "lab", "--scheduler", client.scheduler.address)
    radar_run("dataset", "lab", "--jobs", 1, "-o", "serial.h5")
    assert contents("lab/dataset.h5") == contents("serial.h5")
