from dataclasses import replace

import numpy as np
import pytest

from mocap import InputError
from radar_pose import load_placement, load_radar, open_recording
from radar_pose.formats.boards import boards
from radar_pose.formats.radar_toml import radar_table, save_placement, save_radar
from radar_pose.model.placement import Placement
from tests.radar.helpers import radar_of

CFG = """% made for a test
flushCfg
dfeDataOutputMode 1
channelCfg 15 7 0
adcCfg 2 1
adcbufCfg -1 0 1 1 1
profileCfg 0 77 100 6 60 0 0 60 1 128 2500 0 0 30
chirpCfg 0 0 0 0 0 0 0 1
chirpCfg 1 1 0 0 0 0 0 4
chirpCfg 2 2 0 0 0 0 0 2
frameCfg 0 2 32 0 50 1 0
"""
ODS = """antGeometry0 0 0 -1 -1 -2 -2 -3 -3 -2 -2 -3 -3
antGeometry1 0 -1 -1 0 0 -1 -1 0 -2 -3 -3 -2
antPhaseRot 1 -1 -1 1 1 -1 -1 1 1 -1 -1 1
"""
AOP = """antGeometry0 -1 -1 0 0 -3 -3 -2 -2 -1 -1 0 0
antGeometry1 -1 0 -1 0 -3 -2 -3 -2 -3 -2 -3 -2
antPhaseRot 1 -1 1 -1 1 -1 1 -1 1 -1 1 -1
"""
ONE_TRANSMITTER = CFG.replace("frameCfg 0 2", "frameCfg 0 0")
AWR2944 = CFG.replace("32 0 50", "32 0 128 50").replace("adcCfg 2 1", "adcCfg 2 0")
AWR2944_GRID = "antGeometryCfg 1 0 1 1 1 2 1 3 0 2 0 3 0 4 0 5 1 4 1 5 1 6 1 7 1 8 1 9 1 10 1 11 0.5 0.8"


def calibration(pairs):
    return "compRangeBiasAndRxChanPhase 0" + " 1 0" * pairs


@pytest.fixture
def load(tmp_path):
    def loaded(text, board=None, name="profile.cfg"):
        (tmp_path / name).write_bytes(text.encode())
        return load_radar(tmp_path / name, board)

    return loaded


def test_every_axis_follows_from_ti_commands(load):
    radar = load(CFG, "awr1843")
    assert (radar.transmitters, radar.shape, radar.q_first, radar.lanes) == ((1, 3, 2), (32, 12, 128), True, 2)
    assert radar.range_step_m == pytest.approx(0.04879, abs=1e-5)
    assert radar.velocity_step_m_s == pytest.approx(299792458 / 78.884e9 / (2 * 32 * 3 * 160e-6))
    assert radar.lines("azimuth").tolist() == [[7, 6, 5, 4, 3, 2, 1, 0]]
    assert radar.lines("elevation").shape == (4, 2)
    assert not radar.assumed


@pytest.mark.parametrize(
    "typed", [str.upper, lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n"), lambda text: text.replace(" ", "\t ")]
)
def test_commands_as_people_type_them(load, typed):
    assert load(typed(CFG), "awr1843", "settings.txt") == load(CFG, "awr1843")


@pytest.mark.parametrize(
    ("text", "boards"),
    [
        (CFG, "awr1843, awr1843aop"),
        (CFG + calibration(12), "awr1843, awr1843aop"),
        ("% Platform:xWR18xx\n" + CFG, "awr1843, awr1843aop"),
        ("% Platform:xWR16xx\n" + CFG, "awr1843, awr1843aop"),  # It has no third transmitter.
        (ONE_TRANSMITTER, "awr1642, awr1843, awr1843aop"),
        (ONE_TRANSMITTER.replace("-1 0 1 1 1", "0 1 0 1"), "iwr1443, awr1642"),
        ("% Platform:xWR68xx_AOP\n" + CFG.replace(" 77 ", " 60 "), "iwr6843isk, iwr6843ods, iwr6843aop"),
        (AWR2944, "awr2944"),
    ],
    ids=range(8),
)
def test_a_board_is_not_guessed(load, text, boards):
    with pytest.raises(InputError, match=rf"--board \({boards}\)"):
        load(text)


@pytest.mark.parametrize(
    ("text", "board"),
    [
        (ONE_TRANSMITTER + calibration(8), "awr1642"),
        ("% Platform:xWR16xx\n" + ONE_TRANSMITTER, "awr1642"),
        (CFG.replace("-1 0 1 1 1", "0 1 0 1") + calibration(12), "iwr1443"),
        ("% Platform:xWR18xx_AOP\n" + CFG, "awr1843aop"),
        ("% Platform:AWR294X\n" + AWR2944, "awr2944"),
    ],
    ids=range(5),
)
def test_a_board_that_the_settings_prove_is_used_and_named(load, text, board):
    assert load(text) == load(text, board)
    assert board in load(text).assumed[0]


def test_a_board_that_cannot_have_taken_the_commands_is_pointed_out(load):
    assert "suit awr1843 or awr1843aop, not iwr6843isk" in load(CFG, "iwr6843isk").assumed[0]


def test_an_awr2944_s_frame_and_antennas(load):
    radar = load(AWR2944 + AWR2944_GRID)
    assert (radar.frame_period_s, radar.real, radar.transmitters) == (0.05, True, (1, 3, 2))
    assert radar.antennas == load(AWR2944, "AWR2944EVM").antennas
    assert radar.tx_m[2, 2] - radar.tx_m[0, 2] == pytest.approx(0.8 * radar.wavelength_m)
    with pytest.raises(InputError, match=r"antGeometryCfg.*not the places"):
        load(AWR2944 + AWR2944_GRID.replace("1 11", "1 12"))


def test_the_iwr6843aop_is_as_ti_s_commands_describe_it(load):
    text = CFG.replace(" 77 ", " 60 ")
    assert replace(load(text, "IWR6843AOPEVM").antennas, spacing_m=None) == load(text + AOP).antennas


def test_the_signs_of_another_board_are_no_calibration(load):
    radar = load(CFG.replace(" 77 ", " 60 ") + "compRangeBiasAndRxChanPhase 0" + " 1 0 -1 0" * 6, "iwr6843ods")
    assert radar.gains.tolist() == [1, -1, -1, 1] * 3
    assert "another board's" in radar.assumed[0]


def test_the_converter_s_bits_are_stored_only_if_unusual(load):
    assert radar_table(load(CFG.replace("adcCfg 2", "adcCfg 0"), "awr1843"))["bits"] == 12
    assert "bits" not in radar_table(load(CFG, "awr1843"))


def test_a_60_ghz_board_must_be_named_or_described(load):
    text = CFG.replace(" 77 ", " 60 ")
    with pytest.raises(InputError, match=r"--board.*iwr6843ods"):
        load(text)
    named, described = load(text, "IWR6843ISK-ODS"), load(text + ODS)
    assert replace(named.antennas, spacing_m=None) == described.antennas


def test_a_scene_s_commands_take_the_board_of_its_environment(tmp_path):
    (folder := tmp_path / "walk/radar").mkdir(parents=True)
    (folder / "profile.cfg").write_text(CFG.replace(" 77 ", " 60 "))
    (tmp_path / "radar.toml").write_text('board = "iwr6843ods"\niq_order = "iq"')
    np.save(folder / "azimuth.npy", np.zeros((32, 12, 128), complex))
    radar = open_recording(tmp_path / "walk").radar
    assert (radar.lines("elevation").shape, radar.q_first, radar.loops) == ((2, 4), False, 32)


def test_a_measured_calibration_replaces_the_signs_of_the_board(load):
    radar = load(CFG + "compRangeBiasAndRxChanPhase 0.06 0 1" + " 1 0" * 11, "iwr6843ods")
    assert radar.gains.tolist() == [1j] + [1] * 11
    assert radar.range_m[0] == -0.06
    assert load(CFG + "compRangeBiasAndRxChanPhase 0" + " 1 0" * 12, "iwr6843ods").gains[1] == -1


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("frameCfg", "% frameCfg", "no frameCfg line"),
        (" 77 ", " 77,5 ", "line 7.*'77,5' is no number"),
        ("0 0 0 0 0 4", "0 0 0 0 0 5", "line 9.*one transmitter"),
        ("Mode 1", "Mode 3", "line 3.*advanced frames"),
        ("0 2 32", "0 3 32", "chirp 3"),
        ("32 0 50", "32 0 5", "chirps take 15.36 ms"),
        ("0 2 32", "0 2 1e9", "limit"),
        (" 128 2500 0 0 30", "", "needs 11"),
        ("32 0 50", "32 0 64 50", "line 11.*not the profile's 128 samples"),
        ("32 0 50 1 0", "32 0 128 50 1 0 2", "line 11.*has 9 values"),
        ("15 7 0", "15 7 1 15 7", "line 4.*cascaded"),
        ("adcCfg 2 1", "adcCfg 3 1", "line 5.*12, 14 or 16 bits"),
        ("flushCfg", "lvdsStreamCfg -1 0 4 0", "line 2.*chirp parameters"),
        ("flushCfg", "chirpComnCfg 16 0 0 128 4 28 0", "xWRL6432"),
    ],
)
def test_wrong_commands_are_named(load, old, new, message):
    with pytest.raises(InputError, match=f"profile.cfg: .*{message}"):
        load(CFG.replace(old, new), "awr1843")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('board = "awr1642"', "lack start_ghz"),
        ('board = "xpective"\nloop = 3', "'loop' is no setting"),
        ('board = "xpective"\nstart_ghz = 60.6e9', "start_ghz"),
        ('board = "xpective"\ntransmitters = [1, 3]', "has 1 to 2"),
        ('board = "awr9"', "no board 'awr9'"),
        ('board = "xpective"\nversion = 2', "Upgrade"),
    ],
)
def test_wrong_toml_is_named(load, text, message):
    with pytest.raises(InputError, match=f"radar.toml: .*{message}"):
        load(text, name="radar.toml")


def test_toml_can_build_on_ti_commands_with_its_own_antennas(load):
    load(CFG, "awr1843")
    text = 'config = "profile.cfg"\niq_order = "IQ"\n[antennas]\ntx = [[0, 0], [0, 1], [0, 2]]\n'
    text += "rx = [[0, 0], [1, 0], [2, 0], [3, 0]]"
    radar = load(text, name="radar.toml")
    assert (radar.loops, radar.q_first, radar.lines("azimuth").shape, radar.assumed) == (32, False, (3, 4), ())


@pytest.mark.parametrize("board", boards())
def test_settings_survive_saving(board, tmp_path):
    save_radar(radar_of(board), tmp_path / "radar.toml")
    assert load_radar(tmp_path / "radar.toml") == radar_of(board)


def test_a_placement_leaves_the_rest_of_the_file_alone(tmp_path):
    path = tmp_path / "radar.toml"
    path.write_text('# On the shelf\nboard = "xpective"\n')
    for height_m in (1.0, 2.0):
        save_placement(Placement(np.eye(3)[[1, 2, 0]], np.array([0, 0, height_m]), {'a "b".c': {"azimuth": 0.5}}), path)
    found = load_placement(path)
    assert path.read_text().startswith("# On the shelf\n")
    assert (found.position_m[2], found.offsets_s) == (2.0, {'a "b".c': {"azimuth": 0.5}})
    assert found.radar_from_world == pytest.approx(np.eye(3)[[1, 2, 0]], abs=1e-5)
