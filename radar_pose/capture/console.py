"""The serial console of TI's mmWave SDK demos, which sets the radar's chirps and starts them."""

import time
from typing import Protocol

from mocap import InputError
from mocap.util.extras import need
from radar_pose.formats.ti_cfg import command_words

_BAUD = 115_200
_ANSWER_S = 5.0  # The longest wait for a command's answer. Chosen.
_STREAM_SAMPLES = "lvdsStreamCfg -1 0 1 0"  # In all subframes: no header, ADC data, no user data.


class Sensor(Protocol):
    def set_up(self) -> None: ...

    def start(self) -> None: ...

    def stop(self) -> None: ...


class Console:
    def __init__(self, device: str, cfg: str) -> None:
        self._device = device
        lines = [" ".join(words) for line in cfg.splitlines() if (words := command_words(line))]
        self._lines = [each for each in lines if not each.lower().startswith(("sensorstart", "sensorstop"))]
        for index, line in enumerate(self._lines):  # The Visualizer's files have this switched off.
            self._lines[index] = _STREAM_SAMPLES if line.lower().startswith("lvdsstreamcfg") else line
        if _STREAM_SAMPLES not in self._lines:
            self._lines.append(_STREAM_SAMPLES)

    def set_up(self) -> None:
        self._send("sensorStop", *self._lines)

    def start(self) -> None:
        self._send("sensorStart")

    def stop(self) -> None:
        self._send("sensorStop")

    def _send(self, *lines: str) -> None:
        """The demo echoes each line, and ends its answer with Done, with Error and a number, or by not knowing it."""
        serial = need("serial", "record")

        try:
            with serial.Serial(self._device, _BAUD, timeout=0.1, write_timeout=_ANSWER_S) as port:
                for line in lines:
                    port.reset_input_buffer()
                    port.write(line.encode("ascii", "replace") + b"\n")
                    answer, end_s = b"", time.monotonic() + _ANSWER_S
                    while b"Done" not in answer:
                        answer += port.read_until()
                        if b"Error" in answer or b"not recognized" in answer or time.monotonic() > end_s:
                            said = " ".join(answer.decode("ascii", "replace").replace(line, "").split()) or "nothing"
                            raise InputError(
                                f"the radar on {self._device} answers {said!r} to {line!r}. "
                                "Check that this is the command port of TI's demo, and that the .cfg is for it."
                            )
        except serial.SerialException as error:
            raise InputError(
                f"{self._device} cannot be used ({error}). Check --serial, and the group dialout."
            ) from None
