"""Frame times from the packets' presentation or decoding timestamps (PTS, DTS). A header's rate is unreliable."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any

import numpy as np

_REORDERED_FRAMES = 17  # H.264 and HEVC reorder up to 16.
_VP8_SHOW_FRAME = 0x10  # In a packet's first byte: RFC 6386, section 9.1.
_SLACK_S = 1.0  # By which a whole file's last packet may come before the end that it states.
_AVI_SLACK_FRAMES = 2.5  # The same for AVI, which states its length in frames.


@dataclass(frozen=True, eq=False)
class Stamps:
    """Each frame's time in the stream's ticks, in order.

    by_dts: the container has only decoding times, as AVI does. A frame then has that of the packet that released it.
    maybe_dts: it may have only those, so frames are counted.
    """

    ticks: np.ndarray
    by_dts: bool
    maybe_dts: bool

    @property
    def step(self) -> float:
        """The usual ticks from one frame to the next."""
        return _step(self.ticks)

    def number(self, frame: Any, previous: int) -> int:
        """Of a decoded frame, given that of the one before. A packet that gives no picture shifts nothing."""
        tick = _tick(frame, self.by_dts)
        if tick is None or (self.maybe_dts and previous >= 0):
            return previous + 1
        return max(previous + 1, int(np.searchsorted(self.ticks, tick)))


def read_stamps(container: Any, to_number: bool) -> tuple[Stamps, Any]:
    """And the first frame. Packets before that do not count: a cut leaves some that cannot be decoded.

    `to_number` frames by them takes some more decoding than to know the times.
    """
    stream = container.streams.video[0]
    head, frames = _first_frames(container, _REORDERED_FRAMES if to_number else 1)
    by_dts = _is_avi(container) or not _rising([frame.pts for frame in frames])
    first = _tick(frames[0], by_dts)
    if first is not None and (step := _indexed_step(container)):
        ticks = _even_ticks(container, first, step, by_dts)
    else:
        ticks = _ticks(chain(head, container.demux(stream)), by_dts)
    if first is not None:
        ticks = np.append(first, ticks[ticks >= first][1:])
        if _is_avi(container) and len(ticks) > 2:  # FFmpeg writes a late start as empty frames after the first.
            ticks[0] = max(first, ticks[1] - round(_step(ticks)))
        if by_dts:  # The decoder holds the last frames back until the stream ends.
            held = np.arange(1, stream.codec_context.reorder_depth + 1)
            ticks = np.append(ticks, ticks[-1] + round(_step(ticks)) * held)
    return Stamps(ticks, by_dts, not by_dts and _may_be_decoding_times(container, head)), frames[0]


def is_cut_off(container: Any, stamps: Stamps, packets: int, end_s: float) -> bool:
    """Given how many packets its video had, and the latest time of any stream's."""
    import av

    stream = container.streams.video[0]
    if not stream.frames:  # Matroska and fragmented MP4 state only their length.
        return ((container.duration or 0) + min(container.start_time or 0, 0)) / av.time_base - end_s > _SLACK_S
    if _is_avi(container):  # Its index comes last, and is lost with the end.
        return stream.frames - stamps.ticks[-1] > _AVI_SLACK_FRAMES * stamps.step
    return packets < sum(bool(entry.size) for entry in stream.index_entries)  # `frames` counts trimmed ones too.


def _first_frames(container: Any, most: int) -> tuple[list[Any], list[Any]]:
    """The packets that were read, and their frames: one, unless it takes more to tell what the stamps are."""
    stream = container.streams.video[0]
    packets = []
    frames = []
    for packet in container.demux(stream):
        packets.append(packet)
        frames += packet.decode()
        if frames and (len(frames) >= most or not _may_be_decoding_times(container, packets)):
            break
    return packets, frames


def _may_be_decoding_times(container: Any, packets: list[Any]) -> bool:
    """Stamps that rise although the codec reorders, as in a copy of an AVI. Only the frames' order then tells."""
    return bool(container.streams.video[0].codec_context.reorder_depth) and _rising([each.pts for each in packets])


def _indexed_step(container: Any) -> int | None:
    """The ticks between packets, if an index lists them all and they are evenly spaced."""
    stream = container.streams.video[0]
    if not (_is_avi(container) or container.format.name.startswith("mov")) or not stream.frames:
        return None
    steps = np.diff([entry.timestamp for entry in stream.index_entries])
    whole = len(steps) and (len(steps) + 1) * steps[0] >= (stream.duration or np.inf)
    return int(steps[0]) if whole and (steps == steps[0]).all() else None


def _even_ticks(container: Any, first: int, step: int, by_dts: bool) -> np.ndarray:
    """Reads only the packets after the last key frame, among which a cut leaves holes, and not gigabytes."""
    stream = container.streams.video[0]
    container.seek(stream.index_entries[len(stream.index_entries) - 1].timestamp, stream=stream)
    tail = _ticks(container.demux(stream), by_dts)
    ticks = first + step * np.arange(len(stream.index_entries))
    return np.append(ticks[ticks < tail[0]], tail) if len(tail) else ticks


def _ticks(packets: Iterable[Any], by_dts: bool) -> np.ndarray:
    import av

    ticks = []
    with suppress(av.FFmpegError):  # Decoding reports damage, after the good frames.
        for packet in filter(_is_shown, packets):
            if (tick := _tick(packet, by_dts)) is not None:
                ticks.append(tick)
    return np.sort(np.array(ticks, np.int64))


def _is_shown(packet: Any) -> bool:
    if not packet.size or packet.is_discard:  # As an edit list says.
        return False
    return packet.stream.codec_context.name != "vp8" or bool(memoryview(packet)[0] & _VP8_SHOW_FRAME)


def _tick(packet_or_frame: Any, by_dts: bool) -> int | None:
    return packet_or_frame.dts if by_dts or packet_or_frame.pts is None else packet_or_frame.pts


def _step(ticks: np.ndarray) -> float:
    return max(float(np.median(np.diff(ticks))), 1.0) if len(ticks) > 1 else 1.0


def _rising(ticks: Sequence[int | None]) -> bool:
    return all(a <= b for a, b in pairwise(tick for tick in ticks if tick is not None))


def _is_avi(container: Any) -> bool:
    return container.format.name == "avi"
