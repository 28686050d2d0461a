"""The settings that TI's mmWave Studio saves, as .mmwave.json or XML. They are the values of a .cfg file's commands."""

import math
import re
from typing import Any
from xml.etree import ElementTree

import msgspec

from mocap import InputError
from mocap.util.files import decode_json
from radar_pose.formats.ti_cfg import Command, settings_from

SUFFIXES = (".json", ".xml")

_SCRIPT = re.compile(r"^[^#\n]{0,200}(ar1\.|API:)ProfileConfig", re.MULTILINE)

# The names of each command's values, in its order. None stands for one that does not matter here.
_JSON_PROFILE = (
    *("profileId", "startFreqConst_GHz", "idleTimeConst_usec", "adcStartTimeConst_usec", "rampEndTime_usec"),
    *(None, None, "freqSlopeConst_MHz_usec", None, "numAdcSamples", "digOutSampleRate"),
)
_JSON_CHIRP = (
    *("chirpStartIdx", "chirpEndIdx", "profileId"),
    *("startFreqVar_MHz", "freqSlopeVar_KHz_usec", "idleTimeVar_usec", "adcStartTimeVar_usec", "txEnable"),
)
_JSON_FRAME = ("chirpStartIdx", "chirpEndIdx", "numLoops", "numFrames", "framePeriodicity_msec")
_XML_PROFILE = (
    *("pprofileId", "startFreqConst", "idleTimeConst", "adcStartTimeConst", "rampEndTime"),
    *(None, None, "freqSlopeConst", None, "numAdcSamples", "digOutSampleRate"),
)
_XML_CHIRP = (
    *("chirpStartIdx", "chirpEndIdx", "cprofileId"),
    *("startFreqVar", "freqSlopeVar", "idleTimeVar", "adcStartTimeVar"),
)
_XML_FRAME = ("fchirpStartIdx", "fchirpEndIdx", "loopCount", "frameCount", "periodicity")
_TWO_LANES = 0b11  # A bit mask of the LVDS lanes.


class _Section:
    """One of the file's tables, which names itself when something is wrong in it."""

    def __init__(self, name: str, content: Any) -> None:
        self.name, self.content = name, content if isinstance(content, dict) else {}

    def _entry(self, key: str) -> Any:
        if key not in self.content:
            raise InputError(f"{self.name} has no {key}. Save the settings from mmWave Studio again.")
        return self.content[key]

    def __getitem__(self, key: str) -> "_Section":
        return _Section(key, self._entry(key))

    def listed(self, key: str) -> list["_Section"]:
        found = self.content.get(key)
        return [_Section(key, each) for each in found] if isinstance(found, list) else []

    def number(self, key: str) -> float:
        text = str(self._entry(key))
        try:
            value = float.fromhex(text) if text.lower().startswith("0x") else float(text)
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise InputError(f"{self.name}: {key} is {text[:40]!r}. Write a number, with a point.")
        return value

    def command(self, *keys: str | None) -> Command:
        return Command(self.name, [self.number(key) if key else 0.0 for key in keys])

    def mask(self, pattern: str) -> int:
        """Of switches that are numbered in their names."""
        keys = sorted(key for key in self.content if re.fullmatch(pattern, key))
        return sum(bool(self.number(key)) << bit for bit, key in enumerate(keys))


def is_studio(text: str) -> bool:
    return text.lstrip().startswith(("{", "<")) or bool(_SCRIPT.search(text))


def read_studio(text: str) -> dict[str, Any]:
    """As `settings_from` gives them. `chirps_in_loop` stands for `transmitters` where the file does not tell those."""
    if _SCRIPT.search(text):
        raise InputError("is a script or a log of mmWave Studio. Export its settings as JSON, and give that file.")
    table, lanes = _from_xml(text) if text.lstrip().startswith("<") else _from_json(text)
    # Otherwise the board decides: one with four lanes fills them all, whichever are switched on.
    return table | ({"lanes": 4} if lanes & ~_TWO_LANES else {})


def _from_json(text: str) -> tuple[dict[str, Any], int]:
    devices = _Section("", decode_json(text.encode(), msgspec.json.Decoder())).listed("mmWaveDevices")
    if not devices:
        raise InputError("is JSON without mmWaveDevices. Give mmWave Studio's .mmwave.json, a .cfg or a radar.toml.")
    if len(devices) > 1:
        raise InputError("is mmWave Studio's JSON for cascaded chips, which cannot be read. Record with one chip.")
    rf, capture = devices[0]["rfConfig"], devices[0]["rawDataCaptureConfig"]
    codes = [each["rlBpmChirpCfg_t"].number("constBpmVal") for each in rf.listed("rlBpmChirps")]
    shifts = [each["rlRfPhaseShiftCfg_t"].mask(r"tx\dPhaseShift") for each in rf.listed("rlRfPhaseShiftCfgs")]
    if any(codes + shifts):
        raise InputError("is mmWave Studio's JSON for phase-coded transmitters. Record with them taking turns.")
    commands = {
        "channelcfg": [rf["rlChanCfg_t"].command("rxChannelEn", "txChannelEn")],
        "adccfg": [rf["rlAdcOutCfg_t"]["fmt"].command("b2AdcBits", "b2AdcOutFmt")],
        "profilecfg": [each["rlProfileCfg_t"].command(*_JSON_PROFILE) for each in rf.listed("rlProfiles")],
        "chirpcfg": [each["rlChirpCfg_t"].command(*_JSON_CHIRP) for each in rf.listed("rlChirps")],
        "framecfg": [_json_frame(rf)],
    }
    order = {"iq_order": "qi" if capture["rlDevDataFmtCfg_t"].number("iqSwapSel") else "iq"}
    return _settings(commands) | order, int(capture["rlDevLaneEnable_t"].number("laneEn"))


def _json_frame(rf: _Section) -> Command:
    """An advanced frame of one burst is a plain one."""
    kind = str(rf.content.get("waveformType")).lower()
    if "advanced" not in kind and "continuous" not in kind:
        return rf["rlFrameCfg_t"].command(*_JSON_FRAME)
    if kind == "advancedframechirp":
        sequence = rf["rlAdvFrameCfg_t"]["frameSeq"]
        if (sequence.number("numOfSubFrames"), sequence.number("forceProfile")) == (1, 0):
            for part in (each["rlSubFrameCfg_t"] for each in sequence.listed("subFrameCfg")[:1]):
                first, chirps, loops = part.command("chirpStartIdx", "numOfChirps", "numLoops").values
                if part.number("numOfBurst") == part.number("numOfBurstLoops") == 1:
                    frames, period_ms = sequence.number("numFrames"), part.number("subFramePeriodicity_msec")
                    return Command(part.name, [first, first + chirps - 1, loops, frames, period_ms])
    raise InputError(
        "is mmWave Studio's JSON for advanced frames or a continuous wave, which cannot be read. Record plain frames."
    )


def _from_xml(text: str) -> tuple[dict[str, Any], int]:
    try:
        root = ElementTree.fromstring(text.lstrip())
    except ElementTree.ParseError as error:
        raise InputError(f"is not valid XML ({error}). Save the settings from mmWave Studio again.") from None
    channels, adc, lanes, frames = (_xml_parts(root, name)[-1] for name in ("channel", "adc", "lvdslane", "frame"))
    frame, chirps = frames.command(*_XML_FRAME), []
    for part in _xml_parts(root, "chirp"):
        chirps.append(Command(part.name, [*part.command(*_XML_CHIRP).values, part.mask(r"tx\dEnable")]))
    # Studio saves the chirp that its window shows, and so often not all those of a loop.
    first, final = frame.values[:2]
    whole = all(any(each.values[0] <= end <= each.values[1] for each in chirps) for end in (first, final))
    commands = {
        "channelcfg": [Command(channels.name, [channels.mask(r"rx\dEn"), channels.mask(r"tx\dEn")])],
        "adccfg": [adc.command("bitsVal", "formatVal")],
        "profilecfg": [each.command(*_XML_PROFILE) for each in _xml_parts(root, "profile")],
        "chirpcfg": chirps if whole else [Command(chirps[-1].place, [first, final, *chirps[-1].values[2:]])],
        "framecfg": [frame],
    }
    table = _settings(commands) | {"iq_order": "qi" if adc.number("IQSwap") else "iq"}
    if not whole:
        table["chirps_in_loop"] = len(table.pop("transmitters"))
    return table, lanes.mask(r"lane\dEn")


def _xml_parts(root: ElementTree.Element, name: str) -> list[_Section]:
    """A parameter that comes again begins another chirp or profile."""
    tag, parts = f"apiname_{name}_cfg", list[_Section]()
    for parameter in root.iterfind(f"{tag}/param"):
        if not parts or parameter.get("name") in parts[-1].content:
            parts.append(_Section(tag, {}))
        parts[-1].content[parameter.get("name", "")] = parameter.get("value")
    if not parts:
        raise InputError(f"is XML without {tag}. Give mmWave Studio's settings, a .cfg or a radar.toml.")
    return parts


def _settings(commands: dict[str, list[Command]]) -> dict[str, Any]:
    if not (commands["profilecfg"] and commands["chirpcfg"]):
        raise InputError("has no profile or no chirp. Save the settings from mmWave Studio again.")
    return settings_from(commands)
