"""A sample of each format that `radar_pose` reads, and its reader."""

import json
import tarfile
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import BinaryIO

import dpkt
import h5py
import numpy as np

import radar_pose
from mocap.formats.scene.timestamps import SUFFIX as TIMESTAMPS
from radar_pose.formats import dca1000, mars, packets
from radar_pose.formats.cubes import write_npy
from radar_pose.formats.lanes import to_words
from radar_pose.formats.xpective import write_xpective
from radar_pose.model.choices import Beamformer
from radar_pose.model.frames import Frames
from radar_pose.model.radar import Radar
from tests.radar.helpers import radar_of
from tests.radar.studio import JSON, xml
from tools.fuzz.target import Target, text_file

_STORED = Path(__file__).parents[2] / "tests" / "formats" / "stored" / "radar_v1.tar.xz"
_RADAR = radar_of(samples=32, loops=4)
_FRAMES = 3
_MOST_SAMPLES = 1 << 18  # Larger frames are allowed, and only slow.
_CHIRPS = """channelCfg 15 7 0
adcCfg 2 1
adcbufCfg -1 0 1 1 1
profileCfg 0 77 100 6 60 0 0 60 1 32 2500 0 0 30
chirpCfg 0 0 0 0 0 0 0 1
chirpCfg 1 1 0 0 0 0 0 4
chirpCfg 2 2 0 0 0 0 0 2
"""
_CFG = f"""{_CHIRPS}frameCfg 0 2 4 0 50 1 0
antGeometry0 0 0 -1 -1 -2 -2 -3 -3 -2 -2 -3 -3
antGeometry1 0 -1 -1 0 0 -1 -1 0 -2 -3 -3 -2
antPhaseRot 1 -1 -1 1 1 -1 -1 1 1 -1 -1 1
compRangeBiasAndRxChanPhase 0.05{" 0.9 0.1 1 0" * 6}
"""
_AWR2944 = f"""% Platform:AWR294X
{_CHIRPS}frameCfg 0 2 4 0 32 50 1 0
antGeometryCfg 1 0 1 1 1 2 1 3 0 2 0 3 0 4 0 5 1 4 1 5 1 6 1 7 1 8 1 9 1 10 1 11 0.5 0.8
"""
_TOML = """version = 1
start_ghz = 77
slope_mhz_us = 60
sample_rate_ksps = 2500
samples = 32
loops = 4
chirp_period_us = 160
frame_period_ms = 50
transmitters = [2, 1]
receivers = [1, 2]
adc_start_us = 6
range_bias_m = 0.1
lanes = 2
bits = 16
crossed = "clockwise"
axes = ["sample", "loop", "antenna"]
[antennas]
tx = [[0, 0], [2, 1]]
rx = [[0, 0], [1, 0]]
spacing_mm = 1.9
gains = [1, -1, 0.5, [0, 1]]
[placement]
position_m = [1, 2, 3]
rotation = [0.1, 0.2, 0.3]
offsets_s.walk = {azimuth = 0.5}
"""
_EVERYTHING = radar_pose.Processing(Beamformer.CAPON, angle_step_deg=30, range_doppler=True, points=4)


def _use_settings(path: Path, board: str | None = None) -> None:
    radar = radar_pose.load_radar(path, board)
    if np.prod(radar.shape) <= _MOST_SAMPLES:
        radar_pose.Processor(radar, _EVERYTHING)(np.ones(radar.shape))
    if path.suffix == ".toml":
        radar_pose.load_placement(path)


def _capture(name: str, write: Callable[[BinaryIO, Iterable[Frames], Radar], object]) -> Callable[[Path], Path]:
    def written(folder: Path) -> Path:
        points_m = [[0, 2, 0], [1, 4, 0], [-3, 6, 0]]
        samples = np.array([radar_pose.simulate_targets(_RADAR, points_m, seed=seed) for seed in range(_FRAMES)])
        frame = np.arange(_FRAMES)
        with (folder / name).open("wb") as file:
            write(file, [Frames(frame, frame * _RADAR.frame_period_s, samples, 0.0 * frame)], _RADAR)
        return folder / name

    return written


def _write_pcapng(file: BinaryIO, blocks: Iterable[Frames], radar: Radar) -> None:
    writer = dpkt.pcapng.Writer(file)
    for fields, payload, time_s in dca1000.as_packets(blocks, radar):
        data = packets.WIRE_HEADER.pack(*fields) + payload
        udp = dpkt.udp.UDP(dport=packets.DATA_PORT, ulen=8 + len(data), data=data)
        writer.writepkt(bytes(dpkt.ethernet.Ethernet(data=dpkt.ip.IP(p=17, data=udp))), time_s)


def _write_words(file: BinaryIO, blocks: Iterable[Frames], radar: Radar) -> None:
    np.save(file, np.concatenate([to_words(block.samples, radar) for block in blocks]))


def _write_timed_json(file: BinaryIO, blocks: Iterable[Frames], radar: Radar) -> None:
    write_xpective(file, blocks, radar)
    file.flush()
    records = json.loads(Path(file.name).read_bytes())
    file.seek(0)
    file.write(json.dumps([each | {"timestamp": 1.6e12 + 25 * each["frame"]} for each in records]).encode())


def _timestamps(folder: Path) -> Path:
    _capture("a.bin", dca1000.write_bin)(folder)
    return text_file(f"a{TIMESTAMPS}", "frame,time_s\n0,1.0\n1,1.025\n2,1.05\n")(folder)


def _make_heatmaps(path: Path) -> None:
    recording = radar_pose.open_recording(path, _RADAR)
    radar_pose.write_heatmaps(recording, path.with_name("maps.h5"), _EVERYTHING)


def _mars(name: str) -> Callable[[Path], Path]:
    def write(folder: Path) -> Path:
        (split := folder / "timesplit").mkdir()
        joints = [f"{joint}_{axis}" for axis in "XYZ" for joint in mars.KINECT_JOINTS.values()]
        points = np.array([[frame, 2, 0.1, 2, 0.3, -0.5, 40] for frame in range(1, 11) for _ in range(2)])
        for part, frames in (("train", 6), ("validate", 2), ("test", 2)):
            labels = np.linspace(-1, 2, frames * len(joints)).reshape(frames, -1)
            np.savetxt(split / f"kinect_data_{part}.csv", labels, "%.2f", ",", header=",".join(joints), comments="")
        header = "Frame #,# Obj,X,Y,Z,Doppler,Intensity"
        np.savetxt(split / "radar_data_test.csv", points[-4:], "%g", ",", header=header, comments="")
        with h5py.File(folder / "radar_data1.mat", "w") as file:
            file["radar_data_cropped"] = points.T
        return folder / name

    return write


def _read_mars(path: Path) -> None:
    subject = next(each for each in path.parents if (each / "timesplit").is_dir())
    radar_pose.build_dataset(subject, subject / "set.h5").dataset.file.close()


def _stored(name: str) -> Callable[[Path], Path]:
    def write(folder: Path) -> Path:
        with tarfile.open(_STORED) as archive:
            wanted = [each for each in archive if Path(each.name).parts[0] == Path(name).parts[0]]
            archive.extractall(folder, wanted, filter="data")
        return folder / name

    return write


def _read_dataset(path: Path) -> None:
    dataset = radar_pose.open_dataset(path)
    with dataset.file:
        _ = dataset.fingerprint, [dataset["points"][take.first : take.end] for take in dataset.splits]


def _read_run(path: Path) -> None:
    radar_pose.load_run(path.parent).figures()


TARGETS = {
    "radar-cfg": Target(text_file("a.cfg", _CFG), _use_settings),
    "radar-cfg-awr2944": Target(text_file("a.cfg", _AWR2944), _use_settings),
    "radar-studio-json": Target(text_file("a.mmwave.json", json.dumps(JSON)), partial(_use_settings, board="awr1843")),
    "radar-studio-xml": Target(text_file("a.xml", xml([1, 3])), partial(_use_settings, board="awr1843")),
    "radar-toml": Target(text_file("radar.toml", _TOML), _use_settings),
    "radar-bin": Target(_capture("a.bin", dca1000.write_bin), _make_heatmaps),
    "radar-packets": Target(_capture("a.bin", dca1000.write_packets), _make_heatmaps),
    "radar-pcap": Target(_capture("a.pcap", dca1000.write_pcap), _make_heatmaps),
    "radar-pcapng": Target(_capture("a.pcapng", _write_pcapng), _make_heatmaps),
    "radar-npy": Target(_capture("a.npy", partial(write_npy, frames=_FRAMES)), _make_heatmaps),
    "radar-npy-words": Target(_capture("a.npy", _write_words), _make_heatmaps),
    "radar-json": Target(_capture("a.json", _write_timed_json), _make_heatmaps),
    "radar-timestamps": Target(_timestamps, lambda path: _make_heatmaps(path.with_name("a.bin"))),
    "radar-mars-points": Target(_mars("timesplit/radar_data_test.csv"), _read_mars),
    "radar-mars-labels": Target(_mars("timesplit/kinect_data_test.csv"), _read_mars),
    "radar-mars-matlab": Target(_mars("radar_data1.mat"), _read_mars),
    "radar-dataset": Target(_stored("dataset.h5"), _read_dataset),
    "radar-run": Target(_stored("limbnet/run.json"), _read_run),
    "radar-weights": Target(_stored("limbnet/weights.safetensors"), _read_run),
}
