"""A DCA1000's commands, after TI's reference code and drivers that follow it."""

import socket
import struct
import time
from contextlib import suppress
from enum import IntEnum

from mocap import InputError

COMMAND_PORT = 4096  # The board's default.
HEAD = 0xA55A  # The first word of every command and reply,
TAIL = 0xEEAA  # and the last.
REPLY = struct.Struct("<HHHH")  # Head, command, status and tail.

# The fields of CONFIGURE_FPGA.
_RAW = 1
_LANE_MODES = {4: 1, 2: 2}
_CAPTURE = 1
_ETHERNET = 2
_BIT_MODES = {12: 1, 14: 2, 16: 3}
_TIMER_S = 30

_PACKET_BYTES = 1470
_TICK_NS = 8  # The unit of the delay between packets.
_TRIES = 5  # Of a command,
_WAIT_S = 0.4  # each with this long for its reply. Both are chosen.


class Dca1000Command(IntEnum):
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


class Dca1000Control:
    """The board's command port. It replies to the same port number, which on loopback the stand-in has taken."""

    def __init__(self, address: tuple[str, int]) -> None:
        self._address = address
        self._socket = socket.socket(type=socket.SOCK_DGRAM)
        own = own_address_towards(address)
        self._socket.bind((own, 0 if own.startswith("127.") else address[1]))

    def set_up(self, lanes: int, bytes_per_s: float, bits: int) -> None:
        """Packets are paced to about twice the mean rate, so that a small computer meets no long bursts."""
        delay_us = min(max(0.5e6 * _PACKET_BYTES / bytes_per_s - 12, 5), 25)
        self.send(Dca1000Command.CONNECT)
        self.send(Dca1000Command.RESET_FPGA)
        self.send(
            Dca1000Command.CONFIGURE_FPGA,
            bytes([_RAW, _LANE_MODES[lanes], _CAPTURE, _ETHERNET, _BIT_MODES[bits], _TIMER_S]),
        )
        self.send(
            Dca1000Command.CONFIGURE_PACKETS, struct.pack("<HHH", _PACKET_BYTES, round(1e3 * delay_us / _TICK_NS), 0)
        )

    def send(self, command: Dca1000Command, data: bytes = b"") -> None:
        """With retries: the board ignores commands for a moment after some, and also sends unsolicited reports."""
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
