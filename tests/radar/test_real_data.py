"""What is certain about some public captures."""

import h5py
import numpy as np
import pytest

from mocap import InputError
from radar_pose import Processing, Processor, build_dataset, open_recording
from tests.radar.helpers import radar_of

OPENRADAR = {"start_ghz": 77.42, "slope_mhz_us": 60, "sample_rate_ksps": 2500, "loops": 128, "frame_period_ms": 50}
GAO = {"start_ghz": 77, "slope_mhz_us": 21, "sample_rate_ksps": 4000, "samples": 256, "frame_period_ms": 50}
GAO |= {"loops": 128, "transmitters": [1]}  # All its chirps are alike.


def first_frame(path, radar):
    return next(iter(open_recording(path, radar)))["azimuth"].samples[0]


def test_two_movers_in_a_cube_of_unsigned_words(data):
    radar = radar_of(**OPENRADAR)
    cube = first_frame(data / "radar/openradar/doppler_example_1.npy", radar)
    x, y, _, velocity, _ = Processor(radar, Processing(clutter="mean", points=4))(cube)["points"].T
    found = np.column_stack(
        [np.hypot(x, y) / radar.range_step_m, velocity / radar.velocity_step_m_s, np.degrees(np.arctan2(x, y))]
    )
    assert {(60, 7, 7), (61, -6, -16)} <= set(map(tuple, found.round().tolist()))


def test_a_frame_of_one_antenna(data):
    radar = radar_of(**OPENRADAR, transmitters=[1], receivers=[1])
    cube = first_frame(data / "radar/openradar/simple_frame_1.npy", radar)
    assert cube[0, 0, :2].tolist() == [18 - 136j, 86 - 119j]
    assert Processor(radar)(cube)["range_azimuth"].shape == (128, 91)


def test_a_wire_capture_with_q_first(data):
    radar = radar_of(samples=256, loops=2, iq_order="qi")
    cube = first_frame(data / "radar/dca1000_pcap/test_one_frame.pcap", radar)
    assert cube.ravel()[4065] == 223 + 120j
    assert 3 + Processor(radar)(cube)["range_azimuth"][3:].max(1).argmax() == 59
    with pytest.raises(InputError, match="no UDP packets"):
        first_frame(data / "radar/dca1000_pcap/test_cmd.pcap", radar)


def test_a_target_at_its_range_by_ti_settings(data, radar_run):
    folder = data / "radar/awr1642_checko"
    radar_run("heatmaps", folder / "framedata.npy", "--config", folder / "awr1642config", "-o", "maps.h5")
    with h5py.File("maps.h5") as file:
        assert file["range_m"][3 + file["range_azimuth"][0, 3:].max(1).argmax()] == pytest.approx(2.35, abs=0.02)
        assert not file.attrs["simulated"]


def test_a_truncated_capture(data):
    path = data / "radar/gao_2lane_truncated/adc_data.bin"
    recording = open_recording(path, radar_of(**GAO))
    assert sum(len(block["azimuth"]) for block in recording) == 7
    assert "3,442 bytes short" in recording.warnings[0]
    with pytest.raises(InputError, match="4,190,862 bytes"):
        open_recording(path, radar_of(samples=200, loops=64))


@pytest.mark.parametrize(
    "changes",
    [
        {"samples": 128},
        {"samples": 128, "loops": 64, "transmitters": [1, 2]},
        {"samples": 512, "sample_rate_ksps": 8000},
        {"lanes": 4},
        {"lanes": 4, "loops": 64, "transmitters": [1, 2]},
        {"real": True},
        {"receivers": [1, 2]},
    ],
    ids=str,
)
def test_whole_frames_of_wrong_settings_are_refused(data, tmp_path, changes):
    (tmp_path / "a.bin").write_bytes((data / "radar/gao_2lane_truncated/adc_data.bin").read_bytes()[: 6 << 19])
    radar = radar_of(**GAO)
    power = Processor(radar)(first_frame(tmp_path / "a.bin", radar))["range_azimuth"]
    assert radar.range_m[power.max(1).argmax()] == pytest.approx(3.23, abs=0.01)
    with pytest.raises(InputError, match="does not fit the settings"):
        open_recording(tmp_path / "a.bin", radar_of(**GAO | changes))


def test_a_second_transmitter_that_never_sent_is_pointed_out(data):
    radar = radar_of(**GAO | {"loops": 64, "transmitters": [1, 2]})
    recording = open_recording(data / "radar/gao_2lane_truncated/adc_data.bin", radar)
    list(recording)
    assert "fewer transmitters" in recording.warnings[0]


def test_no_arc_of_noise_where_the_receiver_s_filter_begins(data):
    radar = radar_of(**OPENRADAR)
    cube = first_frame(data / "radar/openradar/doppler_example_1.npy", radar)
    x, y, _, velocity, _ = Processor(radar, Processing(points=256))(cube)["points"].T
    assert (np.abs(velocity[np.hypot(x, y) > 5.3]) < 6 * radar.velocity_step_m_s).all()  # A few slow echoes are real.
    assert np.isfinite(y).sum() > 90


def test_mars(data, tmp_path):
    dataset = build_dataset(data / "radar/mars", tmp_path / "mars.h5", test=["subject2"]).dataset
    assert dataset["labels_m"].shape == (16_017, 1, 19, 3)
    assert len(dataset.contents.takes) == 78
    assert {take.subject for take in dataset.splits if take.split == "test"} == {"subject2"}
    for subject in ("subject1", "subject2", "subject3", "subject4"):
        rows = np.concatenate([np.arange(t.first, t.end) for t in dataset.contents.takes if t.subject == subject])
        echo_m, spine_m = np.nanmedian(dataset["points"][:][rows, :, 1], 1), dataset["labels_m"][:][rows, 0, 1, 1]
        assert np.corrcoef(echo_m, spine_m)[0, 1] > 0.4  # Rows out of step would not follow each other.
