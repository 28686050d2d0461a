"""mmWave Studio's settings."""

import copy
import json

import numpy as np
import pytest

from mocap import InputError
from radar_pose import load_radar, open_recording
from tests.radar.helpers import radar_of
from tests.radar.studio import JSON, xml

RADAR = radar_of("awr1843", start_ghz=77, adc_start_us=6, transmitters=[1, 3], frames=8, iq_order="qi")


@pytest.fixture
def load(tmp_path):
    def loaded(content, board="awr1843"):
        path = tmp_path / ("a.xml" if isinstance(content, str) else "a.mmwave.json")
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return load_radar(path, board)

    return loaded


def changed(**parts):
    content = copy.deepcopy(JSON)
    content["mmWaveDevices"][0]["rfConfig"].update(parts)
    return content


def advanced(subframes):
    burst = {"chirpStartIdx": 0, "numOfChirps": 2, "numLoops": 16, "numOfBurst": 1, "numOfBurstLoops": 1}
    parts = [{"rlSubFrameCfg_t": burst | {"subFramePeriodicity_msec": 25}}]
    sequence = {"numOfSubFrames": subframes, "forceProfile": 0, "numFrames": 8, "subFrameCfg": parts}
    return changed(waveformType="advancedFrameChirp", rlFrameCfg_t={}, rlAdvFrameCfg_t={"frameSeq": sequence})


@pytest.mark.parametrize("content", [JSON, advanced(1), xml([1, 3])], ids=["json", "one subframe", "xml"])
def test_the_settings_are_read_and_the_board_is_asked_for(load, content):
    assert load(content) == RADAR
    with pytest.raises(InputError, match=r"--board \(iwr1443, awr1843, awr1843aop\)"):
        load(content, None)


def test_four_lanes(load):
    assert load(json.loads(json.dumps(JSON).replace('"0x3"', '"0xF"'))).lanes == 4


def test_transmitters_that_the_xml_leaves_out_are_asked_for(load, tmp_path):
    with pytest.raises(InputError, match="which transmitter sends each of a loop's 2 chirps"):
        load(xml([1]))
    (tmp_path / "radar.toml").write_text('config = "a.xml"\nboard = "awr1843"\ntransmitters = [1, 3]')
    assert load_radar(tmp_path / "radar.toml") == RADAR


def test_the_json_is_found_beside_a_capture(load, tmp_path):
    load(JSON)
    (tmp_path / "a.setup.json").write_text("{}")
    np.save(tmp_path / "cube.npy", np.ones(RADAR.shape, complex))
    assert open_recording(tmp_path, board="awr1843").radar == RADAR


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (advanced(2), "advanced frames"),
        (changed(rlBpmChirps=[{"rlBpmChirpCfg_t": {"constBpmVal": "0xC"}}]), "phase-coded"),
        ({"mmWaveDevices": JSON["mmWaveDevices"] * 4}, "cascaded"),
        (changed(rlChanCfg_t={"rxChannelEn": "all"}), "rlChanCfg_t: rxChannelEn is 'all'"),
        (changed(rlFrameCfg_t=3), "rlFrameCfg_t has no chirpStartIdx"),
        ({"people": []}, "without mmWaveDevices"),
        (xml([1, 3])[:-20], "not valid XML"),
        ("<calibration/>", "without apiname_channel_cfg"),
        ("ar1.ProfileConfig(0, 77, 100, 6, 60)", "script or a log"),
    ],
    ids=range(9),
)
def test_what_cannot_be_read_is_named(load, content, message):
    with pytest.raises(InputError, match=message):
        load(content)
