from pathlib import Path

import av
import h5py
import numpy as np
import pytest

import mocap
from mocap.simulate.motion import walking_people
from radar_pose import load_placement, open_recording
from radar_pose.formats.radar_toml import save_radar
from radar_pose.model.frames import Frames
from tests.radar.helpers import radar_of


@pytest.fixture
def small(radar_run):
    save_radar(radar_of("xpective"), Path("small.toml"))
    return "--scenes", 1, "--seconds", 1, "--config", "small.toml"


def test_every_simulated_format_holds_the_same_frames(radar_run, small):
    found = []
    for raw in ("bin", "packets", "pcap", "json", "npy"):
        radar_run("simulate", *small, "--format", raw, "-o", raw)
        found.append(Frames.joined([block["elevation"] for block in open_recording(f"{raw}/scene01")]))
        assert np.array_equal(found[-1].samples, found[0].samples)
        assert np.array_equal(found[-1].time_s, found[0].time_s)
    assert found[0].samples.std() > 50
    assert "is not empty" in radar_run("simulate", *small, "-o", "bin", code=1).err


def test_heatmaps_of_a_crossed_pair_with_everything(radar_run, lab):
    options = "--points", "--doppler", "--clutter", "empty-room", "--max-range", 5, "--picture", "a.png", "--json"
    said = radar_run("heatmaps", lab / "scene01/radar/azimuth.bin", "-o", "a.h5", *options)
    with h5py.File("a.h5") as file:
        frames, bins = said["frames"], len(file["range_m"])
        assert file["range_azimuth"].shape == file["range_elevation"].shape == (frames, bins, len(file["azimuth_deg"]))
        assert file["range_doppler"].shape == (frames, bins, len(file["velocity_m_s"]))
        assert file["point_matrices"].shape == (frames, 2, 16, 16, 3)
        assert file["frame"][:].tolist() == list(range(frames))
        assert 4.9 < file["range_m"][-1] <= 5
        assert (file["range_azimuth"][:] > 0).all()
        assert file.attrs["simulated"]
    assert Path("a.png").stat().st_size > 20_000


def test_a_video_and_the_mark_of_simulation_whatever_the_settings(radar_run, small):
    radar_run("simulate", *small)
    said = radar_run("heatmaps", "radar-lab/scene01", "--config", "small.toml", "--picture", "a.mp4", "--json")
    assert said["simulated"]
    with av.open("a.mp4") as video:
        assert (video.streams.video[0].frames, video.streams.video[0].average_rate) == (said["frames"], 40)


def test_swapped_i_and_q_are_pointed_out(radar_run, small):
    radar_run("simulate", *small)
    save_radar(radar_of("xpective", iq_order="qi"), Path("small.toml"))
    assert "I and Q are swapped" in radar_run("heatmaps", "radar-lab/scene01", "--config", "small.toml").out
    assert "swapped" not in radar_run("heatmaps", "radar-lab/scene01").out


def test_any_poses_can_be_simulated_and_triangulated(radar_run, run, small):
    poses = walking_people(mocap.load_skeleton("body25"), 2, 1, fps=50)
    poses.points_m[...] += [10, -4, 0]
    mocap.save_poses(poses, "poses.csv")
    radar_run("simulate", "poses.csv", *small)
    run("triangulate", "radar-lab/scene01")
    found = mocap.load_poses("radar-lab/scene01")
    assert found.provenance["simulated"]
    assert np.linalg.norm(found.joint("neck")[:2, None] - poses.joint("neck")[:2], axis=-1).min(1).max() < 0.1


def test_align_then_dataset(radar_run, own_lab):
    (own_lab / "radar.toml").unlink()
    assert "First run: radar-pose align" in radar_run("dataset", own_lab, code=1).err
    assert "heading" in radar_run("align", own_lab).out
    radar_run("align", own_lab / "scene02")
    assert len(load_placement(own_lab / "radar.toml").offsets_s) == 3
    said = radar_run("dataset", own_lab, "--test", "subject1", "--validate", "scene03", "--json")
    assert said["frames"] == sum(said["splits"].values())
    assert min(said["agreement"].values()) > 0.9
    assert Path(said["picture"]).stat().st_size > 50_000


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["heatmaps", "absent.bin"], "absent.bin: cannot be read"),
        (["heatmaps", "lone.bin"], "--config"),
        (["heatmaps", "lone.bin", "--board", "awr1642"], "lack start_ghz"),
        (
            ["heatmaps", "lone.bin", "--board", "xpective", "--clutter", "empty-room"],
            "no azimuth capture of the empty room",
        ),
        (["heatmaps", "lone.bin", "--board", "xpective", "-o", "lone.bin"], "ends in .h5"),
        (["heatmaps", "lone.bin", "--board", "xpective", "--picture", "a.gif"], ".png or .mp4"),
        (["heatmaps", "lone.bin", "--board", "xpective", "--angle-step", "0"], "step of 0.1"),
        (["align"], "has no scene"),
        (["dataset", "absent"], "has no scene"),
    ],
)
def test_mistakes_get_a_remedy(radar_run, arguments, message):
    Path("lone.bin").write_bytes(np.random.default_rng(0).integers(-99, 99, 81_920, "<i2").tobytes())
    assert message in radar_run(*arguments, code=1).err
    assert [path.name for path in Path().iterdir()] == ["lone.bin"]
