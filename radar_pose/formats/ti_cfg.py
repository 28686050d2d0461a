"""The commands that TI's mmWave SDK demos take, as the keys of radar.toml."""

import math
import re
from dataclasses import dataclass
from typing import Any

from mocap import InputError

_LEAST_VALUES = {
    "channelcfg": 2,
    "profilecfg": 11,
    "chirpcfg": 8,
    "framecfg": 5,
    "adccfg": 2,
    "adcbufcfg": 4,
    "dfedataoutputmode": 1,
    "bpmcfg": 2,
    "lvdsstreamcfg": 3,
    "antgeometry0": 8,
    "antgeometry1": 8,
    "antphaserot": 8,
    "comprangebiasandrxchanphase": 3,
}
_RECEIVERS, _MOST_CHIRPS = 4, 512


@dataclass(frozen=True)
class _Command:
    name: str
    line: int
    values: list[float]

    def wrong(self, why: str) -> InputError:
        return InputError(f"line {self.line} ({self.name}): {why}")


def is_ti_cfg(text: str) -> bool:
    return bool(re.search(r"^[ \t]*(profile|channel|frame|chirp)Cfg\b", text, re.IGNORECASE | re.MULTILINE))


def read_ti_cfg(text: str) -> dict[str, Any]:
    """`likely_board` is there if the commands leave one likely board. `calibration` has measured gains, if any."""
    commands = _commands(text)
    last = {name: found[-1] for name, found in commands.items()}
    _refuse_other_modes(last)
    for name in ("channelCfg", "profileCfg", "chirpCfg", "frameCfg"):
        if name.lower() not in last:
            raise InputError(f"has no {name} line. Give the whole .cfg file that the radar was started with.")
    frame = last["framecfg"]
    transmitters, profile = _loop(frame, commands["chirpcfg"], commands["profilecfg"])
    _, start_ghz, idle_us, adc_start_us, ramp_us, _, _, slope_mhz_us, _, samples, rate_ksps = profile.values[:11]
    table: dict[str, Any] = {
        "transmitters": transmitters,
        "receivers": _bits(last["channelcfg"].values[0]),
        "start_ghz": start_ghz,
        "slope_mhz_us": slope_mhz_us,
        "sample_rate_ksps": rate_ksps,
        "samples": samples,
        "adc_start_us": adc_start_us,
        "chirp_period_us": idle_us + ramp_us,
        "loops": frame.values[2],
        "frames": frame.values[3] or None,
        "frame_period_ms": frame.values[4],
    }
    if "adccfg" in last:
        table["real"] = last["adccfg"].values[1] == 0
    if "adcbufcfg" in last:  # Newer releases put a subframe's number first.
        table["iq_order"] = "qi" if last["adcbufcfg"].values[-3] else "iq"
    if board := _likely_board(text, table, last):
        table["likely_board"] = board
    return table | _antennas(last)


def command_words(line: str) -> list[str]:
    return re.split(r"[%#]|//", line)[0].split()


def _commands(text: str) -> dict[str, list[_Command]]:
    commands: dict[str, list[_Command]] = {}
    for line, content in enumerate(text.splitlines(), 1):
        name, *words = command_words(content) or [""]
        if name.lower() == "flushcfg":
            commands.clear()
        if name.lower() not in _LEAST_VALUES:
            continue
        command = _Command(name, line, [])
        for word in words:
            try:
                command.values.append(float(word))
            except ValueError:
                command.values.append(math.nan)
            if not math.isfinite(command.values[-1]):
                raise command.wrong(f"{word!r} is no number. Write numbers with a point, and spaces between them.")
        if len(words) < _LEAST_VALUES[name.lower()]:
            raise command.wrong(f"has {len(words)} values and needs {_LEAST_VALUES[name.lower()]} or more. Mend it.")
        commands.setdefault(name.lower(), []).append(command)
    return commands


def _refuse_other_modes(last: dict[str, _Command]) -> None:
    for name, place, plain, what in (
        ("dfedataoutputmode", 0, 1, "advanced frames and continuous waves"),
        ("bpmcfg", 1, 0, "phase-coded transmitters"),
        ("lvdsstreamcfg", 1, 0, "headers in the LVDS stream"),
    ):
        if name in last and last[name].values[place] != plain:
            raise last[name].wrong(f"{what} cannot be read. Record with {plain} as its value number {place + 1}.")


def _bits(mask: float) -> list[int]:
    return [bit + 1 for bit in range(8) if int(mask) >> bit & 1]


def _loop(frame: _Command, chirps: list[_Command], profiles: list[_Command]) -> tuple[list[int], _Command]:
    """The transmitters in the order of firing, and their profile."""
    first, final = map(int, frame.values[:2])
    if not 0 <= first <= final < _MOST_CHIRPS:
        raise frame.wrong(f"chirps {first} to {final} are no loop. They must rise, within 0 to {_MOST_CHIRPS - 1}.")
    loop = []
    for index in range(first, final + 1):
        chirp = next((each for each in reversed(chirps) if each.values[0] <= index <= each.values[1]), None)
        if not chirp:
            raise frame.wrong(f"uses chirp {index}, which no chirpCfg defines. Give the whole file.")
        loop.append(chirp)
        if len(_bits(chirp.values[7])) != 1:
            raise chirp.wrong("each chirp must have one transmitter (1, 2 or 4). Record with them taking turns.")
        if any(chirp.values[3:7]) or chirp.values[2] != loop[0].values[2]:
            raise chirp.wrong("chirps that differ from one profile cannot be read. Record with equal chirps.")
    profile = next((each for each in reversed(profiles) if each.values[0] == loop[0].values[2]), None)
    if not profile:
        raise loop[0].wrong(f"uses profile {loop[0].values[2]:g}, which no profileCfg defines. Give the whole file.")
    return [_bits(chirp.values[7])[0] for chirp in loop], profile


def _likely_board(text: str, table: dict[str, Any], last: dict[str, _Command]) -> str | None:
    """The 60 GHz boards take the same commands, with different antennas."""
    platform = re.search(r"Platform:\s*xWR(\d\d)xx(\w*)", text, re.IGNORECASE)
    if table["start_ghz"] < 70 or (platform and platform[2]):
        return None
    if platform:
        return {"14": "iwr1443", "16": "awr1642", "18": "awr1843"}.get(platform[1])
    gains = last.get("comprangebiasandrxchanphase")
    if 3 not in table["transmitters"] and not (gains and len(gains.values) == 25):
        return "awr1642"
    return "iwr1443" if "adcbufcfg" in last and len(last["adcbufcfg"].values) == 4 else "awr1843"


def _antennas(last: dict[str, _Command]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    if "antgeometry0" in last and "antgeometry1" in last:  # Of each pair, leftwards and upwards.
        pairs = [(-x, z) for x, z in zip(last["antgeometry0"].values, last["antgeometry1"].values, strict=False)]
        tx = [(right - pairs[0][0], up - pairs[0][1]) for right, up in pairs[::_RECEIVERS]]
        table["antennas"] = {"tx": tx, "rx": pairs[:_RECEIVERS]}
        if "antphaserot" in last:
            table["antennas"]["gains"] = last["antphaserot"].values
    if measured := last.get("comprangebiasandrxchanphase"):
        table["range_bias_m"], *parts = measured.values
        gains = [complex(*pair) for pair in zip(parts[::2], parts[1::2], strict=False)]
        if len(set(gains)) > 1:
            # Without antPhaseRot, the measured gains hold the board's own signs too.
            signs = table.get("antennas", {}).get("gains", [1] * len(gains))
            table["calibration"] = [
                (sign * each.real, sign * each.imag) for sign, each in zip(signs, gains, strict=False)
            ]
    return table
