"""Feeds mutated samples to the file readers, and lists each traceback, hang and crash with its seed."""

import argparse
import shutil
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from fnmatch import fnmatch
from itertools import chain, count
from pathlib import Path

from tools.fuzz.runner import READ, REFUSED, Case, run_cases, write_case
from tools.fuzz.targets import TARGETS


def _for_a_time(names: list[str], first_seed: int, seconds: float) -> Iterator[Case]:
    """The next case is always of the target that has had the least time, so that a slow one starves no other."""
    seeds, spent_s = {name: count(first_seed) for name in names}, dict.fromkeys(names, 0.0)
    while sum(spent_s.values()) < seconds:
        name, began_s = min(names, key=spent_s.__getitem__), time.monotonic()
        yield Case(name, next(seeds[name]))
        spent_s[name] += time.monotonic() - began_s


def main() -> None:
    parser = argparse.ArgumentParser("python -m tools.fuzz", description=__doc__)
    parser.add_argument("--minutes", type=float, default=1.0)
    parser.add_argument("--cases", type=int, help="so many of each target, in place of --minutes")
    parser.add_argument("--seed", type=int, default=1, help="each target's first; the next case has the next seed")
    parser.add_argument("--only", metavar="PATTERN", action="append", help=f"of the targets {', '.join(TARGETS)}")
    parser.add_argument("--replay", type=Path, metavar="FOLDER", help="write the case --seed there, and read it here")
    options = parser.parse_args()
    names = [name for name in TARGETS if any(fnmatch(name, each) for each in options.only or ["*"])]
    if not names or (options.replay and len(names) > 1):
        parser.error("--only must match a target, and with --replay just one.")
    mutated = _for_a_time(names, options.seed, 60 * options.minutes)
    if options.cases is not None:
        mutated = (Case(name, options.seed + index) for name in names for index in range(options.cases))
    outcomes: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        if options.replay:
            path = write_case(TARGETS, Case(names[0], options.seed), Path(scratch))
            shutil.copytree(Path(scratch, "case"), options.replay)
            TARGETS[names[0]].read(options.replay / path.relative_to(Path(scratch, "case")))
            return
        for case, outcome in run_cases(TARGETS, chain((Case(name, 0) for name in names), mutated), Path(scratch)):
            kind = outcome if outcome in (READ, REFUSED) else f"{case.target} {outcome.partition(': ')[0]}"
            outcomes[kind] += 1
            if kind not in (READ, REFUSED) and outcomes[kind] == 1:
                print(f"--only {case.target} --seed {case.seed}: {outcome}", flush=True)
    faults = outcomes.total() - outcomes[READ] - outcomes[REFUSED]
    print(
        f"{outcomes.total():,} cases of {len(names)} targets: "
        f"{outcomes[READ]:,} read, {outcomes[REFUSED]:,} refused, {faults:,} faults."
    )
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
