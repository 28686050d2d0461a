import http.client
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
import pytest

from mocap.capture import h264
from mocap.capture.journal import read_journal
from mocap.capture.node import Node
from mocap.capture.record import record
from mocap.formats import video
from mocap.formats.scene.timestamps import read_timestamps
from tests.capture.conftest import TOKEN, given


def played(path):
    """The clip's frame that each of a video's frames shows, and their times. Each encoding darkens it a little."""
    shown = [round((image.mean() - 17) / 8) for _, image in video.decode(Path(path), range(9999), colour=True)]
    return shown, read_timestamps(Path(path).with_suffix(".timestamps.csv")).times_s


def once(frames, action):
    """A status that acts when the first node has so many frames."""
    pending = [action]

    def status(journal, followers):
        if pending and journal.nodes[0].recording and journal.nodes[0].recording.frames >= frames:
            pending.pop()()

    return status


def ask(node, method, path, body=None, token=TOKEN):
    connection = http.client.HTTPConnection("127.0.0.1", int(node.port), timeout=5)
    connection.request(method, path, body, {"Authorization": f"Bearer {token}"})
    return (reply := connection.getresponse()).status, reply.read()


def test_cameras_start_together_and_nothing_is_written_over(run, nodes, clip):
    both = [nodes.ready(each) for each in [nodes.launch(name, clip) for name in ("left", "right")]]
    said = run("record", "lab/walk", *given(*both), "--seconds", 0.79, "--json")
    for name in ("left", "right"):
        shown, times_s = played(f"lab/walk/videos/{name}.mp4")
        assert shown == [frame % 25 for frame in range(40)]
        assert times_s == pytest.approx(said["span"]["start_s"] + np.arange(40) / 50, abs=1e-5)
    assert not list(nodes.folder.glob("*/*/*"))
    assert "never written over" in run("record", "lab/walk", *given(*both), "--seconds", 1, code=1).err
    assert "have one name" in run("record", "b", *given(both[0]), "--node", f"localhost:{both[0].port}", code=1).err
    assert "needs a radar" in run("record", "lab/empty_room", *given(*both), code=1).err

    run("record", "lab/target_images", "--snapshot", *given(*both))
    assert sorted(os.listdir("lab/target_images")) == ["left.png", "right.png"]
    assert cv2.imread("lab/target_images/left.png").shape == (48, 64, 3)
    for node in both:
        run("record", "lab/intrinsics", "--board", "--seconds", 0.1, *given(node))
    assert len(os.listdir("lab/intrinsics")) == 4
    assert "already holds left.mp4" in run("record", "lab/intrinsics", "--board", *given(*both), code=1).err


def test_a_wrong_token_gets_nothing_and_the_right_one_only_recordings(run, nodes, clip, monkeypatch):
    node = nodes("cam", clip)
    one = "/recordings/" + run("record", "walk", *given(node), "--seconds", 0.1, "--keep", "--json")["id"]
    (nodes.folder / "secret.txt").write_text("secret")
    assert ask(node, "GET", f"{one}/files/cam.mp4")[1] == Path("walk/videos/cam.mp4").read_bytes()
    for method, path in (("GET", "/"), ("GET", "/clock"), ("GET", f"{one}/files/cam.mp4"), ("DELETE", one)):
        assert ask(node, method, path, token="wrong")[0] == 401
    for name in ("../../secret.txt", "..%2F..%2Fsecret.txt", "recording.json", "%2Fetc%2Fhostname"):
        assert ask(node, "GET", f"{one}/files/{name}")[0] == 404
    assert ask(node, "PUT", "/recordings/..", '{"scene": "a"}')[0] in (404, 405)
    assert ask(node, "PUT", "/recordings/a", "[" * 9999)[0] == 400
    assert ask(node, "DELETE", one, json.dumps({"cam.mp4": {"size": 1, "sha256": "0"}}))[0] == 409
    assert list(node.folder.glob("*/cam.mp4"))

    monkeypatch.setenv("MOCAP_TOKEN", "another")
    assert f"{node.address}: it refuses the token" in run("record", "next", *given(node), code=1).err
    monkeypatch.delenv("MOCAP_TOKEN")
    assert "set MOCAP_TOKEN" in run("node", "--name", "a", "--source", clip, code=1).err
    assert not Path("next").exists()


def test_a_skewed_clock_is_named_and_nothing_starts(run, nodes, clip):
    skew = "import time; true = time.time; time.time = lambda: true() - 0.012"
    good, late = map(nodes.ready, [nodes.launch("good", clip), nodes.launch("late", clip, before=skew)])
    error = run("record", "walk", *given(good, late), code=1).err
    assert "node late" in error
    assert "good" not in error
    assert float(error.partition("clock is ")[2].partition(" ms behind")[0]) == pytest.approx(12, abs=2)
    assert not Path("walk").exists()
    assert not list(nodes.folder.glob("*/*/*"))


def test_a_killed_node_leaves_a_playable_video_that_is_collected_later(run, nodes, clip):
    doomed, other = map(nodes.ready, [nodes.launch(name, clip) for name in ("doomed", "other")])
    outcome = record("walk", [doomed.address, other.address], 1.19, status=once(10, doomed.process.kill))
    assert ["node doomed" in each for each in outcome.problems] == [True]
    assert len(played("walk/videos/other.mp4")[0]) == 60
    assert "still to be collected" in run("run", "walk", code=1).err
    shown, times_s = played(next(doomed.folder.glob("*/doomed.mp4")))
    assert 8 <= len(times_s) <= len(shown) <= len(times_s) + 1

    said = run("record", "walk", *given(nodes("doomed", clip)), "--json", code=1)
    assert said["finished"]
    assert "stopped while it recorded" in said["problems"][0]
    assert played("walk/videos/doomed.mp4")[0] == shown[: len(times_s)]


def test_a_full_disk_stops_a_start_or_ends_a_recording_whole(run, nodes, clip, tmp_path):
    disk = (
        "import os, shutil; true = shutil.disk_usage; "
        f"shutil.disk_usage = lambda path: true(path)._replace(free=99) if os.path.exists({str(tmp_path / 'full')!r}) "
        "else true(path)"
    )
    node = nodes("cam", clip, before=disk)
    outcome = record("walk", [node.address], 30, status=once(10, (tmp_path / "full").touch))
    shown, times_s = played("walk/videos/cam.mp4")
    assert "disk is full" in outcome.problems[0]
    assert 10 <= len(shown) == len(times_s) < 200
    assert "node cam" in (error := run("record", "next", *given(node), "--seconds", 5, code=1).err)
    assert "0 MB free" in error


def test_a_write_that_fails_midway_leaves_whole_frames(nodes, clip, tmp_path):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))"
    outcome = record(tmp_path / "walk", [nodes("cam", clip, before=limit).address], 30)
    shown, times_s = played(tmp_path / "walk/videos/cam.mp4")
    assert "too large" in outcome.problems[0]
    assert 5 < len(shown) == len(times_s) == outcome.journal.nodes[0].recording.frames


class Cable:
    """Carries connections to a node. Once files are asked for, it breaks after so many bytes, or flips a bit."""

    def __init__(self, node):
        self._listener, self._port = socket.create_server(("127.0.0.1", 0)), int(node.port)
        self.address, self.left, self.flips = f"127.0.0.1:{self._listener.getsockname()[1]}", np.inf, 0
        self.requests = b""
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        while True:
            near, far = self._listener.accept()[0], socket.create_connection(("127.0.0.1", self._port))
            for each in (near, far):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            for pair in ((near, far, True), (far, near, False)):
                threading.Thread(target=self._carry, args=pair, daemon=True).start()

    def _carry(self, source, sink, asking):
        with suppress(OSError):
            while self.left > 0 and (data := source.recv(500)):
                if asking:
                    self.requests += data
                elif b"/files/" in self.requests:
                    self.left -= len(data)
                    if self.flips and b"moof" in data:
                        data, self.flips = data.replace(b"moof", b"mooF"), self.flips - 1
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)


def test_a_cut_transfer_resumes_and_a_corrupt_one_is_repeated(run, nodes, clip):
    cable = Cable(node := nodes("cam", clip))
    cable.left = 2500
    assert "run the same command again" in run("record", "walk", *given(cable), "--seconds", 0.79, code=1).err
    (part,), original = Path("walk/videos").iterdir(), next(node.folder.glob("*/cam.mp4")).read_bytes()
    assert 0 < (size := part.stat().st_size) < len(original)
    assert "Add --node" in run("record", "walk", code=1).err

    cable.left, cable.flips, cable.requests = np.inf, 1, b""
    assert "earlier recording" in run("record", "walk", *given(cable), "--seconds", 0.79).out
    assert cable.requests.index(b"bytes=%d-" % size) < cable.requests.index(b"bytes=0-")
    assert Path("walk/videos/cam.mp4").read_bytes() == original
    assert sorted(os.listdir("walk/videos")) == ["cam.mp4", "cam.timestamps.csv"]
    assert not list(node.folder.glob("*/*"))


def test_recording_outlasts_the_coordinator_and_ctrl_c_stops_all_at_once(run, nodes, clip):
    both = [nodes.ready(each) for each in [nodes.launch(name, clip) for name in ("left", "right")]]
    for ending in (signal.SIGKILL, signal.SIGINT):
        with subprocess.Popen(
            [sys.executable, "-m", "mocap", "record", "walk", *given(*both)], stderr=subprocess.PIPE
        ) as coordinator:
            next(line for line in coordinator.stderr if b"recording" in line)
            time.sleep(0.7)
            coordinator.send_signal(ending)
            error = coordinator.stderr.read()
        if ending is signal.SIGKILL:
            assert "is recording 'walk'" in run("record", "other", *given(*both), code=1).err
    assert coordinator.returncode == 0, error
    span, (left, right) = (
        read_journal(Path("walk")).span,
        (played(f"walk/videos/{x}.mp4")[1] for x in ("left", "right")),
    )
    assert left.tolist() == right.tolist()
    assert (left[0], left[-1]) == pytest.approx((span.start_s, span.end_s), abs=0.021)


@pytest.mark.parametrize("program", ["mocap", "radar_pose"])
def test_a_node_loads_nothing_heavy(program, nodes, clip, tmp_path):
    ban = "import sys; sys.modules.update(numba=None, torch=None)"
    np.save(tmp_path / "cube.npy", np.ones((3, 20, 8, 256), "c8"))
    source = [clip] if program == "mocap" else [tmp_path / "cube.npy", "--board", "xpective"]
    assert not record(tmp_path / "a", [nodes("azimuth", *source, program=program, before=ban).address], 0.2).problems


def test_what_an_earlier_release_left_unfinished_is_opened(tmp_path):
    shutil.copytree(Path(__file__).parents[1] / "formats/stored/recording_v1", tmp_path, dirs_exist_ok=True)
    journal, node = read_journal(tmp_path / "walk"), Node("cam", h264, tmp_path / "cam")
    recording = node.recordings[journal.id]
    assert (journal.finished, journal.nodes[0].name, recording.span) == (False, "cam", journal.span)
    assert played(node.path(recording, "cam.mp4"))[0] == list(range(recording.frames))
