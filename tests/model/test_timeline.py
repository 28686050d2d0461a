import numpy as np
import pytest

import mocap
from mocap.model.timeline import Clock, Sampling, Timeline
from mocap.simulate.detector import FLAWLESS, simulate_detections
from mocap.simulate.faults import edited
from mocap.simulate.motion import walking_people
from mocap.simulate.rig import ring_rig
from mocap.simulate.scene import write_scene
from tests.helpers import score, write_video

EPOCH_S = 1.8e9


def clock(fps, frames, start_s=0.0):
    return Clock(np.arange(frames), start_s + np.arange(frames) / fps)


@pytest.fixture(scope="module")
def mixed():
    """Cameras at 25, 29.97 and 60 frames a second, and the truth at 60."""
    rig, skeleton = ring_rig(3), mocap.load_skeleton("coco17")
    rates = dict(zip(rig.names, (25, 29.97, 60), strict=True))
    truths = {name: walking_people(skeleton, 2, 2, fps, seed=3) for name, fps in rates.items()}
    detections = {name: simulate_detections(truths[name], rig, FLAWLESS)[name] for name in rates}
    return mocap.Scene.from_detections(rig, skeleton, detections, 30), truths["cam02"], rates


def stamp(folder, name, frames, times_s):
    (folder / "videos").mkdir(exist_ok=True)
    rows = "".join(f"{frame},{time_s:.6f}\n" for frame, time_s in zip(frames, times_s, strict=True))
    (folder / "videos" / f"{name}.timestamps.csv").write_text("frame,time_s\n" + rows)


@pytest.mark.parametrize("source", ["timestamps", "scene.toml", "videos"])
def test_mixed_rates_are_joined_by_time_and_interpolated(mixed, tmp_path, source):
    scene, truth, rates = mixed
    write_scene(tmp_path, scene)
    (tmp_path / "scene.toml").write_text(
        "".join(f"fps.{n} = {r}\n" for n, r in rates.items()) * (source == "scene.toml")
    )
    for name, fps in rates.items():
        frames = scene.detections[name].frames
        if source == "timestamps":
            stamp(tmp_path, name, frames, EPOCH_S + frames / fps)
        elif source == "videos":
            write_video(tmp_path / "videos" / f"{name}.mp4", (1280, 960), round(fps))
    poses = mocap.reconstruct(mocap.load_scene(tmp_path))
    result = mocap.score_poses(poses, truth)
    assert result.mpjpe_mm < 2.5  # The nearest frames would give 8.
    assert result.recall > 0.98
    np.testing.assert_allclose(poses.time_s, EPOCH_S * (source == "timestamps") + poses.frame / 60, rtol=0, atol=1e-5)


def test_a_hole_is_not_bridged_and_a_dropped_frame_is():
    times_s = np.array([0, 0.04, 0.12, 0.16, 0.36, 0.40, 0.44])
    sampling = Sampling.of(Clock(np.arange(7), times_s), np.array([0.07, 0.17, 0.26, 0.36, 0.6]))
    assert list(np.maximum(sampling.nearest, -1)) == [1, 3, -1, 4, -1]
    np.testing.assert_allclose(sampling.share, [0.375, 0, 0, 0, 0])


def test_output_frames_are_the_fastest_cameras_and_the_first_name_wins_a_tie():
    assert Timeline.by_time({"a": clock(29.97, 30), "b": clock(30, 30, 0.01)}).times_s[0] == 0.01
    assert Timeline.by_time({"b": clock(30, 30), "a": clock(30, 30, 0.01)}).times_s[0] == 0.01


def test_recording_goes_on_when_the_fastest_camera_stops():
    timeline = Timeline.by_time({"a": clock(60, 60, 1.0), "b": clock(30, 91), "c": clock(30, 121)})
    assert timeline.times_s[[0, -1]] == pytest.approx([0, 3], abs=0.02)
    np.testing.assert_allclose(timeline.times_s, 1 + timeline.frames / 60, atol=1e-9)


def test_unequal_lengths_work(walk):
    scene, truth = walk
    shorter = edited(scene, lambda frame, keypoints: (frame[frame < 50], keypoints[frame < 50]), ["cam00"])
    assert score(shorter, truth).recall > 0.98


def test_a_variable_rate_video_gives_its_own_times(folder):
    (folder / "scene.toml").unlink()
    times_ms = [round(1000 * frame / 30) + 200 * (frame >= 30) for frame in range(60)]
    for index in range(4):
        write_video(folder / "videos" / f"cam0{index}.mp4", (1280, 960), times_ms=times_ms)
    np.testing.assert_allclose(mocap.load_scene(folder).timeline.times_s, np.array(times_ms) / 1000, atol=1e-6)


@pytest.mark.parametrize(
    ("frames", "times_s", "message"),
    [
        (None, None, "cam03 have none"),
        (range(50), np.arange(50) / 30, "camera cam03 has 2D poses in frame 50"),
        (range(60), 500 + np.arange(60) / 30, "camera cam03 recorded from 500"),
        (range(60), 33.0 * np.arange(60), "time_ms"),
        ([0, 1, 2], [0, 0.1, 0.1], "line 4: frame 2"),
    ],
)
def test_bad_timestamps_are_named(folder, frames, times_s, message):
    for index in range(3):
        stamp(folder, f"cam0{index}", range(60), np.arange(60) / 30)
    if frames:
        stamp(folder, "cam03", frames, times_s)
    with pytest.raises(mocap.InputError, match=message):
        mocap.load_scene(folder)
