"""A webcam, and a video that plays as if it were one."""

import itertools
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mocap.capture import h264
from mocap.capture.protocol import Kind
from mocap.capture.take import ActiveRecording, sleep_until
from mocap.errors import InputError
from mocap.formats import video
from mocap.util.files import as_text

USUAL_SIZE_PX = (1280, 960)  # That of the thesis's cameras.
USUAL_FPS = 30.0
_MOST_PLAYED_BYTES = 1 << 30  # Of an encoded video in memory; chosen.


class CameraSource:
    """What all cameras share."""

    kind: Kind = "camera"
    settings = ""
    mend = staticmethod(h264.mend)

    def __init__(self, what: str, size_px: tuple[int, int], fps: float) -> None:
        self.size_px, self.fps = size_px, fps
        self.described = f"{what}, {size_px[0]}x{size_px[1]} at {fps:.4g} frames/s"
        self.bytes_per_s = 1.2 * h264.bits_per_s(size_px, fps) / 8


class Played(CameraSource):
    """Plays from its first frame when a recording starts, and loops. It is encoded once, so that playing is cheap."""

    def __init__(self, path: Path) -> None:
        facts = video.read_video_facts(path)
        super().__init__(as_text(path.name), h264.even(*facts.size_px), facts.fps or USUAL_FPS)
        count = len(video.frame_times(path))
        if count / self.fps * self.bytes_per_s > _MOST_PLAYED_BYTES:
            most_s = _MOST_PLAYED_BYTES / self.bytes_per_s
            raise InputError(f"{path}: is too long to play from memory. Cut it to {most_s:.0f} s.")
        images = ((0.0, image) for _, image in video.decode(path, range(count), colour=True))
        self._shots = list(h264.encoded(images, self.size_px, self.fps))

    def record(self, take: ActiveRecording) -> None:
        def shots() -> Iterator[h264.Shot]:
            for index, shot in enumerate(itertools.cycle(self._shots)):
                sleep_until(time_s := take.start_s + index / self.fps)
                yield replace(shot, time_s=time_s)

        if take.wait_for_start():
            h264.write_shots(take, shots(), self.size_px, self.fps)


class Webcam(CameraSource):
    """Open only while it records. Without a stated size it takes the nearest to the usual one."""

    def __init__(self, device: int | str, size_px: tuple[int, int] | None, fps: float) -> None:
        import cv2

        self._device = device
        self.size_px = size_px or USUAL_SIZE_PX
        self.fps = fps
        capture = self._opened()
        try:
            found_px = h264.even(*self._read(capture)[1].shape[1::-1])
            found_fps = capture.get(cv2.CAP_PROP_FPS)
        finally:
            capture.release()
        if size_px and found_px != size_px:
            raise InputError(f"camera {device} gives {found_px[0]}x{found_px[1]}. Give a --size that it has.")
        super().__init__(f"webcam {device}", found_px, found_fps if found_fps > 0 else fps)

    def _opened(self) -> Any:
        import cv2

        capture = cv2.VideoCapture(self._device, cv2.CAP_V4L2 if sys.platform == "linux" else cv2.CAP_ANY)
        capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))  # USB 2 is too slow for raw frames.
        capture.set(cv2.CAP_PROP_FRAME_WIDTH, self.size_px[0])
        capture.set(cv2.CAP_PROP_FRAME_HEIGHT, self.size_px[1])
        capture.set(cv2.CAP_PROP_FPS, self.fps)
        return capture

    def _read(self, capture: Any) -> tuple[float, np.ndarray]:
        """On Linux the driver times each frame, on the monotonic clock. Elsewhere its arrival must do."""
        import cv2

        grabbed, time_s = capture.grab(), time.time()
        age_s = time.monotonic() - capture.get(cv2.CAP_PROP_POS_MSEC) / 1e3
        if not grabbed or (image := capture.retrieve()[1]) is None:
            raise InputError(f"camera {self._device} gives no picture. Check its cable, and that nothing else uses it.")
        return (time_s - age_s if 0 <= age_s < 2 else time_s), image

    def record(self, take: ActiveRecording) -> None:
        capture = self._opened()
        try:
            self._read(capture)
            with ThreadPoolExecutor(1) as pool:
                starting = pool.submit(take.wait_for_start)
                while not starting.done():  # Frames that waited in the driver would be stale, and exposure settles.
                    self._read(capture)
            if starting.result():
                images = (each for each in map(self._read, itertools.repeat(capture)) if each[0] >= take.start_s)
                h264.write_shots(take, h264.encoded(images, self.size_px, self.fps), self.size_px, self.fps)
        finally:
            capture.release()
