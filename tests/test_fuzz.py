"""The fuzzer runs in a process of its own, because it forks and limits memory."""

import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the fuzzer forks")

FAULTY_READERS = """
import os, pathlib, sys, time
from mocap import InputError
from tools.fuzz.runner import Case, run_cases
from tools.fuzz.target import Target, text_file

def refuse(path):
    raise InputError("no")

readers = dict(crash=lambda path: os.abort(), hang=lambda path: time.sleep(99), fail=int, refuse=refuse, read=str)
targets = {name: Target(text_file("a.txt", "1 2 3"), read) for name, read in readers.items()}
for case, outcome in run_cases(targets, [Case(name, 7) for name in targets], pathlib.Path(sys.argv[1]), 2):
    print(case.target, case.seed, outcome.partition(" at ")[0])
"""


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, cwd=Path(__file__).parents[1])


def test_a_crash_a_hang_and_a_traceback_are_reported_with_their_seed(tmp_path):
    assert python("-c", FAULTY_READERS, tmp_path).stdout.splitlines() == [
        "crash 7 crash: SIGABRT",
        "hang 7 hang: no answer in 2 s",
        "fail 7 TypeError",
        "refuse 7 refused",
        "read 7 read",
    ]


def test_a_seed_gives_the_same_case_again(tmp_path):
    for folder, seed in (("a", "5"), ("b", "5"), ("c", "6")):
        python("-m", "tools.fuzz", "--only", "deeplabcut", "--seed", seed, "--replay", tmp_path / folder)
    a, b, c = ((tmp_path / folder / "cam.csv").read_bytes() for folder in "abc")
    assert a == b != c


def test_mutated_files_are_read_or_refused():
    done = python("-m", "tools.fuzz", "--cases", "20")
    assert done.returncode == 0, done.stdout + done.stderr
