"""Against stand-ins for OpenCV's capture and for picamera2, which behave as their sources say."""

import sys
import threading
import time
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from mocap import InputError
from mocap.capture import h264
from mocap.capture.cameras import Webcam
from mocap.capture.pi import PiCamera
from mocap.capture.protocol import NodeRecording, TimeSpan
from mocap.capture.take import ActiveRecording
from tests.capture.conftest import numbered
from tests.capture.test_record import played

KEPT = [0, 1, 2, 5, 6, 7, 8, 9, 10]


def recorded(source, folder, start_s):
    take = ActiveRecording(NodeRecording("a", "a", span=TimeSpan(start_s, start_s + 0.19)), folder, "cam")
    take.decided.set()
    source.record(take)
    return take.recording, *played(folder / "cam.mp4")


def test_a_webcam_s_frames_have_the_driver_s_times_and_gaps_are_counted(monkeypatch, tmp_path):
    images, start_s, to_monotonic_s = list(numbered(12)), time.time() - 0.5, time.monotonic() - time.time()

    class Capture:
        def __init__(self, *_):
            self.set = self.release = lambda *_: True

        def grab(self):
            self.frame = next(coming) if writing() else -1
            return True

        def get(self, name):
            return 50 if name == cv2.CAP_PROP_FPS else 1e3 * (start_s + to_monotonic_s + self.frame / 50 + 0.001)

        def retrieve(self):
            return True, images[self.frame]

    def writing():
        return any(each.name.endswith("(_run)") for each in threading.enumerate())

    coming = iter(KEPT)
    monkeypatch.setattr(cv2, "VideoCapture", Capture)
    recording, shown, times_s = recorded(Webcam(0, None, 30), tmp_path, start_s)
    assert (shown, recording.dropped) == (KEPT[:-1], 2)
    assert times_s - start_s == pytest.approx(np.array(shown) / 50 + 0.001, abs=0.002)
    with pytest.raises(InputError, match="gives 64x48"):
        Webcam(0, (640, 480), 30)


def test_a_pi_s_frames_are_timed_at_mid_exposure_on_the_wall_clock(monkeypatch, tmp_path):
    start_s = time.time()
    first_us = int(1e6 * time.clock_gettime(time.CLOCK_BOOTTIME)) + 5000

    class Picamera2:
        def __init__(self, number):
            self.configure = self.stop_encoder = lambda _: None
            self.camera_configuration = lambda: {"main": self.main}

        def create_video_configuration(self, main, controls):
            self.main, self.exposure_us = main, controls["ExposureTime"]

        def start(self):
            self.pre_callback(SimpleNamespace(get_metadata=lambda: {"ExposureTime": self.exposure_us}))

        def start_encoder(self, encoder, output):
            encoder.firsttimestamp, images = first_us, list(numbered(12))
            for shot in h264.encoded(((frame / 50, images[frame]) for frame in KEPT), (64, 48), 50):
                output.outputframe(shot.data, shot.key, round(1e6 * shot.time_s), None, False)

    for name, module in {
        "picamera2": SimpleNamespace(Picamera2=Picamera2),
        "picamera2.encoders": SimpleNamespace(
            H264Encoder=lambda bitrate, repeat, iperiod, framerate: SimpleNamespace()
        ),
        "picamera2.outputs": SimpleNamespace(Output=SimpleNamespace),
    }.items():
        monkeypatch.setitem(sys.modules, name, module)
    recording, shown, times_s = recorded(PiCamera(0, (64, 48), 50, 0.008), tmp_path, start_s)
    assert (shown, recording.dropped) == (KEPT[:-1], 2)
    assert times_s - start_s == pytest.approx(np.array(shown) / 50 + 0.001, abs=0.002)


def test_a_video_that_breaks_off_at_any_byte_is_mended(tmp_path):
    take = ActiveRecording(NodeRecording("a", "a", span=TimeSpan(0, 9)), tmp_path, "cam")
    shots = h264.encoded(((1 + frame / 50, image) for frame, image in enumerate(numbered(6))), (64, 48), 50)
    h264.write_shots(take, shots, (64, 48), 50)
    video, stamps = tmp_path / "cam.mp4", tmp_path / "cam.timestamps.csv"
    whole, rows, counts = video.read_bytes(), stamps.read_bytes(), set()
    for size in range(0, len(whole) + 7, 7):
        video.write_bytes(whole[:size]), stamps.write_bytes(rows)
        counts.add(frames := h264.mend(tmp_path, "cam"))
        if frames > 1:
            shown, times_s = played(video)
            assert (shown, len(times_s)) == (list(range(frames)), frames)
        elif not frames:
            assert (video.read_bytes(), stamps.read_bytes()) == (whole[:size], rows)
    assert counts == set(range(7))
