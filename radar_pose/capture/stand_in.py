"""A radar and its DCA1000 on loopback, playing a capture in a loop, to try a rig without hardware."""

import itertools
import socket
import struct
import threading
import time
from collections.abc import Callable, Iterable, Iterator

from mocap.capture.take import sleep_until
from radar_pose.capture.board import HEAD, REPLY, TAIL, Dca1000Command
from radar_pose.formats.capture import Capture
from radar_pose.formats.dca1000 import as_packets
from radar_pose.formats.lanes import frame_bytes
from radar_pose.formats.packets import MAX_DATAGRAM_BYTES, WIRE_HEADER

LOOPBACK = "127.0.0.1"

Datagrams = Iterable[tuple[float, bytes]]  # Each with its seconds from the start.


def looped(capture: Capture) -> Iterator[tuple[float, bytes]]:
    size, radar = frame_bytes(capture.radar), capture.radar
    blocks = itertools.chain.from_iterable(itertools.repeat(capture))
    for (sequence, low, high), payload, _ in as_packets(blocks, radar):
        frame = ((low | high << 32) + len(payload) - 1) // size
        yield frame * radar.frame_period_s, WIRE_HEADER.pack(sequence, low, high) + payload


class StandIn:
    """Answers the board's commands at `address`, and is a `Sensor` too."""

    def __init__(self, datagrams: Callable[[], Datagrams], data_port: int) -> None:
        self._datagrams, self._data_port, self._armed = datagrams, data_port, False
        self._stopped = threading.Event()
        self._socket = socket.socket(type=socket.SOCK_DGRAM)
        self._socket.bind((LOOPBACK, 0))
        self.address: tuple[str, int] = self._socket.getsockname()
        self.heard: list[bytes] = []
        threading.Thread(target=self._answer, daemon=True).start()

    def _answer(self) -> None:
        while True:
            request, sender = self._socket.recvfrom(MAX_DATAGRAM_BYTES)
            if len(request) >= REPLY.size:
                command = struct.unpack_from("<H", request, 2)[0]
                self._armed = {Dca1000Command.START: True, Dca1000Command.STOP: False}.get(command, self._armed)
                self.heard = [*self.heard[-20:], request]
                self._socket.sendto(REPLY.pack(HEAD, command, 0, TAIL), sender)

    def set_up(self) -> None:
        self._coming = iter(self._datagrams())
        self._coming = itertools.chain([next(self._coming)], self._coming)

    def start(self) -> None:
        self._stopped = threading.Event()
        threading.Thread(target=self._send, args=(self._coming, time.time(), self._stopped), daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def _send(self, datagrams: Datagrams, start_s: float, stopped: threading.Event) -> None:
        for after_s, burst in itertools.groupby(datagrams, lambda each: each[0]):
            sleep_until(start_s + after_s)
            if stopped.is_set() or not self._armed:
                return
            for _, datagram in burst:
                self._socket.sendto(datagram, (LOOPBACK, self._data_port))
