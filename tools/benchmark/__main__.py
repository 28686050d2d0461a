"""Prints each figure beside its peer's and its goal. docs/benchmarks.md gives the method."""

import argparse
import compileall
import tempfile
from collections.abc import Callable, Iterable
from itertools import chain
from pathlib import Path

import mocap
import radar_pose
from tools.benchmark import (
    calibration,
    capture,
    depth,
    learning,
    others,
    priors,
    radar,
    recordings,
    repairs,
    study,
    videos,
)
from tools.benchmark.measure import Row
from tools.benchmark.peers import Peers
from tools.benchmark.triangulation import Triangulating

_WITH_PEERS = {"accuracy", "python", "commands", "rigs", "heatmaps", "thesis"}
_SIMULATED = {"scale", "thesis", "hour", "exports", "align", "networks", "speed"}


def _parts(data: Path, scratch: Path, peers: Peers, full: bool) -> dict[str, Callable[[], Iterable[Row]]]:
    triangulating = Triangulating(data, scratch, peers, full)
    return {
        "accuracy": triangulating.accuracy,
        "priors": lambda: priors.priors(data),
        "python": triangulating.python,
        "commands": triangulating.commands,
        "scale": triangulating.scale,
        "thesis": lambda: study.thesis(scratch, peers),
        "hour": lambda: study.hour(scratch),
        "lenses": lambda: calibration.lenses(data),
        "rigs": lambda: calibration.rigs(data, scratch, peers),
        "checks": lambda: recordings.checks(data, scratch),
        "repairs": lambda: chain(repairs.sweep(), repairs.real_subsets(data)),
        "people": lambda: recordings.people(data, scratch),
        "detect": lambda: videos.detect(data, scratch),
        "exports": lambda: videos.exports(scratch),
        "recording": lambda: capture.recording(data, scratch),
        "heatmaps": lambda: chain(radar.maps(data, peers), radar.commands(peers)),
        "align": lambda: radar.align(scratch),
        "mars": lambda: learning.mars(data, scratch),
        "networks": lambda: learning.networks(scratch),
        "speed": lambda: learning.speed(scratch),
        "depth": lambda: depth.default(data, scratch),
        "variants": lambda: depth.variants(data, scratch),
        "others": lambda: others.others(data, scratch),
    }


def main() -> None:
    parser = argparse.ArgumentParser("python -m tools.benchmark", description=__doc__)
    parser.add_argument("--only", metavar="PART", action="append", help="run just this part; may be repeated")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"), help="the folder with the recordings")
    parser.add_argument("--peers", type=Path, default=Path(".venv-peers"), help="the peers' venv; made if absent")
    parser.add_argument("--full", action="store_true", help="run Pose2Sim on all 3 minutes, which takes 5 or more")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        peers = Peers(options.peers.resolve(), Path(scratch))
        parts = _parts(options.data, Path(scratch), peers, options.full)
        chosen = options.only or list(parts)
        if set(chosen) - set(parts):
            parser.error(f"the parts are {', '.join(parts)}.")
        if set(chosen) - _SIMULATED and not (options.data / "shelf").is_dir():
            parser.error(
                f"{options.data} has no shelf/. Give --data, or --only one of {', '.join(sorted(_SIMULATED))}."
            )
        if set(chosen) & _WITH_PEERS:
            peers.install()
        for package in (mocap, radar_pose):  # As pip does, and did for the peers.
            compileall.compile_dir(package.__path__[0], quiet=1)
        for part in chosen:
            print(f"\n| {part} | mocap | peer | goal |\n|---|---|---|---|")
            for row in parts[part]():
                print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
