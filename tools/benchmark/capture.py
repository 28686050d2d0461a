"""Nodes on loopback: a radar's stream at many times the thesis's rate, and collecting beside a plain copy."""

import multiprocessing
import os
import re
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np

import mocap
from mocap.capture.appending import stamps_of
from mocap.formats.scene.timestamps import read_timestamps
from mocap.util.files import sha256
from radar_pose.capture.board import Dca1000Command
from radar_pose.capture.stand_in import StandIn
from radar_pose.formats.lanes import frame_bytes
from radar_pose.formats.packets import PAYLOAD_BYTES, WIRE_HEADER
from radar_pose.formats.radar_toml import save_radar
from radar_pose.model.radar import Radar
from radar_pose.simulate.environment import simulated_radar
from tools.benchmark.measure import Row, goal, ratio

_SECONDS = 10
_DATA_PORT = 24098


@contextmanager
def _node(program: str, *arguments: object) -> Iterator[tuple[str, float]]:
    """Its address, and how long it took to listen."""
    start, line = time.perf_counter(), [sys.executable, "-m", program, "node", "--port", "0", *map(str, arguments)]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as node:
        try:
            assert node.stdout
            yield re.findall(r"127\.0\.0\.1:\d+", node.stdout.readline())[0], time.perf_counter() - start
        finally:
            node.terminate()


def _board(radar: Radar, pipe: Connection) -> None:
    """In a process of its own, as a board takes nothing from the node. It starts half a second after the recording."""
    size, payload = frame_bytes(radar), np.random.default_rng(0).bytes(PAYLOAD_BYTES)
    counts = range(0, 1 << 40, PAYLOAD_BYTES)
    board = StandIn(
        lambda: (
            (at // size * radar.frame_period_s, WIRE_HEADER.pack(k + 1, at & 0xFFFFFFFF, at >> 32) + payload)
            for k, at in enumerate(counts)
        ),
        _DATA_PORT,
    )
    pipe.send(board.address[1])
    while not any(each[2] == Dca1000Command.START for each in board.heard):
        time.sleep(0.01)
    time.sleep(1.5)
    board.set_up()
    board.start()
    threading.Event().wait()


def recording(data: Path, scratch: Path) -> Iterator[Row]:
    os.environ["MOCAP_TOKEN"], store = os.urandom(16).hex(), scratch / "store"
    for times in (10, 20):
        radar = replace(simulated_radar(), crossed=None, loops=20 * times, sample_rate_hz=3e7, chirp_period_s=1e-5)
        save_radar(radar, scratch / "fast.toml")
        ours, theirs = multiprocessing.Pipe()
        (board := multiprocessing.Process(target=_board, args=(radar, theirs), daemon=True)).start()
        source = "--source", f"127.0.0.1:{ours.recv()}", "--data-port", _DATA_PORT, "--config", scratch / "fast.toml"
        with _node("radar_pose", *source, "-o", store) as (address, _):
            outcome = mocap.record(scene := scratch / f"fast{times}", [address], _SECONDS)
            collect_s = time.time() - outcome.journal.span.end_s
        board.kill()
        found, path = outcome.journal.nodes[0].recording, scene / "radar/azimuth.bin"
        assert found
        rate = frame_bytes(radar) / np.diff(read_timestamps(stamps_of(path)).times_s).mean()
        text = f"{rate / 1e6:.0f} MB/s, {found.frames} frames, {found.dropped} packets lost"
        yield f"DCA1000, {times} times one radar of the thesis", text, "", goal("no loss", not found.dropped)
        start = time.perf_counter()
        sha256(path)
        with Path(shutil.copy(path, scratch / "copy")).open("rb") as copy:
            os.fsync(copy.fileno())
        sha256(scratch / "copy")
        copy_s, size = time.perf_counter() - start, path.stat().st_size / 1e6
        peer = f"a local copy with two checksums {copy_s:.1f} s"
        yield f"collecting {size:.0f} MB", f"{collect_s:.1f} s", peer, ratio(copy_s / collect_s)
        shutil.rmtree(scene)
    with _node("mocap", "--name", "cam", "--source", data / "treadmill/filmed/videos/cam03.mp4", "-o", store) as node:
        (member,) = mocap.record(scratch / "filmed", node[:1], 2).journal.nodes
    clock = f"{member.clock_ahead_ms:+.3f} ms, within {member.clock_doubt_ms:.3f}"
    yield "a node that plays 100 frames of full HD", f"listens after {node[1]:.1f} s; its clock {clock}", "", ""
