"""A Raspberry Pi's camera, through picamera2 and its H.264 encoder."""

import queue
import time
from collections.abc import Iterator
from typing import Any

from mocap.capture import h264
from mocap.capture.cameras import CameraSource
from mocap.capture.take import ActiveRecording, sleep_until
from mocap.errors import InputError

_SILENCE_S = 3.0  # Without a frame, after which the camera counts as dead; chosen.


class PiCamera(CameraSource):
    """It runs all the time, so that its exposure has settled when a recording starts."""

    def __init__(self, number: int, size_px: tuple[int, int], fps: float, exposure_s: float | None) -> None:
        try:
            from picamera2 import Picamera2
        except ImportError as error:
            raise InputError(
                f"this needs picamera2 ({error}). Install it with `sudo apt install python3-picamera2`, "
                "and make the venv with --system-site-packages."
            ) from None
        controls: dict[str, Any] = {"FrameDurationLimits": (round(1e6 / fps),) * 2}
        controls |= {"ExposureTime": round(1e6 * exposure_s)} if exposure_s else {}
        self._exposure_s = 0.0
        try:
            self._camera = camera = Picamera2(number)
            main = {"size": size_px, "format": "YUV420"}
            camera.configure(camera.create_video_configuration(main, controls=controls))
            camera.pre_callback = self._note_exposure
            camera.start()
        except (RuntimeError, IndexError) as error:
            raise InputError(
                f"Pi camera {number} does not start ({error}). Try `rpicam-hello --list-cameras`."
            ) from None
        super().__init__(f"Pi camera {number}", tuple(camera.camera_configuration()["main"]["size"]), fps)

    def _note_exposure(self, request: Any) -> None:
        self._exposure_s = request.get_metadata().get("ExposureTime", 0) / 1e6

    def record(self, take: ActiveRecording) -> None:
        from picamera2.encoders import H264Encoder
        from picamera2.outputs import Output

        arrived = queue.SimpleQueue[h264.Shot]()
        rate = round(self.fps)
        encoder = H264Encoder(h264.bits_per_s(self.size_px, self.fps), repeat=True, iperiod=rate, framerate=rate)

        def output_frame(data: bytes, keyframe: bool = True, timestamp: int = 0, *_: object) -> None:
            # The encoder counts microseconds from its first frame, whose time is since boot, when its read-out began.
            booted_s = time.time() - time.clock_gettime(time.CLOCK_BOOTTIME)
            time_s = booted_s + (encoder.firsttimestamp + timestamp) / 1e6 - self._exposure_s / 2
            arrived.put(h264.Shot(time_s, bytes(data), bool(keyframe)))

        def shots() -> Iterator[h264.Shot]:
            while True:
                try:
                    yield arrived.get(timeout=_SILENCE_S)
                except queue.Empty:
                    raise InputError("its camera gives no more frames. Check the ribbon cable.") from None

        if take.wait_for_start():
            output = Output()
            output.outputframe = output_frame
            sleep_until(take.start_s)
            self._camera.start_encoder(encoder, output)
            try:
                h264.write_shots(take, shots(), self.size_px, self.fps)
            finally:
                self._camera.stop_encoder(encoder)
