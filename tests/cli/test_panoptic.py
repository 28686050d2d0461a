"""On a made-up sequence in Panoptic's layout, served from loopback."""

import io
import json
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest
from matplotlib.image import imread

import mocap
from mocap.formats.poses2d.alphapose import write_alphapose
from mocap.simulate.detector import simulate_detections
from mocap.simulate.motion import walking_people
from mocap.simulate.rig import ring_rig

PANOPTIC_FROM_WORLD = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]])
RIG = mocap.Rig([mocap.Camera(f"00_{i:02}", c.lens, c.rotation, c.translation_m) for i, c in enumerate(ring_rig(31))])
SIX = ["00_03", "00_06", "00_10", "00_12", "00_13", "00_23"]
TRUTH = "hdPose3d_stage1_coco19.tar"


def motion(skeleton):
    return walking_people(mocap.load_skeleton(skeleton), 2, 1, seed=5)


def sequence_files():
    cameras = [
        {
            "name": camera.name,
            "type": "hd",
            "resolution": camera.lens.size_px,
            "K": camera.lens.matrix.tolist(),
            "distCoef": camera.lens.distortions.tolist(),
            "R": (camera.rotation @ PANOPTIC_FROM_WORLD.T).tolist(),
            "t": (100 * camera.translation_m[:, None]).tolist(),
        }
        for camera in RIG
    ]
    truth, archive = motion("panoptic19"), io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for frame in range(30):
            joints = np.dstack(
                [100 * truth.points_m[truth.in_frame(frame)] @ PANOPTIC_FROM_WORLD.T, np.full((2, 19), 0.6)]
            )
            joints[0, 5] = 0, 0, 0, -1
            text = json.dumps(
                {"bodies": [{"id": i, "joints19": j.ravel().tolist()} for i, j in enumerate(joints)]}
            ).encode()
            member = tarfile.TarInfo(f"hdPose3d_stage1_coco19/body3DScene_{frame:08}.json")
            member.size = len(text)
            tar.addfile(member, io.BytesIO(text))
    videos = {f"videos/hd_shared_crf20/hd_{name}.mp4": name.encode() * 100 for name in RIG.names}
    return {"calibration_toy.json": json.dumps({"cameras": cameras}).encode(), TRUTH: archive.getvalue(), **videos}


@pytest.fixture
def server(monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = httpd.files.get(self.path.removeprefix("/toy/"))
            if body is None:
                return self.send_error(404)
            first = int(self.headers.get("Range", "bytes=0-")[6:-1]) * httpd.ranges
            httpd.requests.append((self.path, first))
            self.send_response(206 if first else 200)
            self.send_header("Content-Length", str(len(body) - first))
            self.end_headers()
            self.wfile.write(body[first : httpd.cut_at])

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as httpd:
        httpd.files, httpd.requests, httpd.cut_at, httpd.ranges = sequence_files(), [], None, True
        monkeypatch.setenv("MOCAP_PANOPTIC_SERVER", f"http://127.0.0.1:{httpd.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=httpd.serve_forever, args=(0.01,)).start()
        yield httpd
        httpd.shutdown()


@pytest.fixture
def sequence(run, server):
    run("fetch-panoptic", "toy")
    return Path("panoptic/toy")


def test_videos_come_on_request_and_nothing_is_fetched_twice(run, server, sequence):
    assert sorted(path.name for path in sequence.iterdir()) == ["calibration_toy.json", TRUTH]
    run("fetch-panoptic", "toy", "--videos", "--json")
    assert sorted(path.read_text()[:5] for path in (sequence / "hdVideos").iterdir()) == SIX
    assert len(server.requests) == 8


@pytest.mark.parametrize("ranges", [True, False])
def test_a_broken_download_is_not_kept_and_resumes(run, server, ranges):
    server.cut_at, server.ranges = 30_000, ranges
    assert "resume" in run("fetch-panoptic", "toy", code=1).err
    assert not Path("panoptic/toy", TRUTH).exists()
    server.cut_at = None
    run("fetch-panoptic", "toy")
    assert server.requests[-1] == (f"/toy/{TRUTH}", 30_000 * ranges)
    assert Path("panoptic/toy", TRUTH).read_bytes() == server.files[TRUTH]


def test_unknown_sequences_leave_nothing(run, server):
    assert "404" in run("fetch-panoptic", "typo", code=1).err
    assert "no Panoptic sequence" in run("fetch-panoptic", "../toy", code=1).err
    assert not list(Path().iterdir())


def test_without_sequences_or_detections_it_says_how_to_get_them(run, server):
    assert "mocap fetch-panoptic" in run("eval-panoptic", code=1).err
    run("fetch-panoptic", "toy")
    assert "--simulate" in run("eval-panoptic", "--cams", "6", code=1).err


def test_the_table_says_that_detections_are_simulated(run, sequence):
    out = run("eval-panoptic", "--cams", "6", "--simulate").out
    assert "SIMULATED" in out
    assert " ".join(SIX) in out
    assert next(line for line in out.splitlines() if line.startswith("left_ankle")).split()[-1] == "5.24"
    assert all(word in out for word in ("deviation", "recall", "false people", "identity switches", "AP"))


def test_more_cameras_do_better_and_are_plotted(run, sequence):
    six, all_31 = (run("eval-panoptic", "toy", "--cams", count, "--simulate", "--json") for count in (6, 31))
    assert all_31["mpjpe_mm"] < 0.95 * six["mpjpe_mm"]  # No camera removes the detector's bias.
    listed = run("eval-panoptic", sequence, "--cams", "3,00_09,20", "--simulate", "--plot", "--json")
    assert listed["sequences"][0]["cameras"] == ["00_03", "00_09", "00_20"]
    assert imread(listed["plot"]).std() > 0.05


def test_detections_of_part_of_a_sequence_with_truth_as_a_tar_or_a_folder(run, sequence):
    part = motion("coco17")[:40]
    for name, detections in simulate_detections(part, RIG.select(SIX)).items():
        write_alphapose(sequence / "poses2d" / f"hd_{name}.json", detections)
    from_tar = run("eval-panoptic", "--json")
    assert (from_tar["simulated"], from_tar["frames"], len(from_tar["joints_mm"])) == (False, 20, 18)
    assert from_tar["recall"] > 0.99
    assert from_tar["joints_mm"]["left_wrist"]["max"] < 200  # Not the distance to a missing joint's (0, 0, 0).
    assert "cannot take 10 of its 6 cameras" in run("eval-panoptic", "--cams", "10", code=1).err
    with tarfile.open(sequence / TRUTH) as tar:
        tar.extractall(sequence, filter="data")
    (sequence / TRUTH).unlink()
    assert run("eval-panoptic", "--json") == from_tar


def test_cut_off_truth_is_refused(run, sequence):
    (sequence / TRUTH).write_bytes((sequence / TRUTH).read_bytes()[:20_000])
    assert "cut off" in run("eval-panoptic", "--simulate", code=1).err
