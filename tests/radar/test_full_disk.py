"""As tests/test_full_disk.py, for `radar-pose`."""

import shutil

import pytest

import mocap
from radar_pose.formats.radar_toml import save_radar
from tests.radar.helpers import radar_of

pytest.importorskip("resource")

from tests.full_disk import assert_fails_cleanly, in_another_process, limited


@pytest.fixture(scope="module")
def pool():
    with in_another_process() as pool:
        yield pool


@pytest.fixture
def small(tmp_path):
    save_radar(radar_of("xpective"), tmp_path / "small.toml")
    return "radar-pose simulate --scenes 1 --seconds 1 --config small.toml -o lab"


@pytest.mark.parametrize("raw", ["bin", "packets", "pcap", "json", "npy"])
def test_simulate(pool, tmp_path, small, raw):
    assert_fails_cleanly(pool, tmp_path, f"{small} --format {raw}", new="lab")


@pytest.mark.parametrize("options", ["--points", "--max-range 0.5 --picture a.png"])
def test_heatmaps(pool, tmp_path, small, options):
    assert pool.submit(limited, tmp_path, small).result()[0] == 0
    assert_fails_cleanly(pool, tmp_path, f"radar-pose heatmaps lab/scene01 -o a.h5 {options}")


@pytest.mark.parametrize("stale", [False, True])
def test_a_training_set_stays_though_the_new_one_would_lack_a_scene(pool, lab, own_lab, stale):
    """What fails is the set itself, or the part of a stale scene."""
    old = shutil.copy(lab / "dataset.h5", own_lab / "dataset.h5")
    shutil.rmtree(own_lab / "scene03")
    if stale:
        mocap.save_poses(mocap.load_poses(own_lab / "scene02")[1:], own_lab / "scene02/poses3d.h5")
    code, errors = pool.submit(limited, own_lab, "radar-pose dataset . --jobs 1", 100_000).result()
    assert (code, "cannot be written (File too large)" in errors) == (1, True), errors
    assert old.read_bytes() == (lab / "dataset.h5").read_bytes()
    assert [*own_lab.glob("*.bak"), *own_lab.rglob("*.part.*")] == []


def test_train(pool, lab, tmp_path):
    assert_fails_cleanly(pool, tmp_path, f"radar-pose train {lab} --steps 1 -o run", new="run")


def test_onnx(pool, trained, tmp_path):
    """Under one limit only, as each export takes long."""
    (tmp_path / "a.onnx").write_text("old")
    code, errors = pool.submit(limited, tmp_path, f"radar-pose export {trained.folder} -o a.onnx", 100_000).result()
    assert (code, "a.onnx: cannot be written" in errors) == (1, True)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a.onnx": "old"}
