"""A DCA1000's commands, after TI's reference code and drivers that follow it."""

import socket
import struct
import time
from contextlib import suppress
from enum import IntEnum

from mocap import InputError

COMMAND_PORT = 4096
HEAD, TAIL = 0xA55A, 0xEEAA
REPLY = struct.Struct("<HHHH")  # Head, command, status and tail.

_RAW, _CAPTURE, _ETHERNET, _TIMER_S = 1, 1, 2, 30
_LANE_MODES = {4: 1, 2: 2}
_BIT_MODES = {12: 1, 14: 2, 16: 3}
_PACKET_BYTES, _TICK_NS = 1470, 8
_TRIES, _WAIT_S = 5, 0.4


class Command(IntEnum):
    RESET_FPGA = 0x01
    CONFIGURE_FPGA = 0x03
    START = 0x05
    STOP = 0x06
    CONNECT = 0x09
    CONFIGURE_PACKETS = 0x0B


def own_address_towards(address: tuple[str, int]) -> str:
    """Nothing is sent."""
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.connect(address)
        return probe.getsockname()[0]


class Board:
    """It answers to the port of its own number. On loopback that is taken by whatever stands in for it."""

    def __init__(self, address: tuple[str, int]) -> None:
        self._address, self._socket = address, socket.socket(type=socket.SOCK_DGRAM)
        own = own_address_towards(address)
        self._socket.bind((own, 0 if own.startswith("127.") else address[1]))

    def set_up(self, lanes: int, bytes_per_s: float, bits: int) -> None:
        """Packets are paced to about twice the mean rate, so that a small computer meets no long bursts."""
        delay_us = min(max(0.5e6 * _PACKET_BYTES / bytes_per_s - 12, 5), 25)
        self.tell(Command.CONNECT)
        self.tell(Command.RESET_FPGA)
        self.tell(
            Command.CONFIGURE_FPGA, bytes([_RAW, _LANE_MODES[lanes], _CAPTURE, _ETHERNET, _BIT_MODES[bits], _TIMER_S])
        )
        self.tell(Command.CONFIGURE_PACKETS, struct.pack("<HHH", _PACKET_BYTES, round(1e3 * delay_us / _TICK_NS), 0))

    def tell(self, command: Command, data: bytes = b"") -> None:
        """The board is deaf for a moment after some commands, and also sends reports that nobody asked for."""
        place = "the DCA1000 at {}:{}".format(*self._address)
        for _ in range(_TRIES):
            self._socket.sendto(
                struct.pack("<HHH", HEAD, command, len(data)) + data + struct.pack("<H", TAIL), self._address
            )
            end_s = time.monotonic() + _WAIT_S
            while (left_s := end_s - time.monotonic()) > 0:
                self._socket.settimeout(left_s)
                with suppress(TimeoutError, ConnectionError, struct.error):
                    reply, (sender, _) = self._socket.recvfrom(64)
                    head, answered, status, _ = REPLY.unpack(reply)
                    if (sender, head, answered) == (self._address[0], HEAD, command):
                        if status:
                            raise InputError(f"{place} refuses {command.name}. Switch it off and on again.")
                        return
        raise InputError(
            f"{place} does not answer. Check its power and cable, and that this computer has the address it sends to."
        )

    def close(self) -> None:
        self._socket.close()
