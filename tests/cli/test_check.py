from pathlib import Path

import numpy as np
import pytest

import mocap
from mocap.formats.scene.corrections_toml import read_corrections
from mocap.simulate.faults import bumped, exchanged, pictured, renumbered
from mocap.simulate.scene import write_scene
from tests.helpers import score, simulated, turned, write_video

STORED = Path(__file__).parents[1] / "formats" / "stored" / "corrections_v1.toml"


@pytest.fixture(scope="module")
def walk():
    return simulated(5, 2, 8)


def test_a_scene_is_repaired_and_its_inputs_stay(run, walk):
    scene, truth = walk
    write_scene(Path("s"), bumped(renumbered(scene, "cam00", 3), "cam02", [2, 0, 0], 120), truth)
    inputs = {path: path.read_bytes() for path in Path("s").rglob("*") if path.is_file()}
    assert "mocap check" in run("triangulate", "s", "-o", "before.h5").out
    assert "--fix" in run("check", "s").out
    assert not Path("s/corrections.toml").exists()

    late, moved = run("check", "s", "--fix", "--json")["findings"]
    assert (late["camera"], late["cause"], moved["camera"], moved["cause"]) == (
        "cam00",
        "time_offset",
        "cam02",
        "moved",
    )
    assert (late["offset_frames"], moved["frame"]) == (pytest.approx(3, abs=0.25), pytest.approx(120, abs=5))
    assert inputs == {path: path.read_bytes() for path in inputs}
    assert run("triangulate", "s", "--json")["warnings"] == []
    assert run("eval", "s", "s/truth.csv", "--json")["mpjpe_mm"] < 1.1 * score(scene, truth, "refined").mpjpe_mm
    assert score(mocap.load_scene("s"), truth, "thesis").mpjpe_mm < 1.1 * score(scene, truth, "thesis").mpjpe_mm

    stored = Path("s/corrections.toml").read_text()
    assert run("check", "s", "--fix", "--json")["findings"] == []
    assert Path("s/corrections.toml").read_text() == stored
    assert "over the input" in run("check", "s", "--fix", "-o", "s/calibration.toml", code=1).err


def test_a_turned_video_is_refused_until_it_is_repaired(run, walk):
    write_scene(Path("s"), pictured(walk[0], ["cam01"], 1, 1))
    write_video(Path("s/videos/cam01.mp4"), (960, 1280))
    assert "mocap check --fix" in run("triangulate", "s", code=1).err
    assert "turned a quarter clockwise" in run("check", "s", "--fix").out
    assert score(mocap.load_scene("s"), walk[1]).mpjpe_mm == pytest.approx(score(*walk).mpjpe_mm, abs=0.1)


def test_a_repair_lapses_when_the_files_are_renamed(run, walk):
    write_scene(Path("s"), exchanged(walk[0], "cam01", "cam03"))
    run("check", "s", "--fix")
    write_scene(Path("s"), walk[0])
    assert mocap.load_scene("s").repairs == ()
    assert run("check", "s", "--fix", "--json")["findings"] == []
    assert read_corrections(Path("s/corrections.toml"), walk[0].rig) == ({}, [])
    assert Path("s/corrections.toml.bak").exists()


def test_poses_do_not_outlive_their_calibration(run, walk):
    write_scene(Path("s"), turned(walk[0], {"cam04": [0, 2, 0]}))
    assert run("check", "s", "--fix", "--json")["findings"][0]["frame"] == 0
    mocap.save_rig(walk[0].rig, "s/calibration.toml")
    assert "cam04 in corrections.toml have lapsed" in run("triangulate", "s").out
    stored = Path("s/corrections.toml")
    stored.write_text(stored.read_text().partition("[cameras.cam04.inputs]")[0])  # As version 1 has it.
    assert "corrects camera cam04 in another calibration" in run("triangulate", "s", code=1).err
    assert run("check", "s", "--fix", "--json")["findings"] == []
    run("triangulate", "s")


def test_a_rig_in_millimetres_without_a_unit(run, walk):
    write_scene(Path("s"), bumped(walk[0], "cam02", [2, 0, 0], 120))
    mocap.save_rig(walk[0].rig.scaled(1000), "s/calibration.toml", state_unit=False)
    run("check", "s", "--fix")
    assert score(mocap.load_scene("s"), walk[1]).mpjpe_mm < 1.05 * score(*walk).mpjpe_mm


def test_timestamps_that_are_off(run, walk):
    write_scene(Path("s"), walk[0])
    for name in walk[0].rig.names:
        rows = (f"{frame},{1.7e9 + frame / 30 + 0.08 * (name == 'cam03'):.6f}" for frame in range(240))
        Path(f"s/poses2d/{name}.timestamps.csv").write_text("\n".join(["frame,time_s", *rows]))
    (finding,) = run("check", "s", "--fix", "--json")["findings"]
    assert (finding["camera"], finding["offset_frames"]) == ("cam03", pytest.approx(2.4, abs=0.25))
    assert score(mocap.load_scene("s"), walk[1]).mpjpe_mm < 1.05 * score(*walk).mpjpe_mm


def test_version_1_opens_whole(walk):
    corrections, outdated = read_corrections(STORED, walk[0].rig)
    a, b = corrections["cam00"], corrections["cam01"]
    assert (a.belongs_to, a.image_size, a.quarter_turns, a.offset_s, a.drift) == ("cam02", (480, 640), 1, 0.1, 1e-4)
    assert [(move.frame, *move.translation_m) for move in b.moves] == [(120, 1, 2, 3)]
    np.testing.assert_allclose(b.moves[0].rotation, [[0, -1, 0], [1, 0, 0], [0, 0, 1]], atol=1e-6)
    assert outdated == []


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("version = 1", "version = 3", "Upgrade mocap"),
        ("offset_s", "offset_frames", r"\[cameras.cam00\].*'offset_frames' is no entry"),
        ("cameras.cam00", "cameras.left", "no camera 'left'"),
        ("turn_deg = 90", "turn_deg = 45", "turn_deg"),
        ("drift = 0.0001", "drift = nan", "drift"),
    ],
)
def test_bad_corrections_are_refused(folder, old, new, message):
    (folder / "corrections.toml").write_text(STORED.read_text().replace(old, new))
    with pytest.raises(mocap.InputError, match=f"corrections.toml.*{message}"):
        mocap.load_scene(folder)
