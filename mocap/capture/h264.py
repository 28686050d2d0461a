"""H.264 without B-frames, in an MP4 with a fragment for each frame, so that it plays up to wherever it ends."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np

from mocap.capture.appending import appending, cut_stamps
from mocap.capture.take import ActiveRecording

_BITS_PER_PIXEL = 0.27  # 10 Mbit/s at 1280x960 and 30 frames a second.
_TICK_S = Fraction(1, 1_000_000)  # The container's time base.
_FRAGMENTED = {"movflags": "frag_every_frame+delay_moov+default_base_moof", "flush_packets": "1"}


@dataclass(frozen=True)
class Shot:
    """One encoded frame. The first of a recording is a key frame."""

    time_s: float
    data: bytes
    key: bool


def bits_per_s(size_px: tuple[int, int], fps: float) -> int:
    return round(max(_BITS_PER_PIXEL * size_px[0] * size_px[1] * fps, 1e6))


def encoded(images: Iterable[tuple[float, np.ndarray]], size_px: tuple[int, int], fps: float) -> Iterator[Shot]:
    """Of BGR images with their times. Each comes out at once."""
    codec: Any = av.CodecContext.create("libx264", "w")
    (codec.width, codec.height), codec.pix_fmt, codec.gop_size = size_px, "yuv420p", max(round(fps), 1)
    codec.framerate = Fraction(fps).limit_denominator(1001)
    codec.time_base, most = 1 / codec.framerate, str(bits_per_s(size_px, fps))
    codec.options = {"preset": "ultrafast", "tune": "zerolatency", "crf": "20", "maxrate": most, "bufsize": most}
    for index, (time_s, image) in enumerate(images):
        frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image[: size_px[1], : size_px[0]]), "bgr24")
        frame.pts = index
        yield from (Shot(time_s, bytes(packet), packet.is_keyframe) for packet in codec.encode(frame))


def even(width: float, height: float) -> tuple[int, int]:
    """H.264 needs even sides."""
    return int(width) // 2 * 2, int(height) // 2 * 2


def write_shots(take: ActiveRecording, shots: Iterable[Shot], size_px: tuple[int, int], fps: float) -> None:
    """Until the take's end. Whole periods without a frame count as dropped."""
    recording, first_s, last_s = take.recording, 0.0, 0.0
    with appending(take.folder / f"{take.name}.mp4") as file:
        try:
            with av.open(file, "w", "mp4", _FRAGMENTED) as container:
                stream = container.add_mux_stream("h264", width=size_px[0], height=size_px[1], time_base=_TICK_S)
                for shot in shots:
                    if shot.time_s >= take.end_s:
                        break
                    first_s = first_s or shot.time_s
                    time_s = max(shot.time_s, last_s + 1e-4)  # If the clock is set back, times must still rise.
                    packet = av.Packet(shot.data)
                    packet.stream, packet.time_base, packet.is_keyframe = stream, _TICK_S, shot.key
                    packet.pts = packet.dts = round((time_s - first_s) / _TICK_S)
                    packet.duration = round(1 / fps / _TICK_S)
                    container.mux_one(packet)
                    if recording.frames:  # The muxer writes each frame when it gets the next.
                        file.stamp(recording.frames - 1, last_s)
                        recording.dropped += max(round((time_s - last_s) * fps) - 1, 0)
                    recording.frames, last_s = recording.frames + 1, time_s
                    file.check()
                    take.check_disk()
        finally:
            if recording.frames:
                file.stamp(recording.frames - 1, last_s)


def mend(folder: Path, name: str) -> int:
    """Cuts the video and its timestamps to the frames that both hold whole. Without any, neither is touched."""
    path = folder / f"{name}.mp4"
    ends = list(_fragment_ends(path)) if path.is_file() else []
    frames = cut_stamps(path, len(ends)) if ends else 0
    if frames:
        os.truncate(path, ends[frames - 1])
    return frames


def _fragment_ends(path: Path) -> Iterator[int]:
    """An MP4 is a row of boxes, each of which begins with its size and kind. FFmpeg may refuse one that is cut off."""
    end, size = 0, path.stat().st_size
    with path.open("rb") as file:
        while head := file.read(8):
            length = int.from_bytes(head[:4])
            if length < 8 or (end := end + length) > size:
                return
            if head[4:] == b"mdat":
                yield end
            file.seek(end)
