import base64
import json
import struct
import tracemalloc

import dpkt
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mocap import InputError
from radar_pose import open_recording, simulate_targets
from radar_pose.formats.packets import assemble
from radar_pose.model.frames import Frames, paired
from tests.radar.helpers import cubes_of, radar_of, towards

RADAR = radar_of()
CUBES = cubes_of(RADAR, 40)


def words(cubes, radar=RADAR):
    """Spelled out from TI's description, apart from the reader."""
    chirps = cubes.reshape(-1, len(radar.receivers), radar.samples)
    parts = [chirps.real] if radar.real else [chirps.imag, chirps.real] if radar.q_first else [chirps.real, chirps.imag]
    if radar.lanes == 4:
        lanes = [np.pad(part.transpose(0, 2, 1), ((0, 0), (0, 0), (0, 4 - part.shape[1]))) for part in parts]
        return np.concatenate(lanes, -1).astype("<i2").tobytes()
    return np.concatenate([part.reshape(-1, 2) for part in parts], -1).astype("<i2").tobytes()


def datagrams(data):
    return [
        struct.pack("<I", 1 + at // 1456) + at.to_bytes(6, "little") + data[at : at + 1456]
        for at in range(0, len(data), 1456)
    ]


def write_packets(path, packets, kind):
    if kind in ("pcap", "pcapng"):
        with path.open("wb") as file:
            writer = getattr(dpkt, kind).Writer(file)
            for index, packet in enumerate([b"command", *packets]):
                udp = dpkt.udp.UDP(dport=4098 if index else 4096, ulen=8 + len(packet), data=packet)
                sent_s = 100 + int.from_bytes(packet[4:10], "little") // 65536 * 0.025
                writer.writepkt(bytes(dpkt.ethernet.Ethernet(data=dpkt.ip.IP(p=17, data=udp))), sent_s + 1e-6 * index)
    else:
        lengths = [struct.pack("<I", len(each) - 10) * (kind == "file") for each in packets]
        path.write_bytes(b"".join(each[:4] + length + each[4:] for each, length in zip(packets, lengths, strict=True)))


def read(path, radar=RADAR):
    recording = open_recording(path, radar)
    return Frames.joined([block["azimuth"] for block in recording]), " ".join(recording.warnings)


def encoded(array, key="__ndarray__"):
    return {"shape": array.shape, key: base64.b64encode(array.tobytes()).decode(), "dtype": str(array.dtype)}


@pytest.mark.parametrize("lanes", [2, 4])
@pytest.mark.parametrize("changes", [{}, {"iq_order": "qi"}, {"real": True}, {"receivers": [1, 3]}, {"samples": 63}])
def test_every_order_of_words(lanes, changes, tmp_path):
    radar = radar_of(lanes=lanes, **changes)
    cubes = cubes_of(radar, 3)
    (tmp_path / "a.bin").write_bytes(words(cubes, radar))
    frames, warnings = read(tmp_path / "a.bin", radar)
    assert np.array_equal(frames.samples, cubes)
    assert (frames.time_s.tolist(), warnings) == ([0, 0.025, 0.05], "")


@pytest.mark.parametrize("kind", ["file", "wire", "pcap", "pcapng", "zeros"])
def test_lost_packets_shift_nothing(kind, tmp_path):
    data, lost = words(CUBES), {0, 50, *range(400, 500)}
    packets = [each for index, each in enumerate(datagrams(data)) if index not in lost]
    packets[700], packets[705] = packets[705], packets[700]
    packets.insert(900, packets[890])
    if kind == "zeros":
        (tmp_path / "a.bin").write_bytes(
            b"".join(bytes(1456) if i in lost else each[10:] for i, each in enumerate(datagrams(data)))
        )
    else:
        write_packets(tmp_path / "a.bin", packets, kind)
    frames, warnings = read(tmp_path / "a.bin")
    assert np.flatnonzero(frames.lost).tolist() == [0, 1, 8, 9, 10, 11]
    assert np.array_equal(frames.samples[frames.lost == 0], CUBES[frames.lost == 0])
    assert np.array_equal(frames.samples[0, 1:], CUBES[0, 1:])
    assert frames.usable.sum() == 38
    assert "lost in 6 of 40 frames (0, 1, 8, 9, 10, ...)" in warnings
    assert np.diff(frames.time_s) == pytest.approx(0.025, abs=0.026)


@given(st.integers(3, 5000), st.integers(1, 4), st.sets(st.integers(1, 40)), st.randoms())
def test_any_loss_and_order_puts_each_byte_in_its_place(frame_bytes, frames, lost, random):
    data = np.random.default_rng(0).integers(1, 256, 4200, np.uint8).tobytes()
    packets = [(at, data[at : at + 100], 0.0) for at in range(0, len(data), 100) if at // 100 not in lost]
    random.shuffle(packets)
    stretches = list(assemble(packets, frame_bytes, frames))
    assert b"".join(each.data for each in stretches) == bytes(0 if i // 100 in lost else b for i, b in enumerate(data))
    assert sum(end - first for each in stretches for first, end in each.gaps) == 100 * len(lost)


def test_two_recordings_in_one_file_and_a_wild_count_are_refused(tmp_path):
    packets = datagrams(words(CUBES[:3]))
    write_packets(tmp_path / "a.bin", packets + datagrams(words(CUBES[3:6])), "file")
    with pytest.raises(InputError, match="starts again"):
        read(tmp_path / "a.bin")
    write_packets(tmp_path / "a.bin", [*packets, b"\1" * 1466], "file")
    with pytest.raises(InputError, match="count jumps"):
        read(tmp_path / "a.bin")


@pytest.mark.parametrize(("kind", "length"), [("pcap", 0xFFFFFFF0), ("pcapng", 0xFFFFFFF0), ("pcapng", 4)])
def test_a_record_of_an_absurd_length_is_refused_without_taking_its_memory(kind, length, tmp_path):
    write_packets(tmp_path / "a.pcap", packets := datagrams(words(CUBES[:3])), kind)
    data = bytearray((tmp_path / "a.pcap").read_bytes())
    place = data.index(packets[100]) - 42 - {"pcap": 8, "pcapng": 24}[kind]  # Before Ethernet, IP and UDP.
    data[place : place + 4] = length.to_bytes(4, "little")
    (tmp_path / "a.pcap").write_bytes(data)
    with pytest.raises(InputError, match=r"a\.pcap: the record before byte .* claims"):
        read(tmp_path / "a.pcap")


@pytest.mark.parametrize("headers", [False, True])
def test_a_split_capture_is_joined_by_number(headers, tmp_path):
    write_packets(tmp_path / "whole", datagrams(words(CUBES)), "file")
    data = (tmp_path / "whole").read_bytes() if headers else words(CUBES)
    for part, at in enumerate(range(0, len(data), 222_221)):
        (tmp_path / f"take_Raw_{part}.bin").write_bytes(data[at : at + 222_221])
    for given_ in (tmp_path / "take_Raw_0.bin", tmp_path):
        assert np.array_equal(read(given_)[0].samples, CUBES)
    with pytest.raises(InputError, match=r"continues take_Raw_0\.bin"):
        read(tmp_path / "take_Raw_1.bin")
    (tmp_path / "take_Raw_2.bin").unlink()
    with pytest.raises(InputError, match="part 2 of its capture is missing"):
        read(tmp_path / "take_Raw_0.bin")


def test_numbered_recordings_of_whole_frames_stay_apart(tmp_path):
    for take in (0, 1):
        (tmp_path / f"walk_{take}.bin").write_bytes(words(CUBES[take : take + 2]))
    assert [len(read(tmp_path / f"walk_{take}.bin")[0]) for take in (0, 1)] == [2, 2]


def test_a_cut_off_frame_is_reported_and_left_out(tmp_path):
    (tmp_path / "a.bin").write_bytes(words(CUBES)[:-1001])
    frames, warnings = read(tmp_path / "a.bin")
    assert np.array_equal(frames.samples, CUBES[:-1])
    assert "1,001 bytes short of 65,536" in warnings


def test_settings_that_do_not_fit_get_the_sizes(tmp_path):
    room = [towards(1.0, 10), towards(2.1, -30), towards(3.3, 45)]
    (tmp_path / "a.bin").write_bytes(words(np.array([simulate_targets(RADAR, room, seed=seed) for seed in range(5)])))
    for changes, message in (
        ({"samples": 100}, "327,680 bytes.*6.40 frames of 51,200.*repeat every 4,096 bytes.*takes 3,200"),
        ({"loops": 90}, "327,680 bytes.*takes 368,640"),
        ({"frames": 2}, "5.00 frames, where the settings stop after 2"),
    ):
        with pytest.raises(InputError, match=message):
            read(tmp_path / "a.bin", radar_of(**changes))


@pytest.mark.parametrize(
    "stored",
    [
        lambda cubes: cubes.astype(complex),
        lambda cubes: cubes.reshape(40, 32, 4, 128),
        lambda cubes: cubes.reshape(40, 16, 2, 4, 128),
        lambda cubes: cubes.transpose(0, 3, 1, 2),
        lambda cubes: np.ascontiguousarray(cubes.transpose(3, 1, 2, 0)),
        lambda cubes: np.asfortranarray(cubes),
        lambda cubes: np.stack([cubes.real, cubes.imag], -1).astype(np.int16),
        lambda cubes: cubes.real % 65536 + 1j * (cubes.imag % 65536),
        lambda cubes: np.frombuffer(words(cubes), np.uint16),
    ],
)
@pytest.mark.parametrize("suffix", ["npy", "json"])
def test_cubes_in_any_order_of_axes(stored, suffix, tmp_path):
    np.save(tmp_path / "a.npy", stored(CUBES))
    (tmp_path / "a.json").write_text(json.dumps(encoded(stored(CUBES))))
    assert np.array_equal(read(tmp_path / f"a.{suffix}")[0].samples, CUBES)


def test_axes_that_cannot_be_told_apart_are_asked_for(tmp_path):
    radar = radar_of(loops=64, samples=64)
    cubes = cubes_of(radar, 1)
    np.save(tmp_path / "a.npy", cubes[0].transpose(1, 2, 0))
    with pytest.raises(InputError, match="set axes = "):
        read(tmp_path / "a.npy", radar)
    stated = radar_of(loops=64, samples=64, axes=["antenna", "sample", "loop"])
    assert np.array_equal(read(tmp_path / "a.npy", stated)[0].samples, cubes)


@pytest.mark.parametrize(
    "around",
    [
        list,
        lambda cubes: {str(index): cubes[index] for index in sorted(range(40), key=str)},
        lambda cubes: {"azimuth": cubes, "elevation": cubes[::-1]},
        lambda cubes: {
            "frames": [{"data": cube, "timestamp": 1.6e12 + 25 * index} for index, cube in enumerate(cubes)]
        },
    ],
)
def test_cubes_anywhere_in_json(around, tmp_path):
    (tmp_path / "a.json").write_text(json.dumps(around([encoded(each) for each in CUBES]), indent=1))
    frames, _ = read(tmp_path / "a.json")
    assert np.array_equal(frames.samples, CUBES)
    assert np.diff(frames.time_s) == pytest.approx(0.025, abs=1e-5)


@pytest.mark.parametrize("per_second", [1, 1000])
@pytest.mark.parametrize("arrays", [1, 3])
def test_the_unit_of_time_is_found_for_arrays_of_many_frames(per_second, arrays, tmp_path):
    records = [{"data": encoded(CUBES), "timestamp": (1.6e9 + index) * per_second} for index in range(arrays)]
    (tmp_path / "a.json").write_text(json.dumps(records))
    frames, _ = read(tmp_path / "a.json")
    assert frames.time_s - 1.6e9 == pytest.approx(0.025 * np.arange(40 * arrays), abs=1e-5)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", json.dumps([encoded(CUBES[0])])[:5000].encode(), "cut off"),
        ("a.json", json.dumps(encoded(CUBES[0]) | {"shape": [3]}).encode(), r"do not make complex64 of shape \[3\]"),
        ("a.json", json.dumps(encoded(CUBES[0, :5])).encode(), r"shape \(5, 8, 128\).*\(16, 8, 128\)"),
        ("a.json", json.dumps(encoded(CUBES[0]) | {"dtype": "O"}).encode(), "type object"),
        ("a.json", json.dumps({"a": encoded(CUBES[0]), "b": encoded(CUBES[0])}).encode(), "several series"),
        (
            "a.json",
            json.dumps([{"a": encoded(CUBES[0]), "time": each} for each in (1, None)]).encode(),
            "1 has no time",
        ),
        ("a.json", b'{"people": []}', "no __ndarray__"),
        ("a.json", b"[" * 100_000, "nested too deeply"),
        ("a.npy", b"\x80\x04a pickle", "no array of numbers"),
        ("a.bin", b"", "has 0 bytes"),
        ("a.bin", b"Frame,X,Y\n" * 9000, "is text"),
        ("a.dat", bytes([2, 1, 4, 3, 6, 5, 8, 7]) * 9000, "serial output"),
        ("a.pcap", bytes.fromhex("d4c3b2a1 02000400 00000000 00000000 00000400 01000000"), "no UDP packets"),
    ],
    ids=range(13),
)
def test_other_files_are_named_for_what_they_are(name, content, message, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        read(tmp_path / name)


def test_objects_in_a_numpy_file_are_never_unpickled(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{}]), allow_pickle=True)
    with pytest.raises(InputError, match="no array of numbers"):
        read(tmp_path / "a.npy")


@pytest.mark.parametrize("suffix", ["bin", "pcap", "json", "npy"])
def test_memory_does_not_grow_with_length(suffix, tmp_path):
    peaks = []
    for repeats in (2, 8):
        cubes, path = np.tile(CUBES, (repeats, 1, 1, 1)), tmp_path / f"{repeats}.{suffix}"
        {
            "bin": lambda cubes, path: path.write_bytes(words(cubes)),
            "pcap": lambda cubes, path: write_packets(path, datagrams(words(cubes)), "pcap"),
            "json": lambda cubes, path: path.write_text(json.dumps(encoded(cubes))),
            "npy": lambda cubes, path: np.save(path, cubes),
        }[suffix](cubes, path)
        tracemalloc.start()
        assert sum(len(block["azimuth"]) for block in open_recording(path, RADAR)) == len(cubes)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


def test_a_crossed_pair_is_joined_by_time_and_not_by_number():
    def blocks(times_s, step):
        frames = Frames(np.arange(len(times_s)), np.array(times_s), np.zeros((len(times_s), 1)), np.zeros(len(times_s)))
        return [frames[first : first + step] for first in range(0, len(frames), step)]

    other = [0.0, 1.0, 2.2, 3.2, 6.2, 7.2]
    matches = Frames.joined([match for _, match in paired(blocks(np.arange(12.0, 21), 4), blocks(other, 1), 1.0, 10.0)])
    assert np.where(matches.usable, matches.frame, -1).tolist() == [2, 3, -1, -1, 4, 5, -1, -1, -1]
