"""Videos, as they are shown: in order, and turned as their rotation tag says."""

from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from mocap.errors import InputError
from mocap.formats.video_packets import Stamps, is_cut_off, read_stamps
from mocap.model.timeline import Clock
from mocap.util.files import replacing

_NEAR_FRAMES = 60  # Decoding so many takes about as long as a seek.
_NTSC = 1000 / 1001  # Of a whole rate, as in 29.97.
_LEAST_STEP_S = 1e-6  # Between frames that have one stamp, since a clock's times must rise.


class BrokenVideo(InputError):
    pass


@dataclass(frozen=True, eq=False)
class VideoFacts:
    """`size_px` is as shown, after any rotation tag. `times_s` is None where the rate is constant.

    fps: the usual rate, whatever was dropped.
    """

    size_px: tuple[int, int]
    fps: float
    times_s: np.ndarray | None
    frames: int


def _open(path: Path) -> Any:
    import av

    # Before version 19, PyAV raises on metadata that is not UTF-8.
    lenient: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.partition(".")[0]) < 19 else {}
    return av.open(str(path.resolve()), **lenient)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import av

    try:
        with _open(path) as container:
            stream = container.streams.video[0]
            if stream.codec_context is None or not stream.time_base:
                raise av.DecoderNotFoundError(0, "unknown codec")
            yield container
    except (av.FFmpegError, IndexError):
        raise BrokenVideo(f"{path}: is damaged, or no video. Copy it again, or move it away.") from None


def _read_stamps(path: Path) -> Stamps:
    with _opened(path) as container:
        return _stamps_in(container, path, to_number=True)[0]


def _stamps_in(container: Any, path: Path, to_number: bool) -> tuple[Stamps, Any]:
    stamps, first = read_stamps(container, to_number)
    if not len(stamps.ticks):
        raise BrokenVideo(
            f"{path}: is a bare stream, whose frames have no times. Give them their rate: "
            "ffmpeg -framerate 30 -i IN -c copy OUT.mp4"
        )
    return stamps, first


def read_video_facts(path: Path) -> VideoFacts:
    with _opened(path) as container:
        stream = container.streams.video[0]
        stamps, first = _stamps_in(container, path, to_number=False)
        tick_s = float(stream.time_base)
        stated = [float(rate) for rate in (stream.average_rate, stream.base_rate, stream.guessed_rate) if rate]
        size_px = (first.height, first.width) if first.rotation % 180 else (first.width, first.height)
    fps, times_s = _timing((stamps.ticks - float(stamps.ticks[0])) * tick_s, tick_s, stated)
    return VideoFacts(size_px, fps, times_s, len(stamps.ticks))


def _timing(times_s: np.ndarray, tick_s: float, stated: list[float]) -> tuple[float, np.ndarray | None]:
    """The rate and, unless it is constant, the times. A rate must explain the stamps up to their rounding."""
    numbers = np.arange(len(times_s))
    if not times_s[-1]:
        return next(iter(stated), 1 / tick_s), None
    times_s = np.maximum.accumulate(times_s - _LEAST_STEP_S * numbers) + _LEAST_STEP_S * numbers
    usual = 1 / Clock(numbers, times_s).period_s
    for fps in filter(None, (*stated, round(usual), round(usual) * _NTSC, usual)):
        slots = np.round(times_s * fps)
        steps, rounding_s = np.diff(slots), min(tick_s, 0.25 / fps)
        if steps.min() == np.median(steps) == 1 and np.abs(times_s - slots / fps).max() <= rounding_s:
            return float(fps), None if steps.max() == 1 else slots / fps
    return usual, times_s


def frame_times(path: Path) -> np.ndarray:
    """Each frame's seconds since the first."""
    facts = read_video_facts(path)
    return np.arange(facts.frames) / facts.fps if facts.times_s is None else facts.times_s


def decode(path: Path, wanted: Container[int], colour: bool = False) -> Iterator[tuple[int, np.ndarray]]:
    """The wanted frames, grey or BGR. Seeking would lose frames between sparse key frames, so all are decoded.

    Frames are numbered as in `frame_times`. A video that is damaged or cut off gives its good frames, and then
    raises BrokenVideo.
    """
    import av

    stamps = _read_stamps(path)
    with _opened(path) as container:
        stream = container.streams.video[0]
        packets, index, end_s = 0, -1, 0.0  # Packets read, the last frame's number, and the latest packet's time.
        stream.codec_context.options = {"err_detect": "explode"}  # Concealed damage would pass for pictures.
        try:
            for packet in container.demux():
                end_s = max(end_s, float((packet.pts or 0) * (packet.time_base or 0)))
                if packet.stream is not stream:
                    continue
                packets += bool(packet.size)
                for frame in _frames_in(packet, begun=index >= 0):
                    if frame.is_corrupt:
                        raise av.InvalidDataError(0, "corrupt frame")
                    index = stamps.number(frame, index)
                    if index in wanted:
                        yield index, _image(frame, colour)
        except av.FFmpegError:
            raise BrokenVideo(f"{path}: is damaged or cut off at frame {index + 1}. Copy it again.") from None
        if is_cut_off(container, stamps, packets, end_s):
            raise BrokenVideo(f"{path}: is cut off at frame {index + 1}. Copy it again.")


def _frames_in(packet: Any, begun: bool) -> list[Any]:
    """Before the first frame, packets may refer to others that were cut away. That is no damage."""
    import av

    try:
        return packet.decode()
    except av.InvalidDataError:
        if begun or packet.is_keyframe:
            raise
        return []


def _image(frame: Any, colour: bool) -> np.ndarray:
    if not colour and frame.format.name in ("yuv420p", "yuvj420p"):  # The first plane is the grey image.
        plane = frame.planes[0]
        image = np.frombuffer(plane, np.uint8).reshape(-1, plane.line_size)[: frame.height, : frame.width].copy()
    else:
        image = frame.to_ndarray(format="bgr24" if colour else "gray")
    return np.ascontiguousarray(np.rot90(image, round(frame.rotation / 90)))


class Player:
    """A video's frames in any order, as BGR. Going forward a little is quickest."""

    def __init__(self, path: Path) -> None:
        self._path, self._stamps = path, _read_stamps(path)
        self._frames: Iterator[tuple[int, Any]] = iter(())
        self._index, self._frame = len(self._stamps.ticks), None

    def __call__(self, index: int) -> np.ndarray | None:
        """None where the video has no such frame, or cannot give it."""
        if not 0 <= index < len(self._stamps.ticks):
            return None
        try:
            if not 0 <= index - self._index <= _NEAR_FRAMES:
                self._seek(index)
            while self._index < index:
                self._index, self._frame = next(self._frames)
            return _image(self._frame, colour=True) if self._index == index else None
        except (BrokenVideo, StopIteration):
            self._index = len(self._stamps.ticks)
            return None

    def _seek(self, index: int) -> None:
        """To that frame or an earlier one. The key frame that a seek finds may be shown after it."""
        for back in (0, _NEAR_FRAMES, index):
            self._frames = self._from(index - back)
            self._index, self._frame = next(self._frames, (index + 1, None))
            if self._index <= index:
                return

    def _from(self, start: int) -> Iterator[tuple[int, Any]]:
        with _opened(self._path) as container:
            index, stream = -1, container.streams.video[0]
            if start > 0:
                container.seek(int(self._stamps.ticks[start]), stream=stream)
            for frame in container.decode(stream):
                if start > 0 and index < 0 and self._stamps.number(frame, index) == 0:
                    return  # Its stamp may be missing, and so its number.
                index = self._stamps.number(frame, index)
                yield index, frame


def write_video(path: Path, images: Iterable[np.ndarray], fps: float) -> None:
    """BGR images of one even size, as H.264."""
    import av

    with replacing(path) as temporary, av.open(str(temporary.resolve()), "w") as container:
        rate = Fraction(fps).limit_denominator(1001)
        stream = container.add_stream("h264", rate, {"crf": "21", "preset": "veryfast"})
        for index, image in enumerate(images):
            if not index:
                stream.height, stream.width = image.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "bgr24")))
        container.mux(stream.encode())
