"""Takes a DCA1000's UDP stream to a file of packets with their headers, which show any that were lost or reordered."""

import socket
import struct
import sys
import time

from mocap import InputError
from mocap.capture.appending import Appender
from mocap.capture.take import ActiveRecording
from radar_pose.formats.packets import FILE_HEADER, WIRE_HEADER

BUFFER_BYTES = 16 << 20  # The socket's buffer on Linux, which holds packets while we write.
_CHUNK_BYTES = 1 << 18  # Written at a time.
_SILENCE_S = 3.0  # The board holds a last, short packet back for 2 s.
_REORDER_PACKETS = 256  # How late a packet may come. Chosen.
_SIOCGSTAMP = 0x8906  # Linux's ioctl for the last packet's arrival time.


def open_stream(own_address: str, port: int) -> socket.socket:
    stream = socket.socket(type=socket.SOCK_DGRAM)
    stream.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, BUFFER_BYTES if sys.platform == "linux" else 6 << 20)
    try:
        stream.bind((own_address, port))
    except OSError as error:
        stream.close()
        raise InputError(
            f"port {port} cannot be opened ({error.strerror}). Stop what uses it, or give --data-port."
        ) from None
    _arrival_s(stream)  # The first asking switches the kernel's stamps on.
    return stream


def _arrival_s(stream: socket.socket) -> float:
    """Of the last packet. Linux knows when it came, however long it then waited for us."""
    if sys.platform == "linux":
        import fcntl

        try:
            seconds, micros = struct.unpack("ll", fcntl.ioctl(stream, _SIOCGSTAMP, bytes(struct.calcsize("ll"))))
        except FileNotFoundError:  # None has come yet.
            return time.time()
        return seconds + micros / 1e6
    return time.time()


def receive(
    stream: socket.socket,
    board: str,
    take: ActiveRecording,
    file: Appender,
    frame_bytes: int,
    frames: int | None,
    by_hand: bool,
) -> None:
    """Up to the first frame that begins after the take's end, or all of the radar's `frames`.

    A frame's time is when the packet with its first byte arrived. A radar started `by_hand` may take its time.
    """
    recording, chunk, stamps = take.recording, bytearray(), list[tuple[int, float]]()
    expected = 1  # The next sequence number,
    missing = set[int]()  # and the earlier ones that may still come.
    due = 0  # In the stream's bytes: where the next frame begins,
    end = (frames or 1 << 40) * frame_bytes  # and where the recording ends.
    heard_s = time.time()  # When packets last came.
    last_s = 0.0  # The last frame's time.
    stream.setblocking(False)

    def flush() -> None:
        nonlocal chunk
        file.write(chunk)
        chunk = bytearray()
        for stamp in stamps:
            file.stamp(*stamp)
        stamps.clear()
        file.check()
        take.check_disk()

    try:
        while True:
            try:
                datagram, (sender, _) = stream.recvfrom(2048)
            except BlockingIOError:
                awaited = by_hand and not due and time.time() < take.end_s
                heard_s = time.time() if chunk or awaited else heard_s
                flush()
                if time.time() > heard_s + _SILENCE_S or (due > end and time.time() > heard_s + 0.1):
                    break
                time.sleep(0.001)  # Waking for every packet would take most of a small processor.
                continue
            if sender != board or (size := len(datagram) - WIRE_HEADER.size) <= 0:
                continue
            sequence, low, high = WIRE_HEADER.unpack_from(datagram)
            count = low | high << 32
            if sequence >= expected:
                if sequence > expected and count < end:
                    recording.dropped += sequence - expected
                    missing = {each for each in missing if each > sequence - _REORDER_PACKETS}
                    missing.update(range(max(expected, sequence - _REORDER_PACKETS), sequence))
                expected = sequence + 1
            elif sequence in missing:
                missing.remove(sequence)
                recording.dropped, recording.reordered = recording.dropped - 1, recording.reordered + 1
            elif sequence < expected - _REORDER_PACKETS:
                raise InputError("the board's stream started again. Check its power.")
            else:
                continue
            while count + size > due and due <= end:
                last_s = max(_arrival_s(stream), last_s + 1e-5)
                end = due if last_s >= take.end_s else end
                if due < end:
                    recording.frames += 1
                    if count <= due:  # Else the frame's first packet is missing.
                        stamps.append((due // frame_bytes, last_s))
                due += frame_bytes
            if count < end:
                size = min(size, end - count)
                chunk += FILE_HEADER.pack(sequence, size, low, high)
                chunk += datagram[WIRE_HEADER.size : WIRE_HEADER.size + size]
                if count + size == end and not missing:
                    return
                if len(chunk) > _CHUNK_BYTES:
                    heard_s = time.time()
                    flush()
            elif not missing or count > end + _REORDER_PACKETS * size:
                return
    finally:
        flush()
    if due <= end and heard_s < take.end_s - _SILENCE_S / 3 and recording.frames != frames:
        raise InputError("the board sends no more samples. Check that the radar runs, and the cable between the two.")
