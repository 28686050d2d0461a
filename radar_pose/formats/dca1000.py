"""DCA1000 captures: bare samples, packets with headers, or pcap; in one file or several."""

import io
import struct
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from mocap import InputError
from mocap.util.extras import need
from radar_pose.formats import packets
from radar_pose.formats.lanes import frame_bytes, from_words, to_words
from radar_pose.formats.misfit.check import HEAD_WORDS, check_words
from radar_pose.formats.packets import PAYLOAD_BYTES, RawFrames
from radar_pose.model.frames import Frames, block_frames
from radar_pose.model.radar import Radar


class Dca1000:
    """Iterating gives its frames, and `cut_off_bytes` and `doubts` once it is done."""

    def __init__(self, paths: Sequence[Path], radar: Radar) -> None:
        self._paths, self._radar, self.frame_bytes = paths, radar, frame_bytes(radar)
        self.cut_off_bytes, self.doubts, self._checked = 0, list[str](), False
        with _open(paths) as file:
            head = file.read(2 * HEAD_WORDS)
        self._pcap, self._header = packets.is_pcap(head), packets.header_of(head)
        size = sum(path.stat().st_size for path in paths)
        self.expected_frames = size // self.frame_bytes
        if not (self._pcap or self._header):
            self._check_size(size)
            self._check_words(head, _zero_packets(head, 0), size)

    def _check_words(self, data: bytes | bytearray, gaps: list[tuple[int, int]], size: int | None = None) -> None:
        """Those of the longest run of loops that lost nothing. `data` begins with a loop."""
        loop_bytes = self.frame_bytes // self._radar.loops
        firsts = [0, *(-(-end // loop_bytes) * loop_bytes for _, end in gaps)]
        runs = zip(firsts, [*(first for first, _ in gaps), len(data)], strict=True)
        first, end = max(runs, key=lambda run: run[1] - run[0])
        if 4 * (end - first) >= len(data):
            self.doubts = check_words(np.frombuffer(data, "<i2", (end - first) // 2, first), self._radar, size)
            self._checked = True

    def _check_size(self, size: int) -> None:
        sizes = f"has {size:,} bytes of samples, and a frame of {self._radar.described} takes {self.frame_bytes:,}"
        if size < self.frame_bytes:
            raise InputError(f"{sizes}. Give the settings that it was recorded with.")
        if self._radar.frames and size > self._radar.frames * self.frame_bytes:
            raise InputError(
                f"{sizes}: that is {size / self.frame_bytes:.2f} frames, where the settings stop after "
                f"{self._radar.frames}. Give the settings that it was recorded with."
            )

    def __iter__(self) -> Iterator[Frames]:
        radar, size = self._radar, 0
        for raw in self._raw_frames():
            if not self._checked:
                self._check_words(raw.data, raw.gaps)
            size += len(raw.data)
            whole, self.cut_off_bytes = divmod(len(raw.data), self.frame_bytes)
            if whole:
                words = np.frombuffer(raw.data, "<i2", whole * self.frame_bytes // 2)
                damaged, loop_bytes = np.zeros(whole * radar.loops, bool), self.frame_bytes // radar.loops
                for first, end in raw.gaps:
                    damaged[first // loop_bytes : -(-end // loop_bytes)] = True
                samples = from_words(words, radar)
                yield Frames.mended(raw.first_frame, raw.times_s[:whole], samples, damaged.reshape(whole, -1))
        self._check_size(size)

    def _raw_frames(self) -> Iterator[RawFrames]:
        frames = block_frames(self._radar)
        if self._pcap:
            yield from packets.assemble(packets.read_pcap(self._paths), self.frame_bytes, frames)
            return
        with _open(self._paths) as file:
            if self._header:
                yield from packets.assemble(packets.read_packet_file(file, self._header), self.frame_bytes, frames)
                return
            for first in count(0, frames):
                if not (data := file.read(frames * self.frame_bytes)):
                    return
                yield RawFrames(first, data, _zero_packets(data, first * self.frame_bytes), np.full(frames, np.nan))


def _zero_packets(data: bytes, start: int) -> list[tuple[int, int]]:
    """TI's tools write zeros for a lost packet. `start` is the place of `data` in the stream."""
    firsts = np.arange(-(start % PAYLOAD_BYTES), len(data), PAYLOAD_BYTES)
    firsts, ends = firsts.clip(0), (firsts + PAYLOAD_BYTES).clip(max=len(data))
    octets = np.frombuffer(data, np.uint8)
    suspect = (ends - firsts >= 16) & (octets[firsts] == 0) & (octets[(firsts + ends) // 4 * 2] == 0)
    pairs = zip(firsts[suspect].tolist(), ends[suspect].tolist(), strict=True)
    return [(first, end) for first, end in pairs if data.count(0, first, end) == end - first]


class _Joined(io.RawIOBase):
    """Several files, read as one."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._rest, self._file = iter(paths), io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not (taken := self._file.readinto(buffer)) and (path := next(self._rest, None)):
            self._file.close()
            self._file = path.open("rb", 0)  # type: ignore[assignment]
        return taken

    def close(self) -> None:
        self._file.close()
        super().close()


def _open(paths: Iterable[Path]) -> BinaryIO:
    return io.BufferedReader(_Joined(paths), 1 << 16)


def write_bin(file: BinaryIO, blocks: Iterable[Frames], radar: Radar) -> None:
    for block in blocks:
        file.write(to_words(block.samples, radar).data)


def as_packets(blocks: Iterable[Frames], radar: Radar) -> Iterator[tuple[tuple[int, int, int], bytes, float]]:
    """Each packet's sequence number and count, its payload, and the time of the frame that fills it."""
    rest, sent, time_s = b"", 0, 0.0
    for block in blocks:
        for time_s, words in zip(block.time_s, to_words(block.samples, radar).reshape(len(block), -1), strict=True):
            data = rest + words.tobytes()
            for first in range(0, len(data) - PAYLOAD_BYTES + 1, PAYLOAD_BYTES):
                yield _fields(sent), data[first : first + PAYLOAD_BYTES], time_s
                sent += PAYLOAD_BYTES
            rest = data[len(data) // PAYLOAD_BYTES * PAYLOAD_BYTES :]
    if rest:
        yield _fields(sent), rest, time_s


def _fields(sent: int) -> tuple[int, int, int]:
    return sent // PAYLOAD_BYTES + 1, sent & 0xFFFFFFFF, sent >> 32


def write_packets(file: BinaryIO, blocks: Iterable[Frames], radar: Radar) -> None:
    for (sequence, *sent), payload, _ in as_packets(blocks, radar):
        file.write(packets.FILE_HEADER.pack(sequence, len(payload), *sent) + payload)


def write_pcap(file: BinaryIO, blocks: Iterable[Frames], radar: Radar) -> None:
    """As bare IP packets between loopback addresses, without checksums."""
    dpkt = need("dpkt", "radar")

    writer, loopback = dpkt.pcap.Writer(file, linktype=101), bytes([127, 0, 0, 1])
    for fields, payload, time_s in as_packets(blocks, radar):
        size = packets.WIRE_HEADER.size + len(payload)
        ip = struct.pack(">BxH4xBBxx4s4s", 0x45, 28 + size, 64, 17, loopback, loopback)
        udp = struct.pack(">HHHxx", 1024, packets.DATA_PORT, 8 + size)
        writer.writepkt_time(ip + udp + packets.WIRE_HEADER.pack(*fields) + payload, round(time_s, 6))
