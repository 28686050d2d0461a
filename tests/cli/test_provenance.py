"""No command uses a result whose inputs have changed, or loses a file that mocap did not write."""

import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

import mocap
from mocap.formats.calibration.calibration_toml import save_lenses
from mocap.formats.calibration.targets_csv import write_targets
from mocap.simulate.faults import exchanged
from mocap.simulate.scene import write_scene
from mocap.simulate.targets import simulate_targets
from tests.cli.test_run import done
from tools.benchmark.inputs import as_openpose


@pytest.fixture
def scene(run, walk):
    write_scene(Path("lab/s"), walk[0])
    Path("lab/s/calibration.toml").rename("lab/calibration.toml")
    return Path("lab/s")


def names(folder):
    return sorted(path.name for path in Path(folder).iterdir() if path.name[0] != ".")


def edit_poses(path):
    with h5py.File(path, "r+") as file:
        file["points_m"][0] += 0.5
    return path.read_bytes()


def rescale(path, factor=1.1):
    mocap.save_rig(mocap.load_rig("lab/calibration.toml").scaled(factor), path)


def edit_keypoints(scene):
    path = scene / "poses2d/cam00.json"
    path.write_text(path.read_text().replace("1", "2", 1))


CHANGES = {
    "poses2d": edit_keypoints,
    "a camera less": lambda scene: (scene / "poses2d/cam03.json").unlink(),
    "calibration": lambda scene: rescale("lab/calibration.toml"),
    "a calibration of its own": lambda scene: rescale(scene / "calibration.toml"),
    "settings": lambda scene: (scene / "scene.toml").write_text("fps = 25"),
    "settings removed": lambda scene: (scene / "scene.toml").unlink(),
    "repairs": lambda scene: (scene / "corrections.toml").write_text("[cameras.cam01]\noffset_s = 0.1"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_poses_are_not_used_once_their_inputs_change(run, scene, walk, change):
    mocap.save_poses(walk[1], "truth.csv")
    run("triangulate", scene)
    run("triangulate", scene, "--output", "snapshot.h5")
    CHANGES[change](scene)
    for command in (["export", scene], ["export", scene / "poses3d.h5"], ["eval", scene, "truth.csv"]):
        assert "is out of date" in run(*command, code=1).err
    assert not (scene / "export").exists()
    assert "is out of date" in run("export", "snapshot.h5", "--json")["warnings"][0]
    run("triangulate", scene)
    assert not any("out of date" in each for each in run("export", scene, "--json")["warnings"])


@pytest.mark.parametrize("other_file", [False, True])
def test_a_folder_of_one_file_a_frame_has_one_digest_however_it_is_read(run, walk, other_file):
    as_openpose(walk[0], Path("s"))
    if other_file:
        Path("s/poses2d/cam00/notes.txt").write_text("Notes")
    run("triangulate", "s")
    assert done(run, "s") == ["check", "export"]
    first = min(Path("s/poses2d/cam01").iterdir())
    first.rename(first.with_name("999.json"))
    assert "poses2d changed" in run("export", "s", code=1).err


def test_poses_saved_from_python_are_checked_too(run, scene):
    mocap.Reconstruction(mocap.load_scene(scene)).save(scene / "poses3d.h5")
    run("export", scene)
    rescale("lab/calibration.toml")
    assert "calibration.toml changed" in run("export", scene, code=1).err


def test_view_shows_the_scene_as_it_is_now(run, scene, caplog):
    from mocap.view.files import open_stage

    run("triangulate", scene)
    rescale("lab/calibration.toml")
    np.testing.assert_allclose(open_stage(scene).poses.points_m, mocap.reconstruct(mocap.load_scene(scene)).points_m)
    assert "is out of date" in caplog.text


HARMLESS = {
    "a comment": lambda scene: Path("lab/calibration.toml").write_text(
        "# A\n" + Path("lab/calibration.toml").read_text()
    ),
    "a subject": lambda scene: (scene / "scene.toml").write_text(
        "subject = 'a'\n" + (scene / "scene.toml").read_text()
    ),
    "a radar": lambda scene: (scene / "radar.toml").write_text("samples = 3"),
    "a new date": lambda scene: (scene / "poses2d/cam00.json").touch(),
    "2D poses archived": lambda scene: shutil.rmtree(scene / "poses2d"),
    "a note": lambda scene: (scene / "poses2d/notes.txt").write_text("Anna limps"),
}


@pytest.mark.parametrize("change", HARMLESS)
def test_what_bears_on_no_result_outdates_none(run, scene, change):
    run("triangulate", scene)
    HARMLESS[change](scene)
    Path("lab").rename("moved")
    assert run("export", "moved/s", "--json")["warnings"] == []


def test_links_hide_no_change(run, scene):
    run("triangulate", scene)
    Path("current").symlink_to(scene)
    Path("latest.h5").symlink_to(scene / "poses3d.h5")
    rescale("lab/calibration.toml")
    for link in ("current", "latest.h5"):
        assert "is out of date" in run("export", link, code=1).err


def test_poses_that_cannot_be_checked_say_so(run, scene):
    run("triangulate", scene)
    assert "is gone" in run("export", shutil.copytree(scene, "elsewhere/s"), "--json")["warnings"][0]
    edit_poses(scene / "poses3d.h5")
    assert "edited or replaced" in run("run", scene, "--json")["warnings"][0]
    (scene / "poses3d.h5").write_bytes(b"")
    assert "triangulate" in done(run, scene)


def test_poses_do_not_replace_those_of_another_scene(run, scene):
    other = shutil.copytree(scene, scene.with_name("other"))
    run("triangulate", other)
    assert "that scene's own" in run("triangulate", scene, "--output", other / "poses3d.h5", code=1).err


def test_the_exports_of_another_source_are_kept(run, walk):
    mocap.save_poses(walk[1], "a.h5")
    mocap.save_poses(walk[1][walk[1].frame < 30], "a.json")
    run("export", "a.h5", "--format", "c3d,ply")
    assert run("export", "a.json", "--format", "ply", "--json")["removed"] == []
    assert names("export") == ["a.ply", "a.ply.bak", "a_person0.c3d", "a_person1.c3d"]


def test_run_and_the_single_commands_share_one_record(run, scene):
    run("triangulate", scene)
    assert done(run, scene) == ["check", "export"]
    assert run("triangulate", "lab", "--json")["scenes"][0]["up_to_date"]
    run("triangulate", scene, "--cameras", "cam00,cam01")
    assert done(run, scene) == ["triangulate"]  # To the same bytes, so the export holds.
    assert len(mocap.load_poses(scene).provenance["cameras"]) == 4
    run("export", scene, "--frames", "0:10")
    assert done(run, scene) == ["export"]
    assert mocap.load_poses(scene / "export/s.csv").frame.max() == 59
    run("export", scene)
    assert done(run, scene) == []


def test_an_undone_repair_outdates_the_poses(run, walk):
    write_scene(Path("s"), exchanged(walk[0], "cam00", "cam02"))
    run("run", "s")
    Path("s/corrections.toml").unlink()
    assert "corrections.toml changed" in run("export", "s", code=1).err


def test_a_damaged_record_only_costs_work(run, scene):
    run("run", scene)
    for text in ("", "[]", '{"inputs": 3}', "[" * 100_000):
        for record in scene.rglob(".provenance/*"):
            record.write_text(text)
        assert done(run, scene) == ["check", "triangulate", "export"]
    assert not list(scene.rglob("*.bak*"))


@pytest.mark.parametrize("command", [["run", "--force"], ["run", "--method", "online"], ["triangulate"]])
def test_edited_poses_are_kept(run, scene, command, caplog):
    run("run", scene)
    edited = edit_poses(scene / "poses3d.h5")
    assert done(run, scene) == ["export"]
    run(*command, scene)
    assert (scene / "poses3d.h5.bak").read_bytes() == edited
    assert "kept as poses3d.h5.bak" in caplog.text
    run(*command, scene)
    assert not (scene / "poses3d.h5.bak2").exists()


def test_edited_poses_are_exported_with_a_warning_once_out_of_date(run, scene):
    run("triangulate", scene)
    edit_poses(scene / "poses3d.h5")
    rescale("lab/calibration.toml")
    assert "is out of date" in run("export", scene, "--json")["warnings"][0]


@pytest.mark.parametrize("name", ["targets.csv", "notes.json", "heatmaps.h5"])
def test_poses_replace_no_file_of_another_kind(run, scene, name):
    Path(name).write_text("name,x,y,z\na,0,0,0\n")
    assert "holds no 3D poses" in run("triangulate", scene, "--output", name, code=1).err
    assert Path(name).read_text() == "name,x,y,z\na,0,0,0\n"


@pytest.mark.parametrize("command", [["view", "lab/s"], ["board", "chessboard:9x6:25mm"]])
def test_a_picture_replaces_only_our_own(run, scene, command):
    Path("cam0.png").write_text("a photograph")
    run(*command, "--output", "cam0.png")
    run(*command, "--output", "cam0.png")
    assert [path.read_text() for path in Path().glob("*.bak*")] == ["a photograph"]


def test_a_part_of_the_frames_leaves_other_people_s_files(run, walk):
    poses = walk[1]
    mocap.save_poses(poses[(poses.person == 0) | (poses.frame > 30)], "a.h5")
    run("export", "a.h5", "--format", "trc")
    assert run("export", "a.h5", "--format", "trc", "--frames", "0:10", "--json")["removed"] == []
    assert names("export") == ["a_person0.trc", "a_person1.trc"]


def test_stale_exports_go_in_every_format_and_other_files_stay(run, walk):
    mocap.save_poses(walk[1], "a.h5")
    run("export", "a.h5", "--format", "trc", "--format", "c3d", "--format", "bvh")
    for name in ("a_person0.trc", "a_person1.bvh", "a_person7.trc"):
        Path("export", name).write_text("mine")
    mocap.save_poses(walk[1][walk[1].person == 0], "a.h5")
    said = run("export", "a.h5", "--format", "trc")
    assert names("export") == ["a_person0.trc", "a_person0.trc.bak", "a_person1.bvh", "a_person7.trc"]
    assert Path("export/a_person0.trc.bak").read_text() == "mine"
    assert (said.out.count("Removed"), said.out.count("It is left")) == (4, 1)


def test_two_scenes_of_one_name_do_not_share_a_folder(run, walk):
    mocap.save_poses(walk[1], "lab1/walk/poses3d.h5")
    mocap.save_poses(walk[1][walk[1].person == 0], "lab2/walk/poses3d.h5")
    mocap.save_poses(walk[1][walk[1].person == 0], "lab2/jump/poses3d.h5")
    run("export", "lab1/walk", "--output", "all")
    before = {name: Path("all", name).read_bytes() for name in names("all")}
    assert "of the same name" in run("export", "lab2/walk", "--output", "all", code=1).err
    run("export", "lab2/jump", "--output", "all")
    assert before == {name: Path("all", name).read_bytes() for name in before}


def test_a_calibration_and_its_report_do_not_outlast_their_targets(run, scene, walk):
    rig = walk[0].rig
    write_targets(Path("lab/targets.csv"), simulate_targets(rig, seed=1))
    save_lenses({camera.name: camera.lens for camera in rig}, Path("lab/intrinsics.toml"))
    run("calibrate", "--targets", "lab/targets.csv")
    report = Path("lab/calibration.html").read_text()
    assert run("triangulate", scene, "--json")["warnings"] == []
    run("calibrate", "--targets", "lab/mistyped.csv", code=1)
    assert Path("lab/calibration.html").read_text() == report

    Path("lab/targets.csv").write_text("\n".join(Path("lab/targets.csv").read_text().splitlines()[:3]))
    for _ in range(2):
        run("calibrate", "--targets", "lab/targets.csv", code=1)
    assert "Calibration refused" in Path("lab/calibration.html").read_text()
    assert [path.read_text() for path in Path("lab").glob("*.html.bak*")] == [report]
    assert "targets.csv changed" in run("triangulate", scene, "--json")["warnings"][0]
