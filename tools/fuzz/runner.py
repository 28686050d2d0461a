"""Runs readers in a child process, so that a crash or a hang is a finding like any other."""

import multiprocessing
import os
import resource
import shutil
import signal
import traceback
import warnings
from collections.abc import Iterable, Iterator, Mapping
from multiprocessing.connection import Connection
from pathlib import Path
from random import Random
from typing import NamedTuple

from mocap.errors import InputError
from tools.fuzz.mutations import mutate
from tools.fuzz.target import Target

READ, REFUSED = "read", "refused"
PATIENCE_S = 60.0  # A sample takes milliseconds, but the first may compile kernels.
_MEMORY_BYTES = 4 << 30  # Of data, so that a reader that believes an absurd size fails without harming the machine.


class Case(NamedTuple):
    """Seed 0 is the sound sample, which must be read."""

    target: str
    seed: int


def write_case(targets: Mapping[str, Target], case: Case, scratch: Path) -> Path:
    """The mutated file, among its companions in scratch/case."""
    sample, copy = scratch / "samples" / case.target, scratch / "case"
    chosen = sample.with_name(f"{sample.name}.path")
    if not chosen.exists():
        shutil.rmtree(sample, ignore_errors=True)
        sample.mkdir(parents=True)
        chosen.write_bytes(os.fsencode(targets[case.target].write(sample).relative_to(sample)))
    shutil.rmtree(copy, ignore_errors=True)
    path = shutil.copytree(sample, copy) / os.fsdecode(chosen.read_bytes())
    if case.seed:
        mutate(path, Random(f"{case.target} {case.seed}"))
    return path


def run_cases(
    targets: Mapping[str, Target], cases: Iterable[Case], scratch: Path, patience_s: float = PATIENCE_S
) -> Iterator[tuple[Case, str]]:
    """Each case with READ, REFUSED or what went wrong. The child is replaced only when it dies or hangs."""
    context, cases = multiprocessing.get_context("fork"), iter(cases)
    while True:
        ours, theirs = context.Pipe()
        child = context.Process(target=_serve, args=(theirs, targets, scratch))
        child.start()
        theirs.close()
        try:
            for case in cases:
                ours.send(case)
                if not ours.poll(patience_s):
                    yield case, f"hang: no answer in {patience_s:g} s"
                    break
                try:
                    yield case, ours.recv()
                except (EOFError, ConnectionResetError):
                    child.join()
                    code = child.exitcode or 0
                    yield case, f"crash: {signal.Signals(-code).name if code < 0 else f'exit code {code}'}"
                    break
            else:
                return
        finally:
            child.kill()
            child.join()
            ours.close()


def _serve(pipe: Connection, targets: Mapping[str, Target], scratch: Path) -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_BYTES, _MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # Codecs report damage there.
    warnings.simplefilter("error", RuntimeWarning)
    while True:
        case = pipe.recv()
        try:
            targets[case.target].read(write_case(targets, case, scratch))
            pipe.send(READ)
        except Exception as error:
            pipe.send(REFUSED if isinstance(error, InputError) and case.seed else _described(error))


def _described(error: Exception) -> str:
    """The last place in this project first, so that cases of one fault group."""
    root = Path(__file__).parents[2]
    frames = traceback.extract_tb(error.__traceback__)
    last = [
        each for each in frames if Path(each.filename).is_relative_to(root) and "site-packages" not in each.filename
    ]
    place = f"{Path(last[-1].filename).relative_to(root)}:{last[-1].lineno}"
    return f"{type(error).__name__} at {place}: {ascii(str(error))[:200]}"
