import os
import resource
import shutil
import subprocess
import sys

import pytest

import mocap


def _oversized(kind, folder):
    poses = folder / "poses2d/cam00.json"
    person = '{"image_id":"%d.jpg","keypoints":[' + "5,5,1," * 16 + "5,5,1]}"
    if kind == "file":
        os.truncate(poses, 5 << 30)
    elif kind == "people":
        poses.write_text("[" + ",".join([person % 0] * 5000) + "]")
    elif kind == "frames":
        for index in range(4):
            rows = "".join(f"{frame},{frame / 30 + 1e9 * (frame == 59)}\n" for frame in range(60))
            (folder / f"poses2d/cam0{index}.timestamps.csv").write_text("frame,time_s\n" + rows)
    elif kind == "cameras":
        camera = mocap.load_rig(folder / "calibration.toml").cameras[0]
        cameras = [mocap.Camera(f"cam{k:02}", camera.lens, camera.rotation, (k, 0, 3)) for k in range(129)]
        mocap.save_rig(mocap.Rig(cameras), folder / "calibration.toml")
        for each in cameras[1:]:
            shutil.copy(poses, poses.with_stem(each.name))
    else:
        poses.write_text('[{"image_id":"0.jpg","keypoints":' + "[" * 10**6)


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")
@pytest.mark.parametrize(
    ("kind", "message"),
    [
        ("file", "4096 MB"),
        ("people", "limit is 4096"),
        ("frames", "10,000,000"),
        ("cameras", "128"),
        ("nesting", "cam00"),
    ],
)
def test_what_is_past_a_limit_is_refused_within_1_gb(kind, message, folder):
    _oversized(kind, folder)
    done = subprocess.run(
        [sys.executable, "-m", "mocap", "triangulate", folder],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30)),
    )
    assert (done.returncode, message in done.stderr, "Traceback" in done.stderr) == (1, True, False), done.stderr
