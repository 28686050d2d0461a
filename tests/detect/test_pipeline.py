import json
import shutil
import sys
from pathlib import Path

import av
import numpy as np
import pytest

import mocap
from mocap.formats.poses2d.read import read_poses2d
from mocap.formats.scene.scene_inputs import stale_inputs
from mocap.formats.video import decode, write_video
from mocap.util.files import fingerprint
from tests.detect.conftest import squares

VIDEO, POSES = Path("s/videos/a.mp4"), Path("s/poses2d/a.json")


def middles(path=POSES):
    """Rows of frame, u and v, by frame and then from left to right."""
    found = read_poses2d(path).detections
    rows = np.column_stack([found.frame, found.keypoints[:, 0, :2]])
    return rows[np.lexsort((rows[:, 1], rows[:, 0]))]


def expected(frames, late):
    rows = [(f, 29.5 + 2 * f, 49.5) for f in range(frames)] + [(f, 289.5, 29.5 + 2 * f) for f in late if f < frames]
    return np.array(sorted(rows))


def remuxed(source, path, rotation=0, **options):
    with av.open(str(source)) as old, av.open(str(path), "w", options=options) as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        if rotation:
            stream.set_display_rotation(rotation)
        for packet in old.demux():
            if packet.size:
                packet.stream = stream
                new.mux(packet)


@pytest.mark.parametrize("batch_size", [1, 32])
@pytest.mark.parametrize("layout", ["mmpose", "openpose"])
def test_people_are_found_seldom_and_followed_both_ways(run, model, batch_size, layout):
    model.batch_size = batch_size
    write_video(VIDEO, squares(80, range(20, 50)), 30)
    (camera,) = run("detect", "s", "--format", layout, "--json")["cameras"]
    assert (camera["status"], camera["frames"], model.finds) == ("detected", 80, 7)
    np.testing.assert_allclose(middles(Path(camera["output"])), expected(80, range(20, 50)), atol=1)


def test_an_interrupted_run_goes_on_where_it_stopped(run, model):
    write_video(VIDEO, squares(80), 30)
    model.fail_at = 5
    with pytest.raises(KeyboardInterrupt):
        mocap.detect_scene("s")
    assert not POSES.exists()
    journal = next(Path("s/poses2d").iterdir())
    journal.write_bytes(journal.read_bytes()[:-20])  # As a power cut leaves it.
    model.finds = 100
    run("detect", "s")
    assert model.finds == 100 + 4
    np.testing.assert_allclose(middles(), expected(80, range(80)), atol=1)
    assert not journal.exists()


def test_what_is_up_to_date_is_skipped_and_others_poses_are_kept(run, model):
    write_video(VIDEO, squares(20), 30)

    def status(*arguments, scene="s"):
        return run("detect", scene, *arguments, "--json")["cameras"][0]["status"]

    assert [status("--model", "blazepose"), status(), status("--model", "rtmpose")] == [
        "detected",
        "up to date",
        "detected",
    ]
    shutil.copytree("s", "copy", copy_function=shutil.copy)
    assert status(scene="copy") == "up to date"
    write_video(VIDEO, squares(25), 30)
    assert status() == "detected"
    assert status("--force", "--format", "openpose") == "detected"
    assert not POSES.exists()
    shutil.rmtree("s/poses2d")
    POSES.parent.mkdir()
    POSES.write_text("mine")
    assert (status(), POSES.read_text()) == ("kept", "mine")
    assert (status("--force"), Path("s/poses2d/a.json.bak").read_text()) == ("detected", "mine")


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
@pytest.mark.parametrize("harm", ["cut", "scribbled"])
def test_a_broken_video_keeps_the_frames_before(run, model, harm, suffix):
    write_video(Path("whole.mp4"), squares(100, ()), 30)
    write_video(Path("s/videos/b.mp4"), squares(10), 30)
    video = VIDEO.with_suffix(suffix)
    remuxed("whole.mp4", video, **({"movflags": "faststart"} if suffix == ".mp4" else {}))
    data = video.read_bytes()
    middle = len(data) // 2
    video.write_bytes(data[:middle] if harm == "cut" else data[:middle] + b"\x55" * 20_000 + data[middle + 20_000 :])
    message = run("detect", "s", code=1).err
    found = middles()
    assert all(text in message for text in (str(video), "Copy it again", f"{len(found)} frames before are kept"))
    assert 30 < len(found) < 65
    np.testing.assert_allclose(found, expected(len(found), ()), atol=1)
    assert Path("s/poses2d/b.json").exists()
    video.write_bytes(data)
    run("detect", "s")
    assert len(middles()) == 100


@pytest.mark.parametrize("data", [b"", b"not a video" * 100])
def test_a_file_that_is_no_video(run, model, data):
    VIDEO.parent.mkdir(parents=True)
    VIDEO.write_bytes(data)
    assert "a.mp4: is damaged, or no video" in run("detect", "s", code=1).err
    assert not list(Path("s/poses2d").iterdir())


def test_a_rotation_tag_is_honoured_and_the_overlay_shows_the_poses(run, model):
    write_video(Path("sideways.mp4"), (np.ascontiguousarray(np.rot90(each, -1)) for each in squares(20, ())), 30)
    VIDEO.parent.mkdir(parents=True)
    remuxed("sideways.mp4", VIDEO, rotation=90)
    run("detect", "s", "--overlay")
    np.testing.assert_allclose(middles(), expected(20, ()), atol=1)
    image = dict(decode(Path("s/poses2d_overlays/a.mp4"), range(20), colour=True))[10]
    assert (image.shape, image[49, 49, 0] > 60, image[43, 43, 0] > 60) == ((240, 320, 3), True, False)


def test_a_trimmed_video_is_not_taken_for_a_cut_off_one(run, model):
    write_video(Path("whole.mp4"), squares(60, ()), 30)
    VIDEO.parent.mkdir(parents=True)
    with av.open("whole.mp4") as old, av.open(str(VIDEO), "w") as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        for packet in (each for each in old.demux() if each.size):
            early = round(0.5 / packet.time_base)  # An edit list then hides what comes before time 0.
            packet.stream, packet.pts, packet.dts = stream, packet.pts - early, packet.dts - early
            new.mux(packet)
    assert run("detect", "s", "--json")["cameras"][0]["frames"] == 45


def test_refusals(run, monkeypatch):
    assert "has no videos" in run("detect", ".", code=1).err
    write_video(VIDEO, squares(2), 30)
    Path("config.py").touch()
    Path("models").mkdir()
    for arguments, message in [
        (["--model", "yolo"], "no model 'yolo'"),
        (["--model", "config.py"], "--checkpoint"),
        (["--model", "models"], "holds no model"),
        (["--cameras", "z"], "no video of camera 'z'"),
    ]:
        assert message in run("detect", "s", *arguments, code=1).err
    Path("models/a.onnx").write_text("nonsense")
    assert "a.onnx: cannot be loaded" in run("detect", "s", "--model", "models", code=1).err
    Path("models/a.onnx").unlink()
    for name in ("pose_detection", "pose_landmark_full"):
        Path(f"models/{name}.tflite").write_text("nonsense")
    assert "pose_detection.tflite: cannot be loaded" in run("detect", "s", "--model", "models", code=1).err
    monkeypatch.setitem(sys.modules, "ai_edge_litert.interpreter", None)
    assert ".[detect]" in run("detect", "s", "--model", "models", code=1).err


def test_a_stamp_of_the_first_release_still_tells_whose_the_poses_are(run, model):
    write_video(VIDEO, squares(20), 30)
    run("detect", "s")
    shutil.rmtree("s/poses2d/.provenance")
    stamp = {"video": fingerprint(VIDEO), "model": "any", "output": fingerprint(POSES), "whole": True, "version": 1}
    Path("s/poses2d/.a.stamp").write_text(json.dumps(stamp))
    assert run("detect", "s", "--json")["cameras"][0]["status"] == "up to date"
    write_video(VIDEO, squares(30), 30)
    assert "Run `mocap detect s` again" in stale_inputs(Path("s"), Path("none.toml"))[0]
    assert run("detect", "s", "--json")["cameras"][0]["status"] == "detected"
