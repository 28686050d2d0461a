"""Heatmaps beside openradar's; simulating, aligning and building a training set."""

import shutil
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

import mocap
import radar_pose
from mocap.util.rotations import rodrigues_from_matrix
from radar_pose.formats.radar_toml import radar_from_table, radar_table, save_radar
from radar_pose.model.choices import Beamformer, Window
from radar_pose.signal.processor import Processing, Processor
from radar_pose.simulate.environment import room_for, simulate_environment, simulated_radar
from radar_pose.simulate.performances import built_in_performances
from tools.benchmark import measure
from tools.benchmark.measure import Row, cost, goal, ratio, seconds
from tools.benchmark.peers import Peers

command = partial(measure.command, program="radar_pose")
_SINGLE = replace(simulated_radar(), crossed=None)
_FIRST_SEED = 100  # Lower seeds were used while the method was made.


def maps(data: Path, peers: Peers) -> Iterator[Row]:
    """In memory, with the same window and angles: doing what openradar does, and with our correction as well."""
    table = radar_table(_SINGLE) | {"frame_period_ms": 200}
    real = radar_pose.open_recording(
        data / "radar/openradar/doppler_example_1.npy", radar_from_table(table | {"loops": 128, "samples": 128})
    )
    cases = [("real", real.radar, next(iter(real))["azimuth"].samples.repeat(32, 0))]
    for loops, samples, frames in ((16, 64, 256), (20, 256, 96), (128, 256, 16), (255, 512, 8)):
        radar = radar_from_table(table | {"loops": loops, "samples": samples})
        blocks = room_for(built_in_performances(1, 2, 0), 0).record(radar, None, np.arange(frames) / 5, 0, 0)
        cases.append(("simulated", radar, np.concatenate([block.samples for block in blocks])))
    paths = peers.scratch / "cubes.npy", peers.scratch / "map.npy"
    for kind, radar, cubes in cases:
        np.save(paths[0], cubes.reshape(len(cubes), -1, 4, radar.samples))
        for method, wanted in ((Beamformer.BARTLETT, 6), (Beamformer.CAPON, 25)):
            theirs_s = peers.run("openradar_maps", paths[0], method, 181, paths[1])
            ways = (Processing(method, angle_step_deg=1, correct_tdm=correct) for correct in (False, True))
            ours_s, corrected_s = (seconds(partial(Processor(radar, way), cubes)) / len(cubes) for way in ways)
            ours, theirs = (10 * np.log10(each) for each in (_as_openradar(radar, method, cubes[0]), np.load(paths[1])))
            apart_db = np.abs(ours - theirs - np.median(ours - theirs))
            yield (
                f"{method}, 8 x {radar.loops} x {radar.samples}, {kind}",
                f"{1 / ours_s:,.0f} frames/s, corrected {1 / corrected_s:,.0f}; "
                f"99 % within {np.percentile(apart_db, 99):.3f} dB",
                f"{1 / theirs_s:,.0f} frames/s",
                f"{ratio(theirs_s / ours_s, wanted)}. Corrected {ratio(theirs_s / corrected_s, wanted)}",
            )


def _as_openradar(radar: radar_pose.Radar, method: Beamformer, cube: np.ndarray) -> np.ndarray:
    """It has no Doppler window, correction or loading."""
    plain = Processing(method, Window.NONE, angle_step_deg=1, correct_tdm=False, loading=1e-7)
    return Processor(radar, plain)(cube * np.hanning(radar.samples))["range_azimuth"]


def commands(peers: Peers) -> Iterator[Row]:
    """From a simulated capture of one of the thesis's radars to HDF5, start-up included."""
    lab, config, output = (peers.scratch / name for name in ("lab", "single.toml", "maps.h5"))
    save_radar(_SINGLE, config)
    for raw, length_s in [("bin", 2), *product(("bin", "pcap", "json"), (18, 180))]:
        made_s, _ = command(
            "simulate", "--scenes", 1, "--seconds", length_s, "--config", config, "--format", raw, "-o", lab, repeats=1
        )
        if (length_s, raw) == (180, "bin"):
            verdict = f"{length_s / made_s:.0f}x real time; {goal('1x', made_s < length_s)}"
            yield "simulate, 180 s", f"{made_s:.1f} s", "", verdict
        runs = []
        for _ in range(3):
            runs.append(command("heatmaps", lab / "scene01", "-o", output, repeats=1))
            output.unlink()  # As for the peer: replacing a large file takes time of its own.
        ours_s, megabytes = sorted(runs)[1]
        theirs = ["", ""]
        if raw == "bin":
            start = time.perf_counter()
            peers.run("openradar_script", lab / "scene01/radar/azimuth.bin", 40, 256, output)
            theirs_s = time.perf_counter() - start
            theirs = [f"{theirs_s:.1f} s", ratio(theirs_s / ours_s, 4 if length_s == 180 else None)]
        yield f"heatmaps, {length_s} s, {raw}", cost(ours_s, megabytes, 2), theirs[0], theirs[1]
        shutil.rmtree(lab)
        output.unlink(missing_ok=True)


def align(scratch: Path) -> Iterator[Row]:
    """Simulated rooms, from the files of raw captures and triangulated poses."""
    lab = scratch / "lab"
    for board, scenes, length_s, rooms in (
        (None, 3, 20, 10),
        (None, 1, 30, 10),
        ("iwr6843ods", 3, 20, 4),
        ("awr1843", 3, 20, 4),
    ):
        errors = []
        for seed in range(_FIRST_SEED, _FIRST_SEED + rooms):
            shutil.rmtree(lab, ignore_errors=True)
            truth = simulate_environment(
                lab, built_in_performances(scenes, length_s, seed), simulated_radar(None, board), seed=seed
            )
            for name in truth.offsets_s:
                mocap.Reconstruction(mocap.load_scene(lab / name)).save(lab / name / "poses3d.h5")
            found = radar_pose.align_scenes(radar_pose.open_scenes(lab)[1]).placement
            turn = rodrigues_from_matrix(found.radar_from_world @ truth.radar_from_world.T)
            late_s = [
                found.offsets_s.get(name, {}).get(unit, np.inf) - s
                for name, own in truth.offsets_s.items()
                for unit, s in own.items()
            ]
            shift_cm = 100 * np.linalg.norm(found.position_m - truth.position_m)
            errors.append([shift_cm, np.degrees(np.linalg.norm(turn)), 1e3 * np.abs(late_s).max()])
        figures = zip(np.median(errors, 0), np.max(errors, 0), ("cm", "degrees", "ms"), strict=True)
        yield (
            f"{board or 'crossed pair'}, {scenes} x {length_s} s: median (worst)",
            ", ".join(f"{median:.1f} ({worst:.1f}) {unit}" for median, worst, unit in figures),
            "",
            f"within 3 cm, 1 degree and 10 ms in {(np.array(errors) < [3, 1, 10]).all(1).sum()} of {rooms}",
        )
    for length_s in (18, 180):
        shutil.rmtree(lab)
        command("simulate", "--scenes", 1, "--seconds", length_s, "-o", lab, repeats=1)
        measure.command("triangulate", lab / "scene01", repeats=1)
        for name in ("align", "dataset"):
            taken_s, megabytes = command(name, lab, repeats=1)
            yield f"{name}, {length_s} s of a crossed pair", cost(taken_s, megabytes), "", ""
