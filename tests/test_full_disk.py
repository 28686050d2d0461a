"""Every writer stops with a message when the disk is full, and leaves what was there."""

import errno
import stat
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

import mocap
from mocap.formats.hdf5_writing import creating_h5
from mocap.formats.video import write_video
from mocap.model.detections import SpilledKeypoints
from mocap.util.files import replacing
from tests.detect.conftest import Squares, squares

resource = pytest.importorskip("resource")

from tests.full_disk import assert_fails_cleanly, in_another_process, limited  # noqa: E402


@pytest.fixture(scope="module")
def pool():
    with in_another_process() as pool:
        yield pool


@pytest.fixture
def scene(folder, walk):
    mocap.save_poses(walk[1], folder / "poses3d.h5")
    return folder


@pytest.mark.parametrize(
    "command",
    [
        *(f"triangulate . --force -o out.{suffix}" for suffix in ("h5", "csv", "json")),
        *(f"export . --format {name}" for name in ("trc", "c3d", "bvh", "ply", "csv", "json")),
        *(f"view . --frames 0:3 -o out.{suffix}" for suffix in ("png", "mp4", "html")),
        *(f"board chessboard:4x3:10mm -o out.{suffix}" for suffix in ("pdf", "svg", "png")),
        *(f"convert calibration.toml --to {name} -o out" for name in ("toml", "caliscope", "easymocap")),
    ],
)
def test_commands_on_a_scene(pool, scene, command):
    if "html" in command:
        pytest.importorskip("viser")
    assert_fails_cleanly(pool, scene, f"mocap {command}")


def test_a_calibration_and_its_report(pool, tmp_path):
    from mocap.formats.calibration.calibration_toml import save_lenses
    from mocap.formats.calibration.targets_csv import write_targets
    from mocap.simulate.rig import ring_rig
    from mocap.simulate.targets import simulate_targets

    write_targets(tmp_path / "targets.csv", simulate_targets(rig := ring_rig(3)))
    save_lenses({camera.name: camera.lens for camera in rig}, tmp_path / "intrinsics.toml")
    assert_fails_cleanly(pool, tmp_path, "mocap calibrate --targets targets.csv")


def test_the_demo(pool, tmp_path):
    assert_fails_cleanly(pool, tmp_path, "mocap demo -o out", new="out")


def use_squares():
    from mocap.detect.choice import ModelChoice

    ModelChoice.prepare = lambda self, progress: lambda threads: Squares()


@pytest.mark.parametrize("layout", ["mmpose", "openpose"])
def test_detect_leaves_only_its_journal_to_go_on_from(pool, tmp_path, layout):
    write_video(tmp_path / "videos/a.mp4", squares(3), 30)
    command, poses = f"mocap detect . --force --format {layout}", tmp_path / "poses2d"
    assert pool.submit(limited, tmp_path, command, None, use_squares).result()[0] == 0
    old = {path: path.read_bytes() for path in poses.rglob("*") if path.is_file()}
    code, errors = pool.submit(limited, tmp_path, command, 300).result()
    assert (code, "cannot be written (File too large)" in errors) == (1, True), errors
    assert {path: path.read_bytes() for path in old} == old
    assert pool.submit(limited, tmp_path, command).result()[0] == 0
    assert {path for path in poses.rglob("*") if path.is_file()} == old.keys()


FRAMES = [(frame, [[[1.5, 2.5, 0.5]] * 17]) for frame in range(3)]


def write_mmpose():
    from mocap.formats.poses2d.mmpose import write_mmpose

    write_mmpose(Path("a.json"), mocap.load_skeleton("coco17"), FRAMES)


def write_openpose():
    from mocap.formats.poses2d.openpose import write_openpose

    write_openpose(Path("a"), FRAMES)


def write_corrections():
    from mocap.formats.scene.corrections_toml import write_corrections

    write_corrections(Path("corrections.toml"), {}, {}, {})


def write_shared_poses():
    from mocap.formats.scene.environment_corrections import write_shared_poses

    write_shared_poses(Path("corrections.toml"), [])


def write_timestamps():
    from mocap.formats.scene.timestamps import write_timestamps
    from mocap.model.timeline import Clock

    write_timestamps(Path("a.timestamps.csv"), Clock(np.arange(9), np.arange(9) / 30))


def click():
    from mocap.label.session import Click, LabelSession

    sheet = LabelSession(Path(), Path("targets.csv"))
    sheet.apply([Click("a", f"t{len(sheet.apply([])['targets'])}", (1, 2))])


@pytest.mark.parametrize(
    "write", [write_mmpose, write_openpose, write_corrections, write_shared_poses, write_timestamps, click]
)
def test_writers_that_need_long_work_or_a_browser_to_reach(pool, tmp_path, write):
    (tmp_path / "target_images").mkdir()
    cv2.imwrite(str(tmp_path / "target_images/a.png"), np.zeros((9, 9), np.uint8))
    assert_fails_cleanly(pool, tmp_path, write)


def spill():
    SpilledKeypoints().extend([np.zeros((9, 17, 3), np.float32)])


def test_a_full_temporary_folder_is_named(pool, tmp_path):
    code, errors = pool.submit(limited, tmp_path, spill, 100).result()
    assert (code, "TMPDIR" in errors, "Traceback" in errors) == (1, True, False)


def test_hdf5_does_not_crash_as_the_program_ends(scene):
    code = "import resource as r; r.setrlimit(r.RLIMIT_FSIZE, (9000, 9000)); from mocap.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", code, "triangulate", scene, "-o", scene / "a.h5"], capture_output=True)
    assert (done.returncode, b"a.h5: cannot be written" in done.stderr) == (1, True), done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_hdf5_on_a_device_without_space():
    with pytest.raises(OSError, match="No space") as raised, creating_h5(Path("/dev/full")) as file:
        file["a"] = np.arange(4000)
    assert raised.value.errno == errno.ENOSPC


def replace_text(path, **options):
    with replacing(path, **options) as temporary:
        temporary.write_text("new")


def test_a_link_is_written_through_unless_it_leads_to_an_input_or_a_protected_file(tmp_path):
    link, real = tmp_path / "link.csv", tmp_path / "real"
    real.touch(0o600)
    link.symlink_to("real")
    replace_text(link)
    assert (link.is_symlink(), real.read_text(), stat.S_IMODE(real.stat().st_mode)) == (True, "new", 0o600)
    real.write_text("old")
    replace_text(link, follow_link=False)
    assert (link.is_symlink(), real.read_text()) == (False, "old")
    link.unlink()
    link.symlink_to("real")
    real.chmod(0o444)
    replace_text(link)
    assert (link.read_text(), real.read_text()) == ("new", "old")


@pytest.mark.parametrize(
    ("write", "name"),
    [(write_corrections, "corrections.toml"), (write_shared_poses, "corrections.toml"), (write_mmpose, "a.json")],
)
def test_the_inputs_that_a_mirrored_scene_links_to_are_not_written_through(tmp_path, monkeypatch, write, name):
    monkeypatch.chdir(tmp_path)
    Path("input").write_text("old")
    Path(name).symlink_to("input")
    write()
    assert (Path(name).is_symlink(), Path("input").read_text()) == (False, "old")
