"""Bytes that divide into whole frames, and still are not what the settings say."""

import numpy as np
import pytest

from mocap import InputError
from radar_pose import open_recording, simulate_targets
from tests.radar.helpers import radar_of, towards
from tests.radar.test_captures import datagrams, read, words, write_packets

RADAR = radar_of()


def room(radar, frames=6, seed=0, echoes=12, moving=0.2, amplitude=100.0):
    rng = np.random.default_rng(seed)
    range_m = rng.uniform(0.1, 0.7, echoes) * radar.range_m[-1]
    points_m = np.array([towards(each, rng.uniform(-60, 60), rng.uniform(-20, 20)) for each in range_m])
    velocity_m_s = rng.normal(0, 2, (echoes, 3)) * (rng.random((echoes, 1)) < moving)
    strength = amplitude * rng.lognormal(0, 0.5, echoes)
    return np.array([simulate_targets(radar, points_m, velocity_m_s, strength, 3, frame) for frame in range(frames)])


@pytest.mark.parametrize(
    ("true", "given", "message"),
    [
        ({}, {"samples": 64}, "run on for 128 samples"),
        ({"transmitters": [1]}, {"samples": 64}, "run on for 128 samples"),
        ({}, {"samples": 256, "transmitters": [1]}, "chirps are shorter"),
        ({}, {"samples": 96}, "repeat every 4,096 bytes, and a loop takes 3,072"),
        ({}, {"transmitters": [1]}, "repeat every 4,096 bytes, and a loop takes 2,048"),
        ({}, {"receivers": [1, 2]}, "repeat every 4,096 bytes, and a loop takes 2,048"),
        ({}, {"board": "awr1843"}, "repeat every 4,096 bytes, and a loop takes 6,144"),
        ({}, {"lanes": 4}, "complex samples on 2 lanes"),
        ({"lanes": 4}, {}, "complex samples on 4 lanes"),
        ({}, {"real": True, "samples": 256}, "complex samples on 2 lanes"),
        ({"real": True, "samples": 256}, {}, "real samples on 2 lanes"),
    ],
    ids=str,
)
@pytest.mark.parametrize("kind", ["bin", "pcap", "npy"])
def test_another_layout_is_refused(true, given, message, kind, tmp_path):
    data, path = words(room(radar_of(**true)), radar_of(**true)), tmp_path / f"a.{kind}"
    if kind == "pcap":
        write_packets(path, datagrams(data), kind)
    elif kind == "npy":
        np.save(path, np.frombuffer(data, "<i2"))
    else:
        path.write_bytes(data)
    assert read(path, radar_of(**true))[1] == ""
    with pytest.raises(InputError, match=f"a.{kind}: .*does not fit the settings.*{message}"):
        read(path, radar_of(**given))


def test_a_lost_first_packet_does_not_hide_a_misfit(tmp_path):
    (tmp_path / "a.bin").write_bytes(bytes(1456) + words(room(RADAR))[1456:])
    assert "lost in 1 of 6" in read(tmp_path / "a.bin")[1]
    with pytest.raises(InputError, match="2 lanes"):
        open_recording(tmp_path / "a.bin", radar_of(lanes=4))


@pytest.mark.parametrize(
    ("stored", "message"),
    [
        (lambda values: values.astype("<f4"), "floating-point"),
        (lambda values: values / 32768, "floating-point"),
        (lambda values: values.astype("<i4"), "integers of 32 bits"),
        (lambda values: values.astype(">i2"), "big-endian"),
        (lambda values: np.roll(values.view("u1"), 1), "middle of one"),
        (lambda values: values & 0xFFF, "bits = 12"),
        (lambda values: values & 0x3FFF, "bits = 14"),
        (lambda values: np.random.default_rng(0).integers(0, 256, values.nbytes, "u1"), "compressed"),
    ],
)
def test_other_kinds_of_number_are_refused(stored, message, tmp_path):
    stored(np.frombuffer(words(room(RADAR, amplitude=30)), "<i2")).tofile(tmp_path / "a.bin")
    with pytest.raises(InputError, match=message):
        open_recording(tmp_path / "a.bin", RADAR)


@pytest.mark.parametrize("bits", [12, 14])
def test_narrow_samples_get_their_sign(bits, tmp_path):
    cubes = room(RADAR, amplitude=30)
    (np.frombuffer(words(cubes), "<i2") & (1 << bits) - 1).tofile(tmp_path / "a.bin")
    assert np.array_equal(read(tmp_path / "a.bin", radar_of(bits=bits))[0].samples, cubes)
    (tmp_path / "a.bin").write_bytes(words(room(RADAR, amplitude=2000)))
    with pytest.raises(InputError, match=f"too large for {bits} bits"):
        read(tmp_path / "a.bin", radar_of(bits=bits))


def test_a_transmitter_that_never_sent_and_clipping_are_pointed_out(tmp_path):
    (tmp_path / "a.bin").write_bytes(words(room(radar_of(transmitters=[1]), moving=0)))
    assert "fewer transmitters" in read(tmp_path / "a.bin")[1]
    (tmp_path / "a.bin").write_bytes(words(room(RADAR, amplitude=30_000)))
    assert "clipped" in read(tmp_path / "a.bin")[1]


def test_targets_straight_ahead_are_alike_on_all_antennas_and_pass(tmp_path):
    ahead = [[0, each, 0] for each in (1, 2, 3.3, 4, 5.2)]
    for radar in (RADAR, radar_of(lanes=4), radar_of("awr1843aop")):
        (tmp_path / "a.bin").write_bytes(words(simulate_targets(radar, ahead), radar))
        assert read(tmp_path / "a.bin", radar)[1] == ""


@pytest.mark.parametrize("seed", range(60))
def test_right_settings_pass(seed, tmp_path):
    pick = np.random.default_rng(seed).choice
    radar = radar_of(
        str(pick(["awr1642", "awr1843aop", "awr2944", "iwr1443", "iwr6843ods"])),
        samples=int(pick([32, 100, 256])),
        loops=int(pick([1, 2, 16, 32])),
        receivers=[1, 2, 3, 4][: pick([1, 2, 4, 4])],
    )
    cubes = room(radar, 3, seed, pick([1, 3, 30]), pick([0, 0.3, 1]), pick([1, 30, 1000]))
    (tmp_path / "a.bin").write_bytes(words(cubes, radar))
    frames, warnings = read(tmp_path / "a.bin", radar)
    assert (len(frames), warnings) == (3, "")
