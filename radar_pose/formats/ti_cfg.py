"""The commands that TI's mmWave SDK demos take, as the keys of radar.toml."""

import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from mocap import InputError
from radar_pose.formats.boards import FAMILIES

_ANY = 1 << 10  # As the most arguments of a command: no limit.
# The fewest and the most values of each command. One with more is another chip's, whose values lie elsewhere.
_COUNTS = {
    "channelcfg": (2, _ANY),
    "profilecfg": (11, 14),
    "chirpcfg": (8, 8),
    "framecfg": (5, 8),
    "adccfg": (2, 2),
    "adcbufcfg": (4, 5),
    "dfedataoutputmode": (1, _ANY),
    "bpmcfg": (2, _ANY),
    "lvdsstreamcfg": (3, _ANY),
    "antgeometry0": (8, _ANY),
    "antgeometry1": (8, _ANY),
    "antgeometrycfg": (18, _ANY),
    "antphaserot": (8, _ANY),
    "comprangebiasandrxchanphase": (3, _ANY),
}
_RECEIVERS = 4  # Of one chip.
_MOST_CHIRPS = 512  # Chirp indices are below this.
_BITS = {0: 12, 1: 14, 2: 16}  # By adcCfg's first value.
_AWR294X_FRAME_VALUES = 8  # It has the number of samples before the period.
_BAND_EDGE_GHZ = 70  # Between the 60 GHz chips and the 77 GHz ones.


@dataclass(frozen=True)
class Command:
    """`place` says where it stands in its file."""

    place: str
    values: list[float]

    def wrong(self, why: str) -> InputError:
        return InputError(f"{self.place}: {why}")


def is_ti_cfg(text: str) -> bool:
    return _has_command(text, "(profile|channel|frame|chirp)Cfg")


def _has_command(text: str, pattern: str) -> bool:
    return bool(re.search(rf"^[ \t]*{pattern}\b", text, re.IGNORECASE | re.MULTILINE))


def read_ti_cfg(text: str) -> dict[str, Any]:
    if _has_command(text, "chirp(Comn|Timing)Cfg"):
        raise InputError(
            "is for one of TI's low-power chips (xWRL6432, xWRL1432 or xWRL6844), whose commands and packed samples "
            "are not read. Save the samples as a .npy cube, and give the chirps and [antennas] in a radar.toml."
        )
    platform = re.search(r"Platform:[ \t]*[xai]WR(\d\d)\w\w(_AOP)?", text, re.IGNORECASE)
    table = settings_from(_commands(text), platform[1] if platform else None)
    # At 60 GHz the Visualizer's AOP is no proof: it is also chosen for the ODS, which it does not list.
    if platform and platform[2] and table["suited_boards"] == list(FAMILIES["18"]):
        table["proven_board"] = "awr1843aop"
    return table


def settings_from(commands: dict[str, list[Command]], family: str | None = None) -> dict[str, Any]:
    """From commands by their names in lower case. `family` is that of the chip, if the file states it.

    Beside the keys of radar.toml, `suited_boards` can have taken the commands, `proven_board` is there if no other
    can, and `calibration` has measured gains.
    """
    last = {name: found[-1] for name, found in commands.items() if found}
    _refuse_other_modes(last)
    for name in ("channelCfg", "profileCfg", "chirpCfg", "frameCfg"):
        if name.lower() not in last:
            raise InputError(f"has no {name} line. Give the whole .cfg file that the radar was started with.")
    frame = last["framecfg"]
    transmitters, profile = _loop(frame, commands["chirpcfg"], commands["profilecfg"])
    _, start_ghz, idle_us, adc_start_us, ramp_us, _, _, slope_mhz_us, _, samples, rate_ksps = profile.values[:11]
    counts_samples = len(frame.values) == _AWR294X_FRAME_VALUES
    if counts_samples and frame.values[4] != samples and family != "29" and "antgeometrycfg" not in last:
        raise frame.wrong(
            f"has {len(frame.values)} values, as an AWR294x's, but the fifth is not the profile's {samples:g} "
            "samples. Mend it, or give the chirps in a radar.toml."
        )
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
        "frame_period_ms": frame.values[5 if counts_samples else 4],
    }
    if adc := last.get("adccfg"):
        table |= {"bits": _BITS[int(adc.values[0])], "real": adc.values[1] == 0}
    if "adcbufcfg" in last:  # Newer releases put a subframe's number first.
        table["iq_order"] = "qi" if last["adcbufcfg"].values[-3] else "iq"
    return table | _boards(table, last, family) | _antennas(last)


def command_words(line: str) -> list[str]:
    return re.split(r"[%#]|//", line)[0].split()


def _commands(text: str) -> dict[str, list[Command]]:
    commands: dict[str, list[Command]] = {}
    for line, content in enumerate(text.splitlines(), 1):
        name, *words = command_words(content) or [""]
        if name.lower() == "flushcfg":
            commands.clear()
        if name.lower() not in _COUNTS:
            continue
        command = Command(f"line {line} ({name})", [])
        for word in words:
            try:
                command.values.append(float(word))
            except ValueError:
                command.values.append(math.nan)
            if not math.isfinite(command.values[-1]):
                raise command.wrong(f"{word!r} is no number. Write numbers with a point, and spaces between them.")
        fewest, most = _COUNTS[name.lower()]
        if len(words) < fewest:
            raise command.wrong(f"has {len(words)} values and needs {fewest} or more. Mend it.")
        if len(words) > most:
            raise command.wrong(
                f"has {len(words)} values, and the chips that can be read take up to {most}. "
                "Mend it, or give the chirps in a radar.toml."
            )
        commands.setdefault(name.lower(), []).append(command)
    return commands


def _refuse_other_modes(last: dict[str, Command]) -> None:
    for name, place, plain, what in (
        ("dfedataoutputmode", 0, [1], "advanced frames and continuous waves"),
        ("channelcfg", 2, [0], "cascaded chips"),
        ("adccfg", 0, [2, 1, 0], "samples of other than 12, 14 or 16 bits"),
        ("adccfg", 1, [1, 2, 0], "samples that are neither real nor complex"),
        ("bpmcfg", 1, [0], "phase-coded transmitters"),
        ("lvdsstreamcfg", 1, [0], "headers in the LVDS stream"),
        ("lvdsstreamcfg", 2, [1, 0], "chirp parameters in the LVDS stream"),
    ):
        if name in last and place < len(last[name].values) and last[name].values[place] not in plain:
            raise last[name].wrong(f"{what} cannot be read. Record with {plain[0]} as its value number {place + 1}.")


def _bits(mask: float) -> list[int]:
    return [bit + 1 for bit in range(8) if int(mask) >> bit & 1]


def _loop(frame: Command, chirps: list[Command], profiles: list[Command]) -> tuple[list[int], Command]:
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
            raise chirp.wrong("each chirp must have one transmitter (1, 2, 4 or 8). Record with them taking turns.")
        if any(chirp.values[3:7]) or chirp.values[2] != loop[0].values[2]:
            raise chirp.wrong("chirps that differ from one profile cannot be read. Record with equal chirps.")
    profile = next((each for each in reversed(profiles) if each.values[0] == loop[0].values[2]), None)
    if not profile:
        raise loop[0].wrong(f"uses profile {loop[0].values[2]:g}, which no profileCfg defines. Give the whole file.")
    return [_bits(chirp.values[7])[0] for chirp in loop], profile


def _boards(table: dict[str, Any], last: dict[str, Command], stated: str | None) -> dict[str, Any]:
    """Chips of several families take the same commands, and one chip sits on boards with different antennas."""
    counts = {name: len(command.values) for name, command in last.items()}
    # The firmware insists on a pair of numbers for each antenna pair that its chip has.
    calibrated = counts.get("comprangebiasandrxchanphase", 0) // (2 * _RECEIVERS)
    if table["start_ghz"] < _BAND_EDGE_GHZ:
        families = ["68"]
    elif counts["framecfg"] == _AWR294X_FRAME_VALUES or 4 in (calibrated, *table["transmitters"]):
        families = ["29"]
    else:
        ruled_out = {
            "14": calibrated == 2 or counts.get("adcbufcfg") == 5,
            "16": calibrated == 3 or 3 in table["transmitters"],
            "18": calibrated == 2 or counts.get("adcbufcfg") == 4,
            "29": stated != "29" and not table.get("real"),
        }
        families = [family for family, out in ruled_out.items() if not out]
    suited = [board for family in ([stated] if stated in families else families) for board in FAMILIES[family]]
    # Without either, the commands may be those of a chip that has no board here.
    proven = len(suited) == 1 and (stated in families or (calibrated and not stated))
    anything = [board for family in FAMILIES.values() for board in family]
    return {"suited_boards": suited or anything} | ({"proven_board": suited[0]} if proven else {})


def _places(command: Command, pairs: np.ndarray) -> dict[str, Any]:
    """Each antenna's place, from those of the pairs (pair, 2) by transmitter and then receiver."""
    if not len(pairs) % _RECEIVERS and np.abs(pairs).max() < _ANY:
        by_tx = pairs.reshape(-1, _RECEIVERS, 2)
        tx, rx = by_tx[:, 0] - by_tx[0, 0], by_tx[0]
        if np.allclose(by_tx, tx[:, None] + rx):
            return {"tx": tx.tolist(), "rx": rx.tolist()}
    raise command.wrong(f"these are not the places of {_RECEIVERS} receivers for each transmitter. Mend the line.")


def _antennas(last: dict[str, Command]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    if grid := last.get("antgeometrycfg"):  # Each pair's row, downwards, and column; then their steps in wavelengths.
        *cells, column_step, row_step = grid.values
        pairs = zip(cells[::2], cells[1::2], strict=False)
        places = [(2 * column * column_step, 2 * (cells[0] - row) * row_step) for row, column in pairs]
        table["antennas"] = _places(grid, np.array(places))
    elif "antgeometry0" in last and "antgeometry1" in last:  # Of each pair, leftwards and upwards.
        pairs = zip(last["antgeometry0"].values, last["antgeometry1"].values, strict=False)
        table["antennas"] = _places(last["antgeometry0"], np.array([(-left, up) for left, up in pairs]))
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
