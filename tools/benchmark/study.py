"""Whole datasets: one of the thesis's size, and a long recording."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import mocap
from tools.benchmark import inputs, radar
from tools.benchmark.measure import Row, command, cost, goal, ratio
from tools.benchmark.peers import Peers

_SCENES = 26
_FRAMES = 5400  # Of each.
_PEER_FRAMES = 600  # Pose2Sim's time is scaled up from so many.


def thesis(scratch: Path, peers: Peers) -> Iterator[Row]:
    """Simulated: 26 scenes of 3 minutes, 5 cameras and one person. All scenes link to one scene's files."""
    lab = scratch / "thesis"
    radar.command("simulate", "--scenes", 1, "--seconds", 180, "--seed", 300, "-o", lab, repeats=1)
    for index in range(2, _SCENES + 1):
        (scene := lab / f"scene{index:02}").mkdir()
        for name in ("poses2d", "radar", "scene.toml"):
            (scene / name).symlink_to(lab / "scene01" / name)
    run = peers.pose2sim(mocap.load_scene(lab / "scene01").clip(slice(_PEER_FRAMES)))
    theirs_s = run.start_up_s + _SCENES * run.work_s * _FRAMES / _PEER_FRAMES
    for name, options in (("one job", ["--jobs", 1, "--force"]), ("all cores", ["--force"]), ("up to date", [])):
        ours_s, megabytes = command("triangulate", lab, *options, repeats=3)
        peer = (f"Pose2Sim {theirs_s:.0f} s, scaled", ratio(theirs_s / ours_s, 1000)) if options else ("", "")
        yield f"triangulate, {name}", cost(ours_s, megabytes), *peer
    for program, arguments in (
        ("mocap", ["run", lab]),
        ("mocap", ["run", lab]),
        ("radar_pose", ["align", lab / "scene01"]),
        ("radar_pose", ["dataset", lab]),
        ("radar_pose", ["dataset", lab]),
    ):
        taken_s, megabytes = command(*arguments, repeats=1, program=program)
        length_s = 180 * (1 if arguments[0] == "align" else _SCENES)
        yield str(arguments[0]), cost(taken_s, megabytes), "the recording", ratio(length_s / taken_s)
    shutil.rmtree(lab)


def hour(scratch: Path) -> Iterator[Row]:
    """Simulated: 10 cameras and 3 people."""
    scene, taken_s = inputs.crowd(10, 3, 60)[0], dict[str, float]()
    for minutes in (6, 60):
        folder = inputs.as_alphapose(inputs.looped(scene, minutes * 1800), scratch / f"long{minutes}")
        for name in ("triangulate", "run"):
            own_s, megabytes = command(name, folder, repeats=1)
            times = own_s / taken_s.setdefault(name, own_s)
            goals = goal("1 GB", megabytes < 1000)
            if minutes == 60:
                goals += f"; {goal('10 times the time', times <= 10)}"
            yield f"{name}, {minutes} minutes", cost(own_s, megabytes), "", goals
        shutil.rmtree(folder)
