"""Time and memory, of functions and of whole commands."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

Row = tuple[str, str, str, str]  # What, ours, the peer's, the goal.

# A child reports its parent's peak memory if that is higher, so a small process stands between.
_STOPWATCH = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def seconds(function: Callable[[], object], repeats: int = 15) -> float:
    """The median, after one call to warm up."""
    function()
    taken = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        taken.append(time.perf_counter() - start)
    return statistics.median(taken)


def command(
    *arguments: object, repeats: int = 5, cache: Path | None = None, program: str = "mocap"
) -> tuple[float, float]:
    """The median seconds and the peak megabytes of a command. An empty `cache` makes it compile."""
    line = [sys.executable, "-c", _STOPWATCH, sys.executable, "-m", program, *map(str, arguments)]
    environment = os.environ | ({"NUMBA_CACHE_DIR": str(cache)} if cache else {})
    runs = [subprocess.check_output(line, env=environment).split() for _ in range(repeats)]
    per_megabyte = 1e6 if sys.platform == "darwin" else 1e6 / 1024
    return statistics.median(float(run[0]) for run in runs), max(int(run[1]) for run in runs) / per_megabyte


def goal(text: str, met: bool) -> str:
    return f"{text}: {'met' if met else 'MISSED'}"


def ratio(times: float, wanted: int | None = None) -> str:
    return f"{times:,.{int(times < 10)}f}x" + (f"; {goal(f'{wanted:,}x', times >= wanted)}" if wanted else "")


def timed(name: str, ours_s: float, peer: str, theirs_s: float, wanted: int | None = None) -> Row:
    return name, f"{ours_s:.2f} s", f"{peer} {theirs_s:.2f} s", ratio(theirs_s / ours_s, wanted)


def cost(taken_s: float, megabytes: float, decimals: int = 1) -> str:
    return f"{taken_s:.{decimals}f} s, {megabytes:.0f} MB"
