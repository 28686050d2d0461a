"""What `run` and `check` do with a diagnosis, and how long a stored repair holds."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import mocap
from mocap.check import diagnosis
from mocap.check.findings import Checkup, Finding
from mocap.formats.scene.corrections_toml import read_corrections, read_inputs
from mocap.formats.scene.environment_corrections import read_shared_poses
from mocap.model.corrections import Correction, corrected
from mocap.simulate.faults import bumped, exchanged, pictured, renumbered
from mocap.simulate.scene import write_scene
from mocap.util.rotations import rodrigues_from_matrix
from tests.helpers import simulated, turned

STORED = Path(__file__).parents[1] / "formats" / "stored"
LATE = Finding("cam01", "time_offset", "It is late.", 9.0, 2.0)
MISFIT = "this calibration does not fit. Run `mocap calibrate --people`."


@pytest.fixture
def diagnose(monkeypatch):
    """Sets what the check says: by default, that cam01 is 3 frames late until that is repaired."""

    def late(scene, known):
        due = "cam01" in scene.rig.names and not known.get("cam01", Correction()).offset_s
        return ([LATE], None, {"cam01": Correction(offset_s=0.1)}) if due else ([], None, {})

    def use(verdict=late):
        def check_scene(scene, known, tick):
            findings, misfit, new = verdict(scene, known)
            return Checkup(findings, [], [], misfit, known | new, corrected(scene, known | new))

        monkeypatch.setattr(diagnosis, "check_scene", check_scene)

    return use


@pytest.fixture
def late(run, walk, diagnose):
    """A scene that has been run, with a repair."""
    write_scene(Path("s"), renumbered(walk[0], "cam01", 3))
    diagnose()
    assert run("run", "s", "--json")["findings"][0]["repaired"]
    return Path("s")


def repairs_used(folder):
    return mocap.load_poses(folder).provenance["repairs"]


def test_a_suspicion_is_not_stored_and_its_warning_stays(run, folder, diagnose):
    diagnose(lambda *_: ([replace(LATE, repaired=False)], None, {}))
    text = run("check", folder, "--fix").out
    assert "time_offset (suspected, not repaired" in text
    assert "--fix" not in run("check", folder).out
    for command in ("check", "run"):
        report = run(command, folder, "--json")
        assert (report["findings"][0]["repaired"], report["misfit"]) == (False, None)
        assert report["warnings"] == ["Camera cam01: It is late."]
    again = run("run", folder, "--json")
    assert (again["up_to_date"], again["warnings"]) == (True, ["Camera cam01: It is late."])
    assert "Warning: Camera cam01: It is late." in run("run", folder).out
    assert not list(folder.glob("*corrections*"))


def test_a_calibration_that_does_not_fit_stops_run(run, folder, diagnose):
    diagnose(lambda scene, _: ([], MISFIT if len(scene.rig) == 4 else None, {}))
    assert run("check", folder, "--fix", "--json")["misfit"] == MISFIT
    text = run("check", folder).out
    assert (MISFIT in text, "no camera at fault" in text) == (True, False)
    for _ in range(2):
        assert MISFIT in run("run", folder, code=1).err
    assert run("run", folder, "--json", code=1)["misfit"] == MISFIT
    assert not [*folder.glob("*corrections*"), *folder.glob("export"), *folder.glob("*.h5")]
    run("run", folder, "--cameras", "cam00,cam01,cam03")
    assert mocap.load_poses(folder).provenance["cameras"] == ["cam00", "cam01", "cam03"]
    run("run", folder, code=1)


def test_run_does_not_advise_the_check_that_it_has_done(run, walk, diagnose):
    write_scene(Path("s"), turned(walk[0], {"cam01": [4, 0, 0]}))
    diagnose(lambda *_: ([], None, {}))
    for _ in range(2):
        (warning,) = run("run", "s", "--json")["warnings"]
        assert ("cam01" in warning, "mocap check" in warning, "--cameras" in warning) == (True, False, True)


def test_no_fix_uses_no_stored_repair(run, late):
    assert repairs_used(late) == [{"camera": "cam01", "offset_s": 0.1}]
    stored = (late / "corrections.toml").read_text()
    report = run("run", late, "--no-fix", "--json")
    assert (repairs_used(late), report["findings"][0]["repaired"]) == ([], False)
    assert "--no-fix" in report["warnings"][0]
    assert (late / "corrections.toml").read_text() == stored
    run("run", late)
    assert len(repairs_used(late)) == 1
    run("triangulate", late, "--no-fix")
    assert repairs_used(late) == []


@pytest.mark.parametrize("undo", [Path.unlink, lambda path: path.write_text("version = 2")])
def test_a_removed_repair_stays_away_until_it_is_asked_for(run, late, undo):
    undo(late / "corrections.toml")
    for options in ([], [], ["--force"], ["--output", "out"]):
        assert "`mocap check" in run("run", late, *options, "--json")["warnings"][0]
        assert repairs_used("out/s" if "out" in options else late) == []
    run("check", late, "--fix")
    assert run("run", late, "--json")["warnings"] == []
    assert len(repairs_used(late)) == 1


def stamp(folder, scene):
    for name in scene.rig.names:
        rows = (f"{frame},{frame / 30}" for frame in range(60))
        (folder / f"poses2d/{name}.timestamps.csv").write_text("\n".join(["frame,time_s", *rows]))


def recalibrate(name):
    return lambda folder, scene: mocap.save_rig(turned(scene, {name: [0.1, 0, 0]}).rig, folder / "calibration.toml")


def state(line):
    return lambda folder, _: (folder / "scene.toml").write_text(line)


CHANGES = {
    "2D poses": (write_scene, True),
    "timestamps": (stamp, True),
    "rate": (state("fps = 25"), True),
    "offset": (state("offset_frames.cam01 = 3"), True),
    "another's offset": (state("offset_frames.cam00 = 3"), True),
    "crop": (state("crop.cam01 = [0, 0, 1280, 720]"), True),
    "calibration": (recalibrate("cam01"), True),
    "another's calibration": (recalibrate("cam02"), False),
    "subject": (state('subject = "anna"'), False),
    "saved again": (lambda f, _: mocap.save_rig(mocap.load_rig(f / "calibration.toml"), f / "calibration.toml"), False),
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_repair_lapses_with_its_input(run, late, walk, name):
    change, lapses = CHANGES[name]
    change(late, walk[0])
    scene = mocap.load_scene(late)
    assert (not scene.repairs, any("lapsed" in each for each in scene.notes)) == (lapses, lapses)


def test_a_lapsed_repair_is_not_an_undone_one(run, late, walk):
    write_scene(late, renumbered(walk[0], "cam01", 4))
    assert run("run", late, "--json")["findings"][0]["repaired"]
    assert len(repairs_used(late)) == 1


def test_cameras_that_are_left_out_keep_their_repairs(run, late, walk, diagnose):
    diagnose(lambda *_: ([replace(LATE, camera="cam03")], None, {"cam03": Correction(offset_s=0.01)}))
    run("run", late, "--cameras", "cam00,cam02,cam03")
    assert [name for name, _ in mocap.load_scene(late).repairs] == ["cam01", "cam03"]
    assert read_inputs(late / "corrections.toml", walk[0].rig).keys() == {"cam01", "cam03"}


def test_a_users_correction_never_lapses(run, folder, walk, diagnose):
    (folder / "corrections.toml").write_text("cameras.cam02.offset_s = 0.001")
    diagnose()
    run("check", folder, "--fix")
    write_scene(folder, renumbered(renumbered(walk[0], "cam02", 1), "cam01", 1))
    assert [name for name, _ in mocap.load_scene(folder).repairs] == ["cam02"]


def test_projecting_includes_the_repairs(walk, folder):
    """Each file's own keypoints are the truth, since the faults were done to them."""
    sound, truth = walk
    exact = {c.name: [(truth.frame, np.dstack([c.project(truth.points_m), truth.present]))] for c in sound.rig}
    scene = replace(sound, detections={name: mocap.Detections.gather(each) for name, each in exact.items()})
    scene = renumbered(pictured(bumped(scene, "cam03", [3, 0, 0], 30), ["cam01"], 0.5, 1), "cam01", 4)
    scene = exchanged(scene, "cam00", "cam02")
    write_scene(folder, scene)
    moved = turned(sound, {"cam03": [3, 0, 0]}).rig["cam03"]
    (folder / "corrections.toml").write_text(
        "[cameras]\ncam00.belongs_to = 'cam02'\ncam02.belongs_to = 'cam00'\n"
        f"cam01 = {{image_size = [480, 640], turn_deg = 90, offset_s = {4 / 30}}}\n"
        f"cam03.moves = [{{frame = 30, rotation = {rodrigues_from_matrix(moved.rotation).tolist()}, "
        f"translation_m = {moved.translation_m.tolist()}}}]"
    )
    loaded, shown = mocap.load_scene(folder), truth[np.isin(truth.frame, [10, 50])]
    for each in (loaded, corrected(loaded, {})):  # As `check_scene` returns a scene that was repaired before.
        for name in scene.rig.names:
            own = each.own_frames(name, [10, 50])
            assert own.tolist() == ([14, 54] if name == "cam01" else [10, 50])
            seen = scene.detections[name].take(own.astype(int))[1][..., :2]
            np.testing.assert_allclose(each.project(name, shown.points_m, shown.frame), seen, atol=0.01)
    assert np.isnan(loaded.own_frames("cam01", [59, 1000])).all()
    assert loaded.project("cam03", [0, 0, 1], 50) == pytest.approx(moved.project([0, 0, 1]))


def test_version_2_opens_whole(walk):
    rig, path = walk[0].rig, STORED / "corrections_v2.toml"
    assert read_corrections(path, rig)[0]["cam01"].offset_s == 0.1
    inputs = read_inputs(path, rig)["cam01"]
    assert (inputs.recording, inputs.calibration) == ("0123456789abcdef01234567", "89abcdef0123456789abcdef")
    (pose,) = read_shared_poses(STORED / "environment_corrections_v2.toml", rig)
    assert (pose.camera, pose.rotation, pose.translation_m) == ("cam02", (0, 0, 1.5), (1, 2, 3))
    assert (pose.other_scenes, list(pose.scenes), bool(pose.calibration)) == (True, ["walk01", "walk02"], True)


def test_a_stored_repair_holds_in_later_releases(tmp_path):
    """The digests are part of the format."""
    shutil.copytree(STORED / "scene_v1", tmp_path / "s")
    shutil.copy(STORED / "scene_v1_corrections_v2.toml", tmp_path / "s/corrections.toml")
    assert len(mocap.load_scene(tmp_path / "s").repairs) == 1


def test_the_advice_for_a_calibration_that_does_not_fit_works_as_written(run):
    scene = simulated(cameras=4, people=2, seconds=8)[0]
    turns_deg = dict(zip(scene.rig.names, ([5, 0, 0], [0, 6, 0], [-4, 3, 0], [0, -5, 3]), strict=True))
    write_scene(Path("s"), turned(scene, turns_deg))
    advice = run("run", "s", code=1).err.split("`")[1]
    run(*advice.replace("SCENE", "s").split()[1:])
    assert run("run", "s", "--json")["warnings"] == []
