import shutil
from pathlib import Path

import pytest

import mocap
from mocap.simulate.faults import exchanged
from mocap.simulate.scene import write_scene
from tests.helpers import score


def done(run, *arguments):
    return [step for step, state in run("run", *arguments, "--json")["steps"].items() if state == "done"]


def test_only_what_is_stale_is_done_again(run, walk):
    write_scene(Path("s"), walk[0])
    assert done(run, "s") == ["check", "triangulate", "export"]
    assert sorted(path.suffix for path in Path("s/export").glob("s*")) == [".c3d", ".c3d", ".csv", ".trc", ".trc"]
    assert done(run, "s") == []
    shutil.copytree("s", "elsewhere/s", copy_function=shutil.copy)
    assert done(run, "elsewhere/s") == []
    Path("s/export/s.csv").unlink()
    assert done(run, "s") == ["export"]
    assert done(run, "s", "--method", "online") == ["triangulate", "export"]
    assert done(run, "s", "--method", "online", "--format", "bvh") == ["export"]
    Path("s/scene.toml").write_text("fps = 25")
    assert done(run, "s") == ["check", "triangulate", "export"]
    assert done(run, "s", "--force") == ["check", "triangulate", "export"]
    assert "export is up to date" in run("run", "s").out


def test_faults_are_repaired_unless_that_is_declined(run, walk):
    write_scene(Path("s"), exchanged(walk[0], "cam00", "cam02"))
    assert len(run("run", "s", "--no-fix", "--json")["findings"]) == 2
    assert not Path("s/corrections.toml").exists()
    assert "The repairs are stored" in run("run", "s").out
    assert mocap.score_poses(mocap.load_poses("s"), walk[1]).mpjpe_mm == pytest.approx(
        score(*walk, "refined").mpjpe_mm, abs=0.1
    )
    assert done(run, "s") == []


def test_output_leaves_the_scene_untouched_and_a_bad_scene_stops_no_other(run, walk):
    write_scene(Path("lab/good"), exchanged(walk[0], "cam00", "cam02"))
    Path("lab/good/calibration.toml").rename("lab/calibration.toml")
    Path("lab/empty").mkdir()
    before = {path: path.read_bytes() for path in Path("lab").rglob("*") if path.is_file()}
    empty, good = run("run", "lab/empty", "lab/good", "--output", "out", "--json", code=1)["scenes"]
    assert ("has no 2D poses" in empty["error"], "error" in good) == (True, False)
    assert before == {path: path.read_bytes() for path in Path("lab").rglob("*") if path.is_file()}
    assert not any(path.is_symlink() for path in Path("out").rglob("*"))
    run("view", "out/good", "--output", "a.png")
    assert done(run, "out/good") == done(run, "lab/good", "--output", "out") == []
    Path("lab/good/scene.toml").write_text("fps = 25")
    assert "scene.toml changed" in run("export", "out/good", code=1).err
    shutil.copytree("lab", "lab2")
    assert "belongs to another scene" in run("run", "lab2/good", "--output", "out", code=1).err
