"""The DCA1000's UDP packets, from files, and the stream of bytes that they carry."""

import bisect
import io
import math
import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from typing import BinaryIO

import numpy as np

from mocap import InputError
from mocap.util.extras import need

DATA_PORT = 4098  # The DCA1000's default.
PAYLOAD_BYTES = 1456  # Of a full packet.
MAX_DATAGRAM_BYTES = 65_535  # UDP's limit. Windows fails to receive a datagram into a buffer that is shorter.

Packet = tuple[int, bytes, float]  # How many bytes came before it, its payload, and when it arrived or NaN.

# Sequence number, length in files only, and the 48-bit count of earlier bytes.
WIRE_HEADER = struct.Struct("<IIH")
FILE_HEADER = struct.Struct("<IIIH")

_PCAP_MARKS = {bytes.fromhex(mark) for mark in ("d4c3b2a1", "a1b2c3d4", "4d3cb2a1", "a1b23c4d", "0a0d0d0a")}
_LINK_BYTES = {0: 4, 1: 14, 101: 0, 113: 16, 228: 0, 276: 20}  # Loopback, Ethernet, bare IP and Linux's "any".
_PAYLOADS = range(1, 1463)
_REORDER_BYTES = 256 * PAYLOAD_BYTES  # How late a packet may come. Chosen.
_LONGEST_RECORD_BYTES = 1 << 19  # Twice libpcap's greatest snapshot length.
_MOST_LOST_BYTES = 1 << 30  # A longer gap is taken for a damaged header. Chosen.
_RESTART_BYTES = 1 << 24  # No packet comes so late.
_MOST_LOST_SHARE = 100  # Bytes for each one received.


@dataclass(frozen=True, eq=False)
class RawFrames:
    """Consecutive frames of a stream, of which only its very last may be cut off.

    `gaps` are the first and the end of each run of lost bytes in `data`. `times_s` has a time, or NaN, for each frame.
    """

    first_frame: int
    data: bytes | bytearray
    gaps: list[tuple[int, int]]
    times_s: np.ndarray


def is_pcap(head: bytes) -> bool:
    return head[:4] in _PCAP_MARKS


def header_of(head: bytes) -> struct.Struct | None:
    """The header that a file's first two packets bear out, or None for bare samples."""
    if len(head) < FILE_HEADER.size:
        return None
    for header, length in ((FILE_HEADER, FILE_HEADER.unpack_from(head)[1]), (WIRE_HEADER, PAYLOAD_BYTES)):
        if length in _PAYLOADS and len(head) >= 2 * header.size + length:
            first, second = header.unpack_from(head), header.unpack_from(head, header.size + length)
            if second[0] != first[0] and _count(second) - _count(first) == (second[0] - first[0]) * length:
                return header
    return None


def _count(fields: tuple[int, ...]) -> int:
    return fields[-2] | fields[-1] << 32


def from_wire(datagram: bytes, time_s: float) -> Packet:
    return _count(WIRE_HEADER.unpack_from(datagram)), datagram[WIRE_HEADER.size :], time_s


def read_packet_file(file: BinaryIO, header: struct.Struct) -> Iterator[Packet]:
    place = 0
    while len(head := file.read(header.size)) == header.size:
        fields = header.unpack(head)
        length = fields[1] if header is FILE_HEADER else PAYLOAD_BYTES
        if length not in _PAYLOADS:
            raise InputError(f"the packet at byte {place:,} claims {length:,} bytes, so it is damaged. Copy it again.")
        yield _count(fields), file.read(length), math.nan
        place += header.size + length


class _PcapFile(io.BufferedReader):
    """dpkt reads as many bytes as a record claims, and the memory for them is taken before they are found missing."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size is None or not 0 <= size <= _LONGEST_RECORD_BYTES:
            raise InputError(
                f"the record before byte {self.tell():,} claims {size:,} bytes, so it is damaged. Copy it again."
            )
        return super().read(size)


def read_pcap(paths: Iterable[Path]) -> Iterator[Packet]:
    """The UDP packets to the data port, from pcap or pcapng. A file that is cut off gives those before the cut."""
    dpkt = need("dpkt", "radar")

    port, ends = DATA_PORT.to_bytes(2), b""
    for path in paths:
        with _PcapFile(io.FileIO(path), 1 << 20) as file:
            try:
                reader = dpkt.pcap.UniversalReader(file)
                if (ip := _LINK_BYTES.get(reader.datalink())) is None:
                    raise InputError(f"has link type {reader.datalink()}. Capture on the board's Ethernet interface.")
                for time_s, data in reader:
                    if len(data) < ip + 28 or data[ip] >> 4 != 4 or data[ip + 9] != 17:
                        continue
                    udp = ip + 4 * (data[ip] & 15)
                    datagram = data[udp + 8 : udp + int.from_bytes(data[udp + 4 : udp + 6])]
                    if data[udp + 2 : udp + 4] != port or len(datagram) <= WIRE_HEADER.size:
                        continue
                    if data[ip + 12 : ip + 20] != (ends := ends or data[ip + 12 : ip + 20]):
                        raise InputError("holds the streams of two boards. Save each board's packets in its own file.")
                    yield from_wire(datagram, float(time_s))
            except dpkt.NeedData:
                pass
            except InputError:
                raise
            except (ValueError, dpkt.Error, struct.error):
                raise InputError(f"is damaged at byte {file.tell():,}. Copy it again.") from None
    if not ends:
        raise InputError(f"has no UDP packets to port {DATA_PORT}. Capture while the board streams.")


def assemble(packets: Iterable[Packet], frame_bytes: int, frames: int) -> Iterator[RawFrames]:
    """Stretches of so many frames. Each packet goes where its count says, so that a lost one shifts nothing."""
    size = frames * frame_bytes
    waiting = list[Packet]()
    start, due = -1, math.inf  # In the stream's bytes: where the next block begins, and when it is cut.
    begun, newest, received = 0, -1, 0  # The first and the highest byte count, and the bytes that came.
    opening = None  # The payload at count 0. Another one there is of a second recording.
    for packet in packets:
        count, payload, _ = packet
        if newest < 0:
            begun, newest, due = count, count, count + size + _REORDER_BYTES
        if count == 0:
            opening = opening or payload
        if (count == 0 and payload != opening) or count < newest - _RESTART_BYTES:
            raise InputError(f"its count starts again after {newest:,} bytes. Keep each recording in its own file.")
        received += len(payload)
        if count > newest + _MOST_LOST_BYTES or count - begun > _RESTART_BYTES + _MOST_LOST_SHARE * received:
            raise InputError(f"its count jumps from byte {newest:,} to {count:,}, so it is damaged. Copy it again.")
        newest = max(newest, count)
        waiting.append(packet)
        while count > due:
            start = _first_frame(waiting, frame_bytes) if start < 0 else start
            yield _cut(waiting, start, size, frame_bytes)
            start += size
            due = start + size + _REORDER_BYTES
    start = _first_frame(waiting, frame_bytes) if start < 0 and waiting else start
    end = max((count + len(payload) for count, payload, _ in waiting), default=start)
    for first in range(start, end, size):
        yield _cut(waiting, first, min(size, end - first), frame_bytes)


def _first_frame(waiting: list[Packet], frame_bytes: int) -> int:
    return min(count for count, _, _ in waiting) // frame_bytes * frame_bytes


def _cut(waiting: list[Packet], start: int, size: int, frame_bytes: int) -> RawFrames:
    """Takes the packets of `size` bytes from `start` out of `waiting`."""
    waiting.sort(key=itemgetter(0))
    inside = waiting[: bisect.bisect_left(waiting, start + size, key=itemgetter(0))]
    data, gaps, filled, times_s = bytearray(size), [], 0, np.full(-(-size // frame_bytes), np.nan)
    for count, payload, time_s in inside:
        first, end = max(count - start, 0), min(count - start + len(payload), size)
        if end <= filled:
            continue
        if first > filled:
            gaps.append((filled, first))
        data[first:end] = payload[first + start - count : end + start - count]
        if (frame := (end - 1) // frame_bytes) * frame_bytes >= first:
            times_s[frame] = time_s
        filled = end
    waiting[: len(inside)] = [each for each in inside[-1:] if each[0] + len(each[1]) > start + size]
    if filled < size:
        gaps.append((filled, size))
    return RawFrames(start // frame_bytes, data, gaps, times_s)
