"""The scenes of an environment share one geometry."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import mocap
from mocap.check import diagnosis
from mocap.check.findings import Checkup, Finding
from mocap.model.corrections import Correction, Move
from mocap.pipeline import repair_environment
from mocap.simulate.faults import bumped, pictured, renumbered
from mocap.simulate.motion import walking_people
from mocap.simulate.rig import ring_rig
from mocap.simulate.scene import simulate_scene, write_scene
from tests.helpers import UNBIASED, turned

RIG = ring_rig(5, 4.5, seed=20)
TURN_DEG = [2.5, 0, 0]


@pytest.fixture(scope="module")
def trials():
    people = (walking_people(mocap.load_skeleton("coco17"), 2, 5, radius_m=2, seed=seed) for seed in range(4))
    return [simulate_scene(truth, RIG, 30, UNBIASED, seed) for seed, truth in enumerate(people)]


def off(scene):
    return bumped(scene, "cam02", TURN_DEG, 0)


def write_lab(**scenes):
    for name, scene in scenes.items():
        write_scene(Path("lab", name), scene)
        Path("lab", name, "calibration.toml").replace("lab/calibration.toml")


def moves(folder):
    """Of cam02, in the scene's 3D poses."""
    repairs = mocap.load_poses(folder).provenance["repairs"]
    return [move for each in repairs if each["camera"] == "cam02" for move in each.get("moves", ())]


def assert_one_true_pose(trials, *folders):
    (move,) = moves(folders[0])
    assert all(moves(each) == [move] for each in folders)
    found, true = mocap.load_scene(folders[0]).rig_at(0)["cam02"], turned(trials[0], {"cam02": TURN_DEG}).rig["cam02"]
    assert np.linalg.norm(found.project([0, 0, 1]) - true.project([0, 0, 1])) < 2


def stored(folder="lab"):
    return sorted(path.as_posix() for path in Path(folder).rglob("*corrections.toml"))


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_camera_that_is_off_is_placed_once(run, trials, jobs):
    write_lab(a=off(trials[0]), b=renumbered(off(trials[1]), "cam00", 4), c=pictured(off(trials[2]), ["cam02"], 0.5))
    Path("lab/c/scene.toml").write_text("image_size.cam02 = [640, 480]")
    a, b, c = run("run", "lab", "--jobs", jobs, "--json")["scenes"]
    assert stored() == ["lab/b/corrections.toml", "lab/corrections.toml"]
    assert_one_true_pose(trials, "lab/a", "lab/b", "lab/c")
    (finding,) = a["findings"]
    assert (finding["scenes"], finding["angle_deg"]) == (["a", "b", "c"], pytest.approx(2.5, abs=0.3))
    assert ([each["cause"] for each in b["findings"]], c["warnings"]) == (["time_offset", "moved"], [])
    assert all(each["up_to_date"] for each in run("run", "lab", "--jobs", jobs, "--json")["scenes"])


def test_one_scenes_fix_serves_all_until_it_is_undone(run, trials):
    write_lab(a=off(trials[0]), b=renumbered(off(trials[1]), "cam00", 4))
    assert run("check", "lab/a", "--fix", "--json")["environment_output"] == "lab/corrections.toml"
    assert stored() == ["lab/corrections.toml"]
    write_lab(later=off(trials[2]))
    run("triangulate", "lab", "--jobs", 1)
    assert_one_true_pose(trials, "lab/a", "lab/b", "lab/later")
    run("run", "lab/a", "--no-fix")
    assert moves("lab/a") == []

    Path("lab/corrections.toml").unlink()
    assert "removed from lab/corrections.toml" in run("run", "lab/a", "--json")["warnings"][0]
    assert (stored(), moves("lab/a")) == ([], [])
    run("check", "lab/a", "--fix")
    assert stored() == ["lab/corrections.toml"]

    mocap.save_rig(turned(trials[0], {"cam02": TURN_DEG}).rig, "lab/calibration.toml")
    assert mocap.load_scene("lab/a").repairs == ()
    assert run("run", "lab/a", "--json")["findings"] == []
    assert not any("lapsed" in each for each in mocap.load_scene("lab/later").notes)


def test_scenes_from_before_a_bump_are_left_alone(run, trials):
    write_lab(a=trials[0], b=bumped(trials[1], "cam02", TURN_DEG, 75), c=off(trials[2]), d=off(trials[3]))
    assert "share one pose" in run("run", "lab", "--jobs", 1).out
    assert_one_true_pose(trials, "lab/c", "lab/d")
    assert (moves("lab/a"), [move["frame"] for move in moves("lab/b")]) == ([], [pytest.approx(75, abs=6)])
    shutil.copytree("lab/a", "lab/unchecked")
    assert mocap.load_scene("lab/unchecked").repairs == ()


def test_sound_scenes_that_come_later_are_taken_out_of_the_repair(run, trials):
    write_lab(b=off(trials[1]), d=off(trials[3]))
    run("check", "lab/b", "--fix")
    write_lab(a=trials[0], c=trials[2])
    run("run", "lab", "--jobs", 1)
    assert_one_true_pose(trials, "lab/b", "lab/d")
    assert (stored(), moves("lab/a"), moves("lab/c")) == (["lab/corrections.toml"], [], [])


def test_a_camera_that_is_off_in_one_scene_is_repaired_there(run, trials):
    write_lab(a=trials[0], b=off(trials[1]))
    run("run", "lab/b")
    assert (stored(), len(moves("lab/b"))) == (["lab/b/corrections.toml"], 1)
    write_lab(c=off(trials[2]))
    run("run", "lab", "--jobs", 1)
    assert_one_true_pose(trials, "lab/b", "lab/c")


def test_output_holds_the_environments_repair(run, trials):
    write_lab(a=off(trials[0]), b=off(trials[1]))
    before = sorted(Path("lab").rglob("*"))
    run("run", "lab/a", "--output", "out")
    run("run", "lab", "--output", "out", "--jobs", 2)
    assert (sorted(Path("lab").rglob("*")), stored("out")) == (before, ["out/lab.corrections.toml"])
    assert_one_true_pose(trials, "out/a", "out/b")

    run("run", "lab/b")
    run("run", "lab/b", "--output", "again")
    assert moves("again/b") == moves("lab/b")
    assert Path("again/lab.corrections.toml").read_text() == Path("lab/corrections.toml").read_text()


def test_the_users_own_poses_are_kept(run, trials):
    write_lab(a=off(trials[0]), b=off(trials[1]))
    pose = "rotation = [1, -2, 1.4]\ntranslation_m = [0, 0.6, {}]\n"
    Path("lab/corrections.toml").write_text(text := "[[poses]]\ncamera = 'cam02'\n" + pose.format(5))
    Path("lab/b/corrections.toml").write_text("[[cameras.cam02.moves]]\nframe = 0\n" + pose.format(4))
    assert [mocap.load_scene(each).rig_at(0)["cam02"].translation_m[2] for each in ("lab/a", "lab/b")] == [5, 4]
    run("check", "lab/a", "--fix")
    assert Path("lab/corrections.toml").read_text() == text
    Path("lab/corrections.toml").write_text(text.replace("cam02", "left"))
    assert "corrections.toml: [[poses]]: there is no camera 'left'" in run("triangulate", "lab/a", code=1).err


def test_scenes_of_two_cameras_prove_together_what_each_only_suspects(run, trials, monkeypatch):
    true = turned(trials[0], {"cam02": TURN_DEG}).rig["cam02"]

    def check_scene(scene, known, tick):
        joined = len(scene) > len(trials[0])
        found = {"cam02": Correction(moves=(Move(0, true.rotation, true.translation_m),))} if joined else known
        findings = [] if known else [Finding("cam02", "moved", "It turned.", 40.0, 5.0, {"frame": 0}, joined)]
        return Checkup(findings, [], [], None, found, scene)

    monkeypatch.setattr(diagnosis, "check_scene", check_scene)
    write_lab(a=trials[0], b=off(trials[1]), c=off(trials[2]))
    run("run", "lab", "--cameras", "cam00,cam02", "--jobs", 1)
    assert_one_true_pose(trials, "lab/b", "lab/c")
    assert moves("lab/a") == []


def test_a_sound_study_is_not_joined(run, trials, monkeypatch):
    monkeypatch.delattr(repair_environment, "place_cameras")
    write_lab(a=trials[0], b=trials[1])
    run("run", "lab", "--jobs", 1)
    assert stored() == []
