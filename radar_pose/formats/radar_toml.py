"""radar.toml: a radar's settings, and its placement from `radar-pose align`. Datasets and runs store the same keys."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from mocap import InputError
from mocap.util.files import check_version, lower_keys, read_bytes, read_toml, reading, replacing
from mocap.util.rotations import matrix_from_rodrigues, rodrigues_from_matrix
from radar_pose.formats.boards import board_key, board_table, boards
from radar_pose.formats.studio import SUFFIXES, is_studio, read_studio
from radar_pose.formats.ti_cfg import is_ti_cfg, read_ti_cfg
from radar_pose.model.placement import Placement
from radar_pose.model.radar import WORD_BITS, Antennas, Radar, Turn

NAME = "radar.toml"
VERSION = 1

_MAX_BYTES = 1 << 20  # A larger file is not one of settings.
_Number = Annotated[float, msgspec.Meta(ge=-1e12, le=1e12)]
_Positive = Annotated[float, msgspec.Meta(ge=1e-6, le=1e6)]
_Count = Annotated[int, msgspec.Meta(ge=1)]
_Places = Annotated[tuple[tuple[_Number, _Number], ...], msgspec.Meta(min_length=1, max_length=256)]
# Each key with a unit: the field of Radar that it gives, and how many of that field's units it is.
_SCALED = {
    "start_ghz": ("start_hz", 1e9),
    "slope_mhz_us": ("slope_hz_s", 1e12),
    "sample_rate_ksps": ("sample_rate_hz", 1e3),
    "chirp_period_us": ("chirp_period_s", 1e-6),
    "frame_period_ms": ("frame_period_s", 1e-3),
    "adc_start_us": ("adc_start_s", 1e-6),
}
_HARDWARE = ("board", "antennas", "lanes", "iq_order", "crossed")
_PLAIN = ("samples", "loops", "range_bias_m", "real", "crossed", "lanes", "frames", "axes", "simulated", "bits")


class _Antennas(msgspec.Struct, forbid_unknown_fields=True):
    tx: _Places
    rx: _Places
    spacing_mm: _Positive | None = None
    gains: tuple[float | tuple[float, float], ...] | None = None  # msgspec 0.23 crashes on limits in this union.


class _Settings(msgspec.Struct):
    antennas: _Antennas
    start_ghz: Annotated[float, msgspec.Meta(ge=1, le=1000)]
    slope_mhz_us: _Positive
    sample_rate_ksps: _Positive
    samples: Annotated[int, msgspec.Meta(ge=8)]
    loops: _Count
    chirp_period_us: _Positive
    frame_period_ms: Annotated[float, msgspec.Meta(ge=0.1, le=1e6)]
    transmitters: tuple[int, ...] | None = None
    receivers: tuple[int, ...] | None = None
    adc_start_us: Annotated[float, msgspec.Meta(ge=0, le=1e6)] = 0.0
    range_bias_m: Annotated[float, msgspec.Meta(ge=-10, le=10)] = 0.0
    real: bool = False
    crossed: Turn | None = None
    lanes: Literal[2, 4] = 2
    iq_order: Literal["iq", "qi"] = "iq"
    frames: _Count | None = None
    axes: tuple[Literal["loop", "chirp", "tx", "rx", "antenna", "sample"], ...] | None = None
    simulated: bool = False
    bits: Literal[12, 14, 16] = 16


class _Placement(msgspec.Struct, forbid_unknown_fields=True):
    position_m: tuple[_Number, _Number, _Number]
    rotation: tuple[_Number, _Number, _Number]
    offsets_s: dict[str, dict[Literal["azimuth", "elevation"], _Number]] = {}


_KEYS = (*_Settings.__struct_fields__, "board", "config", "placement", "version")


def load_radar(path: Path | str | None = None, board: str | None = None, mounted: Path | None = None) -> Radar:
    """From our TOML, a .cfg or mmWave Studio's files. `board` replaces the file's; `xpective` needs no file.

    `mounted` is an environment's radar.toml, which tells a .cfg file's reader what hardware it was sent to.
    """
    if path is None:
        return radar_from_table({}, board)
    path = Path(path)
    with reading(mounted or path):
        hardware = (
            {key: each for key, each in _checked(read_toml(mounted)).items() if key in _HARDWARE} if mounted else {}
        )
    with reading(path):
        text = read_bytes(path, _MAX_BYTES).decode()
        if is_ti_cfg(text) or is_studio(text) or path.suffix.lower() in (".cfg", *SUFFIXES):
            return radar_from_table(_ti_table(path, text) | hardware, board)
        table = _checked(read_toml(path))
        if "config" in table:
            config = path.parent / str(table["config"])
            with reading(config):
                commands = _ti_table(config, read_bytes(config, _MAX_BYTES).decode())
            table = commands | table
        return radar_from_table(table, board)


def _ti_table(path: Path, text: str) -> dict[str, Any]:
    return read_studio(text) if is_studio(text) or path.suffix.lower() in SUFFIXES else read_ti_cfg(text)


def ti_commands(path: Path) -> str | None:
    """The text of a .cfg file, or of the one that a radar.toml names."""
    with reading(path):
        text = read_bytes(path, _MAX_BYTES).decode()
        if not (is_ti_cfg(text) or is_studio(text)) and (named := _checked(read_toml(path)).get("config")):
            text = read_bytes(path.parent / str(named), _MAX_BYTES).decode()
        return text if is_ti_cfg(text) else None


def _checked(table: dict[str, Any]) -> dict[str, Any]:
    table = {key: lower_keys(value) if isinstance(value, dict) else value for key, value in lower_keys(table).items()}
    check_version(table.get("version", VERSION), VERSION)
    if unknown := table.keys() - _KEYS:
        raise InputError(f"{min(unknown)!r} is no setting. Use {', '.join(_KEYS)}; keep remarks in # comments.")
    return table | {key: str(table[key]).strip().lower() for key in ("iq_order", "crossed") if key in table}


def radar_from_table(table: dict[str, Any], board: str | None = None) -> Radar:
    table, notes = _with_board(table, board)
    if absent := [each.name for each in msgspec.structs.fields(_Settings) if each.required and each.name not in table]:
        raise InputError(f"the settings lack {', '.join(absent)}. Give them in a radar.toml, or give TI's .cfg file.")
    file = msgspec.convert(table, _Settings, strict=False)
    if "chirps_in_loop" in table and table["chirps_in_loop"] != len(file.transmitters or ()):
        raise InputError(
            f"mmWave Studio's XML does not say which transmitter sends each of a loop's {table['chirps_in_loop']} "
            'chirps. Export the settings as JSON; or, in a radar.toml, name this file as config = "FILE" and give '
            "their order, as in transmitters = [1, 3]."
        )
    layout = file.antennas
    gains = tuple(complex(*each) if isinstance(each, tuple) else complex(each) for each in layout.gains or ())
    return Radar(
        Antennas(layout.tx, layout.rx, layout.spacing_mm and layout.spacing_mm / 1e3, gains or None),
        tuple(range(1, len(layout.tx) + 1)) if file.transmitters is None else file.transmitters,
        tuple(range(1, len(layout.rx) + 1)) if file.receivers is None else file.receivers,
        assumed=tuple(notes),
        q_first=file.iq_order == "qi",
        **{field: getattr(file, key) * factor for key, (field, factor) in _SCALED.items()},
        **{key: getattr(file, key) for key in _PLAIN},
    )


def _with_board(table: dict[str, Any], board: str | None) -> tuple[dict[str, Any], list[str]]:
    """The settings over those of their board, and notes for the user. A board is never chosen among several."""
    name, suited, notes = board or table.get("board"), table.get("suited_boards", list(boards())), []
    if name and board_key(str(name)) not in suited:
        notes.append(f"The settings suit {' or '.join(suited)}, not {name}. Check the board.")
    if not name and "antennas" not in table:
        if not (name := table.get("proven_board")):
            raise InputError(
                f"the settings do not tell the antennas. Give the board with --board ({', '.join(suited)}), "
                f"or in a {NAME} as board or [antennas]."
            )
        notes.append(f"The settings are for the chip of the board {name}. If its antennas differ, give [antennas].")
    preset = board_table(str(name)) if name else {}
    table = preset | table | ({"antennas": preset["antennas"]} if board else {})
    if "calibration" in table and isinstance(table["antennas"], dict):
        gains = table["calibration"]
        # Signs alone are no measurement: TI's Visualizer writes those of the board that was chosen in it.
        if table["antennas"] is not preset.get("antennas") or not set(gains) <= {(1, 0), (-1, 0)}:
            table["antennas"] = table["antennas"] | {"gains": gains}
        elif [sign for sign, _ in gains] != preset["antennas"].get("gains"):
            notes.append(
                f"The signs in compRangeBiasAndRxChanPhase are another board's, so those of {name} are used. "
                "To keep them, give [antennas]."
            )
    return table, notes


def radar_table(radar: Radar) -> dict[str, Any]:
    """What `radar_from_table` turns back into the radar."""
    layout = radar.antennas
    antennas = {
        "tx": layout.tx,
        "rx": layout.rx,
        "spacing_mm": layout.spacing_m and round(layout.spacing_m * 1e3, 9),
        "gains": layout.gains and [(each.real, each.imag) for each in layout.gains],
    }
    table = {
        "version": VERSION,
        **{key: round(getattr(radar, field) / factor, 9) for key, (field, factor) in _SCALED.items()},
        **{key: getattr(radar, key) for key in ("transmitters", "receivers", *_PLAIN)},
        "bits": None if radar.bits == WORD_BITS else radar.bits,  # Stored settings are compared key by key.
        "iq_order": "qi" if radar.q_first else "iq",
        "antennas": {key: value for key, value in antennas.items() if value},
    }
    return msgspec.to_builtins({key: value for key, value in table.items() if value is not None})


def save_radar(radar: Radar, path: Path | str) -> None:
    import tomlkit

    with replacing(Path(path)) as temporary:
        temporary.write_text(tomlkit.dumps(radar_table(radar)), "utf-8")


def load_placement(path: Path | str) -> Placement | None:
    """None if the file holds none."""
    with reading(path):
        table = _checked(read_toml(Path(path)))
        if "placement" not in table:
            return None
        found = msgspec.convert(table["placement"], _Placement, strict=False)
    offsets_s: dict[str, Any] = found.offsets_s
    return Placement(matrix_from_rodrigues(found.rotation), np.array(found.position_m), offsets_s)


def save_placement(placement: Placement, path: Path | str) -> None:
    """Into a radar.toml, whose other lines and comments stay."""
    import tomlkit

    path = Path(path)
    with reading(path):
        text = read_bytes(path, _MAX_BYTES).decode() if path.exists() else f"version = {VERSION}\n"
    document = tomlkit.parse(text)
    for key in [key for key in tomllib.loads(text) if key.lower() == "placement"]:
        del document[key]
    offsets_s = tomlkit.table()
    for scene, by_capture in placement.offsets_s.items():
        offsets_s[scene] = tomlkit.inline_table()
        offsets_s[scene].update({name: round(value, 5) for name, value in by_capture.items()})
    document["placement"] = {
        "position_m": placement.position_m.round(5).tolist(),
        "rotation": rodrigues_from_matrix(placement.radar_from_world).round(6).tolist(),
        "offsets_s": offsets_s,
    }
    with replacing(path) as temporary:
        temporary.write_bytes(tomlkit.dumps(document).encode())
