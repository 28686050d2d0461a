"""Folders from an old system or archive, whose names are Latin-1."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

import mocap
from tests.cli.test_panoptic import sequence_files
from tests.depth.helpers import standing_m, write_depth_scene
from tests.helpers import write_video

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="other systems have no such names")

NAME = os.fsdecode(b"caf\xe9")


@pytest.fixture
def scene(folder, tmp_path):
    (folder / "poses2d" / "cam00.json").rename(folder / "poses2d" / f"{NAME}_cam00.json")
    (folder / "poses2d" / f"{NAME}.txt").touch()
    write_video(folder / "videos" / f"{NAME}_cam01.mp4", (1280, 960))
    (tmp_path / NAME).mkdir()
    return folder.rename(tmp_path / NAME / NAME)


def test_a_scene_from_2d_poses_to_exports_and_pictures(run, scene):
    assert Path(run("triangulate", scene, "--json")["output"]) == scene / "poses3d.h5"
    assert mocap.load_scene(scene).name == "caf\\xe9"
    run("run", scene, "--format", "trc,c3d,bvh,ply,csv,json", "--json")
    assert {path.suffix for path in (scene / "export").glob(f"{NAME}*")} >= {".trc", ".bvh", ".json"}
    for command in (["check"], ["eval", scene], ["eval-left-out"]):
        assert run(*command, scene, "--json")
    shutil.copy(scene / "poses3d.h5", f"{NAME}.h5")
    for source in (scene, f"{NAME}.h5"):
        for suffix in (".png", ".html", ".mp4"):
            run("view", source, "--frames", "0:2", "--output", NAME + suffix)
            assert Path(NAME + suffix).stat().st_size > 1000


def test_a_skeleton_that_is_named_after_its_file(run, scene):
    Path(f"{NAME}.toml").write_text(f"joints = {json.dumps(mocap.load_skeleton('coco17').joints)}")
    run("triangulate", scene, "--skeleton", f"{NAME}.toml", "--output", "a.json")
    assert mocap.load_poses("a.json").skeleton.name == "caf\\xe9"


def test_calibrating_and_its_report(run):
    run("demo", "--output", NAME, "--json")
    run("calibrate", "--targets", f"{NAME}/targets.csv", "--json")
    run("convert", f"{NAME}/calibration.toml", "--to", "easymocap", "--output", NAME, "--json")
    assert mocap.load_rig(NAME).names == mocap.load_rig(f"{NAME}/calibration.toml").names


def test_a_panoptic_sequence(run):
    Path(NAME).mkdir()
    for name, data in list(sequence_files().items())[:2]:
        Path(NAME, name).write_bytes(data)
    run("eval-panoptic", NAME, "--simulate", "--cams", "6", "--output", f"{NAME}.png", "--json")
    assert Path(f"{NAME}.png").is_file()


def test_a_depth_run_finds_its_data_again(run):
    for seed in range(2):
        write_depth_scene(Path(f"lab/{seed}"), standing_m(20, seed)[:, None]).rename(f"lab/{NAME}{seed}")
    Path("lab").rename(NAME)
    run("depth", "train", NAME, "--test", f"{NAME}0", "--steps", 2, "--output", f"{NAME}_run", "--json")
    assert run("depth", "eval", f"{NAME}_run", "--json")["frames"] == 20
