import os
import pty
import threading
import time
from dataclasses import replace
from pathlib import Path

import dpkt
import numpy as np
import pytest

import mocap
import radar_pose.cli
from mocap import InputError
from mocap.capture.protocol import NodeRecording, TimeSpan
from mocap.capture.take import ActiveRecording
from radar_pose import open_recording
from radar_pose.capture.console import Console
from radar_pose.capture.receiver import open_stream
from radar_pose.capture.source import Dca1000Source
from radar_pose.capture.stand_in import StandIn
from radar_pose.formats.lanes import frame_bytes
from radar_pose.formats.packets import WIRE_HEADER
from radar_pose.formats.radar_toml import save_placement
from radar_pose.model.frames import Frames
from tests.capture.conftest import given
from tests.conftest import runner
from tests.radar.helpers import radar_of


def received(radar, datagrams, folder, seconds=10):
    with open_stream("127.0.0.1", 0) as stream:
        board, start_s = StandIn(lambda: datagrams, stream.getsockname()[1]), time.time() + 0.3
        take = ActiveRecording(NodeRecording("a", "a", span=TimeSpan(start_s, start_s + seconds)), folder, "azimuth")
        take.decided.set()
        Dca1000Source(radar, board.address, stream.dup, board, "").record(take)
    return take.recording, Frames.joined([each["azimuth"] for each in open_recording(folder)]), board


def counting(radar, frames):
    size = frame_bytes(radar)
    stream = (1 + np.arange(frames * size // 2) % 30011).astype("<i2").tobytes()
    return stream, [
        (
            (first + 1455) // size * radar.frame_period_s,
            WIRE_HEADER.pack(first // 1456 + 1, first, 0) + stream[first : first + 1456],
        )
        for first in range(0, len(stream), 1456)
    ]


def test_a_real_wire_capture_is_reproduced_and_the_commands_are_ti_s(data, tmp_path):
    path, radar = (
        data / "radar/dca1000_pcap/test_one_frame.pcap",
        radar_of(samples=256, loops=2, iq_order="qi", frames=1),
    )
    with path.open("rb") as file:
        wire = [dpkt.ethernet.Ethernet(each).data.data for _, each in dpkt.pcap.UniversalReader(file)]
    recording, frames, board = received(radar, [(0, each.data) for each in wire if each.dport == 4098], tmp_path)
    assert (recording.frames, recording.dropped, frames.samples.ravel()[4065]) == (1, 0, 223 + 120j)
    assert (frames.samples == next(iter(open_recording(path, radar)))["azimuth"].samples).all()
    answered = [each.data[:4] for each in wire if each.dport == 4096]
    assert [each[:4] for each in board.heard[:5]] == answered[:5]
    assert board.heard[2].hex(" ") == "5a a5 03 00 06 00 01 02 01 02 03 1e aa ee"
    assert board.heard[3].hex(" ") == "5a a5 0b 00 06 00 be 05 35 0c 00 00 aa ee"


def test_lost_reordered_and_repeated_packets_are_marked_and_shift_nothing(tmp_path):
    radar = radar_of(samples=256, loops=4, frame_period_ms=20)
    stream, datagrams = counting(radar, 30)
    (tmp_path / "true.bin").write_bytes(stream)
    truth = Frames.joined([each["azimuth"] for each in open_recording(tmp_path / "true.bin", radar)])
    (tmp_path / "true.bin").unlink()
    datagrams[30:32], datagrams[60:61] = datagrams[31:29:-1], datagrams[60:61] * 2
    del datagrams[102:104]
    recording, frames, _ = received(radar, datagrams, tmp_path, 0.25)
    assert (recording.dropped, recording.reordered, recording.frames) == (2, 1, len(frames))
    assert 6 <= len(frames) <= 13
    assert np.flatnonzero(frames.lost).tolist() == [4]
    assert (frames.samples == truth.samples[: len(frames)])[frames.lost == 0].all()
    assert 0 <= frames.time_s[0] - recording.span.start_s < frames.time_s[-1] - recording.span.start_s < 0.25


def test_a_board_that_falls_silent_or_is_absent_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr("radar_pose.capture.receiver._SILENCE_S", 0.2)
    monkeypatch.setattr("radar_pose.capture.board._WAIT_S", 0.01)
    radar = radar_of(samples=256, loops=4, frame_period_ms=20)
    with pytest.raises(InputError, match="sends no more samples"):
        monkeypatch.setattr("radar_pose.capture.board._TRIES", 100)
        received(radar, counting(radar, 3)[1], tmp_path)
    assert len(Frames.joined([each["azimuth"] for each in open_recording(tmp_path)])) == 3
    with open_stream("127.0.0.1", 0) as stream, pytest.raises(InputError, match="does not answer"):
        monkeypatch.setattr("radar_pose.capture.board._TRIES", 2)
        Dca1000Source(radar, stream.getsockname(), stream.dup, None, "").record(None)


def test_the_console_sends_the_settings_line_by_line_and_reports_a_refusal():
    ours, theirs = pty.openpty()
    heard = []

    def demo():
        for line in map(bytes.strip, open(ours, "rb", 0)):  # noqa: SIM115
            heard.append(line.decode())
            os.write(ours, line + (b"\r\nError -1" if b"bad" in line else b"\r\nDone") + b"\n\rmmwDemo:/>")

    threading.Thread(target=demo, daemon=True).start()
    console = Console(os.ttyname(theirs), "% a remark\nsensorStop\nflushCfg\r\n\nlvdsStreamCfg -1 0 0 0\nsensorStart\n")
    console.set_up(), console.start()
    assert heard == ["sensorStop", "flushCfg", "lvdsStreamCfg -1 0 1 0", "sensorStart"]
    with pytest.raises(InputError, match="Error -1' to 'bad 1'"):
        Console(os.ttyname(theirs), "bad 1").set_up()


def test_the_board_has_no_default_address(capsys, monkeypatch, tmp_path, nodes):
    radar_run = runner(radar_pose.cli.main, capsys, monkeypatch, tmp_path)
    assert "--source" in radar_run("node", "--board", "xpective", code=2).err
    assert "no board's address" in radar_run("node", "--source", "nowhere", code=1).err


def test_four_cameras_and_two_radars_record_a_scene_for_a_training_set(run, capsys, monkeypatch, tmp_path, nodes, data):
    """The radars play what the simulator makes of the motion in the videos."""
    radar_run, treadmill = runner(radar_pose.cli.main, capsys, monkeypatch, tmp_path), data / "treadmill"
    cameras = [nodes.launch(path.stem, path) for path in sorted((treadmill / "filmed/videos").iterdir())]
    run("triangulate", treadmill / "detected", "-o", "motion.h5")
    radar_run("simulate", "motion.h5", "-o", "simulated")
    radars = [nodes.launch(name, "simulated/scene01", program="radar_pose") for name in ("azimuth", "elevation")]
    rig = given(*map(nodes.ready, cameras + radars))
    said = run("record", "lab/walk", *rig, "--seconds", 1.59, "--json")
    assert [each["recording"]["frames"] for each in said["nodes"][:4]] == [96] * 4
    assert [each["recording"]["dropped"] for each in said["nodes"]] == [0] * 6
    Path("lab/calibration.toml").write_bytes((treadmill / "calibration.toml").read_bytes())
    run("run", "lab/walk", "--model", "blazepose")
    poses = mocap.load_poses("lab/walk")
    assert np.bincount(poses.person).max() > 85
    assert poses.time_s[0] == pytest.approx(said["span"]["start_s"], abs=0.1)

    true = radar_pose.load_placement("simulated/truth.toml")
    first_s = (
        next(iter(open_recording("simulated/scene01")))["azimuth"].time_s[0] + true.offsets_s["scene01"]["azimuth"]
    )
    Path("lab/radar.toml").write_bytes(Path("simulated/radar.toml").read_bytes())
    offsets_s = {"walk": dict.fromkeys(("azimuth", "elevation"), first_s)}
    save_placement(replace(true, offsets_s=offsets_s), "lab/radar.toml")
    built = radar_run("dataset", "lab", "--json")
    assert built["frames"] > 40
    for name in ("azimuth", "elevation"):
        ours, theirs = (
            Frames.joined(list(open_recording(each).captures[name])) for each in ("lab/walk", "simulated/scene01")
        )
        assert (ours.samples[:40] == theirs.samples[:40]).all()
        assert np.median(ours.time_s - ours.frame * 0.025) == pytest.approx(said["span"]["start_s"], abs=0.05)
