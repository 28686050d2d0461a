"""A radar on a DCA1000, as a node's source."""

import ipaddress
import json
import select
import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path

from mocap import InputError
from mocap.capture.appending import appending, cut_stamps, stamps_of
from mocap.capture.protocol import Kind
from mocap.capture.take import ActiveRecording, sleep_until
from radar_pose.capture.board import COMMAND_PORT, Dca1000Command, Dca1000Control, own_address_towards
from radar_pose.capture.console import Console, Sensor
from radar_pose.capture.receiver import open_stream, receive
from radar_pose.capture.stand_in import LOOPBACK, StandIn, looped
from radar_pose.formats.folders import UNITS
from radar_pose.formats.lanes import frame_bytes
from radar_pose.formats.packets import DATA_PORT, FILE_HEADER, MAX_DATAGRAM_BYTES, PAYLOAD_BYTES
from radar_pose.formats.radar_toml import NAME, load_radar, radar_table, save_radar, ti_commands
from radar_pose.model.radar import Radar


class Dca1000Source:
    """Without a `sensor`, something else must start the radar once the recording runs.

    The `stream` is opened for each recording, since the board's link may come up after the node.
    """

    kind: Kind = "radar"

    def __init__(
        self,
        radar: Radar,
        address: tuple[str, int],
        stream: Callable[[], socket.socket],
        sensor: Sensor | None,
        what: str,
    ) -> None:
        self._radar, self._address, self._stream, self._sensor = radar, address, stream, sensor
        self._frame_bytes = frame_bytes(radar)
        self.described = f"{what}, {radar.described}"
        self.bytes_per_s = self._frame_bytes / radar.frame_period_s * (1 + FILE_HEADER.size / PAYLOAD_BYTES)
        alike = replace(radar.ungained, range_bias_m=0, crossed=None, axes=None)
        self.settings = json.dumps(radar_table(alike))

    def record(self, take: ActiveRecording) -> None:
        sensor = self._sensor
        with closing(Dca1000Control(self._address)) as board, self._stream() as stream, ExitStack() as running:
            if sensor:
                sensor.set_up()
            board.set_up(self._radar.lanes, self.bytes_per_s, self._radar.bits)
            while select.select([stream], [], [], 0)[0]:  # What the last recording left.
                stream.recv(MAX_DATAGRAM_BYTES)
            board.send(Dca1000Command.START)
            running.callback(_quietly, board.send, Dca1000Command.STOP)
            # Frames are found by counting bytes, so a stream that is joined midway would be cut in the wrong places.
            if select.select([stream], [], [], min(2 * self._radar.frame_period_s, 1))[0]:
                raise InputError("its radar is already running. Stop it, or give --serial so that the node can.")
            if not take.wait_for_start():
                return
            if take.name == UNITS[0]:
                save_radar(replace(self._radar, axes=None), take.folder / NAME)
            sleep_until(take.start_s)
            with appending(take.folder / f"{take.name}.bin") as file, ThreadPoolExecutor(1) as pool:
                starting = pool.submit(sensor.start) if sensor else None  # Samples come before its answer does.
                if sensor:
                    running.callback(_quietly, sensor.stop)
                try:
                    receive(stream, self._address[0], take, file, self._frame_bytes, self._radar.frames, not sensor)
                finally:
                    if starting:
                        starting.result()
        if take.recording.frames == 1:  # One time is no clock.
            stamps_of(take.folder / f"{take.name}.bin").unlink()

    def mend(self, folder: Path, name: str) -> int:
        """The reader copes with a last packet that is cut off."""
        return cut_stamps(folder / f"{name}.bin")


def _quietly(step: Callable[..., None], *arguments: object) -> None:
    """The samples are safe by now, and the next recording sets everything up anew."""
    with suppress(InputError, OSError):
        step(*arguments)


def open_source(
    name: str, source: str, config: Path | None, board: str | None, serial: str | None, data_port: int | None
) -> Dca1000Source:
    """`source` is a board's address, or a capture to play."""
    if name not in UNITS:
        raise InputError(f"a radar's --name is {UNITS[0]}, or {UNITS[1]} for the turned one of a pair.")
    if Path(source).exists():
        from radar_pose.load.recording import open_recording

        recording, stream = open_recording(source, config, board), open_stream(LOOPBACK, data_port or 0)
        capture = recording.captures.get(name) or next(iter(recording.captures.values()))
        stand_in = StandIn(lambda: looped(capture), stream.getsockname()[1])
        return Dca1000Source(
            replace(recording.radar, frames=None), stand_in.address, stream.dup, stand_in, capture.name
        )
    host, _, port = source.partition(":")
    try:
        address = str(ipaddress.IPv4Address(host)), int(port or COMMAND_PORT)
        if not 0 < address[1] < 1 << 16:
            raise ValueError
    except ValueError:
        raise InputError(f"{source} is no capture and no board's address. Write one like 192.168.33.180.") from None
    if not (config or board):
        raise InputError("give the radar's settings with --config.")
    radar, commands = load_radar(config, board), ti_commands(config) if config and serial else None
    if serial and not commands:
        raise InputError(
            '--serial needs TI\'s commands. Give a .cfg as --config, or name one in it as config = "x.cfg".'
        )
    sensor = Console(serial, commands) if serial and commands else None

    def opened() -> socket.socket:
        return open_stream(own_address_towards(address), data_port or DATA_PORT)

    return Dca1000Source(radar, address, opened, sensor, f"the DCA1000 at {source}")
