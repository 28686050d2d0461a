import shutil
from pathlib import Path

import pytest
from matplotlib.image import imread

import mocap
from mocap.simulate.faults import edited
from mocap.simulate.scene import write_scene


def test_triangulate_then_eval(run, folder):
    out = run("triangulate", folder).out
    assert "walk: 2 people in 60 frames" in out
    assert all(f"cam0{index}" in out for index in range(4))
    figures = run("eval", folder, folder / "truth.csv", "--json")
    assert figures["mpjpe_mm"] < 30
    assert figures["recall"] > 0.99
    assert figures["simulated"]
    assert "identity switches  0" in run("eval", folder / "poses3d.h5", folder).out


def test_csv_has_the_documented_columns(run, folder):
    report = run(
        "triangulate", folder, "--output", "new/p.csv", "--method", "thesis", "--cameras", "cam00,cam01,cam03", "--json"
    )
    header, first = Path("new/p.csv").read_text().splitlines()[:2]
    assert header == "frame,time_s,person,joint,x_m,y_m,z_m,sigma_m,views,source"
    assert first.startswith("0,0.0,0,")
    assert first.endswith(",measured")
    assert [camera["camera"] for camera in report["cameras"]] == ["cam00", "cam01", "cam03"]
    assert not (folder / "poses3d.h5").exists()


def test_a_bad_scene_does_not_stop_the_others(run, folder):
    shutil.copytree(folder, "other")
    reports = run("triangulate", "absent", folder, "other", "--output", "out/{scene}.json", "--json", code=1)["scenes"]
    assert ["error" in report for report in reports] == [True, False, False]
    assert sorted(path.name for path in Path("out").glob("[!.]*")) == ["other.json", "walk.json"]
    assert "one file" in run("triangulate", folder, "other", "--output", "p.h5", code=1).err


@pytest.mark.parametrize("name", ["poses2d/cam00.json", "poses2d/new.csv", "truth.csv", "calibration.toml"])
def test_inputs_are_never_written_over(run, folder, name):
    before = {path: path.read_bytes() for path in folder.rglob("*.*")}
    assert name in run("triangulate", folder, "--output", folder / name, code=1).err
    assert {path: path.read_bytes() for path in folder.rglob("*.*")} == before


def test_a_refused_scene_keeps_its_earlier_result(run, folder, walk):
    run("triangulate", folder)
    before = (folder / "poses3d.h5").read_bytes()
    write_scene(folder, edited(walk[0], lambda frame, keypoints: (frame, keypoints * [2, 2, 1]), ["cam01"]))
    assert "cam01" in run("triangulate", folder, code=1).err
    assert (folder / "poses3d.h5").read_bytes() == before
    assert not list(folder.glob(".*.part*"))


def test_an_output_that_cannot_be_written(run, folder):
    Path("file").touch()
    assert "cannot be written" in run("triangulate", folder, "--output", "file/p.h5", code=1).err


def test_left_out(run, folder):
    figures = run("eval-left-out", folder, "--json")
    assert figures["online"]["coverage"] > figures["thesis"]["coverage"]
    assert "median miss" in run("eval-left-out", folder, "--method", "online").out


def test_demo(run):
    assert "MPJPE" in run("demo").out
    figures = run("demo", "--seed", "1", "--json")
    assert figures["mpjpe_mm"] < 25
    assert imread(figures["picture"]).std() > 0.05
    assert len(mocap.load_poses("mocap-demo").people) == 3


def test_the_demo_leaves_a_real_scene_alone(run, folder):
    before = (folder / "calibration.toml").read_bytes()
    run("demo", "--output", folder)
    assert (folder / "calibration.toml").read_bytes() == before
    assert (folder / "mocap-demo" / "demo.png").exists()
