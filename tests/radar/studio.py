"""Small files in the form of mmWave Studio's."""

_PROFILE = {"numAdcSamples": 128, "digOutSampleRate": 3000}
_VARIED = dict.fromkeys(("startFreqVar_MHz", "freqSlopeVar_KHz_usec", "idleTimeVar_usec", "adcStartTimeVar_usec"), 0.0)
_TIMES = {"idleTimeConst_usec": 60.0, "adcStartTimeConst_usec": 6.0, "rampEndTime_usec": 60.0}
_SWEEP = {"startFreqConst_GHz": 77.0, "freqSlopeConst_MHz_usec": 40.0}
_RF = {
    "waveformType": "legacyFrameChirp",
    "rlChanCfg_t": {"rxChannelEn": "0xF", "txChannelEn": "0x5"},
    "rlAdcOutCfg_t": {"fmt": {"b2AdcBits": 2, "b2AdcOutFmt": 1}},
    "rlProfiles": [{"rlProfileCfg_t": {"profileId": 0} | _PROFILE | _TIMES | _SWEEP}],
    "rlChirps": [
        {"rlChirpCfg_t": {"chirpStartIdx": index, "chirpEndIdx": index, "profileId": 0, "txEnable": mask} | _VARIED}
        for index, mask in enumerate(("0x1", "0x4"))
    ],
    "rlFrameCfg_t": {"chirpStartIdx": 0, "chirpEndIdx": 1, "numLoops": 16, "numFrames": 8, "framePeriodicity_msec": 25},
}
_CAPTURE = {"rlDevDataFmtCfg_t": {"iqSwapSel": 1}, "rlDevLaneEnable_t": {"laneEn": "0x3"}}
JSON = {"mmWaveDevices": [{"rfConfig": _RF, "rawDataCaptureConfig": _CAPTURE}]}


def xml(transmitters):
    """A loop of two chirps, of which it defines those of `transmitters`."""

    def unitless(table):
        return {key.split("_")[0]: value for key, value in table.items()}

    chirps = [
        {"chirpStartIdx": index, "chirpEndIdx": index, "cprofileId": 0}
        | {f"tx{each}Enable": int(each == sender) for each in (2, 3, 1)}
        | unitless(_VARIED)
        for index, sender in enumerate(transmitters)
    ]
    parts = {
        "channel": [{f"rx{each}En": 1 for each in range(4)} | {"tx0En": 1, "tx1En": 0, "tx2En": 1}],
        "adc": [{"bitsVal": 2, "formatVal": 1, "IQSwap": 1}],
        "lvdslane": [{"lane4En": 0, "lane2En": 1, "lane3En": 0, "lane1En": 1}],
        "profile": [{"pprofileId": 0} | unitless(_PROFILE | _TIMES | _SWEEP)],
        "chirp": chirps,
        "frame": [{"fchirpStartIdx": 0, "fchirpEndIdx": 1, "loopCount": 16, "frameCount": 8, "periodicity": 25}],
    }
    lines = ['<?xml version="1.0" encoding="utf-8" ?>', "<configuration>"]
    for name, tables in parts.items():
        parameters = [f'<param name="{key}" value="{value}" />' for table in tables for key, value in table.items()]
        lines += [f"<apiname_{name}_cfg>", *parameters, f"</apiname_{name}_cfg>"]
    return "\n".join([*lines, "</configuration>"])
